/* The reductions for the current element type. */
#include "reductions.h"
#include "sweep.h"

#define combine OD_NAME(combine)
#define fold_one OD_NAME(fold_one)
#define fold_elements_by OD_NAME(fold_elements_by)
#define fold_elements OD_NAME(fold_elements)
#define fold_row_by OD_NAME(fold_row_by)
#define fold_row OD_NAME(fold_row)
#define typed_folds OD_NAME(typed_folds)

/* Calls `function` with the reduction as a constant, so that no loop has to test it. */
#define SPECIALIZE(function, reduce, ...)             \
  ((reduce) == UPDATE ? function(UPDATE, __VA_ARGS__) \
   : (reduce) == ADD  ? function(ADD, __VA_ARGS__)    \
   : (reduce) == SUB  ? function(SUB, __VA_ARGS__)    \
   : (reduce) == MUL  ? function(MUL, __VA_ARGS__)    \
   : (reduce) == MAX  ? function(MAX, __VA_ARGS__)    \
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

OD_INLINE void fold_one(int reduce, od_type *element, const od_type *update) {
  const od_value a = od_get(element), b = od_get(update);
  if (reduce == UPDATE)
    *element = *update;
  else if (reduce == ADD || reduce == SUB || reduce == MUL)
    od_put(element, (od_value)(reduce == ADD ? a + b : reduce == SUB ? a - b : a * b));
#if OD_IS_FLOAT
  else if (__builtin_expect(!__builtin_islessgreater(a, b), 0)) /* NaNs, zeros */
    od_put(element, combine(reduce, od_splat(a), od_splat(b))[0]);
#endif
  else
    od_put(element, reduce == MAX ? (a > b ? a : b) : (a < b ? a : b));
}

/* Applies the `chosen` updates, or all. Stops at a slot out of range; returns how many it did. */
OD_INLINE int64_t fold_elements_by(int reduce, od_type *base, uint64_t extent, const int64_t *slots,
                                   const od_type *values, const int32_t *chosen, int64_t count) {
#pragma GCC unroll 2
  for (int64_t turn = 0; turn < count; turn++) {
    const int64_t item = chosen ? chosen[turn] : turn, slot = slots[item];
    if (__builtin_expect((uint64_t)slot >= extent, 0)) return turn;
    fold_one(reduce, base + slot, values + item);
  }
  return count;
}

static int64_t fold_elements(int reduce, void *base, uint64_t extent, const int64_t *slots,
                             const void *values, const int32_t *chosen, int64_t count) {
  if (chosen)
    return SPECIALIZE(fold_elements_by, reduce, base, extent, slots, values, chosen, count);
  return SPECIALIZE(fold_elements_by, reduce, base, extent, slots, values, NULL, count);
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
