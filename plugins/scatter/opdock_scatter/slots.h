/* From indices of any type and layout to slots, a block at a time. A slot is where an update's row
 * starts in the destination, in units from the destination's lowest address. Each layer, a point
 * on the axes before the addressed ones, has its own run of the updates, with the same indices. */
#pragma once

enum { BLOCK = 1024, DROPPED = -1, CORE_CACHE_BYTES = 512 << 10 };

typedef struct {
  const od_call *call;
  bool skip;
  int first, depth;   /* which axes the indices address */
  od_tensor *indices; /* one for each, broadcast to the layers and the batch, and squashed */
  od_tensor updates;  /* broadcast and squashed */
  int64_t count;      /* of updates */
  int64_t per_layer;  /* of those */
  int64_t width;      /* of a row */
} batch;

typedef struct {
  char *base;
  bool plain;
  int64_t unit;   /* the bytes of an element, or 1 if the destination is not plain */
  int64_t origin; /* the slot of index 0 */
  int64_t extent; /* every slot is less than this */
  int64_t strides[OD_MAX_AXES];
  bool indices_are_slots;
  od_tensor layers; /* those axes, squashed, with strides in units; all zeros for a single layer */
  od_tensor row;    /* the row at the origin, squashed */
} destination;

/* Whether a pointer to its type can reach its elements. */
static bool is_plain(const od_tensor *tensor) { return tensor->aligned && !tensor->swapped; }

static od_tensor broadcast(const od_call *call, const od_tensor *tensor, const od_tensor *like) {
  od_tensor wide = *tensor;
  wide.rank = like->rank;
  wide.size = 1;
  for (int axis = 0; axis < like->rank; axis++) {
    const int own = axis - (like->rank - tensor->rank);
    wide.size *= wide.shape[axis] = like->shape[axis];
    wide.strides[axis] = own < 0 || tensor->shape[own] == 1 ? 0 : tensor->strides[own];
  }
  return od_squash(call, &wide, false);
}

static bool read_batch(od_call *call, batch *self) {
  const od_tensor *given = &call->inputs[1];
  const bool packed = OD_PARAMS(call)->packed.i64;
  self->call = call;
  self->skip = OD_PARAMS(call)->skip.i64;
  self->first = (int)OD_PARAMS(call)->axis.i64;
  self->depth = packed ? (int)given->shape[given->rank - 1] : call->input_count - 2;
  self->indices = od_scratch(call, self->depth * (int64_t)sizeof *self->indices);
  if (!self->indices) return false;

  od_tensor whole = {.rank = 0};
  for (int axis = 0; axis < self->depth; axis++) {
    od_tensor *index = &self->indices[axis];
    *index = given[packed ? 0 : axis];
    if (packed) index->data += axis * index->strides[--index->rank];
    if (index->rank > whole.rank) whole.rank = index->rank;
  }
  whole.rank += self->first;
  self->per_layer = 1;
  for (int place = 0; place < whole.rank; place++) {
    whole.shape[place] = place < self->first ? call->out->shape[place] : 1;
    for (const od_tensor *index = self->indices; index < self->indices + self->depth; index++) {
      const int own = place - (whole.rank - index->rank);
      if (own >= 0 && index->shape[own] != 1) whole.shape[place] = index->shape[own];
    }
    if (place >= self->first) self->per_layer *= whole.shape[place];
  }
  /* Without any layer, the indices are still checked. */
  for (int place = 0; place < self->first && !call->out->size; place++) whole.shape[place] = 1;
  for (int axis = 0; axis < self->depth; axis++)
    self->indices[axis] = broadcast(call, &self->indices[axis], &whole);
  self->count = self->indices[0].size;
  self->width = 1;
  for (int axis = self->first + self->depth; axis < call->out->rank; axis++)
    self->width *= whole.shape[whole.rank++] = call->out->shape[axis];
  self->updates = broadcast(call, &call->inputs[call->input_count - 1], &whole);
  return true;
}

