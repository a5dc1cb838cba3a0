/* One pass finds each block's range. Only blocks that reach an extreme are read again: once to
 * count, and, while the limit has room, once to write locations straight into their final place. */
#include "ranges.h"

#define target OD_NAME(target)
#define search OD_NAME(search)
#define summarize_part OD_NAME(summarize_part)
#define load_matches OD_NAME(load_matches)
#define count_block OD_NAME(count_block)
#define locate_block OD_NAME(locate_block)
#define visit_part OD_NAME(visit_part)
#define find_side OD_NAME(find_side)

/* An element matches if its bits, under the mask, equal `bits`; or exceed them, for NaNs. */
typedef struct {
  od_value mask, bits;
  bool nan;
} target;

typedef struct {
  const od_call *call;
  od_tensor x;
  int64_t blocks;
  range *ranges;
  int parts;
  /* The rest is for one extreme at a time. */
  target wanted;
  int64_t visits;
  int64_t *visited; /* block numbers */
  int64_t *tallies; /* each one's count, and then its first row in `locations` */
  int64_t *locations;
  int64_t kept;
} search;

static void summarize_part(void *context, int part) {
  const search *self = context;
  const int64_t end = od_share(self->blocks, part + 1, self->parts);
  for (int64_t block = od_share(self->blocks, part, self->parts); block < end; block++)
    self->ranges[block] =
        scan(self->call, &self->x, block * BLOCK, od_lesser((block + 1) * BLOCK, self->x.size));
}

/* All ones in the lanes that match, among the `left` that remain. */
OD_INLINE od_vec load_matches(const od_type *x, int64_t left, target wanted) {
  od_type padded[OD_LANES];
  if (left < OD_LANES) {
    od_store(padded, od_splat(wanted.nan ? 0 : (od_value)~wanted.bits));
    x = memcpy(padded, x, (size_t)left * sizeof *x);
  }
  const od_vec bits = od_load(x) & wanted.mask;
  return OD_IS_FLOAT && wanted.nan ? (od_vec)(bits > wanted.bits) : (od_vec)(bits == wanted.bits);
}

static int64_t count_block(const od_type *x, int64_t count, target wanted) {
  enum { MOST_IN_A_BYTE_LANE = 127 };
  int64_t total = 0;
  for (int64_t index = 0; index < count;) {
    const int64_t end = od_lesser(count, index + MOST_IN_A_BYTE_LANE * OD_LANES);
    od_vec tallies = od_splat(0);
    for (; index < end; index += OD_LANES) tallies -= load_matches(x + index, end - index, wanted);
    for (int lane = 0; lane < OD_LANES; lane++) total += (int64_t)tallies[lane];
  }
  return total;
}

static void locate_block(const search *self, const od_type *x, int64_t start, int64_t count,
                         int64_t row) {
  typedef OD_VECTOR_OF(uint64_t) words;
  const uint64_t one_bit_a_lane = UINT64_MAX / (UINT64_MAX >> (64 - OD_BITS));
  const od_tensor *original = &self->call->inputs[0];
  const int rank = original->rank;
  int64_t coordinates[OD_MAX_AXES] = {0}, reached = 0;
  for (int64_t index = 0; index < count; index += OD_LANES) {
    const od_vec found = load_matches(x + index, count - index, self->wanted);
    if (!od_any(found)) continue;
    for (int word = 0; word < OD_VECTOR_BYTES / 8; word++)
      for (uint64_t bits = ((words)found)[word] & one_bit_a_lane; bits; bits &= bits - 1) {
        const int64_t position = start + index + (64 * word + __builtin_ctzll(bits)) / OD_BITS;
        /* Advancing from the last location divides only at the end of a row. */
        int64_t carry = position - reached;
        for (int axis = rank - 1; axis >= 0 && carry; axis--) {
          const int64_t sum = coordinates[axis] + carry, extent = original->shape[axis];
          carry = sum < extent ? 0 : sum / extent;
          coordinates[axis] = sum - carry * extent;
        }
        reached = position;
        for (int axis = 0; axis < rank; axis++)
          self->locations[row * rank + axis] = coordinates[axis];
        if (++row == self->kept) return;
      }
  }
}

