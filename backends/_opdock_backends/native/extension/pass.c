/* Python has checked the operands' types, shapes and overlaps. A pass takes its lengths from its
 * inputs, so it serves them all. */
#include "pass.h"

#include "pool.h"
#include "processor.h"

od_status pass_run(const pass_call *call, const reduce_axes *axes, const od_tensor *tensors,
                   data_place place) {
  const pass *self = call->pass;
  const chain *chain = &call->chain;
  const int results = self->results;
  const int64_t min_workload = self->min_workloads[chain->loop != NULL];
  window_job job = {
      .count = chain->arrays,
      .outputs = chain->outputs,
      .narrowest = 1,
      .min_workload = min_workload,
      .scratch_bytes = chain->scratch_bytes,
      .run = chain_run,
      .run_tile = compiled_run_tile,
      .context = chain,
      .place = place,
  };
  od_tensor folded[chain->outputs - self->stored + 1];
  for (int array = 0; array < chain->arrays; array++) {
    if (array < self->stored || array >= chain->outputs) {
      job.operands[array] =
          &tensors[array < self->stored ? array : array - chain->outputs + results];
      continue;
    }
    od_tensor *tensor = &folded[array - self->stored];
    memset(tensor, 0, offsetof(od_tensor, shape));
    tensor->item_size = chain->sizes[array];
    job.operands[array] = tensor;
  }
  if (self->count.size)
    return count_loop(&job, &self->count, &tensors[self->stored], axes->rank, axes->shape,
                      call->has_failed);
  if (!self->tail_count) return window_loop_run(&job);
  reduce_tail tails[REDUCE_MAX_TAILS];
  for (int tail = 0; tail < self->tail_count; tail++) {
    tails[tail] = self->tails[tail];
    tails[tail].out = &tensors[self->stored + tail];
  }
  return reduce_loop(&(reduce_job){axes, job.operands, job.count, job.outputs, chain, tails,
                                   self->tail_count, min_workload, place});
}

reduce_axes pass_axes(const pass *self, const od_tensor *inputs) {
  reduce_axes axes = self->axes;
  for (int axis = 0; axis < axes.rank; axis++) axes.shape[axis] = 1;
  for (const od_tensor *input = inputs; input < inputs + self->inputs; input++)
    for (int axis = 0; axis < input->rank && input->rank <= axes.rank; axis++)
      if (input->shape[axis] != 1) axes.shape[axes.rank - input->rank + axis] = input->shape[axis];
  return axes;
}

int pass_result_shape(const pass *self, const reduce_axes *axes, int result, npy_intp *lengths) {
  if (self->count.size && result == self->stored) return *lengths = self->count.size, 1;
  int rank = 0;
  for (int axis = 0; axis < axes->rank; axis++) {
    const bool is_reduced = result >= self->stored && axes->reduced >> axis & 1;
    if (!is_reduced || self->ranks[result] == axes->rank)
      lengths[rank++] = is_reduced ? 1 : axes->shape[axis];
  }
  return rank;
}

static PyObject *allocate_results(const pass *self, const reduce_axes *axes,
                                  PyObject *const *args) {
  PyObject *results = PyTuple_New(self->results);
  for (int index = 0; results && index < self->results; index++) {
    npy_intp lengths[OD_MAX_AXES];
    const PyArray_Dims shape = {lengths, pass_result_shape(self, axes, index, lengths)};
    PyObject *result = args[index] != Py_None
                           ? Py_NewRef(args[index])
                           : array_allocate(self->dtypes[index], shape, args + self->results,
                                            index < self->stored ? self->inputs : 0);
    if (result)
      PyTuple_SET_ITEM(results, index, result);
    else
      Py_CLEAR(results);
  }
  return results;
}

static uint64_t bits_of(PyObject *scalar) {
  PyArrayObject *const array = (PyArrayObject *)scalar;
  const int size = (int)PyArray_ITEMSIZE(array);
  uint64_t bits = 0;
  for (int byte = 0; byte < size && byte < 8; byte++)
    bits |= (uint64_t)(uint8_t)PyArray_BYTES(array)[byte] << 8 * byte;
  return PyArray_ISBYTESWAPPED(array) ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

/* Kept as plain memory, in this machine's byte order. */
static bool open_table(pass_call *self, od_table *table, PyArrayObject *given) {
  PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(given), NPY_NATIVE);
  PyObject *array = native ? PyArray_FromArray(given, native, NPY_ARRAY_CARRAY_RO) : NULL;
  /* Any byte but zero is true, and only 1 may be in a result. */
  if (array && PyArray_ISBOOL(given)) Py_SETREF(array, PyNumber_Or(array, Py_False));
  if (array)
    *table = (od_table){PyArray_DATA((PyArrayObject *)array), (uint32_t)PyArray_SIZE(given),
                        self->has_failed};
  Py_XSETREF(self->held, Py_BuildValue("NO", array, self->held ? self->held : Py_None));
  return self->held;
}