/* The axes from `first` up to `end`, squashed. */
static od_tensor axes_of(const od_call *call, const od_tensor *tensor, int first, int end) {
  od_tensor part = *tensor;
  part.rank = end - first;
  part.size = 1;
  for (int axis = first; axis < end; axis++) {
    part.size *= part.shape[axis - first] = tensor->shape[axis];
    part.strides[axis - first] = tensor->strides[axis];
  }
  return od_squash(call, &part, false);
}

/* `tensor` has the shape of the call's output. */
static destination describe_destination(const batch *updates, const od_tensor *tensor) {
  destination self = {.plain = is_plain(tensor), .extent = 1};
  self.unit = self.plain ? tensor->item_size : 1;
  const int first = updates->first, end = first + updates->depth;
  for (int axis = 0; axis < end; axis++) {
    self.strides[axis] = tensor->strides[axis] / self.unit;
    const int64_t reach = (tensor->shape[axis] - 1) * self.strides[axis];
    self.origin -= od_lesser(reach, 0);
    self.extent += reach < 0 ? -reach : reach;
  }
  self.base = tensor->data - self.origin * self.unit;
  const bool layered = updates->count > updates->per_layer;
  self.indices_are_slots =
      !layered && updates->depth == 1 && self.strides[first] == 1 && tensor->size;
  if (layered) self.layers = axes_of(updates->call, tensor, 0, first);
  for (int axis = 0; axis < self.layers.rank; axis++) self.layers.strides[axis] /= self.unit;
  self.row = axes_of(updates->call, tensor, end, tensor->rank);
  return self;
}

/* A dense tensor of the output's shape, in `memory`. */
static od_tensor like_out(const od_call *call, void *memory) {
  od_tensor tensor = *call->out;
  tensor.data = memory;
  tensor.aligned = true;
  tensor.swapped = false;
  for (int64_t axis = tensor.rank - 1, stride = tensor.item_size; axis >= 0; axis--) {
    tensor.strides[axis] = stride;
    stride *= tensor.shape[axis];
  }
  return tensor;
}

/* A block of one axis's indices as int64. A uint64 that is too large for that reads as negative. */
static const int64_t *widen(const batch *self, int axis, int64_t start, int64_t count,
                            int64_t *wide) {
  const od_tensor *index = &self->indices[axis];
  if (index->item_size == 8) return od_read(self->call, index, start, count, wide);
  int32_t block[BLOCK];
  const void *narrow = od_read(self->call, index, start, count, block);
#define WIDEN(type) \
  for (int64_t item = 0; item < count; item++) wide[item] = ((const type *)narrow)[item]
  switch (index->kind == OD_SIGNED ? -index->item_size : index->item_size) {
    case -1:
      WIDEN(int8_t);
      break;
    case -2:
      WIDEN(int16_t);
      break;
    case -4:
      WIDEN(int32_t);
      break;
    case 1:
      WIDEN(uint8_t);
      break;
    case 2:
      WIDEN(uint16_t);
      break;
    default:
      WIDEN(uint32_t);
  }
#undef WIDEN
  return wide;
}

static int64_t size_of(const batch *self, int axis) {
  return self->call->out->shape[self->first + axis];
}

/* What a negative index of this axis has added to it. */
static int64_t wrap_of(const batch *self, int axis) {
  return self->skip || self->indices[axis].kind != OD_SIGNED ? 0 : size_of(self, axis);
}

/* The slot of index 0 in a layer. */
static int64_t origin_of(const destination *to, int64_t layer) {
  int64_t slot = to->origin;
  for (int axis = to->layers.rank - 1; axis > 0; layer /= to->layers.shape[axis--])
    slot += layer % to->layers.shape[axis] * to->layers.strides[axis];
  return slot + layer * to->layers.strides[0];
}

