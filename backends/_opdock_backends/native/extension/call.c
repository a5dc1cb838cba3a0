#define _GNU_SOURCE
#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "layout.h"
#include "pool.h"
#include "processor.h"
#include "window_loop.h"

static int count_parts(const od_call *call, int64_t work) {
  const int64_t min_workload = ((const call_state *)call)->min_workload;
  return work / 2 < min_workload ? 1 : (int)lesser(work / min_workload, pool_threads());
}

static void run_parallel(const od_call *call, int parts, od_task *task, void *context) {
  (void)call;
  pool_run(parts, task, context);
}

/* Like NumPy, asks for huge pages under large blocks: faults would cost more than the kernel. */
static void *allocate(int64_t bytes) {
  enum { LARGE = 4 << 20 };
  char *block = bytes < 0 ? NULL : malloc((size_t)bytes + 1);
#ifdef MADV_HUGEPAGE
  if (block && bytes >= LARGE) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    madvise(block + -(uintptr_t)block % page, (size_t)bytes - page, MADV_HUGEPAGE);
  }
#endif
  return block;
}

static void *take_scratch(od_call *call, int64_t bytes) {
  call_state *state = (call_state *)call;
  if (bytes < 0 || bytes > INT64_MAX - CACHE_LINE) return NULL;
  char *block = allocate(bytes + CACHE_LINE);
  if (!block) return NULL;
  memcpy(block, &state->scratch, sizeof state->scratch);
  state->scratch = block;
  return block + (CACHE_LINE - (uintptr_t)block % CACHE_LINE);
}

static void *add_result(od_call *call, od_kind kind, int item_size, int rank,
                        const int64_t *shape) {
  call_state *state = (call_state *)call;
  if (state->result_count == CALL_MAX_RESULTS || rank < 0 || rank > OD_MAX_AXES) return NULL;
  call_result *result = &state->results[state->result_count];
  int64_t bytes = item_size;
  for (int axis = 0; axis < rank; axis++) {
    result->shape[axis] = shape[axis];
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) return NULL;
  }
  if (bytes > state->result_room) return NULL;
  state->result_room -= bytes;
  result->kind = kind;
  result->item_size = item_size;
  result->rank = rank;
  result->data = allocate(bytes);
  state->result_count += result->data != NULL;
  return result->data;
}

static od_status copy_tensor(od_call *call, const od_tensor *from, const od_tensor *to) {
  (void)call;
  return window_loop_copy(from, to);
}

static od_status report_bad_data(od_call *call, const char *message) {
  snprintf(((call_state *)call)->message, CALL_MESSAGE_BYTES, "%s", message);
  return OD_BAD_DATA;
}

static od_status report_bad_index(od_call *call, uint64_t value, bool negative, int64_t position,
                                  int axis, int64_t axis_size) {
  ((call_state *)call)->bad_index = (call_bad_index){value, negative, position, axis, axis_size};
  return OD_BAD_INDEX;
}

static const od_runtime runtime = {
    .parts = count_parts,
    .parallel = run_parallel,
    .scratch = take_scratch,
    .result = add_result,
    .squash = layout_squash,
    .read = layout_read,
    .write = layout_write,
    .copy = copy_tensor,
    .bad_data = report_bad_data,
    .bad_index = report_bad_index,
};

od_status call_run(call_state *call, const od_entry *entry) {
  call->visible.runtime = &runtime;
  call->scratch = NULL;
  call->result_count = 0;
  call->message[0] = 0;
  call->bad_index = (call_bad_index){0};

  const uint64_t mode = float_mode_enter();
  const od_status status = entry->row ? window_loop(&call->visible, entry->row, call->min_workload)
                                      : entry->run(&call->visible);
  float_mode_restore(mode);

  while (call->scratch) {
    void *block = call->scratch;
    memcpy(&call->scratch, block, sizeof call->scratch);
    free(block);
  }
  return status;
}

od_status call_reduce(call_state *call, const od_fold *fold, const reduce_axes *axes) {
  const od_call *visible = &call->visible;
  reduce_axes shaped = *axes;
  shaped.rank = visible->inputs->rank;
  memcpy(shaped.shape, visible->inputs->shape, (size_t)shaped.rank * sizeof *shaped.shape);
  const reduce_job job = {
      .axes = &shaped,
      .operands = &visible->inputs,
      .count = 1,
      .tails = &(reduce_tail){fold, visible->params, 0, visible->out},
      .tail_count = 1,
      .min_workload = call->min_workload,
  };
  call->result_count = 0;
  call->message[0] = 0;
  call->bad_index = (call_bad_index){0};
  const uint64_t mode = float_mode_enter();
  const od_status status = reduce_loop(&job);
  float_mode_restore(mode);
  return status;
}

void call_release(call_state *call) {
  for (int index = 0; index < call->result_count; index++) free(call->results[index].data);
}
