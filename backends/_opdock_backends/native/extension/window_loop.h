/* The loop of elementwise work: strides, broadcasting, byte order and threads. */
#ifndef OPDOCK_WINDOW_LOOP_H
#define OPDOCK_WINDOW_LOOP_H

#include "layout.h"

/* As od_row, for any number of operands. */
typedef struct {
  int64_t count;
  char *data[LAYOUT_MAX_OPERANDS];
  bool advances[LAYOUT_MAX_OPERANDS];
  bool distant[LAYOUT_MAX_OPERANDS]; /* it goes on past the row, and is worth prefetching */
  bool stream;
} window_row;

typedef struct {
  const od_tensor *operands[LAYOUT_MAX_OPERANDS]; /* the outputs, all of one shape, come first */
  int count, outputs;
  int narrowest;         /* a size that no type in the arithmetic is under; 0 for the operands' */
  int64_t min_workload;  /* no thread gets fewer elements */
  int64_t scratch_bytes; /* of each thread, in whole cache lines */
  void (*run)(const void *context, const window_row *row, char *scratch);
  const void *context;
} window_job;

/* Call once, before any loop. */
void window_loop_init(void);

/* Whether much of so many bytes of operands comes from memory. */
bool window_loop_is_distant(int64_t bytes);

/* Covers the outputs with rows. */
od_status window_loop_run(const window_job *job);

/* The same for one row function and call->out. */
od_status window_loop(const od_call *call, od_row_function *function, int64_t min_workload);

#endif
