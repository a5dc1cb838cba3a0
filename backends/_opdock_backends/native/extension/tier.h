/* Tier: which way the passes of one form run, by their chain or by a compiled loop. */
#ifndef OPDOCK_TIER_H
#define OPDOCK_TIER_H

#include "bridge.h"
#include "opdock/loop/abi.h"

/* As in fusion's grouping.py. Each has a bit in a word. */
enum { TIER_MAX_SCALARS = 64 };

/* The GIL guards it. */
typedef struct {
  PyObject_HEAD const od_loop *loop;
  uint64_t built_in; /* the scalars that the loop holds as constants */
  uint64_t changed;  /* those that have ever differed from the first call's */
  uint64_t first[TIER_MAX_SCALARS];
  bool has_run;
  int64_t patience; /* the chain's nanoseconds until Python is woken; INT64_MAX for never */
} tier;

extern PyTypeObject tier_type;

/* Before a call whose scalars have these bits. Afterwards `loop` suits the call, or is NULL.
 * Returns whether Python should be woken. */
bool tier_is_due(tier *self, const uint64_t *numbers, int count);

/* `operands` are the call's inputs and scalars. False on an error. */
bool tier_wake(tier *self, PyObject *const *operands, int operand_count);

/* Whether the chain's time still counts, and taking some off. */
static inline bool tier_is_waiting(const tier *self) { return self->patience != INT64_MAX; }
static inline void tier_charge(tier *self, int64_t nanoseconds) {
  if (tier_is_waiting(self)) self->patience -= nanoseconds;
}

#endif
