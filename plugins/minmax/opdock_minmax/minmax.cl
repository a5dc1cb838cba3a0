/* Each group finds the range of one span of the elements, and one group then joins the ranges. */
#include "keys.h"

#if OD_IS_FLOAT
#define key_type od_signed
#define BITS_OF(element) od_as_signed(element)
#else
#define key_type od_type
#define BITS_OF(element) (key_type)(OD_IS_BOOL ? (element) != 0 : (element))
#endif

typedef struct {
  key_type low, high;
} range;

OD_INLINE void widen(range *found, key_type low, key_type high) {
  found->low = min(found->low, low);
  found->high = max(found->high, high);
}

OD_INLINE void take(range *found, od_type element, bool omit_nan) {
  const key_type key = FLIP(BITS_OF(element));
  if (!(omit_nan && HOLDS_NAN(key, key))) widen(found, key, key);
}

/* Leaves the group's range in ranges[0]. */
OD_INLINE void join_group(range own, local range *ranges) {
  const int item = get_local_id(0);
  ranges[item].low = own.low;
  ranges[item].high = own.high;
  for (int reach = OD_GROUP_SIZE / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < reach) {
      ranges[item].low = min(ranges[item].low, ranges[item + reach].low);
      ranges[item].high = max(ranges[item].high, ranges[item + reach].high);
    }
  }
}

/* `span` is a multiple of the chunk. */
OD_KERNEL void scan_spans(global const od_type *x, const od_view view, long count, long span,
                          const od_params params, global range *ranges) {
  local range shared[OD_GROUP_SIZE];
  const bool omit_nan = params.omit_nan.i64;
  const long start = get_group_id(0) * span, end = min(start + span, count);
  const bool whole_chunks = view.rank == 1 || view.axes[0].extent % OD_CHUNK_LANES == 0;
  const long rest = whole_chunks ? end - end % OD_CHUNK_LANES : start;
  range found = {HIGHEST_KEY, LOWEST_KEY};
  long position = start + get_local_id(0) * OD_CHUNK_LANES;
  const long step = OD_GROUP_SIZE * OD_CHUNK_LANES;

  if (view.rank == 1 && od_is_chunk(x + view.offset, view.axes[0].stride)) {
    /* Several loads in flight for each work-item is what reaches memory speed. */
    enum { DEPTH = 4 };
    for (; position + (DEPTH - 1) * step < rest; position += DEPTH * step) {
      od_chunk chunks[DEPTH];
#pragma unroll
      for (int load = 0; load < DEPTH; load++)
        chunks[load] =
            od_read_bytes((global const uchar *)(x + view.offset + position + load * step), 16);
#pragma unroll
      for (int lane = 0; lane < DEPTH * OD_CHUNK_LANES; lane++)
        take(&found, od_lane(chunks[lane / OD_CHUNK_LANES], lane % OD_CHUNK_LANES), omit_nan);
    }
  }
  for (; position < rest; position += step) {
    const od_chunk chunk = od_load_chunk(x + od_offset(&view, position), view.axes[0].stride);
#pragma unroll
    for (int lane = 0; lane < OD_CHUNK_LANES; lane++) take(&found, od_lane(chunk, lane), omit_nan);
  }
  for (position = rest + get_local_id(0); position < end; position += OD_GROUP_SIZE)
    take(&found, x[od_offset(&view, position)], omit_nan);

  join_group(found, shared);
  if (get_local_id(0) == 0) {
    ranges[get_group_id(0)].low = shared[0].low;
    ranges[get_group_id(0)].high = shared[0].high;
  }
}

/* Puts the whole range after the spans' own, and the two values at the start of `result`. */
OD_KERNEL void join_spans(global range *ranges, long spans, global key_type *result) {
  local range shared[OD_GROUP_SIZE];
  range found = {HIGHEST_KEY, LOWEST_KEY};
#pragma unroll 8
  for (int span = get_local_id(0); span < (int)spans; span += OD_GROUP_SIZE)
    widen(&found, ranges[span].low, ranges[span].high);
  join_group(found, shared);
  if (get_local_id(0) == 0) {
    const key_type low = ranges[spans].low = shared[0].low,
                   high = ranges[spans].high = shared[0].high;
    const bool no_number = HOLDS_NAN(low, high) || low > high;
    result[0] = no_number ? QUIET_NAN_KEY : FLIP(low);
    result[1] = no_number ? QUIET_NAN_KEY : FLIP(high);
  }
}
