/* What a compiled pass exports, as od_pass_loop. It is built for the installed opdock alone, so
 * these structures may change with any release. */
#ifndef OPDOCK_LOOP_ABI_H
#define OPDOCK_LOOP_ABI_H

#include "../abi.h"

/* The arrays are numbered as in the extension's chain.h: the outputs, and then the inputs. */
typedef struct {
  char *const *data;
  const uint64_t *numbers; /* the bits of each scalar */
  bool distant;            /* the inputs are worth prefetching */
  /* Runs a step's own row function, with its parameters. */
  void (*call)(const void *steps, int step, od_row *row);
  const void *steps;
} od_loop_operands;

typedef struct {
  int lanes; /* a power of two, up to OD_GROUP_LANES */
  int apart; /* how many steps and tails are left to their own libraries */
  /* `count` is a multiple of `lanes`. An input that does not advance is repeated as in od_row. With
   * `stream`, the outputs that start at a cache line are stored past the caches. */
  void (*row)(const od_loop_operands *operands, const bool *advances, int64_t count, bool stream);
  /* Computes whole batches of whole groups, and folds them into each tail's `groups`. Outputs that
   * are only folded need no data. Of `rows`, `data` and `stride` go unread. With no
   * `strides`, the rows are `lanes` wide and follow one another. It may be NULL. */
  void (*fold)(const od_loop_operands *operands, const int64_t *strides, const od_rows *rows,
               void *const *groups);
} od_loop;

#endif
