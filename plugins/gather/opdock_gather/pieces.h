/* Copying the contiguous piece at each of a block of slots. Only its length in bytes matters, so
 * all types share these loops. */
#pragma once

#include "slots.h"

enum { LINE = 64, CORE_CACHE_BYTES = 512 << 10 };
/* That cache keeps more misses in flight than the first does. */
#define SECOND_LEVEL 2

typedef struct {
  const int64_t *slots;
  int64_t count, layers;
  int64_t bytes;    /* of a piece */
  const char *from; /* the piece of slot 0 in the first layer */
  int64_t unit, from_layer_stride;
  uint64_t extent;
  char *to;
  int64_t to_stride, to_layer_stride;
} pieces;

/* A piece of up to twice `word` bytes moves as two words, which may overlap. With no `word` it is
 * long enough to be worth a call. */
OD_INLINE void move(char *to, const char *from, int64_t bytes, size_t word) {
  memcpy(to, from, word ? word : (size_t)bytes);
  if (word) memcpy(to + bytes - word, from + bytes - word, word);
}

/* The hardware takes over once it has seen the start of a long piece. */
OD_INLINE void prefetch(uintptr_t piece, int64_t bytes, size_t word) {
  enum { MOST_BYTES = 1024 };
  const int64_t last = od_lesser(bytes, MOST_BYTES) - 1;
  for (int64_t byte = LINE; !word && byte < last; byte += LINE)
    __builtin_prefetch((void *)(piece + (uint64_t)byte), 0, SECOND_LEVEL);
  __builtin_prefetch((void *)piece, 0, SECOND_LEVEL);
  if (!word || word >= 16) __builtin_prefetch((void *)(piece + (uint64_t)last), 0, SECOND_LEVEL);
}

OD_INLINE void copy_piece(const pieces *job, int64_t item, int64_t bytes, size_t word) {
  const int64_t slot = job->slots[item];
  char *const to = job->to + item * job->to_stride;
  if (__builtin_expect((uint64_t)slot < job->extent, 1))
    move(to, job->from + slot * job->unit, bytes, word);
  else
    memset(to, 0, (size_t)bytes);
}

/* Slots lie anywhere, so the hardware cannot foresee them. Where they spread beyond the cache, a
 * later slot's piece is prefetched; otherwise the same slot's in the next layer, if there is one.
 */
OD_INLINE void copy_pieces_by(pieces job, int64_t bytes, size_t word) {
  const int group = word ? 8 : 1;
  const bool far = job.extent * (uint64_t)od_greater(job.unit, -job.unit) > CORE_CACHE_BYTES;
  const int64_t ahead = !far ? 0 : word ? 48 : 4 + 1024 / bytes;
  const int64_t foreseen = far || job.from_layer_stride ? job.count - ahead : 0;
  for (int64_t layer = 0; layer < job.layers; layer++) {
    const uintptr_t later = (uintptr_t)job.from + (uint64_t)(far ? 0 : job.from_layer_stride);
    int64_t item = 0;
    for (; item + group <= job.count; item += group) {
      __builtin_prefetch(job.slots + item + BLOCK, 0, SECOND_LEVEL);
      if (item + group <= foreseen)
        for (int step = 0; step < group; step++)
          prefetch(later + (uint64_t)(job.slots[item + ahead + step] * job.unit), bytes, word);
#pragma GCC unroll 8
      for (int step = 0; step < group; step++) copy_piece(&job, item + step, bytes, word);
    }
    for (; item < job.count; item++) copy_piece(&job, item, bytes, word);
    job.from += job.from_layer_stride;
    job.to += job.to_layer_stride;
  }
}

static void copy_pieces(const pieces *job) {
  const int64_t bytes = job->bytes;
  if (bytes == 1) return copy_pieces_by(*job, 1, 1);
  if (bytes == 2) return copy_pieces_by(*job, 2, 2);
  if (bytes == 3) return copy_pieces_by(*job, 3, 2);
  if (bytes == 4) return copy_pieces_by(*job, 4, 4);
  if (bytes == 8) return copy_pieces_by(*job, 8, 8);
  if (bytes < 8) return copy_pieces_by(*job, bytes, 4);
  if (bytes <= 16) return copy_pieces_by(*job, bytes, 8);
  if (bytes <= 32) return copy_pieces_by(*job, bytes, 16);
  if (bytes <= 64) return copy_pieces_by(*job, bytes, 32);
  copy_pieces_by(*job, bytes, 0);
}
