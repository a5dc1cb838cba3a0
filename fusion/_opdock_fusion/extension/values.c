/* Values, which form a graph of steps, and computing them by programs that are known already. */
#include "tracer.h"

/* The caller sets the operands. */
value *new_value(PyObject *what, int count, PyObject *dtype, int rank, npy_intp *shape) {
  value *self = PyObject_NewVar(value, &value_type, rank + count);
  if (!self) return NULL;
  Py_SET_SIZE(self, rank), self->count = count, self->what = Py_NewRef(what);
  self->dtype = (PyArray_Descr *)Py_NewRef(dtype);
  self->data = self->quant = self->line = NULL;
  self->order = self->visit = 0;
  for (int axis = 0; axis < rank; axis++) self->shape[axis] = shape[axis];
  return self;
}

uint64_t order_of(PyArrayObject *array) {
  const int rank = PyArray_NDIM(array);
  if (PyArray_IS_C_CONTIGUOUS(array) || rank > 14) return 0;
  const npy_intp *shape = PyArray_DIMS(array), *strides = PyArray_STRIDES(array);
  uint64_t order = 0, row_major = 0, seen = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] == 1) continue;
    uint64_t place = 1;
    for (int other = 0; other < rank; other++)
      place += shape[other] > 1 && labs(strides[other]) + (other < axis) > labs(strides[axis]);
    order |= (strides[axis] ? place : 15) << 4 * axis, row_major |= ++seen << 4 * axis;
  }
  return order == row_major ? 0 : order;
}

value *new_leaf(PyObject *object) {
  PyArrayObject *array = (PyArrayObject *)object;
  value *self = new_value(Py_None, 0, (PyObject *)PyArray_DESCR(array), PyArray_NDIM(array),
                          PyArray_DIMS(array));
  if (self) self->data = Py_NewRef(object), self->order = order_of(array);
  return self;
}

static PyObject *value_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  PyObject *what, *operands, *dtype, *quant = Py_None, *data = Py_None;
  PyArray_Dims shape = {0};
  unsigned long long order = 0;
  if (!PyArg_ParseTuple(args, "OO!O!O&|OKO", &what, &PyTuple_Type, &operands, &PyArrayDescr_Type,
                        &dtype, PyArray_IntpConverter, &shape, &quant, &order, &data))
    return NULL;
  value *self = new_value(what, Py_SIZE(operands), dtype, shape.len, shape.ptr);
  PyDimMem_FREE(shape.ptr);
  for (int n = 0; self && n < self->count; n++) {
    OPERANDS(self)[n] = (value *)Py_NewRef(PyTuple_GET_ITEM(operands, n));
  }
  if (self && quant != Py_None) self->quant = Py_NewRef(quant);
  if (self && data != Py_None) self->data = Py_NewRef(data);
  if (self) self->order = order;
  return (PyObject *)self;
}

static void value_dealloc(value *self) {
  for (int n = 0; n < self->count; n++) Py_DECREF(OPERANDS(self)[n]);
  Py_XDECREF(self->data), Py_XDECREF(self->quant);
  Py_XDECREF(self->line), Py_DECREF(self->what), Py_DECREF(self->dtype);
  PyObject_Free(self);
}

/* The first result stays. Threads that compute one value at once then need no lock. */
static PyObject *fill(value *self, PyObject *data) {
  if (self->data) Py_RETURN_NONE;
  self->data = Py_NewRef(data);
  Py_SETREF(self->what, Py_NewRef(Py_None));
  const int count = self->count;
  self->count = 0;
  for (int n = 0; n < count; n++) Py_DECREF(OPERANDS(self)[n]);
  Py_RETURN_NONE;
}

static PyObject *get_shape(value *self) {
  return PyArray_IntTupleFromIntp(RANK(self), self->shape);
}

