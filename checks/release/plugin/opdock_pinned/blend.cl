#include "blend.c"
