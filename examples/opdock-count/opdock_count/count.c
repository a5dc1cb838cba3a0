/* A lane counts to 127 at least, whatever the type, so it cannot overflow within a block. */
#define BLOCK (120 * OD_LANES)

typedef struct {
  const od_call *call;
  od_tensor x;
  int parts;
  int64_t *counts; /* one for each part */
} OD_NAME(job);

static int64_t OD_NAME(count_block)(const od_type *elements, int64_t size) {
  od_mask lanes = {0};
  int64_t index = 0, count = 0;
  /* A comparison gives -1 in each lane where it holds. */
  for (; index + OD_LANES <= size; index += OD_LANES)
    lanes -= (od_mask)(od_load(elements + index) != 0);
  for (int lane = 0; lane < OD_LANES; lane++) count += lanes[lane];
  for (; index < size; index++) count += od_get(elements + index) != 0;
  return count;
}

static void OD_NAME(count_part)(void *context, int part) {
  const OD_NAME(job) *job = context;
  const int64_t stop = od_share(job->x.size, part + 1, job->parts);
  od_type block[BLOCK];
  int64_t count = 0;
  for (int64_t start = od_share(job->x.size, part, job->parts); start < stop; start += BLOCK) {
    const int64_t size = od_lesser(BLOCK, stop - start);
    count += OD_NAME(count_block)(od_read(job->call, &job->x, start, size, block), size);
  }
  job->counts[part] = count;
}

OD_KERNEL(call) {
  const od_tensor *x = &call->inputs[0];
  const int parts = od_parts(call, x->size);
  int64_t *counts = od_scratch(call, parts * sizeof *counts);
  int64_t *total = od_result(call, OD_SIGNED, sizeof *total, 0, NULL);
  if (!counts || !total) return OD_OUT_OF_MEMORY;

  OD_NAME(job) job = {call, od_squash(call, x, true), parts, counts};
  od_parallel(call, parts, OD_NAME(count_part), &job);
  *total = 0;
  for (int part = 0; part < parts; part++) *total += counts[part];
  return OD_OK;
}
