/* Every vector function, in the order of the tables in test_vector_functions.py. */
OD_ELEMENTWISE(a, b) {
  switch (params->function.i64) {
    case 0:
      return od_min(a, b);
    case 1:
      return od_max(a, b);
    case 2:
      return od_abs(a);
    case 3:
      return od_select(a < b, od_splat(3), b);
#if OD_IS_FLOAT
    case 4:
      return od_sqrt(a);
    case 5:
      return od_round_even(a);
    case 6:
      return od_round_down(a);
    case 7:
      return od_round_up(a);
    default:
      return od_round_to_zero(a);
#else
    case 4:
      return od_add_sat(a, b);
    case 5:
      return od_sub_sat(a, b);
    case 6:
      return od_add_wrap(a, b);
    case 7:
      return od_sub_wrap(a, b);
    case 8:
      return od_mul_wrap(a, b);
    default:
      return od_mul_high(a, b);
#endif
  }
}
