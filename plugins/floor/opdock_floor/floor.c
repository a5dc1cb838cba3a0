#if defined(OP_FLOOR)
OD_ELEMENTWISE(x) { return od_round_down(x); }
#elif defined(OP_CEIL)
OD_ELEMENTWISE(x) { return od_round_up(x); }
#elif defined(OP_TRUNC)
OD_ELEMENTWISE(x) { return od_round_to_zero(x); }
#else
OD_ELEMENTWISE(x) { return od_round_even(x); }
#endif
