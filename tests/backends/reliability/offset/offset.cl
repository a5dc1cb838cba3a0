#include "offset.h"

OD_ELEMENTWISE(x) { return x + OFFSET; }
