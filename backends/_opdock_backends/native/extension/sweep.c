/* Sweep: several passes that take a band of rows at a time, while it is in the cache.
 *
 * See _runtime.pyi. Each thread has its own room for a band of every value that is not stored. */
#include <stdatomic.h>

#include "pass.h"
#include "pool.h"
#include "processor.h"
#include "structmember.h"

/* Of all arrays in a band. It stays in the second-level cache, and outweighs starting each pass. */
enum { BAND_BYTES = 256 << 10, MIN_BYTES_PER_THREAD = 64 << 10 };

typedef struct {
  int value;
  uint32_t units; /* a bit for each of the pass's axes along which it has one element */
} source;

typedef struct {
  const pass *pass;
  int first_result; /* a value */
  source sources[LAYOUT_MAX_OPERANDS + TIER_MAX_SCALARS];
} member;

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *kept, *wake;
  member *members;
  int count, rank, inputs, values, stored;
  int *places; /* of each value among the stored ones, or -1 */
} sweep;

typedef struct {
  od_tensor tensor; /* with no data, for a value that is not stored */
  int64_t offset;   /* of such a value in a thread's room */
  bool is_read;
} value;

typedef struct {
  pass_call call;
  reduce_axes axes;
  od_tensor *tensors;
  data_place place;
} phase;

typedef struct {
  const sweep *sweep;
  value *values;
  phase *phases;
  int axis; /* a band is a range of it, at one position of each axis before it */
  int64_t height, bands_along, bands, room_bytes;
  int parts;
  char *memory;
  _Atomic int64_t next_piece;
  int64_t pieces;
  _Atomic od_status status;
} job;

static int value_of(const member *member, int operand) {
  const int results = member->pass->results;
  return operand < results ? member->first_result + operand
                           : member->sources[operand - results].value;
}

static void cut_band(const job *self, od_tensor *band, const od_tensor *whole, const int64_t *start,
                     int64_t height, char *room) {
  memcpy(band, whole, offsetof(od_tensor, shape));
  band->size = 1;
  if (!whole->data) band->data = room;
  for (int axis = 0; axis < whole->rank; axis++) {
    const bool is_cut = axis <= self->axis && whole->shape[axis] != 1;
    band->strides[axis] = whole->strides[axis];
    band->size *= band->shape[axis] = !is_cut ? whole->shape[axis] : axis < self->axis ? 1 : height;
    if (is_cut && whole->data) band->data += start[axis] * whole->strides[axis];
  }
}

static od_status run_band(const job *self, int64_t band, char *room) {
  const int64_t *rows = self->phases->axes.shape;
  int64_t start[OD_MAX_AXES], outer = band / self->bands_along;
  start[self->axis] = band % self->bands_along * self->height;
  for (int axis = self->axis - 1; axis >= 0; outer /= rows[axis--])
    start[axis] = outer % rows[axis];
  const int64_t height = lesser(self->height, rows[self->axis] - start[self->axis]);
  for (int index = 0; index < self->sweep->count; index++) {
    const member *member = &self->sweep->members[index];
    const phase *phase = &self->phases[index];
    const int count = member->pass->results + member->pass->inputs;
    od_tensor tensors[count];
    for (int operand = 0; operand < count; operand++)
      cut_band(self, &tensors[operand], &phase->tensors[operand], start, height,
               room + self->values[value_of(member, operand)].offset);
    reduce_axes axes = phase->axes;
    for (int axis = 0; axis <= self->axis; axis++)
      axes.shape[axis] = axis < self->axis ? 1 : height;
    const od_status status = pass_run(&phase->call, &axes, tensors, phase->place);
    if (status != OD_OK) return status;
  }
  return OD_OK;
}

/* Each part takes its own run of bands, and then any that is left. */
static void run_part(void *context, int part) {
  job *self = context;
  /* With too few bands for the threads, they share each pass instead. */
  const bool shares = self->parts == 1, was_serial = pool_set_serial(true);
  if (shares) pool_set_serial(was_serial);
  for (int64_t piece = part; piece < self->pieces; piece = atomic_fetch_add(&self->next_piece, 1))
    for (int64_t band = self->bands * piece / self->pieces;
         band < self->bands * (piece + 1) / self->pieces; band++) {
      const od_status status = run_band(self, band, self->memory + part * self->room_bytes);
      if (status != OD_OK) self->status = status;
    }
  pool_set_serial(was_serial);
}