static PyObject *get_operands(value *self) {
  PyObject *found = PyTuple_New(self->count);
  for (int n = 0; found && n < Py_SIZE(found); n++)
    PyTuple_SET_ITEM(found, n,
                     Py_NewRef(n < self->count ? (PyObject *)OPERANDS(self)[n] : Py_None));
  return found;
}

#define FIELD(name) {#name, T_OBJECT, offsetof(value, name)}
PyTypeObject value_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Value",
    .tp_basicsize = sizeof(value),
    .tp_itemsize = sizeof(npy_intp),
    .tp_new = value_new,
    .tp_dealloc = (destructor)value_dealloc,
    .tp_methods = (PyMethodDef[]){{"fill", (PyCFunction)fill, METH_O}, {0}},
    .tp_getset =
        (PyGetSetDef[]){{"shape", (void *)get_shape}, {"operands", (void *)get_operands}, {0}},
    .tp_members = (PyMemberDef[]){FIELD(what),
                                  FIELD(data),
                                  FIELD(quant),
                                  FIELD(line),
                                  FIELD(dtype),
                                  {"order", T_ULONGLONG, offsetof(value, order)},
                                  {0}},
};

typedef struct {
  key key;
  uint64_t visit;
  int count;
  npy_intp largest; /* of the roots */
  bool has_large;
  PyObject *data, *steps; /* the second only for Python */
} walk;

static void visit(walk *self, value *item) {
  if (item->visit == self->visit) return;
  const int count = item->count;
  value **operands = OPERANDS(item);
  for (Py_ssize_t n = 0; n < count; n++) visit(self, operands[n]);
  item->visit = self->visit, item->number = self->count++;
  self->has_large |= is_large(item);
  PUT(&self->key, item->what), key_put_value(&self->key, item);
  for (Py_ssize_t n = 0; n < count; n++)
    PUT(&self->key, (uint64_t)count << 32 | operands[n]->number);
  if (item->data) self->key.failed |= PyList_Append(self->data, item->data) < 0;
  if (!self->steps) return;
  PyObject *step = Py_BuildValue("OON", item, item->what, get_operands(item));
  self->key.failed |= !step || PyList_Append(self->steps, step) < 0;
  Py_XDECREF(step);
}

static void walk_from(walk *self, PyObject *roots, PyObject *steps) {
  static uint64_t visits;
  key_start(&self->key);
  self->visit = ++visits, self->count = 0, self->largest = self->has_large = 0, self->steps = steps;
  self->key.failed = !(self->data = PyList_New(0));
  for (Py_ssize_t n = 0; self->data && n < PyList_GET_SIZE(roots); n++) {
    value *root = (value *)PyList_GET_ITEM(roots, n);
    self->largest |= PyArray_MultiplyList(root->shape, RANK(root));
    visit(self, root), PUT(&self->key, ~root->number);
  }
  PUT(&self->key, self->has_large);
}

/* The collector could run Python in the middle of the walk, and another thread with it. */
PyObject *flatten(PyObject *roots) {
  const bool collects = PyGC_Disable();
  walk self;
  walk_from(&self, roots, PyList_New(0));
  if (collects) PyGC_Enable();
  PyObject *form = key_bytes(&self.key, self.key.size);
  key_put_lengths(&self.key);
  PyObject *found = Py_BuildValue("NNNNN", form, key_bytes(&self.key, self.key.size),
                                  PyArray_IntTupleFromIntp(self.key.length_count, self.key.lengths),
                                  self.steps, self.data);
  return key_end(&self.key), found;
}