bool pass_open(pass_call *self, const pass *pass, PyObject *const *scalars, bool *has_failed) {
  self->pass = pass, self->held = NULL, self->memory = NULL, self->has_failed = has_failed;
  for (int index = 0; index < pass->scalars; index++) {
    const bool is_table = PyArray_NDIM((PyArrayObject *)scalars[index]);
    self->numbers[index] = is_table ? (uintptr_t)&self->tables[index] : bits_of(scalars[index]);
    if (is_table && !open_table(self, &self->tables[index], (PyArrayObject *)scalars[index]))
      return false;
  }
  return true;
}

/* The row functions expect each scalar repeated. */
bool pass_prepare(pass_call *self, PyObject *const *scalars) {
  chain *chain = &self->chain;
  *chain = self->pass->chain;
  chain->numbers = self->numbers;
  if ((chain->loop = self->pass->tier->loop)) return chain->scratch_bytes = 0, true;
  self->memory = PyMem_RawMalloc((size_t)self->pass->scalars * CHAIN_SCALAR_BYTES + CACHE_LINE);
  if (!self->memory) return PyErr_NoMemory(), false;
  chain->scalars = self->memory + -(uintptr_t)self->memory % CACHE_LINE;
  for (int index = 0; index < self->pass->scalars; index++) {
    PyArrayObject *const scalar = (PyArrayObject *)scalars[index];
    const int size = PyArray_NDIM(scalar) ? 8 : (int)PyArray_ITEMSIZE(scalar);
    layout_repeat(chain->scalars + index * CHAIN_SCALAR_BYTES, size * OD_MAX_VECTOR_BYTES,
                  (const char *)&chain->numbers[index], size, false);
  }
  return true;
}

void pass_close(pass_call *self) {
  Py_XDECREF(self->held);
  PyMem_RawFree(self->memory);
}

PyObject *pass_outcome(PyObject *results, od_status status, bool has_failed) {
  if (status != OD_OK) Py_SETREF(results, PyErr_NoMemory());
  if (results && has_failed)
    Py_SETREF(results, PyErr_Format(PyExc_IndexError, "an index is out of range"));
  return results;
}

static PyObject *run_opened(pass_call *call, PyObject *const *args) {
  const pass *self = call->pass;
  PyObject *const *inputs = args + self->results;
  if ((tier_is_due(self->tier, call->numbers, self->scalars) &&
       !tier_wake(self->tier, inputs, self->inputs + self->scalars)) ||
      !pass_prepare(call, inputs + self->inputs))
    return NULL;
  od_tensor tensors[self->results + self->inputs];
  for (int index = 0; index < self->inputs; index++)
    array_describe(inputs[index], &tensors[self->results + index]);
  const reduce_axes axes = pass_axes(self, tensors + self->results);
  PyObject *results = allocate_results(self, &axes, args);
  if (!results) return PyErr_NoMemory();
  int64_t elements = 0;
  for (int index = 0; index < self->results + self->inputs; index++) {
    if (index < self->results) array_describe(PyTuple_GET_ITEM(results, index), &tensors[index]);
    elements += tensors[index].size;
  }
  const int64_t start = tier_is_waiting(self->tier) ? pool_clock() : 0;
  PyThreadState *thread = elements >= MIN_ELEMENTS_TO_RELEASE_GIL ? PyEval_SaveThread() : NULL;
  const uint64_t mode = float_mode_enter();
  const od_status status = pass_run(call, &axes, tensors, BY_SIZE);
  float_mode_restore(mode);
  const int64_t elapsed = start ? pool_clock() - start : 0;
  if (thread) PyEval_RestoreThread(thread);
  tier_charge(self->tier, elapsed);
  return pass_outcome(results, status, *call->has_failed);
}

static PyObject *call_pass(PyObject *object, PyObject *const *args, size_t count, PyObject *names) {
  const pass *self = (const pass *)object;
  if (!arrays_fit(args, count, names, self->results, self->inputs + self->scalars)) return NULL;
  pass_call call;
  bool has_failed = false;
  PyObject *results = pass_open(&call, self, args + self->results + self->inputs, &has_failed)
                          ? run_opened(&call, args)
                          : NULL;
  pass_close(&call);
  return results;
}

