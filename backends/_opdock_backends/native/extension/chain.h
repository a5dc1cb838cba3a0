/* Row functions, run one after another on blocks that stay in the first-level cache. */
#ifndef OPDOCK_CHAIN_H
#define OPDOCK_CHAIN_H

#include "opdock/loop/abi.h"
#include "window_loop.h"

/* Room for a number, repeated as a row function expects it. */
enum { CHAIN_SCALAR_BYTES = 8 * OD_MAX_VECTOR_BYTES };

/* Where a step's operand lies: in one of the row's arrays, or in one of these. */
enum { CHAIN_SCALARS = LAYOUT_MAX_OPERANDS, CHAIN_SCRATCH, CHAIN_BASES };
typedef struct {
  int32_t base, offset;
} chain_place;

typedef struct {
  od_row_function *function;
  const od_param *params;
  int32_t input_count;
  int32_t may_stream; /* its result goes to an array, and no later step reads it */
  chain_place out, inputs[OD_MAX_ELEMENTWISE_INPUTS];
} chain_step;

typedef struct {
  const chain_step *steps;
  int step_count;
  int arrays, outputs; /* the outputs come first */
  int sizes[LAYOUT_MAX_OPERANDS];
  int64_t block; /* in elements */
  int64_t scratch_bytes;
  char *scalars;
  const od_loop *loop; /* if set, it runs in place of the steps, and reads `numbers` */
  const uint64_t *numbers;
  int64_t ahead[LAYOUT_MAX_OPERANDS]; /* see od_loop_operands */
} chain;

/* The `run` of a window_job whose context is a chain. */
void chain_run(const void *context, const window_row *row, char *scratch);

/* Its `run_tile`. */
bool compiled_run_tile(const void *context, const window_row *row, const int64_t *strides,
                       int64_t rows);

/* See unrolled.c. */
extern const od_entry unrolled_entry;

/* For a chain that has a loop. */
void compiled_run(const chain *self, const window_row *row);
od_loop_operands compiled_operands(const chain *self, char *const *data, bool distant);

#endif
