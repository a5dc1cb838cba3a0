/* Pass: a chain of row functions and the reductions at its end, callable on NumPy arrays.
 *
 * See _runtime.pyi. Python has checked the operands' types, shapes and overlaps. A pass takes its
 * lengths from its inputs, so it serves them all. */
#include "arrays.h"
#include "pool.h"
#include "processor.h"
#include "reduce_loop.h"
#include "tier.h"

enum { MAX_RESULTS = LAYOUT_MAX_OPERANDS + REDUCE_MAX_TAILS };

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *kept; /* whatever the pointers below point into */
  tier *tier;
  chain chain;
  int stored; /* how many of the chain's outputs are arrays; the others are only folded */
  int scalars;
  reduce_axes axes;
  reduce_tail tails[REDUCE_MAX_TAILS];
  int tail_count;
  long long min_workloads[2]; /* of the chain, and of a compiled loop */
  PyArray_Descr *dtypes[MAX_RESULTS];
  int ranks[MAX_RESULTS];
} pass;

/* `tensors` are the results and then the inputs. */
static od_status run_loop(const pass *self, const chain *chain, const reduce_axes *axes,
                          const od_tensor *tensors) {
  const int results = self->stored + self->tail_count;
  const int64_t min_workload = self->min_workloads[chain->loop != NULL];
  window_job job = {
      .count = chain->arrays,
      .outputs = chain->outputs,
      .narrowest = 1,
      .min_workload = min_workload,
      .scratch_bytes = chain->scratch_bytes,
      .run = chain_run,
      .context = chain,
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
  if (!self->tail_count) return window_loop_run(&job);
  reduce_tail tails[REDUCE_MAX_TAILS];
  for (int tail = 0; tail < self->tail_count; tail++) {
    tails[tail] = self->tails[tail];
    tails[tail].out = &tensors[self->stored + tail];
  }
  return reduce_loop(&(reduce_job){axes, job.operands, job.count, job.outputs, chain, tails,
                                   self->tail_count, min_workload});
}

static reduce_axes axes_for(const pass *self, PyObject *const *inputs, int count) {
  reduce_axes axes = self->axes;
  for (int axis = 0; axis < axes.rank; axis++) axes.shape[axis] = 1;
  for (PyArrayObject *const *input = (void *)inputs; count--; input++)
    for (int axis = 0, rank = PyArray_NDIM(*input); axis < rank && rank <= axes.rank; axis++)
      if (PyArray_DIM(*input, axis) != 1)
        axes.shape[axes.rank - rank + axis] = PyArray_DIM(*input, axis);
  return axes;
}

static PyObject *allocate_results(const pass *self, const reduce_axes *axes, PyObject *const *args,
                                  int inputs) {
  const int count = self->stored + self->tail_count;
  PyObject *results = PyTuple_New(count);
  for (int index = 0; results && index < count; index++) {
    npy_intp lengths[OD_MAX_AXES];
    PyArray_Dims shape = {lengths, 0};
    for (int axis = 0; axis < axes->rank; axis++) {
      const bool is_reduced = index >= self->stored && axes->reduced >> axis & 1;
      if (!is_reduced || self->ranks[index] == axes->rank)
        lengths[shape.len++] = is_reduced ? 1 : axes->shape[axis];
    }
    PyObject *result = args[index] != Py_None
                           ? Py_NewRef(args[index])
                           : array_allocate(self->dtypes[index], shape, args + count,
                                            index < self->stored ? inputs : 0);
    if (result)
      PyTuple_SET_ITEM(results, index, result);
    else
      Py_CLEAR(results);
  }
  return results;
}

static bool takes(const pass *self, PyObject *const *args, Py_ssize_t count) {
  const int results = self->stored + self->tail_count;
  bool fits = count == results + self->chain.arrays - self->chain.outputs + self->scalars;
  for (Py_ssize_t index = 0; fits && index < count; index++)
    fits =
        (index < results && args[index] == Py_None) ||
        (PyArray_Check(args[index]) && PyArray_NDIM((PyArrayObject *)args[index]) <= OD_MAX_AXES);
  return fits;
}

static uint64_t bits_of(PyObject *scalar) {
  PyArrayObject *const array = (PyArrayObject *)scalar;
  const int size = (int)PyArray_ITEMSIZE(array);
  uint64_t bits = 0;
  for (int byte = 0; byte < size && byte < 8; byte++)
    bits |= (uint64_t)(uint8_t)PyArray_BYTES(array)[byte] << 8 * byte;
  return PyArray_ISBYTESWAPPED(array) ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

/* As the row functions expect them. Returns the memory to free. */
static char *repeat_scalars(chain *chain, PyObject *const *scalars, int count) {
  char *memory = PyMem_RawMalloc((size_t)count * CHAIN_SCALAR_BYTES + CACHE_LINE);
  chain->scalars = memory ? memory + -(uintptr_t)memory % CACHE_LINE : NULL;
  for (int index = 0; memory && index < count; index++) {
    const int size = (int)PyArray_ITEMSIZE((PyArrayObject *)scalars[index]);
    layout_repeat(chain->scalars + index * CHAIN_SCALAR_BYTES, size * OD_MAX_VECTOR_BYTES,
                  (const char *)&chain->numbers[index], size, false);
  }
  return memory;
}

static PyObject *pass_call(PyObject *object, PyObject *const *args, size_t flagged_count,
                           PyObject *names) {
  const pass *self = (const pass *)object;
  if (names || !takes(self, args, PyVectorcall_NARGS(flagged_count)))
    return PyErr_Format(PyExc_TypeError, "a pass takes its results, inputs and scalars as arrays");
  const int outs = self->stored + self->tail_count,
            inputs = self->chain.arrays - self->chain.outputs;
  uint64_t numbers[TIER_MAX_SCALARS];
  for (int index = 0; index < self->scalars; index++)
    numbers[index] = bits_of(args[outs + inputs + index]);
  if (!tier_enter(self->tier, numbers, self->scalars, args + outs, inputs + self->scalars))
    return NULL;
  chain chain = self->chain;
  chain.numbers = numbers;
  if ((chain.loop = self->tier->loop)) chain.scratch_bytes = 0;

  const reduce_axes axes = axes_for(self, args + outs, inputs);
  PyObject *results = allocate_results(self, &axes, args, inputs);
  char *memory = NULL;
  if (!results ||
      !(chain.loop || (memory = repeat_scalars(&chain, args + outs + inputs, self->scalars)))) {
    Py_XDECREF(results);
    return PyErr_NoMemory();
  }
  od_tensor tensors[outs + inputs];
  int64_t elements = 0;
  for (int index = 0; index < outs + inputs; index++) {
    array_describe(index < outs ? PyTuple_GET_ITEM(results, index) : args[index], &tensors[index]);
    elements += tensors[index].size;
  }
  const int64_t start = tier_is_waiting(self->tier) ? pool_clock() : 0;
  PyThreadState *thread = elements >= MIN_ELEMENTS_TO_RELEASE_GIL ? PyEval_SaveThread() : NULL;
  const uint64_t mode = float_mode_enter();
  const od_status status = run_loop(self, &chain, &axes, tensors);
  float_mode_restore(mode);
  const int64_t elapsed = start ? pool_clock() - start : 0;
  if (thread) PyEval_RestoreThread(thread);
  tier_charge(self->tier, elapsed);
  PyMem_RawFree(memory);
  if (status != OD_OK) Py_SETREF(results, PyErr_NoMemory());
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
    step->input_count = ((const od_entry *)(uintptr_t)entry)->row_inputs;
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
  static char *names[] = {
      "steps",         "tails",         "results", "sizes",   "outputs",   "scalars", "block",
      "scratch_bytes", "min_workloads", "rank",    "reduced", "positions", "tier",    NULL};
  pass *self = (pass *)type->tp_alloc(type, 0);
  if (!self) return NULL;
  PyObject *steps, *tails, *results, *given_tier;
  const char *sizes;
  Py_ssize_t arrays;
  long long block, scratch_bytes;
  int positions;
  bool read = PyArg_ParseTupleAndKeywords(
      args, keywords, "O!O!O!y#iiLL(LL)iIpO!", names, &PyTuple_Type, &steps, &PyTuple_Type, &tails,
      &PyTuple_Type, &results, &sizes, &arrays, &self->chain.outputs, &self->scalars, &block,
      &scratch_bytes, &self->min_workloads[0], &self->min_workloads[1], &self->axes.rank,
      &self->axes.reduced, &positions, &tier_type, &given_tier);
  if (read && (arrays > LAYOUT_MAX_OPERANDS || PyTuple_GET_SIZE(tails) > REDUCE_MAX_TAILS ||
               PyTuple_GET_SIZE(results) > MAX_RESULTS || self->axes.rank > OD_MAX_AXES ||
               self->scalars > TIER_MAX_SCALARS))
    read = PyErr_Format(PyExc_ValueError, "too many operands for one pass") != NULL;
  read = read && (self->kept = PyTuple_Pack(3, steps, tails, given_tier)) &&
         read_steps(self, steps) && read_tails(self, tails) && read_results(self, results);
  if (read) {
    self->vectorcall = pass_call;
    self->tier = (tier *)given_tier;
    self->stored = (int)PyTuple_GET_SIZE(results) - self->tail_count;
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
