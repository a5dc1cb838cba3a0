OD_ELEMENTWISE(a, b) { return OD_RESULT == 0 ? a + b : a - b; }
