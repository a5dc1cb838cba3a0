/* Only spans that reach an extreme are read again: once to count, and once to write locations.
 *
 * The result is an array of longs: two for the values, two counts, and then the locations of the
 * minima and of the maxima. A group serves one side, the minimum or the maximum, of one span. */
#include "minmax.cl"

enum { COUNTS = 2, LOCATIONS = 4 };

typedef struct {
  key_type key;
  bool nan;
} target;

OD_INLINE target target_of(global const range *whole, int side) {
  const target wanted = {side ? whole->high : whole->low, HOLDS_NAN(whole->low, whole->high)};
  return wanted;
}

OD_INLINE bool matches(key_type key, target wanted) {
  if (wanted.nan) return HOLDS_NAN(key, key);
  return IS_ZERO_KEY(wanted.key) ? IS_ZERO_KEY(key) : key == wanted.key;
}

OD_INLINE bool matches_at(global const od_type *x, const od_view *view, long position,
                          target wanted) {
  const key_type bits = BITS_OF(x[od_offset(view, position)]);
  return matches(FLIP(bits), wanted);
}

/* Work-items take consecutive shares of a span, so that their order is the row-major order. */
OD_INLINE long2 own_share(long count, long span) {
  const long share = span / OD_GROUP_SIZE;
  const long start = get_group_id(0) / 2 * span + get_local_id(0) * share;
  return (long2)(start, min(start + share, count));
}

OD_INLINE uint count_share(global const od_type *x, const od_view *view, long2 share,
                           target wanted) {
  uint found = 0;
  if (view->rank == 1)
    for (; share.x + OD_CHUNK_LANES <= share.y; share.x += OD_CHUNK_LANES) {
      const od_chunk chunk = od_load_chunk(x + od_offset(view, share.x), view->axes[0].stride);
#pragma unroll
      for (int lane = 0; lane < OD_CHUNK_LANES; lane++)
        found += matches(FLIP(BITS_OF(od_lane(chunk, lane))), wanted);
    }
  for (; share.x < share.y; share.x++) found += matches_at(x, view, share.x, wanted);
  return found;
}

/* `tallies` has a row of spans + 1 for each side. */
OD_KERNEL void count_spans(global const od_type *x, const od_view view, long count, long span,
                           global const range *ranges, global long *tallies) {
  local uint scratch[OD_SCAN_SCRATCH];
  const long spans = get_num_groups(0) / 2, own = get_group_id(0) / 2;
  const int side = get_group_id(0) % 2;
  const target wanted = target_of(ranges + spans, side);
  const key_type low = ranges[own].low, high = ranges[own].high;
  const bool reaches =
      low <= high && (wanted.nan ? HOLDS_NAN(low, high) : matches(side ? high : low, wanted));
  uint total;
  od_group_scan(reaches ? count_share(x, &view, own_share(count, span), wanted) : 0, scratch,
                &total);
  if (get_local_id(0) == 0) tallies[side * (spans + 1) + own] = total;
}

/* One group for each side turns its tallies into the number of matches before each span. */
OD_KERNEL void accumulate(global long *tallies, long spans, global long *result) {
  local long sums[OD_GROUP_SIZE];
  const int item = get_local_id(0), share = (spans + OD_GROUP_SIZE - 1) / OD_GROUP_SIZE;
  const int start = item * share, end = min(start + share, (int)spans);
  global long *own = tallies + get_group_id(0) * (spans + 1);
  long sum = 0;
  for (int span = start; span < end; span++) sum += own[span];
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  long before = 0;
  for (int other = 0; other < item; other++) before += sums[other];
  if (item == OD_GROUP_SIZE - 1) result[COUNTS + get_group_id(0)] = own[spans] = before + sum;
  for (int span = start; span < end; span++) {
    const long tally = own[span];
    own[span] = before;
    before += tally;
  }
}

typedef struct {
  long rank;
  long extents[32];
} shape;

OD_KERNEL void locate(global const od_type *x, const od_view view, long count, long span,
                      global const range *ranges, global const long *tallies, long min_room,
                      long max_room, const shape original, global long *result) {
  local uint scratch[OD_SCAN_SCRATCH];
  const long spans = get_num_groups(0) / 2;
  const int side = get_group_id(0) % 2;
  global const long *before = tallies + side * (spans + 1) + get_group_id(0) / 2;
  const long room = side ? max_room : min_room;
  const bool needed = before[0] < before[1] && before[0] < room;
  const target wanted = target_of(ranges + spans, side);
  const long2 share = own_share(count, span);
  const uint own = needed ? count_share(x, &view, share, wanted) : 0;
  uint total;
  long place = before[0] + od_group_scan(own, scratch, &total);
  const long end = min(place + own, room);
  global long *locations = result + LOCATIONS + side * min_room * original.rank;
  for (long position = share.x; place < end; position++) {
    if (!matches_at(x, &view, position, wanted)) continue;
    long rest = position;
    for (int axis = original.rank - 1; axis >= 0; axis--) {
      const long outer = axis ? rest / original.extents[axis] : 0;
      locations[place * original.rank + axis] = rest - outer * original.extents[axis];
      rest = outer;
    }
    place++;
  }
}
