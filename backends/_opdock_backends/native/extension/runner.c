/* Runner: a native kernel with a plan's parameters, callable on NumPy arrays. */
#include "arrays.h"
#include "call.h"
#include "layout.h"

typedef struct {
  PyObject_HEAD const od_entry *entry;
  const od_fold *fold;      /* instead of an entry */
  reduce_axes axes;         /* of a fold, without the shape */
  PyObject *params;         /* bytes: an array of od_param */
  PyArray_Descr *out_dtype; /* NULL for a result on the host */
  PyArray_Dims out_shape;
  int later_outs;              /* of several results, for all of which the caller passes arrays */
  unsigned long long in_place; /* bit n: input n may be the very view that `out` is */
  long long min_workload;
  long long max_result_bytes;
  int any_layout;
  PyObject *finish; /* builds a host result from its values, or None */
  PyObject *fail;   /* raises the error for a status */
} runner;

static bool can_write(const runner *self, PyArrayObject *array, const od_tensor *inputs,
                      Py_ssize_t input_count) {
  const od_tensor *out = &inputs[input_count];
  if (!PyArray_ISWRITEABLE(array)) return false;
  if (!PyArray_IS_C_CONTIGUOUS(array) && !layout_surely_distinct(out)) return false;
  for (Py_ssize_t input = 0; input < input_count; input++)
    if (inputs[input].data && !layout_surely_apart(&inputs[input], out) &&
        !((self->in_place >> input & 1) && layout_same_view(&inputs[input], out)))
      return false;
  return true;
}

static int type_number(od_kind kind, int size) {
  static const struct {
    od_kind kind;
    int size, number;
  } types[] = {
      {OD_BOOL, 1, NPY_BOOL},       {OD_SIGNED, 1, NPY_INT8},     {OD_SIGNED, 2, NPY_INT16},
      {OD_SIGNED, 4, NPY_INT32},    {OD_SIGNED, 8, NPY_INT64},    {OD_UNSIGNED, 1, NPY_UINT8},
      {OD_UNSIGNED, 2, NPY_UINT16}, {OD_UNSIGNED, 4, NPY_UINT32}, {OD_UNSIGNED, 8, NPY_UINT64},
      {OD_FLOAT, 2, NPY_FLOAT16},   {OD_FLOAT, 4, NPY_FLOAT32},   {OD_FLOAT, 8, NPY_FLOAT64},
  };
  for (size_t index = 0; index < sizeof types / sizeof *types; index++)
    if (types[index].kind == kind && types[index].size == size) return types[index].number;
  return -1;
}

static PyArray_Descr *dtype_of(od_kind kind, int size) {
  if (kind != OD_BFLOAT) return PyArray_DescrFromType(type_number(kind, size));
  PyArray_Descr *dtype = NULL;
  PyObject *name = PyUnicode_FromString("bfloat16"); /* known to NumPy since an operand has it */
  if (name) PyArray_DescrConverter(name, &dtype);
  Py_XDECREF(name);
  return dtype;
}

static void free_result(PyObject *capsule) { free(PyCapsule_GetPointer(capsule, NULL)); }

static PyObject *take_value(call_result *result) {
  PyArray_Descr *dtype = dtype_of(result->kind, result->item_size);
  if (!dtype) return NULL;
  if (result->rank == 0) {
    PyObject *scalar = PyArray_Scalar(result->data, dtype, NULL);
    Py_DECREF(dtype);
    return scalar;
  }
  npy_intp shape[OD_MAX_AXES];
  for (int axis = 0; axis < result->rank; axis++) shape[axis] = result->shape[axis];
  PyObject *array = PyArray_NewFromDescr(&PyArray_Type, dtype, result->rank, shape, NULL,
                                         result->data, NPY_ARRAY_CARRAY, NULL);
  PyObject *owner = array ? PyCapsule_New(result->data, NULL, free_result) : NULL;
  if (owner) result->data = NULL;
  if (!owner || PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0) Py_CLEAR(array);
  return array;
}

static PyObject *take_result(const runner *self, call_state *call) {
  if (self->finish == Py_None && call->result_count == 1) return take_value(&call->results[0]);
  PyObject *values = PyTuple_New(call->result_count);
  for (int index = 0; values && index < call->result_count; index++) {
    PyObject *value = take_value(&call->results[index]);
    if (value)
      PyTuple_SET_ITEM(values, index, value);
    else
      Py_CLEAR(values);
  }
  if (values && self->finish != Py_None)
    Py_SETREF(values, call_untraced(self->finish, PySequence_Fast_ITEMS(values),
                                    (size_t)PyTuple_GET_SIZE(values), NULL));
  return values;
}

static PyObject *raise_status(const runner *self, od_status status, const call_state *call) {
  const call_bad_index *index = &call->bad_index;
  return PyObject_CallFunction(
      self->fail, "iy(KiLiL)", (int)status, call->message, (unsigned long long)index->magnitude,
      (int)index->negative, (long long)index->position, index->axis, (long long)index->axis_size);
}

