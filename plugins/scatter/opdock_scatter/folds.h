/* The reductions for the current element type. */
#include "reductions.h"
#include "sweep.h"

#define combine OD_NAME(combine)
#define extreme OD_NAME(extreme)
#define may_change OD_NAME(may_change)
#define fold_settled OD_NAME(fold_settled)
#define fold_one OD_NAME(fold_one)
#define fold_elements_by OD_NAME(fold_elements_by)
#define fold_elements OD_NAME(fold_elements)
#define fold_row_by OD_NAME(fold_row_by)
#define fold_row OD_NAME(fold_row)
#define typed_folds OD_NAME(typed_folds)

/* A strategy that declines the reductions in which order matters is built sooner without them. */
#define IS_ROUNDING(reduce) (OD_IS_FLOAT && (reduce) != MAX && (reduce) != MIN)
#define IS(reduce, one) \
  ((KEEPS_ORDER || !((one) == UPDATE || IS_ROUNDING(one))) && (reduce) == (one))

/* Calls `function` with the reduction as a constant, so that no loop has to test it. */
#define SPECIALIZE(function, reduce, ...)             \
  (IS(reduce, UPDATE) ? function(UPDATE, __VA_ARGS__) \
   : IS(reduce, ADD)  ? function(ADD, __VA_ARGS__)    \
   : IS(reduce, SUB)  ? function(SUB, __VA_ARGS__)    \
   : IS(reduce, MUL)  ? function(MUL, __VA_ARGS__)    \
   : IS(reduce, MAX)  ? function(MAX, __VA_ARGS__)    \
                      : function(MIN, __VA_ARGS__))

OD_INLINE od_vec combine(int reduce, od_vec a, od_vec b) {
  switch (reduce) {
    case ADD:
      return a + b;
    case SUB:
      return a - b;
    case MUL:
      return a * b;
    case MAX:
      return od_max(a, b);
    case MIN:
      return od_min(a, b);
    default:
      return b;
  }
}

#if OD_IS_FLOAT
/* Of ties, only one with a negative zero changes anything. */
OD_INLINE bool may_change(int reduce, od_value a, od_value b) {
  const od_value negative_zero = -0.0, losing = reduce == MAX ? a : b;
  return !(reduce == MAX ? b <= a : b >= a) || !memcmp(&losing, &negative_zero, sizeof losing);
}

/* Ties are too common to branch on. Taken both ways round, a comparison gives each of two zeros,
 * and their bits then settle the sign. */
OD_INLINE od_value extreme(int reduce, od_value a, od_value b) {
  if (__builtin_expect(__builtin_isunordered(a, b), 0)) return a + b;
  union {
    od_value value;
    uint64_t bits;
  } one = {.bits = 0}, other = {.bits = 0};
  one.value = reduce == MAX ? (a > b ? a : b) : (a < b ? a : b);
  other.value = reduce == MAX ? (b > a ? b : a) : (b < a ? b : a);
  one.bits = reduce == MAX ? one.bits & other.bits : one.bits | other.bits;
  return one.value;
}
#endif

OD_INLINE void fold_one(int reduce, od_type *element, const od_type *update) {
  const od_value a = od_get(element), b = od_get(update);
  if (reduce == UPDATE)
    *element = *update;
  else if (reduce == ADD || reduce == SUB || reduce == MUL)
    od_put(element, (od_value)(reduce == ADD ? a + b : reduce == SUB ? a - b : a * b));
#if OD_IS_FLOAT
  else
    od_put(element, extreme(reduce, a, b));
#else
  else
    od_put(element, reduce == MAX ? (a > b ? a : b) : (a < b ? a : b));
#endif
}

