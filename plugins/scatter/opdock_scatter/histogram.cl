/* Single elements along one axis, straight from the indices. Part of atomic.cl.
 *
 * A few groups walk all the updates. Each gathers its own in local counters, and applies those at
 * the end. A destination that fits has several counters for each slot, so that neighbouring
 * work-items do not queue for one. Otherwise (CACHES) a counter goes to the first slot that asks
 * for it, which catches the frequent slots, and the other updates go to global memory. */

#if INDEX_BYTES == 8
typedef ulong unsigned_index;
#else
typedef uint unsigned_index;
#endif

/* Under COUNTS all updates are one number, and a group takes fewer than 2^32 of them. */
#if COUNTS
typedef uint counter;
#elif OD_IS_FLOAT
typedef od_signed counter;
#else
typedef od_type counter;
#endif

#define LANES (16 / (COUNTS || INDEX_BYTES > OD_BITS / 8 ? INDEX_BYTES : OD_BITS / 8))
#define HIGHEST_COUNTER ((counter)(~(od_unsigned)0 >> (~(counter)0 < 0)))
#define LOWEST_COUNTER (~HIGHEST_COUNTER)
#define FREE UINT_MAX

typedef struct {
  long count;
  long size;   /* of the destination, below 2^31 */
  long spread; /* a slot has 2^spread counters */
  od_params params;
} histogram;

typedef struct {
  int reduce;
  uint size, wrap, spread;
  volatile local counter *counters;
  volatile local uint *owners;
  global od_type *out;
  long stride;
} tally;

#if OD_IS_FLOAT
/* Between a float's bits and an integer that sorts as the float does. */
OD_INLINE counter flip(counter bits) { return bits < 0 ? bits ^ HIGHEST_COUNTER : bits; }
OD_INLINE od_type value_of(counter total) { return od_as_type(flip(total)); }
OD_INLINE counter counter_of(int reduce, od_type value) {
  if (isnan(value)) return reduce == MAX ? HIGHEST_COUNTER : LOWEST_COUNTER;
  return flip(od_as_signed(value));
}
#else
OD_INLINE od_type value_of(counter total) { return total; }
OD_INLINE counter counter_of(int reduce, od_type value) { return value; }
#endif

OD_INLINE void combine(int reduce, volatile local counter *target, counter amount) {
#if COUNTS
  atomic_add(target, 1);
#else
  if (reduce == MAX)
    ATOMIC(max)(target, amount);
  else if (reduce == MIN)
    ATOMIC(min)(target, amount);
  else
    ATOMIC(add)(target, amount);
#endif
}

/* Returns whether the index is bad. */
OD_INLINE bool take(const tally *into, bool applies, INDEX_TYPE index, od_type value) {
  const unsigned_index wrapped = (unsigned_index)index + (index < 0 ? into->wrap : 0);
  if (wrapped >= into->size) return true;
  if (!applies) return false;
  const uint slot = wrapped;
#if CACHES
  const uint place = mul_hi(slot * 2654435761u, (uint)COUNTERS);
  const uint owner = atomic_cmpxchg(into->owners + place, FREE, slot);
  if (owner != FREE && owner != slot) {
    apply(into->reduce, into->out + slot * into->stride, value);
    return false;
  }
#else
  const uint place = (slot << into->spread) + ((uint)get_local_id(0) & ((1u << into->spread) - 1));
#endif
  combine(into->reduce, into->counters + place, counter_of(into->reduce, value));
  return false;
}

OD_INLINE bool streams(global const uchar *first, const od_view *view, int size) {
  return view->rank == 1 && od_is_one_piece(first, view->axes[0].stride, LANES * size);
}

/* Takes `loads` runs of LANES updates, `step` apart. All are in flight before the first is used. */
OD_INLINE bool take_runs(const tally *into, bool applies, global const INDEX_TYPE *indices,
                         global const od_type *updates, od_type number, long first, long step,
                         int loads) {
  const bool reads = applies && !COUNTS;
  od_chunk given[LOADS], values[LOADS];
#pragma unroll
  for (int load = 0; load < LOADS; load++) {
    if (load >= loads) continue;
    const long at = first + load * step;
    given[load] = od_read_bytes((global const uchar *)(indices + at), LANES * INDEX_BYTES);
    if (reads)
      values[load] = od_read_bytes((global const uchar *)(updates + at), LANES * OD_BITS / 8);
  }
  bool bad = false;
#pragma unroll
  for (int turn = 0; turn < LOADS * LANES; turn++) {
    const int load = turn / LANES, lane = turn % LANES;
    if (load < loads)
      bad |= take(into, applies, (INDEX_TYPE)od_word_in(given[load], lane, INDEX_BYTES),
                  reads ? od_lane(values[load], lane) : number);
  }
  return bad;
}

