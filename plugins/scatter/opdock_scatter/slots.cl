/* From indices to slots. A slot numbers a row of the destination, in row-major order. */
#include "reductions.h"

typedef SLOT_TYPE slot_type;

/* A run of the updates. A place counts from its start. */
typedef struct {
  long start, count;
  long width;   /* of a row */
  long dropped; /* the number of slots, which is the slot of an update with a bad index */
  od_params params;
} batch;

/* Light kernels give a work-item this many turns: with one, starting groups is what limits them.
 * TURNS in batches.py. */
#define TURNS 4
#define ITEM_OF(turn) \
  (((long)get_group_id(0) * TURNS + (turn)) * OD_GROUP_SIZE + (long)get_local_id(0))

/* Replaces offsets by the indices there. `code` is the size of an index, negated if it is signed.
 */
OD_INLINE void read_indices(global const void *indices, long *at, int code) {
#define READ(type) \
  for (int turn = 0; turn < TURNS; turn++) at[turn] = ((global const type *)indices)[at[turn]]
  switch (code) {
    case -4:
      READ(int);
      break;
    case -2:
      READ(short);
      break;
    case -1:
      READ(char);
      break;
    case 1:
      READ(uchar);
      break;
    case 2:
      READ(ushort);
      break;
    case 4:
      READ(uint);
      break;
    default:
      READ(long);
  }
  for (int turn = 0; turn < TURNS; turn++)
    at[turn] = code > 0 && at[turn] < 0 ? LONG_MAX : at[turn];
}

/* Takes one more axis into the slots. Unless it is skipped, a bad index's place goes to `fault`.
 * `per_layer` is how many updates a layer has, or 0 if there is only one. */
OD_KERNEL void resolve_axis(const batch job, global const uchar *indices, const od_view view,
                            long code, long axis, long size, long per_layer, ulong reciprocal,
                            global slot_type *slots, global uint *fault) {
  long given[TURNS];
#pragma unroll
  for (int turn = 0; turn < TURNS; turn++)
    given[turn] = od_offset(&view, job.start + min(ITEM_OF(turn), job.count - 1));
  read_indices(indices, given, code);
#pragma unroll
  for (int turn = 0; turn < TURNS; turn++) {
    const long item = ITEM_OF(turn),
               index = given[turn] + (given[turn] < 0 && !job.params.skip.i64 ? size : 0);
    if (item >= job.count) continue;
    const bool bad = index < 0 || index >= size;
    if (bad && !job.params.skip.i64) atomic_min(fault, (uint)item);
    long outer = axis ? slots[item] : 0;
    if (!axis && per_layer) outer = od_divide(job.start + item, per_layer, reciprocal);
    slots[item] = bad || outer == job.dropped ? job.dropped : outer * size + index;
  }
}
