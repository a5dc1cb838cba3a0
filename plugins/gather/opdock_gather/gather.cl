/* A work-item copies a few pieces of the result, each an element or a chunk. Only the width of the
 * type matters. A slot numbers a row within a layer of src, in row-major order. */

/* How to read one axis's indices; _axis in launches.py. */
typedef struct {
  long code; /* the bytes of an index, negated if it is signed */
  long size;
  long wrap; /* what a negative index has added to it */
} addressed_axis;

typedef struct {
  ulong extent, reciprocal;
} divisor;

/* The result as layers of points of pieces; _box in launches.py. */
typedef struct {
  long layers;
  divisor points, pieces;
} box;

/* With one turn each, too few loads are in flight, and starting groups is what limits the speed.
 * _TURNS in launches.py. */
#define TURNS 4
#define EACH_TURN _Pragma("unroll") for (int turn = 0; turn < TURNS; turn++)
#define ITEM (((long)get_group_id(0) * TURNS + turn) * OD_GROUP_SIZE + (long)get_local_id(0))
#define DROPPED -1

/* What a copy has to do with the flag `fault`; the same in launches.py. */
enum { IGNORES, OBEYS, SETS };

/* Replaces positions among the indices by the coordinates there, or by DROPPED. */
OD_INLINE void read_coordinates(const addressed_axis *axis, global const void *indices,
                                const od_view *view, long *at) {
  EACH_TURN at[turn] = od_offset(view, at[turn]);
#define READ(type) EACH_TURN at[turn] = ((global const type *)indices)[at[turn]]
  switch (axis->code) {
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
  EACH_TURN {
    const long index = at[turn] + (at[turn] < 0 ? axis->wrap : 0);
    at[turn] = (ulong)index < (ulong)axis->size ? index : DROPPED;
  }
}

/* Sets `fault` at a bad index. With several axes it also takes this one, their `number`th counted
 * from 1, into the slots. */
OD_KERNEL void resolve_axis(const addressed_axis axis, global const uchar *indices,
                            const od_view view, long count, long number, global long *slots,
                            long raises, global uint *fault) {
  long at[TURNS];
  EACH_TURN at[turn] = min(ITEM, count - 1);
  read_coordinates(&axis, indices, &view, at);
  EACH_TURN {
    if (raises && at[turn] == DROPPED) atomic_or(fault, 1);
    if (number && ITEM < count) {
      const long outer = number > 1 ? slots[ITEM] : 0;
      slots[ITEM] = (outer | at[turn]) < 0 ? DROPPED : outer * axis.size + at[turn];
    }
  }
}

OD_INLINE long divide(long number, divisor by) {
  return by.extent == 1 ? number : od_divide(number, by.extent, by.reciprocal);
}

/* For each turn, the row-major position in src of its piece, counted in pieces; or DROPPED. Returns
 * how many pieces the result has. */
OD_INLINE long locate(const box *result, const addressed_axis *axis, global const void *indices,
                      const od_view *view, long *at) {
  const long points = result->points.extent, pieces = result->pieces.extent;
  const long count = result->layers * points * pieces;
  long first[TURNS]; /* the position for slot 0 */
  EACH_TURN {
    const long item = min(ITEM, count - 1), row = divide(item, result->pieces);
    first[turn] = item - row * pieces;
    at[turn] = row;
    if (result->layers > 1) {
      const long layer = divide(row, result->points);
      first[turn] += layer * axis->size * pieces;
      at[turn] -= layer * points;
    }
  }
  read_coordinates(axis, indices, view, at);
  EACH_TURN at[turn] = at[turn] == DROPPED ? DROPPED : first[turn] + at[turn] * pieces;
  return count;
}

OD_INLINE bool may_write(long duty, global uint *fault, const long *at) {
  long signs = 0;
  EACH_TURN signs |= at[turn];
  if (duty == SETS && signs < 0) atomic_or(fault, 1);
  return duty != OBEYS || !*fault;
}

OD_KERNEL void copy_elements(const box result, const addressed_axis axis,
                             global const uchar *indices, const od_view view, long duty,
                             global uint *fault, global const od_unsigned *src,
                             const od_view src_view, global od_unsigned *out,
                             const od_view out_view) {
  long at[TURNS];
  const long count = locate(&result, &axis, indices, &view, at);
  od_unsigned values[TURNS];
  EACH_TURN values[turn] = at[turn] == DROPPED ? 0 : src[od_offset(&src_view, at[turn])];
  if (!may_write(duty, fault, at)) return;
  EACH_TURN {
    if (ITEM < count)
      out[od_offset(&out_view, ITEM)] = OD_IS_BOOL ? values[turn] != 0 : values[turn];
  }
}

/* For rows of whole chunks, none of which crosses the innermost axis of either view. */
OD_KERNEL void copy_chunks(const box result, const addressed_axis axis, global const uchar *indices,
                           const od_view view, long duty, global uint *fault,
                           global const od_type *src, const od_view src_view, global od_type *out,
                           const od_view out_view) {
  long at[TURNS];
  const long count = locate(&result, &axis, indices, &view, at);
  od_chunk chunks[TURNS];
  EACH_TURN {
    chunks[turn] = 0;
    if (at[turn] != DROPPED)
      chunks[turn] = od_load_chunk(src + od_offset(&src_view, at[turn] * OD_CHUNK_LANES),
                                   src_view.axes[0].stride);
  }
  if (!may_write(duty, fault, at)) return;
  EACH_TURN {
#if OD_IS_BOOL
    chunks[turn] = as_uint4(min(as_uchar16(chunks[turn]), (uchar16)1));
#endif
    if (ITEM < count)
      od_store_chunk(out + od_offset(&out_view, ITEM * OD_CHUNK_LANES), out_view.axes[0].stride,
                     chunks[turn]);
  }
}
