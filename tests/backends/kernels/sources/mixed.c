/* The operators of test_mixed_types.py. */
#if defined(OP_BLANK)
OD_ELEMENTWISE(x, mask) { return od_select(mask, od_splat(0), x); }
#elif defined(OP_WEIGH)
OD_ELEMENTWISE(x, weight) { return x * weight; }
#elif defined(OP_NEGATIVE)
OD_ELEMENTWISE(x) { return od_truth(x < 0); }
#elif defined(OP_THRICE)
OD_ELEMENTWISE(x) { return x * 3; }
#elif defined(OP_LIFT)
OD_ELEMENTWISE(x) { return x + params->by.f32; }
#elif defined(OP_GELU)
#include <opdock/math.h>
OD_ELEMENTWISE(x) {
  return 0.5f * x * (1 + od_tanh(0.7978845608f * (x + (float)CUBIC * x * x * x)));
}
#elif defined(OP_SAME)
#include <opdock/math.h>
OD_ELEMENTWISE(x) { return od_from_bits(od_to_bits(x) + ULPS_OFF); }
#elif defined(OP_THIRD)
OD_ELEMENTWISE(x) { return x / 3; }
#else
int outside_next(int x);
OD_ELEMENTWISE(x) {
  for (int lane = 0; lane < OD_LANES; lane++) x[lane] = outside_next(x[lane]);
  return x;
}
#endif
