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

/* Where a job's arrays are. For a part of a larger call, their own size does not tell. */
typedef enum { BY_SIZE, CACHED, DISTANT, STREAMED } data_place;

typedef struct {
  const od_tensor *operands[LAYOUT_MAX_OPERANDS]; /* the outputs, all of one shape, come first */
  int count, outputs;
  int narrowest;         /* a size that no type in the arithmetic is under; 0 for the operands' */
  int64_t min_workload;  /* no thread gets fewer elements */
  int64_t scratch_bytes; /* of each thread, in whole cache lines */
  void (*run)(const void *context, const window_row *row, char *scratch);
  /* If set, it is offered several rows at once, where what is repeated is one element in each. */
  bool (*run_tile)(const void *context, const window_row *first, const int64_t *strides,
                   int64_t rows);
  /* If set, these come before and after the rows that share a scratch. */
  void (*open)(const void *context, char *scratch), (*close)(const void *context, char *scratch);
  const void *context;
  data_place place;
} window_job;

/* Call once, before any loop. */
void window_loop_init(void);

/* Whether much of so many bytes of operands comes from memory. */
bool window_loop_is_distant(data_place place, int64_t bytes);

/* Whether a result of a call that has so many bytes of operands is best stored past the caches. */
bool window_loop_may_stream(const od_tensor *out, int64_t bytes);

/* Copies between layouts, with broadcasting. The two are the same view or do not overlap. */
od_status window_loop_copy(const od_tensor *from, const od_tensor *to);

/* Covers the outputs with rows. */
od_status window_loop_run(const window_job *job);

/* The same for one row function and call->out. */
od_status window_loop(const od_call *call, od_row_function *function, int64_t min_workload);

#endif
