/* The arithmetic reads the same in OpenCL C. */
#include "along.c"
