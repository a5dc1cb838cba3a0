/* From indices of any type and layout to slots, a block at a time. In each layer of src, the row of
 * a slot starts `origin + slot * unit` bytes from the layer's first element. */
#pragma once

enum { BLOCK = 1024, DROPPED = -1 };

typedef struct {
  od_tensor indices; /* broadcast to the batch and squashed */
  int64_t size;      /* of the axis */
  int64_t wrap;      /* what a negative index has added to it */
  int64_t step;      /* in slots */
} addressed_axis;

typedef struct {
  const od_call *call;
  bool skip;
  int first, depth; /* which axes of src the indices address */
  int batch_rank;
  int64_t count; /* of points in the batch */
  addressed_axis *axes;
  int64_t origin, unit;
  uint64_t extent; /* every good slot is less than this */
} batch;

/* With one addressed axis a good index is its own slot. With more, slots count bytes from the
 * lowest address. */
static bool read_batch(od_call *call, batch *self) {
  const od_params *params = OD_PARAMS(call);
  const od_tensor *src = &call->inputs[0], *given = &call->inputs[1];
  const bool packed = params->packed.i64;
  const int depth = packed ? (int)given->shape[given->rank - 1] : call->input_count - 1;
  const int first = (int)params->axis.i64, rank = call->out->rank - src->rank + depth;
  *self = (batch){.call = call,
                  .skip = params->skip.i64,
                  .first = first,
                  .depth = depth,
                  .batch_rank = rank,
                  .axes = od_scratch(call, depth * (int64_t)sizeof *self->axes),
                  .unit = depth == 1 ? src->strides[first] : 1,
                  .extent = 1};
  for (int axis = 0; self->axes && axis < depth; axis++) {
    const od_tensor *index = &given[packed ? 0 : axis];
    od_tensor wide = *index;
    if (packed) wide.data += axis * index->strides[rank];
    wide.rank = rank;
    wide.size = 1;
    for (int place = 0, own = index->rank - packed - rank; place < rank; place++, own++) {
      wide.size *= wide.shape[place] = call->out->shape[first + place];
      wide.strides[place] = own < 0 || index->shape[own] == 1 ? 0 : index->strides[own];
    }
    const int64_t size = src->shape[first + axis];
    const int64_t step = depth == 1 ? 1 : src->strides[first + axis];
    const int64_t reach = od_greater(size - 1, 0) * step;
    const int64_t wrap = self->skip || index->kind != OD_SIGNED ? 0 : size;
    self->axes[axis] = (addressed_axis){od_squash(call, &wide, false), size, wrap, step};
    self->count = wide.size;
    self->origin += od_lesser(reach, 0);
    self->extent += (uint64_t)od_greater(reach, -reach);
  }
  if (!src->size) self->extent = 0;
  return self->axes;
}

/* A block of one axis's indices as int64. A uint64 that is too large for that reads as negative. */
static const int64_t *widen(const batch *self, int axis, int64_t start, int64_t count,
                            int64_t *wide) {
  const od_tensor *index = &self->axes[axis].indices;
  if (index->item_size == 8) return od_read(self->call, index, start, count, wide);
  int32_t block[BLOCK];
  const void *narrow = od_read(self->call, index, start, count, block);
#define WIDEN(type)                                                                       \
  if (index->item_size == sizeof(type) && (index->kind == OD_SIGNED) == ((type) - 1 < 1)) \
    for (int64_t item = 0; item < count; item++) wide[item] = ((const type *)narrow)[item]
  WIDEN(int8_t);
  WIDEN(uint8_t);
  WIDEN(int16_t);
  WIDEN(uint16_t);
  WIDEN(int32_t);
  WIDEN(uint32_t);
#undef WIDEN
  return wide;
}

static bool all_between(const int64_t *indices, int64_t count, int64_t low, int64_t end) {
  int64_t signs = 0;
  for (int64_t item = 0; item < count; item++)
    signs |= (indices[item] - low) | (end - 1 - indices[item]);
  return signs >= 0;
}

/* The slots of `count` points, in the indices' own memory or in `slots`. NULL if an index is bad
 * and not to be skipped; a skipped one gives a slot beyond the extent. */
static const int64_t *locate(const batch *self, int64_t start, int64_t count, int64_t *slots) {
  int64_t block[BLOCK], any_dropped = 0;
  for (int axis = 0; axis < self->depth; axis++) {
    const int64_t size = self->axes[axis].size, wrap = self->axes[axis].wrap;
    const int64_t step = self->axes[axis].step, lowest = -self->origin;
    const int64_t *indices = widen(self, axis, start, count, axis ? block : slots);
    if (self->depth == 1 && (self->skip || all_between(indices, count, 0, size))) return indices;
    for (int64_t item = 0; item < count; item++) {
      const int64_t index = indices[item] + (indices[item] < 0 ? wrap : 0);
      const int64_t before = axis ? slots[item] : lowest;
      const int64_t dropped = (index | (size - 1 - index) | before) < 0 ? DROPPED : 0;
      slots[item] = (before + index * step) | dropped;
      any_dropped |= dropped;
    }
  }
  return any_dropped && !self->skip ? NULL : slots;
}

/* Where the first block with a bad index starts among these points, or else the batch's count. */
static int64_t find_fault(const batch *self, int64_t start, int64_t end) {
  int64_t block[BLOCK];
  for (; start < end; start += BLOCK)
    for (int axis = 0; axis < self->depth; axis++) {
      const int64_t count = od_lesser(BLOCK, end - start);
      const int64_t *indices = widen(self, axis, start, count, block);
      if (!all_between(indices, count, -self->axes[axis].wrap, self->axes[axis].size)) return start;
    }
  return self->count;
}

/* Reports the first bad index from the point `position` on. */
static od_status report(od_call *call, const batch *self, int64_t position) {
  for (; position < self->count; position++)
    for (int axis = 0; axis < self->depth; axis++) {
      const addressed_axis *own = &self->axes[axis];
      int64_t block;
      const int64_t index = *widen(self, axis, position, 1, &block);
      const bool negative = index < 0 && own->indices.kind == OD_SIGNED;
      if (index >= own->size || index < -own->wrap)
        return od_bad_index(call, negative ? -(uint64_t)index : (uint64_t)index, negative, position,
                            self->first + axis, own->size);
    }
  return od_bad_data(call, "the indices changed during the call.");
}
