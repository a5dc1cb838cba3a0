/* The first fold of a float sum: inexact, with enough on the side to prove its rounded result.
 *
 * An addition errs by at most 2^-53 of its result, so `bound`, the sum of those results' sizes,
 * limits the whole error in any order. If both ends of that range round alike, the result stands.
 * Where a state folds only a few elements, their own sizes limit those results, and are cheaper
 * to keep.
 *
 * Few floats often add up to a tie, which no range can settle. But every element is a multiple of
 * the last place of the `least` one, and while all results stay under 2^53 of those places, no
 * addition has erred at all. `least` holds bits less 1, which puts zero last. */

#define OD_MAY_ASK_AGAIN
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define SIZE(x) od_double_of(od_word_of_double(x) & 0x7fffffffffffffff)
/* Four times the error, which also covers the rounding of `bound` and of the range's ends. */
#define MARGIN(bound, least) \
  ((bound) < (least) * (double)(1L << (52 - OD_FRACTION_BITS)) ? 0 : (bound) * 0x1p-51)

#if OD_BITS < 64
#ifdef OD_MAX_FOLDS
#define OD_STATE(field) \
  field(double, sum) field(double, bound) field(uint32_t, least) field(uint32_t, most)
#define BOUND(state) \
  ((state)->bound + od_float_of((state)->most) * (OD_MAX_FOLDS * (OD_MAX_FOLDS + 1) / 2))
#else
#define OD_STATE(field) field(double, sum) field(double, bound) field(uint32_t, least)
#define BOUND(state) (state)->bound
#endif

/* The compiler drops an addition to -0. OD_FINISH makes that +0 again. */
OD_START(state) { *state = (od_state){.sum = -0.0, .bound = -0.0, .least = ~0u}; }

OD_FOLD(state, x) {
  const uint32_t size = (uint32_t)od_word_of_float(x) & 0x7fffffff;
  state->sum += x;
  state->least = LESSER(state->least, size - 1);
#ifdef OD_MAX_FOLDS
  state->most = state->most > size ? state->most : size;
#else
  state->bound += SIZE(state->sum);
#endif
}

OD_JOIN(state, other) {
  state->sum += other->sum;
  state->bound += BOUND(other) + SIZE(state->sum);
  state->least = LESSER(state->least, other->least);
}

#define ROUNDED(x)                                                                                \
  od_float_of(od_convert_element(od_convert_element(od_word_of_double(x), OD_FLOAT64, OD_FORMAT), \
                                 OD_FORMAT, OD_FLOAT32))

/* These sums cannot overflow, so one that is not finite is right. */
OD_FINISH(state) {
  state->sum += 0;
  const bool finite = SIZE(state->sum) < 0x1p1000;
  const double margin = finite ? MARGIN(BOUND(state), od_float_of(state->least)) : 0;
  const float low = ROUNDED(state->sum - margin), high = ROUNDED(state->sum + margin);
  od_ask_again(low < high);
  return high == high ? high : od_float_of(0x7fc00000); /* whichever NaN came first */
}

#else
/* `rest` gathers what the additions to `sum` lose, which is known exactly. Only its own err. */
#define OD_STATE(field)                                                              \
  field(double, sum) field(double, rest) field(double, bound) field(uint64_t, least) \
      field(double, sizes)

OD_START(state) { *state = (od_state){.bound = -0.0, .least = ~(uint64_t)0, .sizes = -0.0}; }

OD_INLINE void OD_NAME(add)(od_state *state, double x, uint64_t least, double sizes) {
  const double sum = state->sum + x, taken = sum - state->sum;
  state->rest += (state->sum - (sum - taken)) + (x - taken);
  state->sum = sum;
  state->least = LESSER(state->least, least);
  state->sizes += sizes;
}

OD_FOLD(state, x) {
  OD_NAME(add)(state, x, od_word_of_double(SIZE(x)) - 1, SIZE(x));
#ifndef OD_MAX_FOLDS
  state->bound += SIZE(state->rest);
#endif
}

OD_JOIN(state, other) {
  state->rest += other->rest;
  state->bound += other->bound + SIZE(state->rest);
  OD_NAME(add)(state, other->sum, other->least, other->sizes);
  state->bound += SIZE(state->rest);
}

/* An infinity or an overflow on the way leaves a NaN in `rest`, and so asks again. Only a NaN among
 * the elements leaves one in `sizes`. */
OD_FINISH(state) {
#ifdef OD_MAX_FOLDS
  /* Each fold loses at most 2^-53 of its batch's sizes. */
  state->bound += state->sizes * (OD_MAX_FOLDS * OD_MAX_FOLDS * 0x1p-53);
#endif
  const double margin = MARGIN(state->bound, od_double_of(state->least));
  const double low = state->sum + (state->rest - margin),
               high = state->sum + (state->rest + margin);
  od_ask_again((low != high) & (state->sizes == state->sizes));
  return high == high ? high : od_double_of((od_word)0x7ff8 << 48);
}
#endif