static int64_t bytes_of(const value *value) { return value->tensor.size * value->tensor.item_size; }

static void choose_bands(job *self, int64_t bytes) {
  const int64_t *rows = self->phases->axes.shape;
  const int threads = (int)lesser(pool_threads(), divide_up(bytes, MIN_BYTES_PER_THREAD));
  int64_t outer = 1;
  const int64_t wanted = divide_up(divide_up(bytes, BAND_BYTES), threads) * threads;
  for (self->axis = 0; self->axis < self->sweep->rank - 1 && outer * rows[self->axis] < wanted;)
    outer *= rows[self->axis++];
  const bool are_few = outer * rows[self->axis] < threads;
  self->height = are_few ? rows[self->axis] : divide_up(rows[self->axis], divide_up(wanted, outer));
  self->bands_along = divide_up(rows[self->axis], self->height);
  self->bands = outer * self->bands_along;
  self->parts = are_few ? 1 : (int)lesser(threads, self->bands);
  self->pieces = lesser(pool_pieces(self->parts, bytes), self->bands);
  atomic_init(&self->next_piece, self->parts);
  for (value *each = self->values; each < self->values + self->sweep->values; each++) {
    if (each->tensor.data) continue;
    each->offset = self->room_bytes;
    const int64_t own = bytes_of(each) / outer / rows[self->axis] * self->height;
    self->room_bytes += divide_up(own, CACHE_LINE) * CACHE_LINE;
  }
}

/* Only the first pass to read an array finds it in memory, and one that is read again is not
 * stored past the caches. */
static void choose_places(job *self, int64_t bytes) {
  bool is_known[self->sweep->values];
  memset(is_known, 0, sizeof is_known);
  for (int index = 0; index < self->sweep->count; index++) {
    const member *member = &self->sweep->members[index];
    bool is_distant = false, streams = !member->pass->tail_count;
    for (int operand = 0; operand < member->pass->results + member->pass->inputs; operand++) {
      const int number = value_of(member, operand);
      const value *each = &self->values[number];
      if (operand < member->pass->results)
        streams = streams && each->tensor.data && !each->is_read && 8 * bytes_of(each) >= bytes &&
                  window_loop_may_stream(&each->tensor, bytes);
      else
        is_distant |= !is_known[number] && 8 * bytes_of(each) >= bytes;
      /* While a pass that reads it again is busy, the next band arrives. */
      if (member->pass->tail_count && is_known[number] && number < self->sweep->inputs &&
          8 * bytes_of(each) >= bytes && window_loop_is_distant(BY_SIZE, bytes))
        self->phases[index]
            .call.chain.ahead[operand - member->pass->results + member->pass->chain.outputs] =
            self->height * self->phases[index].tensors[operand].strides[self->axis];
      is_known[number] = true;
    }
    self->phases[index].place = streams                                                ? STREAMED
                                : is_distant && window_loop_is_distant(BY_SIZE, bytes) ? DISTANT
                                                                                       : CACHED;
  }
}

static od_status run_job(job *self) {
  int64_t bytes = 0, in_memory = 0;
  for (const value *each = self->values; each < self->values + self->sweep->values; each++)
    bytes += bytes_of(each), in_memory += each->tensor.data ? bytes_of(each) : 0;
  choose_bands(self, bytes);
  choose_places(self, in_memory);
  self->memory = aligned_alloc(CACHE_LINE, (size_t)(self->room_bytes * self->parts + CACHE_LINE));
  if (!self->memory) return OD_OUT_OF_MEMORY;
  const uint64_t mode = float_mode_enter();
  pool_run(self->parts, run_part, self);
  float_mode_restore(mode);
  free(self->memory);
  return self->status;
}