static void visit_part(void *context, int part) {
  const search *self = context;
  od_type block[BLOCK];
  const int64_t end = od_share(self->visits, part + 1, self->parts);
  for (int64_t visit = od_share(self->visits, part, self->parts); visit < end; visit++) {
    const int64_t start = self->visited[visit] * BLOCK;
    const int64_t count = od_lesser(BLOCK, self->x.size - start);
    const od_type *elements = od_read(self->call, &self->x, start, count, block);
    if (self->locations)
      locate_block(self, elements, start, count, self->tallies[visit]);
    else
      self->tallies[visit] = count_block(elements, count, self->wanted);
  }
}

/* Counts and locates one extreme, and adds the locations to the call's result. */
static bool find_side(od_call *call, search *self, range whole, bool is_max, int64_t *total) {
  const od_value key = is_max ? whole.high : whole.low;
  const bool nan = HOLDS_NAN(whole.low, whole.high), zero = IS_ZERO_KEY(key);
  self->wanted = nan    ? (target){LOW_BITS, INFINITY_KEY, true}
                 : zero ? (target){LOW_BITS, 0, false}
                        : (target){(od_value)-1, FLIP(key), false};
  self->visits = 0;
  for (int64_t block = 0; block < self->blocks && whole.low <= whole.high; block++) {
    const range own = self->ranges[block];
    const od_value reach = is_max ? own.high : own.low;
    if (nan ? HOLDS_NAN(own.low, own.high) : zero ? IS_ZERO_KEY(reach) : reach == key)
      self->visited[self->visits++] = block;
  }
  self->locations = NULL;
  self->parts = od_parts(call, self->visits * BLOCK);
  od_parallel(call, self->parts, visit_part, self);

  const int64_t limit = is_max ? OD_PARAMS(call)->max_limit.i64 : OD_PARAMS(call)->min_limit.i64;
  int64_t needed = 0;
  *total = 0;
  for (int64_t visit = 0; visit < self->visits; visit++) {
    const int64_t count = self->tallies[visit];
    needed += *total < limit;
    self->tallies[visit] = *total;
    *total += count;
  }
  self->visits = needed;
  self->kept = od_lesser(*total, limit);
  const int64_t shape[] = {self->kept, call->inputs[0].rank};
  self->locations = od_result(call, OD_SIGNED, sizeof(int64_t), 2, shape);
  if (!self->locations) return false;
  self->parts = od_parts(call, self->visits * BLOCK);
  od_parallel(call, self->parts, visit_part, self);
  return true;
}

OD_KERNEL(call) {
  search self = {.call = call, .x = od_squash(call, &call->inputs[0], false)};
  self.blocks = (self.x.size + BLOCK - 1) / BLOCK;
  self.ranges = od_scratch(call, self.blocks * (int64_t)sizeof(range));
  self.visited = od_scratch(call, 2 * self.blocks * (int64_t)sizeof(int64_t));
  if (!self.ranges || !self.visited) return OD_OUT_OF_MEMORY;
  self.tallies = self.visited + self.blocks;
  self.parts = od_parts(call, self.x.size);
  od_parallel(call, self.parts, summarize_part, &self);

  range whole = EMPTY;
  for (int64_t block = 0; block < self.blocks; block++) whole = join(whole, self.ranges[block]);
  if (!give_extremes(call, whole)) return OD_OUT_OF_MEMORY;
  int64_t *min_count = od_result(call, OD_SIGNED, sizeof(int64_t), 0, NULL);
  int64_t *max_count = od_result(call, OD_SIGNED, sizeof(int64_t), 0, NULL);
  const bool found = min_count && max_count && find_side(call, &self, whole, false, min_count) &&
                     find_side(call, &self, whole, true, max_count);
  return found ? OD_OK : OD_OUT_OF_MEMORY;
}
