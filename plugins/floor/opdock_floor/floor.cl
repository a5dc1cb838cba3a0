/* The arithmetic reads the same in OpenCL C. */
#include "floor.c"
