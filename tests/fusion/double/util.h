#pragma once
#define SCALE 2
typedef float factor;
enum { ONE = 1 };
static inline factor scale(void) { return SCALE * ONE; }
