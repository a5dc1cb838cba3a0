/* One run of a native kernel, and the services that it may ask for. No Python in here. */
#ifndef OPDOCK_CALL_H
#define OPDOCK_CALL_H

#include "reduce_loop.h"

enum { CALL_MAX_RESULTS = 16, CALL_MESSAGE_BYTES = 256 };

typedef struct {
  void *data; /* from malloc; whoever takes it sets this to NULL */
  od_kind kind;
  int item_size;
  int rank;
  int64_t shape[OD_MAX_AXES];
} call_result;

typedef struct {
  uint64_t magnitude;
  bool negative;
  int64_t position;
  int axis;
  int64_t axis_size;
} call_bad_index;

typedef struct {
  od_call visible; /* first, so that an od_call pointer is a pointer to this */
  int64_t min_workload;
  int64_t result_room; /* in bytes */
  void *scratch;       /* a chain of allocations, each starting with the address of the next */
  int result_count;
  call_result results[CALL_MAX_RESULTS];
  char message[CALL_MESSAGE_BYTES];
  call_bad_index bad_index;
} call_state;

/* Runs the entry in the default floating-point mode. Set `visible` and `min_workload` first. */
od_status call_run(call_state *call, const od_entry *entry);

/* The same for a reduction of the one input. The shape in `axes` is left out. */
od_status call_reduce(call_state *call, const od_fold *fold, const reduce_axes *axes);

/* Frees the results that nobody took. */
void call_release(call_state *call);

#endif
