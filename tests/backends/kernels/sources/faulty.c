#include "many.c"

OD_INLINE int OD_NAME(faulty)(void) { return not_declared_anywhere; }
