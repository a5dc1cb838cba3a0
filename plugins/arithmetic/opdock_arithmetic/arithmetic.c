/* A 16-bit float may be computed in float32: with more than twice the digits, rounding twice is the
 * same as rounding once. */
#include "in_order.h"

#if defined(OP_ADD)
OD_ELEMENTWISE(a, b) {
#if OD_IS_QUANTIZED
  const od_vec left = (a - params->a_zero.f32) * params->a_ratio.f32;
  const od_vec right = (b - params->b_zero.f32) * params->b_ratio.f32;
  return od_round_even(left + right) + params->out_zero.f32;
#elif OD_IS_FLOAT
  IN_ORDER("add", +, a, b);
  return a;
#elif defined(SATURATE)
  return SATURATE ? od_add_sat(a, b) : od_add_wrap(a, b);
#else
  return params->saturate.i64 ? od_add_sat(a, b) : od_add_wrap(a, b);
#endif
}

#elif defined(OP_MUL) && OD_IS_FLOAT
OD_ELEMENTWISE(a, b) {
  IN_ORDER("mul", *, a, b);
  return a;
}
#elif defined(OP_MUL)
OD_ELEMENTWISE(a, b) { return od_mul_wrap(a, b); }

/* In C these two get a float as its bits, which spares the 16-bit ones two conversions. */
#elif defined(OP_NEG) && OD_IS_FLOAT && defined(__OPENCL_VERSION__)
OD_ELEMENTWISE(x) { return -x; }
#elif defined(OP_NEG) && OD_IS_FLOAT
OD_ELEMENTWISE(x) { return x ^ (od_value)(1ul << (OD_BITS - 1)); }
#elif defined(OP_NEG)
OD_ELEMENTWISE(x) { return od_sub_wrap(od_splat(0), x); }
#elif defined(OP_ABS) && OD_IS_FLOAT && !defined(__OPENCL_VERSION__)
OD_ELEMENTWISE(x) { return x & (od_value)((1ul << (OD_BITS - 1)) - 1); }
#elif defined(OP_ABS)
OD_ELEMENTWISE(x) { return od_abs(x); }

#elif defined(OP_FLOOR_DIVIDE) || defined(OP_REMAINDER)
#include <opdock/math.h>
#if OD_IS_FLOAT
#include "float_division.h"
#else
#include "integer_division.h"
#endif
#if defined(OP_FLOOR_DIVIDE)
OD_ELEMENTWISE(a, b) { return OD_NAME(floor_quotient)(a, b, params); }
#else
OD_ELEMENTWISE(a, b) { return OD_NAME(floor_remainder)(a, b, params); }
#endif

#elif defined(OP_MINIMUM)
OD_ELEMENTWISE(a, b) { return od_min(a, b); }
#elif defined(OP_MAXIMUM)
OD_ELEMENTWISE(a, b) { return od_max(a, b); }
#elif defined(OP_CLIP)
OD_ELEMENTWISE(x, low, high) { return od_min(od_max(x, low), high); }

#elif defined(OP_DIV)
OD_ELEMENTWISE(a, b) { return od_div(a, b); }
#else
OD_ELEMENTWISE(x) { return od_sqrt(x); }
#endif
