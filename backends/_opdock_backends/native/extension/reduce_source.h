/* The elements of a reduction, in the order (outer, reduced, inner) that is fastest to read. */
#ifndef OPDOCK_REDUCE_SOURCE_H
#define OPDOCK_REDUCE_SOURCE_H

#include "reduce_loop.h"

/* The most elements that one read gives, unless they lie in plain memory. */
enum { SOURCE_BLOCK = 8192 };

typedef struct {
  const reduce_job *job;
  int64_t outer, reduced, inner;
  /* Squashed, in row-major order of (outer, reduced, inner) and of (outer, inner). */
  od_tensor *operands, *outs;
  bool computes;
  bool distant;
  int64_t bytes;         /* of all arrays */
  int64_t scratch_bytes; /* that one thread needs for reading */
} reduce_source;

/* `room` is for a tensor for each operand and tail. */
void source_open(reduce_source *self, const reduce_job *job, od_tensor *room);

/* Gives each operand's `rows` runs of `columns` elements, `pitch` apart, from position `start`.
 * The chain's outputs are stored on the way. */
void source_read(const reduce_source *self, int64_t start, int64_t rows, int64_t pitch,
                 int64_t columns, char *scratch, tile *tiles);

/* Whether every array has rows of this pitch where it lies, so that there is no limit to a read.
 * `along` says that an input may have one element for a whole row. */
bool source_is_direct(const reduce_source *self, int64_t pitch, bool along);

/* Reads as source_read does, for the chain's compiled loop to fold into each tail's `groups`. */
void source_fold(const reduce_source *self, int64_t start, int64_t pitch, const od_rows *rows,
                 bool along, char *scratch, void *const *groups);

#endif
