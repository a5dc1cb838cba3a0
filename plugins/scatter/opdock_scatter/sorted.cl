/* A stable sort brings each slot's updates together, in their order, and the runs are then folded
 * in parallel. */
#include "slots.cl"

#include "radix_sort.cl"

/* A work-item folds the runs that start among this many items; _WINDOW in launches.py. */
#define WINDOW 8

OD_INLINE od_type combine(int reduce, od_type element, od_type update) {
  const od_value a = od_decode(element), b = od_decode(update);
#if OD_IS_FLOAT
#define ARITHMETIC(sign) od_encode(a sign b)
#else /* only unsigned arithmetic is defined to wrap */
#define ARITHMETIC(sign) od_as_type((od_unsigned)((ulong)a sign(ulong) b))
#endif
  switch (reduce) {
    case ADD:
      return ARITHMETIC(+);
    case SUB:
      return ARITHMETIC(-);
    case MUL:
      return ARITHMETIC(*);
    case MAX:
      return od_encode(od_max(a, b));
    case MIN:
      return od_encode(od_min(a, b));
    default:
      return update;
  }
}

/* The first item from `item` on, up to `end`, that starts a run. */
OD_INLINE uint first_head(global const slot_type *slots, uint item, uint end) {
  while (item > 0 && item < end && slots[item] == slots[item - 1]) item++;
  return item;
}

#if ROWS

/* A work-item takes `lanes` columns, a whole chunk or 1, of the runs that start in its window. */
OD_KERNEL void fold_rows(const batch job, global const slot_type *slots, global const uint *places,
                         long lanes, global const od_type *updates, const od_view update_view,
                         global od_type *out, const od_view out_view) {
  const long pieces = job.width / lanes, window = get_global_id(0) / pieces;
  const long first_column = (get_global_id(0) - window * pieces) * lanes;
  if (window * WINDOW >= job.count) return;
  const uint count = job.count, end = min((window + 1) * WINDOW, job.count);
  const int reduce = job.params.reduce.i64;
  const bool chunked = lanes > 1 && update_view.axes[0].extent % OD_CHUNK_LANES == 0 &&
                       out_view.axes[0].extent % OD_CHUNK_LANES == 0;

  for (long column = first_column; column < first_column + (chunked ? 1 : lanes); column++)
    for (uint item = first_head(slots, window * WINDOW, end);
         item < end && slots[item] != job.dropped;) {
      const slot_type slot = slots[item];
      global od_type *target = out + od_offset(&out_view, slot * job.width + column);
      od_chunk total = od_load_chunk(target, chunked ? out_view.axes[0].stride : 0);
      for (; item < count && slots[item] == slot; item++) {
        const long position = (job.start + places[item]) * job.width + column;
        const od_chunk row = od_load_chunk(updates + od_offset(&update_view, position),
                                           chunked ? update_view.axes[0].stride : 0);
        od_type folded[OD_CHUNK_LANES];
#pragma unroll
        for (int lane = 0; lane < OD_CHUNK_LANES; lane++)
          folded[lane] = combine(reduce, od_lane(total, lane), od_lane(row, lane));
        total = od_chunk_of(folded);
      }
      if (chunked)
        od_store_chunk(target, out_view.axes[0].stride, total);
      else
        *target = od_lane(total, 0);
    }
}

#else

/* With STAGES_RUNS, a run longer than this is left to fold_long_runs; _LONG_RUN in launches.py. */
#define LONG_RUN 256

/* `long_runs` starts as a zero, and ends as a count followed by that many heads. */
OD_KERNEL void fold_runs(const batch job, global const slot_type *slots,
                         global const od_type *values, global od_type *out, const od_view view,
                         global uint *long_runs) {
  const long count = job.count, dropped = job.dropped;
  const int reduce = job.params.reduce.i64;
  const uint first = get_global_id(0) * WINDOW, end = min((long)first + WINDOW, count);
  for (uint item = first_head(slots, first, end); item < end && slots[item] != dropped;) {
    const slot_type slot = slots[item];
    uint after = item + 1;
    if (STAGES_RUNS && after < count && slots[after] == slot && item + LONG_RUN < count &&
        slots[item + LONG_RUN] == slot) {
      long_runs[1 + atomic_inc(long_runs)] = item;
      return;
    }
    global od_type *target = out + od_offset(&view, slot);
    od_type total = reduce == UPDATE ? values[item] : combine(reduce, *target, values[item]);
    for (; after < count && slots[after] == slot; after++)
      total = combine(reduce, total, values[after]);
    *target = total;
    item = after;
  }
}

#if STAGES_RUNS

OD_INLINE od_type fold_staged(int reduce, od_type total, local const od_type *staged, uint length) {
  uint item = 0;
  for (; item + SHARE <= length; item += SHARE) {
    od_type fetched[SHARE];
#pragma unroll
    for (int turn = 0; turn < SHARE; turn++) fetched[turn] = staged[item + turn];
#pragma unroll
    for (int turn = 0; turn < SHARE; turn++) total = combine(reduce, total, fetched[turn]);
  }
  for (; item < length; item++) total = combine(reduce, total, staged[item]);
  return total;
}

/* A long run is a serial chain. The group fetches it a tile at a time, so that the one work-item
 * that folds it waits for arithmetic and not for memory. */
OD_KERNEL void fold_long_runs(const batch job, global const slot_type *slots,
                              global const od_type *values, global od_type *out, const od_view view,
                              global const uint *long_runs) {
  local od_type staged[TILE];
  const int reduce = job.params.reduce.i64;
  const bool has_run = get_group_id(0) < long_runs[0];
  const uint head = has_run ? long_runs[1 + get_group_id(0)] : 0;
  uint end = has_run ? job.count : 0;
  for (uint inside = head; inside + 1 < end;) {
    const uint middle = inside + (end - inside) / 2;
    if (slots[middle] == slots[head])
      inside = middle;
    else
      end = middle;
  }
  global od_type *target = out + od_offset(&view, slots[head]);
  od_type total = has_run && get_local_id(0) == 0 ? *target : 0;
  for (uint start = has_run && reduce == UPDATE ? end - 1 : head; start < end; start += TILE) {
    const uint length = min((uint)TILE, end - start);
#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++) {
      const uint item = turn * OD_GROUP_SIZE + get_local_id(0);
      staged[item] = values[start + min(item, length - 1)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
      total = reduce == ADD ? fold_staged(ADD, total, staged, length)
                            : fold_staged(reduce, total, staged, length);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (has_run && get_local_id(0) == 0) *target = total;
}

#endif
#endif
