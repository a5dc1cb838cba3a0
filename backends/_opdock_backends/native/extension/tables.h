/* Tables within a pass: a step that reads one, and an end that counts into one. */
#ifndef OPDOCK_TABLES_H
#define OPDOCK_TABLES_H

#include "chain.h"

/* Its inputs are a table and indices. Its params are their two formats, and whether it skips. */
extern const od_entry lookup_entry;

typedef struct {
  int array;  /* the chain's, which has the indices */
  int format; /* of those */
  int number; /* the scalar that each index adds */
  bool skips;
  uint32_t size;
} count_end;

/* Runs a job whose context is a chain, and fills `out`. Operands without data are only counted. */
od_status count_loop(const window_job *job, const count_end *end, const od_tensor *out, int rank,
                     const int64_t *shape, bool *has_failed);

#endif