#define SLOT(numbers, n) as_int(PyTuple_GET_ITEM(numbers, n))
bool run_actions(PyObject *actions, PyObject *slots) {
  for (Py_ssize_t turn = 0; turn < PyTuple_GET_SIZE(actions); turn++) {
    PyObject **action = ((PyTupleObject *)PyTuple_GET_ITEM(actions, turn))->ob_item;
    PyObject *reads = action[1], *writes = action[2], *dead = action[3];
    PyObject *operands[PyTuple_GET_SIZE(reads) + 1];
    for (int n = 0; n < Py_SIZE(reads); n++) operands[n] = PyList_GET_ITEM(slots, SLOT(reads, n));
    PyObject *results = PyObject_Vectorcall(action[0], operands, Py_SIZE(reads), NULL);
    if (!results) return false;
    for (int n = 0; n < Py_SIZE(writes); n++)
      PyList_SetItem(slots, SLOT(writes, n), Py_NewRef(PySequence_Fast_GET_ITEM(results, n)));
    for (int n = 0; n < Py_SIZE(dead); n++)
      PyList_SetItem(slots, SLOT(dead, n), Py_NewRef(Py_None));
    Py_DECREF(results);
  }
  return true;
}

static bool is_apart(PyArrayObject *out, PyObject *inputs) {
  for (Py_ssize_t n = 0; n < PyList_GET_SIZE(inputs); n++) {
    PyArrayObject *input = (PyArrayObject *)PyList_GET_ITEM(inputs, n);
    if (!PyArray_Check(input)) continue;
    const char *start = PyArray_BYTES(input), *own = PyArray_BYTES(out);
    if (!PyArray_ISCARRAY_RO(input) ||
        (start < own + PyArray_NBYTES(out) && own < start + PyArray_NBYTES(input)))
      return false;
  }
  return true;
}

/* Takes over the reference to `roots`. */
static bool compute(trace *owner, PyObject *roots, const char *why) {
  if (!roots || !PyList_GET_SIZE(roots)) return succeeded(roots);
  walk self;
  walk_from(&self, roots, NULL);
  /* Python sees to results that may not fit into memory. */
  const bool is_usual = owner->plain && self.largest < 1 << 26;
  PyObject *program = is_usual ? key_find(&self.key, owner->programs) : NULL;
  if (is_usual && !program)
    key_put_lengths(&self.key), program = key_find(&self.key, owner->programs);
  bool done = !PyErr_Occurred();
  if (program) {
    done =
        !PyList_SetSlice(self.data, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, PyTuple_GET_ITEM(program, 1));
    if (done && owner->out && is_apart((PyArrayObject *)owner->out, self.data))
      PyList_SetItem(self.data, SLOT(PyTuple_GET_ITEM(program, 2), 0), Py_NewRef(owner->out));
    done = done && run_actions(PyTuple_GET_ITEM(program, 0), self.data);
    for (Py_ssize_t n = 0; done && n < PyList_GET_SIZE(roots); n++)
      succeeded(fill((value *)PyList_GET_ITEM(roots, n),
                     PyList_GET_ITEM(self.data, SLOT(PyTuple_GET_ITEM(program, 2), n))));
  }
  Py_XDECREF(self.data), key_end(&self.key);
  if (done && !program)
    done = succeeded(PyObject_CallMethod((PyObject *)owner, "compute", "Os", roots, why));
  Py_XDECREF(program), Py_DECREF(roots);
  for (lazy *each = owner->pending, *next; each; each = next) next = each->next, relink(each);
  return done;
}

PyObject *pending_values(trace *owner) {
  PyObject *found = PyList_New(0);
  for (lazy *each = owner->pending; found && each; each = each->next)
    if (!each->value->data && PyList_Append(found, (PyObject *)each->value) < 0) Py_CLEAR(found);
  if (found) PyList_Reverse(found);
  return found;
}

bool compute_all(trace *owner, const char *why) {
  owner->steps = 0, owner->has_large = false;
  return !owner->pending || owner->pure || compute(owner, pending_values(owner), why);
}

/* The first time, what is still pending may never be needed. A loop would start over each time. */
bool compute_one(lazy *self) {
  static const char why[] = "the function's Python reads a result";
  trace *owner = self->trace;
  if (self->value->data) return true;
  if (owner->has_read && !owner->pure) return compute_all(owner, why);
  owner->has_read = true;
  return compute(owner, Py_BuildValue("[O]", self->value), why);
}
