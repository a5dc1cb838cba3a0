OD_ELEMENTWISE(x) { return od_round_down(x); }
