#if defined(OP_SUM) && OD_IS_FLOAT && (OD_SECOND_FOLD || !defined(OD_HAS_DOUBLE))
#include "exact_sum.h"
#elif defined(OP_SUM) && OD_IS_FLOAT
#include "proved_sum.h"
#elif defined(OP_SUM) || defined(OP_COUNT_NONZERO)
/* Only unsigned sums are defined to wrap in OpenCL C. */
#define OD_STATE(field) field(uint64_t, total)
OD_START(state) { state->total = 0; }
#ifdef OP_SUM
OD_FOLD(state, x) { state->total += (uint64_t)x; }
#else
OD_FOLD(state, x) { state->total += x != 0; }
#endif
OD_JOIN(state, other) { state->total += other->total; }
OD_FINISH(state) { return (od_out_value)state->total; }
#else
/* `any` looks for an element that is not zero, and `all` for one that is. */
#ifdef OP_ANY
#define WANTED true
#else
#define WANTED false
#endif
#define OD_STATE(field) field(uint8_t, found)
OD_START(state) { state->found = 0; }
OD_FOLD(state, x) { state->found |= (x != 0) == WANTED; }
OD_JOIN(state, other) { state->found |= other->found; }
OD_FINISH(state) { return state->found == WANTED; }
#endif