/* Fills `slots`, with DROPPED for a bad index. Returns the first such place, or else `count`. */
static int64_t resolve(const batch *self, const destination *to, int64_t start, int64_t count,
                       int64_t *slots) {
  int64_t block[BLOCK], any_dropped = 0;
  for (int64_t item = 0, layer = start / self->per_layer; item < count; layer++) {
    const int64_t end = od_lesser(count, (layer + 1) * self->per_layer - start);
    for (const int64_t origin = origin_of(to, layer); item < end; item++) slots[item] = origin;
  }
  for (int axis = 0; axis < self->depth; axis++) {
    const int64_t *indices = widen(self, axis, start, count, block);
    const int64_t size = size_of(self, axis), wrap = wrap_of(self, axis),
                  stride = to->strides[self->first + axis];
    for (int64_t item = 0; item < count; item++) {
      const int64_t index = indices[item] + (indices[item] < 0 ? wrap : 0);
      const int64_t dropped = -(int64_t)((index | (size - 1 - index) | slots[item]) < 0);
      slots[item] = (slots[item] + index * stride) | dropped;
      any_dropped |= dropped;
    }
  }
  int64_t first = any_dropped ? 0 : count;
  while (first < count && slots[first] != DROPPED) first++;
  return first;
}

/* Reports the bad index of the update at `position`. */
static od_status report(od_call *call, const batch *self, int64_t position) {
  for (int axis = 0; axis < self->depth; axis++) {
    int64_t block;
    const int64_t index = *widen(self, axis, position, 1, &block), size = size_of(self, axis);
    const bool negative = index < 0 && self->indices[axis].kind == OD_SIGNED;
    if (index >= size || index < -wrap_of(self, axis))
      return od_bad_index(call, negative ? -(uint64_t)index : (uint64_t)index, negative, position,
                          self->first + axis, size);
  }
  return od_bad_data(call, "the indices changed during the call.");
}

typedef struct {
  const batch *updates;
  int parts;
  int64_t *faults;
} checker;

static void check_part(void *context, int part) {
  const checker *self = context;
  const batch *updates = self->updates;
  const int64_t end = od_share(updates->per_layer, part + 1, self->parts);
  int64_t block[BLOCK];
  self->faults[part] = updates->count;
  for (int64_t start = od_share(updates->per_layer, part, self->parts); start < end;
       start += BLOCK) {
    const int64_t count = od_lesser(BLOCK, end - start);
    int64_t signs = 0;
    for (int axis = 0; axis < updates->depth; axis++) {
      const int64_t *indices = widen(updates, axis, start, count, block);
      const int64_t wrap = wrap_of(updates, axis), last = size_of(updates, axis) - 1;
      for (int64_t item = 0; item < count; item++)
        signs |= (indices[item] + wrap) | (last - indices[item]);
    }
    if (signs < 0) {
      self->faults[part] = start + resolve(updates, &(destination){0}, start, count, block);
      return;
    }
  }
}

/* Reports the first of the parts' faults. A part without one has the count of updates. */
static od_status report_first(od_call *call, const batch *self, const int64_t *faults, int parts) {
  int64_t first = self->count;
  for (int part = 0; part < parts; part++) first = od_lesser(first, faults[part]);
  return first < self->count ? report(call, self, first) : OD_OK;
}

/* A pass of its own over the indices. One layer has them all. */
static od_status check_indices(od_call *call, const batch *updates) {
  if (updates->skip) return OD_OK;
  const int parts = od_parts(call, updates->per_layer);
  int64_t faults[parts];
  od_parallel(call, parts, check_part, &(checker){updates, parts, faults});
  return report_first(call, updates, faults, parts);
}

/* Fills `to` with src, or with zeros if there is none. */
static od_status copy_source(od_call *call, const od_tensor *to) {
  uint64_t zero = 0;
  const od_tensor zeros = {.data = (char *)&zero,
                           .size = 1,
                           .kind = to->kind,
                           .item_size = to->item_size,
                           .aligned = true};
  return od_copy(call, call->inputs[0].data ? &call->inputs[0] : &zeros, to);
}
