/* A bool arrives as 0xff or 0, which keeps false below true. */
#if defined(OP_EQUAL)
OD_ELEMENTWISE(a, b) { return od_truth(a == b); }
#elif defined(OP_NOT_EQUAL)
OD_ELEMENTWISE(a, b) { return od_truth(a != b); }
#elif defined(OP_LESS)
OD_ELEMENTWISE(a, b) { return od_truth(a < b); }
#elif defined(OP_LESS_EQUAL)
OD_ELEMENTWISE(a, b) { return od_truth(a <= b); }
#elif defined(OP_GREATER)
OD_ELEMENTWISE(a, b) { return od_truth(a > b); }
#elif defined(OP_GREATER_EQUAL)
OD_ELEMENTWISE(a, b) { return od_truth(a >= b); }
#else
OD_ELEMENTWISE(condition, a, b) { return od_select(condition, a, b); }
#endif
