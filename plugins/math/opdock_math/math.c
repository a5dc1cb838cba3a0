#include <opdock/math.h>

#if ARGUMENTS == 1
OD_ELEMENTWISE(x) { return FUNCTION(x); }
#else
OD_ELEMENTWISE(a, b) { return FUNCTION(a, b); }
#endif