static bool read_steps(pass *self, PyObject *steps) {
  const Py_ssize_t count = PyTuple_GET_SIZE(steps);
  chain_step *table = PyMem_Calloc((size_t)count + 1, sizeof *table);
  if (!(self->chain.steps = table)) return PyErr_NoMemory(), false;
  for (chain_step *step = table; step < table + count; step++) {
    unsigned long long entry;
    PyObject *params, *places;
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(steps, step - table), "KSpO!", &entry, &params,
                          &step->may_stream, &PyTuple_Type, &places))
      return false;
    step->function = ((const od_entry *)(uintptr_t)entry)->row;
    step->params = (const od_param *)PyBytes_AS_STRING(params);
    step->input_count = (int)PyTuple_GET_SIZE(places) - 1;
    for (int index = 0; index <= step->input_count; index++) {
      chain_place *place = index ? &step->inputs[index - 1] : &step->out;
      PyObject *pair = PyTuple_GetItem(places, index);
      if (!pair || !PyArg_ParseTuple(pair, "ii", &place->base, &place->offset)) return false;
    }
  }
  self->chain.step_count = (int)count;
  return true;
}

static bool read_tails(pass *self, PyObject *tails) {
  for (; self->tail_count < PyTuple_GET_SIZE(tails); self->tail_count++) {
    reduce_tail *tail = &self->tails[self->tail_count];
    unsigned long long fold;
    PyObject *params;
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(tails, self->tail_count), "KSi", &fold, &params,
                          &tail->operand))
      return false;
    tail->fold = (const od_fold *)(uintptr_t)fold;
    tail->params = (const od_param *)PyBytes_AS_STRING(params);
  }
  return true;
}

static bool read_results(pass *self, PyObject *results) {
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(results); index++)
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(results, index), "O&i", PyArray_DescrConverter,
                          &self->dtypes[index], &self->ranks[index]))
      return false;
  return true;
}

static PyObject *pass_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {"steps",   "tails",     "results",       "sizes",         "outputs",
                          "scalars", "block",     "scratch_bytes", "min_workloads", "rank",
                          "reduced", "positions", "tier",          "count",         NULL};
  pass *self = (pass *)type->tp_alloc(type, 0);
  if (!self) return NULL;
  PyObject *steps, *tails, *results, *given_tier;
  const char *sizes;
  Py_ssize_t arrays;
  long long block, scratch_bytes;
  int positions, skips;
  bool read = PyArg_ParseTupleAndKeywords(
      args, keywords, "O!O!O!y#iiLL(LL)iIpO!(iiiiI)", names, &PyTuple_Type, &steps, &PyTuple_Type,
      &tails, &PyTuple_Type, &results, &sizes, &arrays, &self->chain.outputs, &self->scalars,
      &block, &scratch_bytes, &self->min_workloads[0], &self->min_workloads[1], &self->axes.rank,
      &self->axes.reduced, &positions, &tier_type, &given_tier, &self->count.array,
      &self->count.format, &self->count.number, &skips, &self->count.size);
  if (read && (arrays > LAYOUT_MAX_OPERANDS || PyTuple_GET_SIZE(tails) > REDUCE_MAX_TAILS ||
               PyTuple_GET_SIZE(results) > MAX_RESULTS || self->axes.rank > OD_MAX_AXES ||
               self->scalars > TIER_MAX_SCALARS))
    read = PyErr_Format(PyExc_ValueError, "too many operands for one pass") != NULL;
  read = read && (self->kept = PyTuple_Pack(3, steps, tails, given_tier)) &&
         read_steps(self, steps) && read_tails(self, tails) && read_results(self, results);
  if (read) {
    self->vectorcall = call_pass;
    self->tier = (tier *)given_tier;
    self->results = (int)PyTuple_GET_SIZE(results);
    self->stored = self->results - self->tail_count - (self->count.size > 0);
    self->inputs = (int)arrays - self->chain.outputs;
    self->count.skips = skips;
    self->chain.arrays = (int)arrays;
    for (int array = 0; array < arrays; array++) self->chain.sizes[array] = sizes[array];
    self->chain.block = block;
    self->chain.scratch_bytes = scratch_bytes;
    self->axes.positions = positions;
  }
  if (!read) Py_CLEAR(self);
  return (PyObject *)self;
}

static void pass_dealloc(PyObject *object) {
  pass *self = (pass *)object;
  for (int index = 0; index < MAX_RESULTS; index++) Py_XDECREF(self->dtypes[index]);
  PyMem_Free((void *)self->chain.steps);
  Py_XDECREF(self->kept);
  Py_TYPE(object)->tp_free(object);
}

static PyObject *get_tier(PyObject *self, void *Py_UNUSED(closure)) {
  return Py_NewRef((PyObject *)((pass *)self)->tier);
}

PyTypeObject pass_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Pass",
    .tp_basicsize = sizeof(pass),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = pass_new,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(pass, vectorcall),
    .tp_dealloc = pass_dealloc,
    .tp_getset = (PyGetSetDef[]){{"tier", get_tier, NULL, NULL, NULL}, {0}},
};
