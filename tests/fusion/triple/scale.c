#include "util.h"
OD_ELEMENTWISE(x) { return x * scale(); }
