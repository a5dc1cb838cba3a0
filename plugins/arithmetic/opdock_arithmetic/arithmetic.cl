/* The arithmetic reads the same in OpenCL C. */
#include "arithmetic.c"
