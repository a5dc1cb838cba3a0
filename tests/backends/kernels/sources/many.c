#if INPUTS == 3
OD_ELEMENTWISE(a, b, c) { return a * b - c; }
#else
OD_ELEMENTWISE(a, b, c, d) { return a * b - c * d; }
#endif
