/* Elements as integer keys that sort as the elements do, for C and OpenCL alike.
 *
 * Flipping the low bits of a negative float puts -0 just below +0, and the NaNs of either sign
 * beyond the infinities. So a plain integer minimum and maximum find the extremes and notice NaNs,
 * in any order and at any width. */
#pragma once

#define LOW_BITS ((key_type)(((1UL << (OD_BITS - 1)) - 1)))
#define HIGHEST_KEY (OD_IS_SIGNED ? LOW_BITS : (key_type) - 1)
#define LOWEST_KEY ((key_type)~HIGHEST_KEY)
/* Unused for integers, but 0 would make GCC warn of comparisons that cannot be true. */
#define FRACTION_BITS (OD_IS_FLOAT ? OD_FRACTION_BITS : 1)
#define INFINITY_KEY ((key_type)(LOW_BITS >> FRACTION_BITS << FRACTION_BITS))
#define QUIET_NAN_KEY ((key_type)(INFINITY_KEY | (1UL << FRACTION_BITS >> 1)))

/* From bits to key, and back again. */
#define FLIP(x) (OD_IS_FLOAT ? (x) ^ (((x) >> (OD_BITS - 1)) & LOW_BITS) : (x))

/* A range starts empty, from the highest key down to the lowest, which holds no NaN. */
#define HOLDS_NAN(low, high) \
  (OD_IS_FLOAT && ((low) < (key_type)~INFINITY_KEY || (high) > INFINITY_KEY))

#define IS_ZERO_KEY(key) (OD_IS_FLOAT && ((key) == 0 || (key) == (key_type) - 1))
