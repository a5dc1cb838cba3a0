/* What a compiled pass exports, as od_pass_loop. It is built for the installed opdock alone, so
 * these structures may change with any release. */
#ifndef OPDOCK_LOOP_ABI_H
#define OPDOCK_LOOP_ABI_H

#include "../abi.h"

/* A scalar that is a table holds the address of one of these. */
typedef struct {
  const char *data;
  uint32_t size;
  bool *has_failed; /* an index had no slot */
} od_table;

/* The arrays are numbered as in the extension's chain.h: the outputs, and then the inputs. */
typedef struct {
  char *const *data;
  const uint64_t *numbers; /* the bits of each scalar */
  bool distant;            /* the inputs are worth prefetching */
  const int64_t *ahead;    /* for `along`: how far each array is prefetched even if not; or 0 */
  /* Runs a step's own row function, with its parameters. */
  void (*call)(const void *steps, int step, od_row *row);
  const void *steps;
} od_loop_operands;

typedef struct {
  int lanes; /* a power of two, up to OD_GROUP_LANES */
  int apart; /* how many steps and tails are left to their own libraries */
  /* Rows of `count` elements, `lanes` or more. The last turn ends with its row, so it may compute
   * some again. An input that does not advance has one element in each row. With `stream`, the
   * outputs that start at a cache line are stored past the caches. */
  void (*rows)(const od_loop_operands *operands, const int64_t *strides, const bool *advances,
               int64_t rows, int64_t count, bool stream);
  /* Computes whole batches of whole groups, and folds them into each tail's `groups`. Outputs that
   * are only folded need no data. Of `rows`, `data` and `stride` go unread. It may be NULL. */
  void (*fold)(const od_loop_operands *operands, const int64_t *strides, const od_rows *rows,
               void *const *groups);
  /* The same for od_fold's `along`. */
  void (*along)(const od_loop_operands *operands, const int64_t *strides, const bool *advances,
                const od_rows *rows, void *const *groups);
  int row_lanes;
} od_loop;

#endif
