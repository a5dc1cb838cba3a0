/* Copies between layouts, built for the unsigned type of the elements' width. */
OD_ELEMENTWISE(x) { return x; }