/* The same elements, with axes of one element where the pass has them. */
static void align(od_tensor *to, const od_tensor *from, int rank, uint32_t units) {
  memcpy(to, from, offsetof(od_tensor, shape));
  to->rank = rank;
  for (int axis = 0, own = 0; axis < rank; axis++) {
    while (own < from->rank && from->shape[own] == 1) own++;
    const bool is_unit = units >> axis & 1;
    to->shape[axis] = is_unit ? 1 : from->shape[own];
    to->strides[axis] = is_unit ? 0 : from->strides[own++];
  }
}

/* Describes a pass's operands, and makes those of its results that are stored. */
static bool lay_out(job *self, int index, PyObject *const *outs, PyObject *results) {
  const member *member = &self->sweep->members[index];
  const pass *pass = member->pass;
  phase *phase = &self->phases[index];
  for (int input = 0; input < pass->inputs; input++) {
    value *source = &self->values[member->sources[input].value];
    source->is_read = true;
    align(&phase->tensors[pass->results + input], &source->tensor, pass->axes.rank,
          member->sources[input].units);
  }
  phase->axes = pass_axes(pass, phase->tensors + pass->results);
  for (int result = 0; result < pass->results; result++) {
    od_tensor *tensor = &self->values[member->first_result + result].tensor;
    npy_intp lengths[OD_MAX_AXES];
    const PyArray_Dims shape = {lengths, pass_result_shape(pass, &phase->axes, result, lengths)};
    const int place = self->sweep->places[member->first_result + result];
    if (place >= 0) {
      PyObject *array = outs[place] != Py_None
                            ? Py_NewRef(outs[place])
                            : array_allocate(pass->dtypes[result], shape, NULL, 0);
      if (!array) return false;
      PyTuple_SET_ITEM(results, place, array);
      array_describe(array, tensor);
    } else {
      tensor->item_size = (int)PyDataType_ELSIZE(pass->dtypes[result]);
      tensor->rank = shape.len, tensor->size = 1, tensor->aligned = true;
      for (int axis = shape.len - 1; axis >= 0; tensor->size *= lengths[axis--])
        tensor->shape[axis] = lengths[axis],
        tensor->strides[axis] = tensor->size * tensor->item_size;
    }
    phase->tensors[result] = *tensor;
  }
  return true;
}

static void find_scalars(const member *member, PyObject *const *inputs, PyObject **scalars) {
  for (int index = 0; index < member->pass->scalars; index++)
    scalars[index] = inputs[member->sources[member->pass->inputs + index].value];
}

static PyObject *run_phases(job *self, PyObject *const *args, bool *has_failed) {
  const sweep *sweep = self->sweep;
  PyObject *const *inputs = args + sweep->stored, *scalars[TIER_MAX_SCALARS];
  bool is_due = false;
  for (int index = 0; index < sweep->count; index++) {
    const pass *pass = sweep->members[index].pass;
    find_scalars(&sweep->members[index], inputs, scalars);
    if (!pass_open(&self->phases[index].call, pass, scalars, has_failed)) return NULL;
    is_due |= tier_is_due(pass->tier, self->phases[index].call.numbers, pass->scalars);
  }
  if (is_due) {
    PyObject *woken = call_untraced(sweep->wake, inputs, (size_t)sweep->inputs, NULL);
    if (!woken) return NULL;
    Py_DECREF(woken);
  }
  for (int input = 0; input < sweep->inputs; input++)
    array_describe(inputs[input], &self->values[input].tensor);
  PyObject *results = PyTuple_New(sweep->stored);
  od_tensor *room = (od_tensor *)(self->phases + sweep->count);
  for (int index = 0; results && index < sweep->count; index++) {
    const pass *pass = sweep->members[index].pass;
    phase *phase = &self->phases[index];
    phase->tensors = room, room += pass->results + pass->inputs;
    find_scalars(&sweep->members[index], inputs, scalars);
    tier_is_due(pass->tier, phase->call.numbers, pass->scalars);
    if (!pass_prepare(&phase->call, scalars) || !lay_out(self, index, args, results))
      Py_CLEAR(results);
  }
  if (!results) return NULL;
  const int64_t start = pool_clock();
  PyThreadState *thread = PyEval_SaveThread();
  const od_status status = run_job(self);
  const int64_t elapsed = pool_clock() - start;
  PyEval_RestoreThread(thread);
  for (int index = 0; index < sweep->count; index++)
    tier_charge(sweep->members[index].pass->tier, elapsed);
  return pass_outcome(results, status, *has_failed);
}

