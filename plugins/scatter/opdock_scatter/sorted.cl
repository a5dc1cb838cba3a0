/* A stable sort brings each slot's updates together, in their order, and the runs are then folded
 * in parallel. Single elements are sorted along with their slots; of ROWS, only their places. */
#include "slots.cl"

#if ROWS
typedef uint payload_type;
#else
typedef od_type payload_type;
#endif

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

OD_KERNEL void load_payloads(global const od_type *updates, const od_view view, long start,
                             long count, global payload_type *payloads) {
  const long item = get_global_id(0);
  if (item < count)
    payloads[item] =
        ROWS ? (payload_type)item : (payload_type)updates[od_offset(&view, start + item)];
}

/* The first item from `item` on, up to `end`, that starts a run. */
OD_INLINE uint first_head(global const slot_type *slots, uint item, uint end) {
  while (item > 0 && item < end && slots[item] == slots[item - 1]) item++;
  return item;
}

#if ROWS

/* Folds `lanes` columns of the runs that start in a window. */
OD_INLINE void fold_columns(global const slot_type *slots, global const uint *places, uint count,
                            uint window, long start, long width, long column, long dropped,
                            global const od_type *updates, const od_view *update_view,
                            global od_type *out, const od_view *out_view, int reduce, int lanes) {
  const uint end = min((window + 1) * WINDOW, count);
  for (uint item = first_head(slots, window * WINDOW, end); item < end && slots[item] != dropped;) {
    const slot_type slot = slots[item];
    global od_type *target = out + od_offset(out_view, slot * width + column);
    od_chunk total = {od_load_chunk(target, lanes > 1 ? out_view->axes[0].stride : 0)};
    for (; item < count && slots[item] == slot; item++) {
      global const od_type *row =
          updates + od_offset(update_view, (start + places[item]) * width + column);
      const od_chunk update = {od_load_chunk(row, lanes > 1 ? update_view->axes[0].stride : 0)};
#pragma unroll
      for (int lane = 0; lane < OD_CHUNK_LANES; lane++)
        if (lane < lanes)
          total.lanes[lane] = combine(reduce, total.lanes[lane], update.lanes[lane]);
    }
    if (lanes > 1)
      od_store_chunk(target, out_view->axes[0].stride, total.bits);
    else
      *target = total.lanes[0];
  }
}

/* `lanes` is a whole chunk or 1. Work-items beyond those needed do nothing. */
OD_KERNEL void fold_rows(global const slot_type *slots, global const uint *places, long count,
                         long start, long width, long lanes, long dropped,
                         global const od_type *updates, const od_view update_view,
                         global od_type *out, const od_view out_view, const od_params params) {
  const long pieces = width / lanes, window = get_global_id(0) / pieces;
  const long column = (get_global_id(0) - window * pieces) * lanes;
  if (window * WINDOW >= count) return;
  const bool whole_chunks = update_view.axes[0].extent % OD_CHUNK_LANES == 0 &&
                            out_view.axes[0].extent % OD_CHUNK_LANES == 0;
  const int step = lanes > 1 && whole_chunks ? OD_CHUNK_LANES : 1;
  for (int lane = 0; lane < lanes; lane += step)
    fold_columns(slots, places, count, window, start, width, column + lane, dropped, updates,
                 &update_view, out, &out_view, params.reduce.i64, step);
}

#else

/* A run longer than this is left to fold_long_runs; _LONG_RUN in launches.py. */
#define LONG_RUN 256

/* `long_runs` starts as a zero, and ends as a count followed by that many heads. */
OD_KERNEL void fold_runs(global const slot_type *slots, global const od_type *values, long count,
                         long dropped, global od_type *out, const od_view view,
                         const od_params params, global uint *long_runs) {
  const uint first = get_global_id(0) * WINDOW, end = min((long)first + WINDOW, count);
  for (uint item = first_head(slots, first, end); item < end && slots[item] != dropped;) {
    const slot_type slot = slots[item];
    uint after = item + 1;
    if (after < count && slots[after] == slot && item + LONG_RUN < count &&
        slots[item + LONG_RUN] == slot) {
      long_runs[1 + atomic_inc(long_runs)] = item;
      return;
    }
    global od_type *target = out + od_offset(&view, slot);
    od_type total = params.reduce.i64 == UPDATE ? values[item]
                                                : combine(params.reduce.i64, *target, values[item]);
    for (; after < count && slots[after] == slot; after++)
      total = combine(params.reduce.i64, total, values[after]);
    *target = total;
    item = after;
  }
}

OD_INLINE od_type fold_staged(int reduce, od_type total, local const od_type *staged, uint length) {
#pragma unroll 16
  for (uint item = 0; item < length; item++) total = combine(reduce, total, staged[item]);
  return total;
}

/* A long run is a serial chain. The group fetches it a tile at a time, so that the one work-item
 * that folds it waits for arithmetic and not for memory. */
OD_KERNEL void fold_long_runs(global const slot_type *slots, global const od_type *values,
                              long count, global od_type *out, const od_view view,
                              const od_params params, global const uint *long_runs) {
  local od_type staged[TILE];
  const int reduce = params.reduce.i64;
  const bool has_run = get_group_id(0) < long_runs[0];
  const uint head = has_run ? long_runs[1 + get_group_id(0)] : 0;
  uint end = has_run ? count : 0;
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
  barrier(CLK_LOCAL_MEM_FENCE); /* PoCL 3.0 needs one between the loop's and the branch below */
  if (has_run && get_local_id(0) == 0) *target = total;
}

#endif
