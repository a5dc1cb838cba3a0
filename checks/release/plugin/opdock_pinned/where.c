OD_ELEMENTWISE(sign, positive, other) { return od_select(sign > 0, positive, other); }
