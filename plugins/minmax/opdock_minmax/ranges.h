/* The lowest and highest key of a run of elements, on the CPU. Floats arrive as their bits. */
#include "keys.h"

#define key_type od_value
#define range OD_NAME(range)
#define join OD_NAME(join)
#define scan_block OD_NAME(scan_block)
#define scan OD_NAME(scan)
#define give_extremes OD_NAME(give_extremes)

#define BLOCK ((int64_t)(16384 / sizeof(od_type)))
#define EMPTY ((range){HIGHEST_KEY, LOWEST_KEY})

typedef struct {
  od_value low, high;
} range;

OD_INLINE range join(range a, range b) {
  return (range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

OD_INLINE range scan_block(const od_type *x, int64_t count, bool omit_nan) {
  range found = EMPTY;
  if (count < OD_LANES) {
    for (int64_t index = 0; index < count; index++) {
      const od_value key = FLIP(od_get(x + index));
      if (!(omit_nan && HOLDS_NAN(key, key))) found = join(found, (range){key, key});
    }
    return found;
  }
  /* Several chains, so that each minimum need not wait for the one before. The last loads overlap,
   * which does no harm to a minimum. */
  enum { CHAINS = 4 };
  od_vec low[CHAINS], high[CHAINS];
  for (int chain = 0; chain < CHAINS; chain++) {
    low[chain] = od_splat(HIGHEST_KEY);
    high[chain] = od_splat(LOWEST_KEY);
  }
#define TAKE(chain, index)                                                                  \
  do {                                                                                      \
    const od_vec bits = od_load(x + (index)), key = FLIP(bits);                             \
    const od_vec nan = omit_nan ? (od_vec)((bits & LOW_BITS) > INFINITY_KEY) : od_splat(0); \
    low[chain] = od_min(low[chain], od_select(nan, low[chain], key));                       \
    high[chain] = od_max(high[chain], od_select(nan, high[chain], key));                    \
  } while (0)
  int64_t index = 0;
  for (; index + CHAINS * OD_LANES <= count; index += CHAINS * OD_LANES) {
#pragma GCC unroll 4
    for (int chain = 0; chain < CHAINS; chain++) TAKE(chain, index + chain * OD_LANES);
  }
  for (; index < count; index += OD_LANES) TAKE(0, od_lesser(index, count - OD_LANES));
#undef TAKE
  od_value lows[OD_LANES], highs[OD_LANES];
  low[0] = od_min(od_min(low[0], low[1]), od_min(low[2], low[3]));
  high[0] = od_max(od_max(high[0], high[1]), od_max(high[2], high[3]));
  memcpy(lows, low, sizeof lows);
  memcpy(highs, high, sizeof highs);
  /* Left as a loop, this becomes a vector reduction. */
#pragma GCC unroll 1
  for (int lane = 0; lane < OD_LANES; lane++) found = join(found, (range){lows[lane], highs[lane]});
  return found;
}

/* The range of the row-major positions from `start` up to `end` of a squashed tensor. */
static range scan(const od_call *call, const od_tensor *x, int64_t start, int64_t end) {
  /* A read that stops at the end of a row needs no copy, which pays unless rows are short. */
  enum { LONG_ROW_BYTES = 1024 };
  const int64_t width = x->shape[x->rank - 1];
  const bool by_rows = x->rank > 1 && x->strides[x->rank - 1] == x->item_size &&
                       width * x->item_size >= LONG_ROW_BYTES;
  od_type block[BLOCK];
  range found = EMPTY;
  while (start < end) {
    const int64_t count =
        od_lesser(od_lesser(end - start, BLOCK), by_rows ? width - start % width : BLOCK);
    const od_type *elements = od_read(call, x, start, count, block);
    range part = scan_block(elements, count, false);
    if (HOLDS_NAN(part.low, part.high) && OD_PARAMS(call)->omit_nan.i64)
      part = scan_block(elements, count, true);
    found = join(found, part);
    start += count;
  }
  return found;
}

/* Adds the minimum and the maximum to the call's result. */
static bool give_extremes(od_call *call, range whole) {
  if (HOLDS_NAN(whole.low, whole.high) || whole.low > whole.high)
    whole = (range){QUIET_NAN_KEY, QUIET_NAN_KEY};
  od_type *low = od_result(call, OD_KIND, sizeof *low, 0, NULL);
  od_type *high = od_result(call, OD_KIND, sizeof *high, 0, NULL);
  if (!low || !high) return false;
  od_put(low, FLIP(whole.low));
  od_put(high, FLIP(whole.high));
  return true;
}