/* Applies the `chosen` updates, or all. Stops at a slot out of range; returns how many it did. */
OD_INLINE int64_t fold_elements_by(int reduce, od_type *base, uint64_t extent, const int64_t *slots,
                                   const od_type *values, const int32_t *chosen, int64_t count) {
  /* One core cannot keep enough loads in flight by itself. Fetching the updates ahead, and the
   * elements of a destination beyond its own cache, saves a fifth of the time. */
  enum { GROUP = 8, UPDATES_AHEAD = 512, ELEMENTS_AHEAD = 32 };
  const bool far = extent * sizeof *base > CORE_CACHE_BYTES;
  int64_t turn = 0;
#define ITEM(turn) (chosen ? chosen[turn] : (turn))
#define FOLD(turn)                                                             \
  if (__builtin_expect((uint64_t)slots[ITEM(turn)] >= extent, 0)) return turn; \
  fold_one(reduce, base + slots[ITEM(turn)], values + ITEM(turn))
  for (; turn + GROUP <= count; turn += GROUP) {
    if (!chosen) {
      __builtin_prefetch(slots + turn + UPDATES_AHEAD, 0, SECOND_LEVEL);
      __builtin_prefetch(values + turn + UPDATES_AHEAD, 0, SECOND_LEVEL);
    }
    if (far && turn + ELEMENTS_AHEAD + GROUP <= count)
      for (int step = ELEMENTS_AHEAD; step < ELEMENTS_AHEAD + GROUP; step++)
        __builtin_prefetch(
            (void *)((uintptr_t)base + (uint64_t)slots[ITEM(turn + step)] * sizeof *base), 1,
            SECOND_LEVEL);
#pragma GCC unroll 8
    for (int step = 0; step < GROUP; step++) {
      FOLD(turn + step);
    }
  }
  for (; turn < count; turn++) {
    FOLD(turn);
  }
#undef FOLD
#undef ITEM
  return count;
}

#if OD_IS_FLOAT
/* Once extremes have settled, it saves a third to store only what changes. Before that, the wrong
 * guesses would cost more. So this stops at the second change, or at a slot out of range. */
OD_INLINE int64_t fold_settled(int reduce, od_type *base, uint64_t extent, const int64_t *slots,
                               const od_type *values, int64_t count) {
  int64_t turn = 0;
#pragma GCC unroll 4
  for (bool has_changed = false; turn < count; turn++) {
    if ((uint64_t)slots[turn] >= extent) break;
    if (__builtin_expect(!may_change(reduce, od_get(base + slots[turn]), od_get(values + turn)), 1))
      continue;
    if (has_changed) break;
    fold_one(reduce, base + slots[turn], values + turn);
    has_changed = true;
  }
  return turn;
}
#endif

static int64_t fold_elements(int reduce, void *base, uint64_t extent, const int64_t *slots,
                             const void *values, const int32_t *chosen, int64_t count) {
  if (chosen)
    return SPECIALIZE(fold_elements_by, reduce, base, extent, slots, values, chosen, count);
  int64_t done = 0;
#if OD_IS_FLOAT
  if (reduce == MAX) done = fold_settled(MAX, base, extent, slots, values, count);
  if (reduce == MIN) done = fold_settled(MIN, base, extent, slots, values, count);
#endif
  return done + SPECIALIZE(fold_elements_by, reduce, base, extent, slots + done,
                           (const od_type *)values + done, NULL, count - done);
}

OD_INLINE void fold_row_by(int reduce, od_type *row, const od_type *values, int64_t count) {
  int64_t item = 0;
  for (; item + OD_LANES <= count; item += OD_LANES)
    od_store(row + item, combine(reduce, od_load(row + item), od_load(values + item)));
  for (; item < count; item++) {
    fold_one(reduce, row + item, values + item);
    __asm__(""); /* keeps the compiler from vectorizing a loop that is shorter than a vector */
  }
}

static void fold_row(int reduce, void *row, const void *values, int64_t count) {
  SPECIALIZE(fold_row_by, reduce, row, values, count);
}

static const folds typed_folds = {fold_elements, fold_row};
