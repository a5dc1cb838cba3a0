/* A float sum as one long integer, which counts in units of the smallest denormal.
 *
 * A limb stands for 32 bits and has room for more, so that carries can wait. 16-bit floats arrive
 * as float32. */

#undef FRACTION
#undef TOP_EXPONENT
#undef BITS_OF
#undef FLOAT_OF
#if OD_BITS == 64
#define FRACTION 52
#define TOP_EXPONENT 0x7ff
#define BITS_OF od_word_of_double
#define FLOAT_OF od_double_of
#else
#define FRACTION 23
#define TOP_EXPONENT 0xff
#define BITS_OF od_word_of_float
#define FLOAT_OF od_float_of
#endif
/* The last one takes the carries out of the largest elements, and the sign. */
#define LIMBS ((TOP_EXPONENT + FRACTION) / 32 + 2)
/* An element adds under 2^52 to a limb, and two states may join before they carry. */
#define MAX_PENDING 512
#define LOW_HALF 0xffffffffu
#define HAS_NAN 4
#define INFINITE_BITS ((od_word)TOP_EXPONENT << FRACTION)

typedef struct {
  int64_t at[LIMBS];
} OD_NAME(limbs);

/* `special` has a bit for each of +infinity, -infinity and NaN. */
#define OD_STATE(field) field(OD_NAME(limbs), limbs) field(int32_t, pending) field(int32_t, special)

OD_START(state) {
  for (int limb = 0; limb < LIMBS; limb++) state->limbs.at[limb] = 0;
  state->pending = state->special = 0;
}

/* Leaves 32 bits in each limb but the last, of the sum or with a `sign` of -1 of its negative. */
OD_INLINE void OD_NAME(carry)(od_state *state, int64_t sign) {
  int64_t carry = 0;
  for (int limb = 0; limb < LIMBS - 1; limb++) {
    carry += (state->limbs.at[limb] ^ sign) - sign;
    state->limbs.at[limb] = carry & LOW_HALF;
    carry >>= 32;
  }
  state->limbs.at[LIMBS - 1] = ((state->limbs.at[LIMBS - 1] ^ sign) - sign) + carry;
  state->pending = 0;
}

OD_FOLD(state, x) {
  const od_word bits = BITS_OF(x), fraction = bits & (((od_word)1 << FRACTION) - 1);
  const int64_t sign = -(int64_t)(bits >> (8 * sizeof x - 1));
  const int exponent = (int)(bits >> FRACTION & TOP_EXPONENT), place = exponent - (exponent != 0);
  if (exponent == TOP_EXPONENT) {
    state->special |= fraction ? HAS_NAN : sign ? 2 : 1;
    return;
  }
  const int64_t digits = ((int64_t)(fraction | (od_word)(exponent != 0) << FRACTION) ^ sign) - sign;
  state->limbs.at[place >> 5] += (int64_t)((od_word)digits << (place & 31) & LOW_HALF);
  state->limbs.at[(place >> 5) + 1] += digits >> (32 - (place & 31));
  if (++state->pending >= MAX_PENDING) OD_NAME(carry)(state, 0);
}

OD_JOIN(state, other) {
  for (int limb = 0; limb < LIMBS; limb++) state->limbs.at[limb] += other->limbs.at[limb];
  state->special |= other->special;
  if ((state->pending += other->pending + 1) >= MAX_PENDING) OD_NAME(carry)(state, 0);
}

/* The bits of the float that is nearest to a sum which is carried and not negative. For a 16-bit
 * type it rounds to odd instead, which leaves the one true rounding to the store. */
OD_INLINE od_word OD_NAME(round_limbs)(const int64_t *limbs) {
  int top = LIMBS - 1;
  if (limbs[top]) return INFINITE_BITS;
  while (top > 0 && !limbs[top]) top--;
  const od_word high = (od_word)limbs[top] << 32 | (top > 0 ? (od_word)limbs[top - 1] : 0);
  if (!high) return 0;
  const int zeros = OD_LEADING_ZEROS(high), length = 32 * top + 32 - zeros;
  const od_word low = top > 1 ? (od_word)limbs[top - 2] << zeros : 0;
  od_word leading = high << zeros | low >> 32 | ((low & LOW_HALF) != 0);
  for (int limb = 0; limb < top - 2; limb++) leading |= limbs[limb] != 0;
  if (length <= FRACTION + 1) return leading >> (64 - length);
  const od_word kept = leading >> (63 - FRACTION), lost = leading << (FRACTION + 1);
  const od_word rounded =
      OD_BITS == 16 ? kept | (lost != 0) : kept + ((lost | (kept & 1)) > (od_word)1 << 63);
  const od_word bits = ((od_word)(length - FRACTION - 1) << FRACTION) + rounded;
  return bits < INFINITE_BITS ? bits : INFINITE_BITS;
}

OD_FINISH(state) {
  const od_word sign_bit = (od_word)1 << (8 * sizeof(od_value) - 1);
  if (state->special > 2) return FLOAT_OF(sign_bit - 1);
  if (state->special) return FLOAT_OF(INFINITE_BITS | (state->special == 2 ? sign_bit : 0));
  OD_NAME(carry)(state, 0);
  const bool negative = state->limbs.at[LIMBS - 1] < 0;
  if (negative) OD_NAME(carry)(state, -1);
  return FLOAT_OF(OD_NAME(round_limbs)(state->limbs.at) | (negative ? sign_bit : 0));
}
