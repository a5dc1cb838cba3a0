/* The arithmetic reads the same in OpenCL C. */
#include "reduce.c"
