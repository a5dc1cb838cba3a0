OD_ELEMENTWISE(x) { return floor(x); }
