/* The loop of reductions: axes, layouts, threads and the second fold. */
#ifndef OPDOCK_REDUCE_LOOP_H
#define OPDOCK_REDUCE_LOOP_H

#include "chain.h"

enum { REDUCE_MAX_TAILS = 8 };

/* One reduction of one of the job's operands. */
typedef struct {
  const od_fold *fold;
  const od_param *params;
  int operand;
  const od_tensor *out; /* with or without the reduced axes */
} reduce_tail;

typedef struct {
  int rank;
  int64_t shape[OD_MAX_AXES];
  uint32_t reduced;       /* a bit for each axis */
  bool positions;         /* a fold reads them, so the reduced axes keep their order */
  int64_t first_position; /* for a piece of a larger array */
  bool saves;             /* `out` gets the states, unfinished */
} reduce_axes;

typedef struct {
  const reduce_axes *axes;
  /* They broadcast to the shape. The first `outputs` are results of the chain, and one that has no
   * data is only folded. */
  const od_tensor *const *operands;
  int count, outputs;
  const chain *chain; /* or NULL */
  const reduce_tail *tails;
  int tail_count;
  int64_t min_workload;
  data_place place;
} reduce_job;

od_status reduce_loop(const reduce_job *job);

#endif
