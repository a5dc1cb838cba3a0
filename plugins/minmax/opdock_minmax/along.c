/* min, max, argmin and argmax. Elements are compared as the keys of keys.h, and a NaN gets the key
 * that wins, or with nan="omit" the one that loses. Either reads as a NaN again. */

#undef KEY
#undef KEY_OF
#undef VALUE_OF
#if !OD_IS_FLOAT
#define KEY od_value
#elif OD_BITS == 64
#define KEY int64_t
#define KEY_OF(x) (KEY) od_word_of_double(x)
#define VALUE_OF(bits) od_double_of((od_word)(bits))
#else
#define KEY int32_t
#define KEY_OF(x) (KEY) od_word_of_float(x)
#define VALUE_OF(bits) od_float_of((od_word)(bits))
#endif

#define SIZE_BITS ((KEY)(((od_word)1 << (8 * sizeof(KEY) - 1)) - 1))
#define HIGHEST (OD_IS_SIGNED ? SIZE_BITS : OD_IS_BOOL ? 1 : (KEY) - 1)
#define LOWEST (OD_IS_SIGNED ? ~SIZE_BITS : 0)
#define FLIPPED(bits) ((bits) ^ ((bits) >> (8 * sizeof(KEY) - 1) & SIZE_BITS))
#if defined(OP_MAX) || defined(OP_ARGMAX)
#define BEATS >
#define WINNER HIGHEST
#define LOSER LOWEST
#else
#define BEATS <
#define WINNER LOWEST
#define LOSER HIGHEST
#endif

OD_INLINE KEY OD_NAME(key_of)(od_value x, KEY of_nan __attribute__((unused))) {
#if OD_IS_FLOAT
  return x != x ? of_nan : FLIPPED(KEY_OF(x));
#else
  return x;
#endif
}

#if !OD_HAS_POSITIONS
#define OD_STATE(field) field(KEY, best)
OD_START(state) { state->best = LOSER; }
OD_JOIN(state, other) { state->best = other->best BEATS state->best ? other->best : state->best; }

OD_FOLD(state, x) {
  const od_state other = {OD_NAME(key_of)(x, params->omit_nan.i64 ? LOSER : WINNER)};
  state->best = other.best BEATS state->best ? other.best : state->best;
}

OD_FINISH(state) {
#if OD_IS_FLOAT
  return VALUE_OF(FLIPPED(state->best));
#else
  return state->best;
#endif
}

#else
/* If no element beats the start, all are equal, and position 0 is right. */
#define OD_STATE(field) field(KEY, best) field(int64_t, first)
OD_START(state) { *state = (od_state){LOSER, 0}; }

/* Positions rise within one state. Adding 0 makes the two zeros tie. */
OD_FOLD(state, x) {
  const KEY key = OD_NAME(key_of)(x + 0, WINNER);
  state->first = key BEATS state->best ? position : state->first;
  state->best = key BEATS state->best ? key : state->best;
}

OD_JOIN(state, other) {
  const bool wins = (other->best BEATS state->best) |
                    ((other->best == state->best) & (other->first < state->first));
  state->first = wins ? other->first : state->first;
  state->best = wins ? other->best : state->best;
}

OD_FINISH(state) { return state->first; }
#endif