static PyObject *call_sweep(PyObject *object, PyObject *const *args, size_t count,
                            PyObject *names) {
  const sweep *self = (const sweep *)object;
  if (!arrays_fit(args, count, names, self->stored, self->inputs)) return NULL;
  size_t bytes = self->values * sizeof(value) + self->count * sizeof(phase);
  for (const member *each = self->members; each < self->members + self->count; each++)
    bytes += (each->pass->results + each->pass->inputs) * sizeof(od_tensor);
  job job = {.sweep = self, .values = PyMem_RawCalloc(bytes, 1)};
  if (!job.values) return PyErr_NoMemory();
  job.phases = (phase *)(job.values + self->values);
  bool has_failed = false;
  PyObject *results = run_phases(&job, args, &has_failed);
  for (int index = 0; index < self->count; index++) pass_close(&job.phases[index].call);
  PyMem_RawFree(job.values);
  return results;
}

static bool read_member(sweep *self, member *member, PyObject *given) {
  PyObject *sources;
  if (!PyArg_ParseTuple(given, "O!O!", &pass_type, &member->pass, &PyTuple_Type, &sources))
    return false;
  member->first_result = self->values;
  self->values += member->pass->results;
  for (int index = 0; index < member->pass->inputs + member->pass->scalars; index++) {
    PyObject *pair = PyTuple_GetItem(sources, index);
    source *source = &member->sources[index];
    if (!pair || !PyArg_ParseTuple(pair, "iI", &source->value, &source->units)) return false;
  }
  return true;
}

static PyObject *sweep_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {"members", "rank", "inputs", "stored", "wake", NULL};
  sweep *self = (sweep *)type->tp_alloc(type, 0);
  PyObject *members, *stored, *wake;
  bool read = self && PyArg_ParseTupleAndKeywords(args, keywords, "O!iiO!O", names, &PyTuple_Type,
                                                  &members, &self->rank, &self->inputs,
                                                  &PyTuple_Type, &stored, &wake);
  if (read) {
    self->kept = Py_NewRef(members), self->wake = Py_NewRef(wake), self->vectorcall = call_sweep;
    self->count = (int)PyTuple_GET_SIZE(members), self->stored = (int)PyTuple_GET_SIZE(stored);
    self->values = self->inputs;
    self->members = PyMem_New(member, self->count);
    self->places = PyMem_New(int, self->inputs + self->count * MAX_RESULTS);
    read = (self->members && self->places) || PyErr_NoMemory();
  }
  for (int index = 0; read && index < self->count; index++)
    read = read_member(self, &self->members[index], PyTuple_GET_ITEM(members, index));
  for (int value = 0; read && value < self->values; value++) self->places[value] = -1;
  for (int place = 0; read && place < self->stored; place++)
    self->places[PyLong_AsLong(PyTuple_GET_ITEM(stored, place))] = place;
  if (!read) Py_CLEAR(self);
  return (PyObject *)self;
}

static void sweep_dealloc(PyObject *object) {
  sweep *self = (sweep *)object;
  PyMem_Free(self->members), PyMem_Free(self->places);
  Py_XDECREF(self->kept);
  Py_XDECREF(self->wake);
  Py_TYPE(object)->tp_free(object);
}

PyTypeObject sweep_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Sweep",
    .tp_basicsize = sizeof(sweep),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = sweep_new,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(sweep, vectorcall),
    .tp_dealloc = sweep_dealloc,
    .tp_members =
        (PyMemberDef[]){{"members", T_OBJECT, offsetof(sweep, kept), READONLY, NULL}, {0}},
};
