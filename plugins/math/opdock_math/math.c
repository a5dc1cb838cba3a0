#include <opdock/math.h>

#if defined(OP_EXP)
OD_ELEMENTWISE(x) { return od_exp(x); }
#elif defined(OP_LOG)
OD_ELEMENTWISE(x) { return od_log(x); }
#elif defined(OP_TANH)
OD_ELEMENTWISE(x) { return od_tanh(x); }
#elif defined(OP_SIN)
OD_ELEMENTWISE(x) { return od_sin(x); }
#elif defined(OP_COS)
OD_ELEMENTWISE(x) { return od_cos(x); }
#else
OD_ELEMENTWISE(a, b) { return od_power(a, b); }
#endif
