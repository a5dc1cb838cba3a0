#include "ranges.h"

#define search OD_NAME(search)
#define scan_part OD_NAME(scan_part)

typedef struct {
  const od_call *call;
  od_tensor x;
  int parts;
  range *ranges;
} search;

static void scan_part(void *context, int part) {
  const search *self = context;
  const int64_t size = self->x.size;
  self->ranges[part] = scan(self->call, &self->x, od_share(size, part, self->parts),
                            od_share(size, part + 1, self->parts));
}

OD_KERNEL(call) {
  search self = {.call = call, .x = od_squash(call, &call->inputs[0], true)};
  self.parts = od_parts(call, self.x.size);
  range ranges[self.parts], whole = EMPTY;
  self.ranges = ranges;
  od_parallel(call, self.parts, scan_part, &self);
  for (int part = 0; part < self.parts; part++) whole = join(whole, ranges[part]);
  return give_extremes(call, whole) ? OD_OK : OD_OUT_OF_MEMORY;
}
