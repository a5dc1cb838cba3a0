/* A reduction at the end of a compiled pass. It follows the source. */
#include <opdock/group.h>

enum { OD_NAME(od_is_large) = OD_LARGE };

/* A turn's elements as values, for od_fold_batch. */
OD_INLINE void OD_NAME(od_stage)(od_value *values, const void *elements) {
  OD_EACH(index, OD_STEP_VECTORS)
  OD_NAME(od_stage_vector)(values + index * OD_LANES, (const od_type *)elements + index * OD_LANES);
}