PyObject *runner_run(PyObject *object, PyObject *const *operands, Py_ssize_t count, bool vetted) {
  const runner *self = (const runner *)object;
  if (count <= self->later_outs || count > MAX_OPERANDS)
    return PyErr_Format(PyExc_TypeError, "a kernel takes 1 to %d operands", MAX_OPERANDS);
  const Py_ssize_t input_count = count - 1 - self->later_outs;
  od_tensor tensors[count];
  PyObject *out = operands[input_count];
  const bool out_is_new = self->out_dtype && out == Py_None;

  int64_t elements = 0;
  for (Py_ssize_t index = 0; index < count - out_is_new; index++) {
    const od_tensor *tensor = &tensors[index];
    if (!array_describe(operands[index], &tensors[index]))
      return PyErr_Format(PyExc_TypeError, "a native kernel takes NumPy arrays");
    if (!vetted && !self->any_layout && (tensor->swapped || !tensor->aligned))
      Py_RETURN_NOTIMPLEMENTED;
    elements += tensor->size;
  }
  if (!vetted && out != Py_None && !can_write(self, (PyArrayObject *)out, tensors, input_count))
    Py_RETURN_NOTIMPLEMENTED;

  out = out_is_new ? array_allocate(self->out_dtype, self->out_shape, operands,
                                    self->entry && self->entry->row ? input_count : 0)
                   : Py_NewRef(out);
  if (!out) {
    PyErr_Clear();
    return PyObject_CallFunction(self->fail, "i", (int)OD_OUT_OF_MEMORY);
  }
  if (out_is_new) {
    array_describe(out, &tensors[input_count]);
    elements += tensors[input_count].size;
  }

  call_state call;
  call.min_workload = self->min_workload;
  call.result_room = self->max_result_bytes;
  call.visible = (od_call){
      .inputs = tensors,
      .input_count = (int32_t)input_count,
      .out_is_new = out_is_new,
      .out = self->out_dtype ? &tensors[input_count] : NULL,
      .params = (const od_param *)PyBytes_AS_STRING(self->params),
  };
  PyThreadState *thread = elements >= MIN_ELEMENTS_TO_RELEASE_GIL ? PyEval_SaveThread() : NULL;
  const od_status status =
      self->entry ? call_run(&call, self->entry) : call_reduce(&call, self->fold, &self->axes);
  if (thread) PyEval_RestoreThread(thread);

  if (status != OD_OK)
    Py_SETREF(out, raise_status(self, status, &call));
  else if (!self->out_dtype)
    Py_SETREF(out, take_result(self, &call));
  call_release(&call);
  return out;
}

static PyObject *runner_call(PyObject *self, PyObject *args, PyObject *keywords) {
  (void)keywords;
  return runner_run(self, &PyTuple_GET_ITEM(args, 0), PyTuple_GET_SIZE(args), true);
}

static PyObject *runner_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {"entry",        "params",           "out_dtype",  "out_shape", "in_place",
                          "min_workload", "max_result_bytes", "any_layout", "finish",    "fail",
                          "reduction",    "later_outs",       NULL};
  runner *self = (runner *)type->tp_alloc(type, 0);
  if (!self) return NULL;
  unsigned long long entry;
  long long first = -1;
  int positions = 0, saves = 0;
  PyObject *params, *finish, *fail;
  if (!PyArg_ParseTupleAndKeywords(
          args, keywords, "KSO&O&KLLpOO|(IpLp)i", names, &entry, &params, PyArray_DescrConverter2,
          &self->out_dtype, PyArray_IntpConverter, &self->out_shape, &self->in_place,
          &self->min_workload, &self->max_result_bytes, &self->any_layout, &finish, &fail,
          &self->axes.reduced, &positions, &first, &saves, &self->later_outs)) {
    Py_DECREF(self);
    return NULL;
  }
  if (first < 0)
    self->entry = (const od_entry *)(uintptr_t)entry;
  else
    self->fold = (const od_fold *)(uintptr_t)entry;
  self->axes.positions = positions;
  self->axes.first_position = first;
  self->axes.saves = saves;
  if (self->min_workload < 1) self->min_workload = 1;
  self->params = Py_NewRef(params);
  self->finish = Py_NewRef(finish);
  self->fail = Py_NewRef(fail);
  return (PyObject *)self;
}

static int runner_traverse(PyObject *object, visitproc visit, void *arg) {
  Py_VISIT(((runner *)object)->finish);
  Py_VISIT(((runner *)object)->fail);
  return 0;
}

static void runner_dealloc(PyObject *object) {
  runner *self = (runner *)object;
  PyObject_GC_UnTrack(object);
  Py_XDECREF(self->params);
  Py_XDECREF(self->out_dtype);
  Py_XDECREF(self->finish);
  Py_XDECREF(self->fail);
  PyDimMem_FREE(self->out_shape.ptr);
  Py_TYPE(object)->tp_free(object);
}

PyTypeObject runner_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Runner",
    .tp_doc = "A native kernel with a plan's parameters. Call it with the inputs, then out.",
    .tp_basicsize = sizeof(runner),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = runner_new,
    .tp_call = runner_call,
    .tp_traverse = runner_traverse,
    .tp_dealloc = runner_dealloc,
};