/* Takes this work-item's share of the updates, and returns whether it met a bad index. */
OD_INLINE bool walk(const tally *into, bool applies, long count, global const INDEX_TYPE *indices,
                    const od_view *view, global const od_type *updates,
                    const od_view *update_view) {
  const bool reads = applies && !COUNTS;
  global const INDEX_TYPE *first_index = indices + view->offset;
  global const od_type *first_update = applies ? updates + update_view->offset : updates;
  const od_type number = applies && COUNTS ? *first_update : 0;
  const bool wide =
      streams((global const uchar *)first_index, view, INDEX_BYTES) &&
      (!reads || streams((global const uchar *)first_update, update_view, OD_BITS / 8));
  const long whole = wide ? count - count % LANES : 0, step = get_global_size(0) * LANES;
  bool bad = false;
  long at = get_global_id(0) * LANES;
  for (; at + (LOADS - 1) * step < whole; at += LOADS * step)
    bad |= take_runs(into, applies, first_index, first_update, number, at, step, LOADS);
  for (; at < whole; at += step)
    bad |= take_runs(into, applies, first_index, first_update, number, at, step, 1);
  for (at = whole + get_global_id(0); at < count; at += get_global_size(0))
    bad |= take(into, applies, indices[od_offset(view, at)],
                reads ? updates[od_offset(update_view, at)] : number);
  return bad;
}

OD_KERNEL void check_indices(const histogram job, global const INDEX_TYPE *indices,
                             const od_view view, global uint *fault) {
  const tally into = {.size = job.size, .wrap = job.size};
  if (walk(&into, false, job.count, indices, &view, 0, &view)) atomic_or(fault, 1);
}

/* Sets `fault` at a bad index, unless those are skipped. If they were `checked` before, it instead
 * does nothing where `fault` is set. */
OD_KERNEL void accumulate(const histogram job, global const INDEX_TYPE *indices, const od_view view,
                          global const od_type *updates, const od_view update_view, long checked,
                          global uint *fault, global od_type *out, const od_view out_view) {
  local counter counters[COUNTERS];
  local uint owners[CACHES ? COUNTERS : 1];
  const int reduce = job.params.reduce.i64;
  const bool skips = job.params.skip.i64;
  const tally into = {reduce,   job.size, skips ? 0 : job.size,  job.spread,
                      counters, owners,   out + out_view.offset, out_view.axes[0].stride};
  const counter neutral = reduce == MAX ? LOWEST_COUNTER : reduce == MIN ? HIGHEST_COUNTER : 0;
  const uint used = CACHES ? COUNTERS : into.size, copies = 1u << into.spread;
  for (uint place = get_local_id(0); place < used * copies; place += OD_GROUP_SIZE) {
    counters[place] = neutral;
    if (CACHES) owners[place] = FREE;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const long count = checked && *fault ? 0 : job.count;
  if (walk(&into, true, count, indices, &view, updates, &update_view) && !skips)
    atomic_or(fault, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint place = get_local_id(0); place < used; place += OD_GROUP_SIZE) {
    counter total = neutral;
    for (uint copy = 0; copy < copies; copy++) {
      /* Each starts at another copy, and so in another bank. */
      const counter next = counters[place * copies + ((place + copy) & (copies - 1))];
      total = reduce == MAX   ? max(total, next)
              : reduce == MIN ? min(total, next)
                              : (counter)((od_unsigned)total + (od_unsigned)next);
    }
    if (total == neutral) continue;
#if COUNTS
    const od_type value = od_mul_wrap(value_of(total), updates[update_view.offset]);
#else
    const od_type value = value_of(total);
#endif
    apply(reduce, into.out + (CACHES ? owners[place] : place) * into.stride, value);
  }
}

/* Under SUB the table holds minus the sum of the updates. */
OD_KERNEL void merge_table(const histogram job, global const od_type *table,
                           global const uint *fault, global od_type *out, const od_view out_view) {
  const long slot = get_global_id(0);
  const int reduce = job.params.reduce.i64 == SUB ? ADD : job.params.reduce.i64;
  if (slot < job.size && !*fault) apply(reduce, out + od_offset(&out_view, slot), table[slot]);
}
