/* A lazy array's operators and subscripts. lazy.py adds the rest of NumPy's manners. */
#include "tracer.h"

void relink(lazy *self) {
  const bool is_pending = self->value && !self->value->data && !self->source;
  if (is_pending == !!self->link) return;
  if (is_pending) {
    self->link = &self->trace->pending;
    if ((self->next = *self->link)) self->next->link = &self->next;
    *self->link = self;
  } else {
    if ((*self->link = self->next)) self->next->link = self->link;
    self->link = NULL;
  }
}

PyObject *new_lazy(trace *owner, value *stolen, bool scalar) {
  PyTypeObject *type = (PyTypeObject *)(scalar ? known.scalar_class : known.array_class);
  lazy *self = stolen ? PyObject_New(lazy, type) : NULL;
  if (!self) return Py_XDECREF(stolen), NULL;
  self->source = self->origin = self->weak_references = NULL, self->link = NULL,
  self->selected = self->is_shared = false;
  self->value = stolen, self->trace = (trace *)Py_NewRef(owner), owner->live++;
  return relink(self), (PyObject *)self;
}

static void lazy_dealloc(lazy *self) {
  PyTypeObject *type = Py_TYPE(self);
  if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
  Py_CLEAR(self->value);
  relink(self);
  Py_XDECREF(self->source), Py_XDECREF(self->origin);
  self->trace->live--, Py_DECREF(self->trace);
  PyObject_Free(self), Py_DECREF(type);
}

/* Lazy arrays form no cycles, and the collector's bookkeeping would cost a fifth of a step. */
void leave_to_counting(PyObject *subclass) {
  PyTypeObject *type = (PyTypeObject *)subclass;
  type->tp_flags &= ~Py_TPFLAGS_HAVE_GC, type->tp_dealloc = (destructor)lazy_dealloc;
}

bool is_traceable(PyObject *object) {
  PyArrayObject *array = (PyArrayObject *)object;
  return PyArray_CheckExact(object) && (PyArray_ISNUMBER(array) || PyArray_ISUSERDEF(array));
}

PyObject *wrap(trace *owner, PyObject *stolen) {
  if (!stolen || owner->closed) return stolen;
  if (is_traceable(stolen)) Py_SETREF(stolen, new_lazy(owner, new_leaf(stolen), false));
  for (Py_ssize_t n = 0;
       stolen && PyTuple_Check(stolen) && Py_REFCNT(stolen) == 1 && n < Py_SIZE(stolen); n++) {
    PyObject *item = PyTuple_GET_ITEM(stolen, n);
    if (is_traceable(item) &&
        (!(item = wrap(owner, Py_NewRef(item))) || PyTuple_SetItem(stolen, n, item) < 0))
      Py_CLEAR(stolen);
  }
  return stolen;
}

/* Code that had the real array may have set its shape or type, or resized it. */
bool refresh(lazy *self) {
  const value *old = self->value;
  PyArrayObject *data = (PyArrayObject *)old->data;
  if (!data || !PyArray_CheckExact(data)) return true;
  bool is_same = PyArray_DESCR(data) == old->dtype && PyArray_NDIM(data) == RANK(old);
  for (int axis = 0; is_same && axis < RANK(old); axis++)
    is_same = PyArray_DIM(data, axis) == old->shape[axis];
  if (is_same) return true;
  value *new = new_leaf(old->data);
  if (!new) return false;
  new->quant = Py_XNewRef(old->quant);
  self->is_shared = true; /* its earlier views go by the layout that it had */
  Py_SETREF(self->value, new);
  return true;
}

value *value_of(lazy *self) {
  if (!refresh(self)) return NULL;
  return (value *)(self->source ? HOOK("value_of", "O", self) : Py_NewRef(self->value));
}

PyObject *real_of(PyObject *object) {
  lazy *self = (lazy *)object;
  if (!IS_LAZY(object)) return Py_NewRef(object);
  if (self->source || !self->trace->plain) return HOOK("read", "O", self);
  if (!compute_one(self)) return NULL;
  PyObject *data = Py_NewRef(self->value->data);
  return Py_IS_TYPE(object, (void *)known.scalar_class) ? PyArray_Return((PyArrayObject *)data)
                                                        : data;
}

/* It looks into the ends of containers. What it misses reaches NumPy's protocols. */
static bool holds_within(PyObject *object, int depth) {
  if (IS_LAZY(object) || !depth) return IS_LAZY(object);
  PyObject *item;
  if (PyTuple_Check(object) || PyList_Check(object))
    for (Py_ssize_t n = 0; n < Py_SIZE(object);
         n = n == 31 ? Py_MAX(32, Py_SIZE(object) - 32) : n + 1)
      if (holds_within(PySequence_Fast_GET_ITEM(object, n), depth - 1)) return true;
  for (Py_ssize_t n = 0; PyDict_Check(object) && n < 32 && PyDict_Next(object, &n, NULL, &item);)
    if (holds_within(item, depth - 1)) return true;
  return false;
}

bool holds_lazy(PyObject *object) { return holds_within(object, 5); }

bool is_small(PyObject *object) {
  for (Py_ssize_t n = 0; PyTuple_Check(object) && n < Py_SIZE(object); n++)
    if (!is_small(PyTuple_GET_ITEM(object, n))) return false;
  if (!IS_LAZY(object))
    return !PyArray_Check(object) || PyArray_SIZE((PyArrayObject *)object) <= SMALL;
  lazy *self = (lazy *)object;
  return self->trace->plain && !self->source && (self->value->data || !self->trace->has_large) &&
         PyArray_MultiplyList(self->value->shape, RANK(self->value)) <= SMALL;
}

/* Whether nothing else can see its memory, so that a write may simply give it another value. */
static bool is_private(lazy *self) {
  PyArrayObject *data = (PyArrayObject *)self->value->data;
  if (self->source || self->origin || self->is_shared || self->trace->closed) return false;
  return !data || !PyArray_Check(data) ||
         (Py_REFCNT(data) == 1 && PyArray_ISNOTSWAPPED(data) &&
          PyArray_CHKFLAGS(data, NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE));
}

static bool is_known_scalar(PyObject *object) {
  if (Py_IS_TYPE(object, (void *)known.array_class)) return false;
  if (!Py_IS_TYPE(object, (void *)known.scalar_class))
    return PyFloat_Check(object) || PyLong_Check(object) || PyArray_IsScalar(object, Generic);
  const lazy *self = (lazy *)object;
  return self->trace->pure ? self->value->what == known.number
                           : self->trace->plain && self->value->data;
}

/* A row of the table of operators has the ufunc, the operator, and the operator in place. */
#define OPERATOR(row, column) PyTuple_GET_ITEM(PyTuple_GET_ITEM(known.operators, row), column)

static PyObject *binary(int row, PyObject *a, PyObject *b) {
  if (is_known_scalar(a) && is_known_scalar(b))
    return on_real(((lazy *)(IS_LAZY(a) ? a : b))->trace, OPERATOR(row, 1), BY_PLACE(2, a, b));
  return record(OPERATOR(row, 0), OPERATOR(row, 1), BY_PLACE(2, a, b));
}

static PyObject *in_place(int row, PyObject *object, PyObject *other) {
  lazy *self = (lazy *)object;
  if (Py_IS_TYPE(object, (void *)known.scalar_class)) Py_RETURN_NOTIMPLEMENTED;
  const bool rebinds = self->trace->plain && is_private(self);
  if (rebinds || (is_small(object) && (!self->value->data ||
                                       PyArray_ISWRITEABLE((PyArrayObject *)self->value->data)))) {
    lazy *result = (lazy *)record(OPERATOR(row, 0), Py_None, BY_PLACE(2, object, other));
    if (!result) return NULL;
    value *old = self->value, *new = IS_LAZY(result) && !result->source ? result->value : NULL;
    if (new && new->dtype == old->dtype && new->order == old->order && RANK(new) == RANK(old) &&
        PyArray_CompareLists(new->shape, old->shape, RANK(old)) && self->trace->plain) {
      if (rebinds) self->value = new, result->value = old, relink(self);
      const bool done = rebinds || (compute_all(result->trace, "") && compute_one(self) &&
                                    !PyArray_CopyInto((void *)old->data, (void *)new->data));
      return Py_DECREF(result), done ? Py_NewRef(object) : NULL;
    }
    Py_DECREF(result);
  }
  return HOOK("update", "OOOO", OPERATOR(row, 0), OPERATOR(row, 2), object, other);
}

/* The rows are in the order of lazy.py's table, which starts with the six comparisons. */
#define BINARY(row, name)                                                            \
  static PyObject *do_##name(PyObject *a, PyObject *b) { return binary(row, a, b); } \
  static PyObject *do_inplace_##name(PyObject *a, PyObject *b) { return in_place(row, a, b); }
#define SLOTS(row, name) .nb_##name = do_##name, .nb_inplace_##name = do_inplace_##name,
#define EACH_BINARY(X) \
  X(6, add)            \
  X(7, subtract)       \
  X(8, multiply)       \
  X(9, true_divide)    \
  X(10, floor_divide)  \
  X(11, remainder)     \
  X(12, lshift) X(13, rshift) X(14, and) X(15, or) X(16, xor) X(17, matrix_multiply)
EACH_BINARY(BINARY)
BINARY(18, power)
#define UNARY(row, name)                                               \
  static PyObject *do_##name(PyObject *a) {                            \
    return record(OPERATOR(row, 0), OPERATOR(row, 1), BY_PLACE(1, a)); \
  }
UNARY(19, negative)
UNARY(20, positive)
UNARY(21, absolute)
UNARY(22, invert)

static PyObject *power(PyObject *a, PyObject *b, PyObject *modulus) {
  return modulus == Py_None ? do_power(a, b) : Py_NewRef(Py_NotImplemented);
}
static PyObject *power_in_place(PyObject *a, PyObject *b, PyObject *none) {
  return do_inplace_power(a, b);
}
static PyObject *compare(PyObject *a, PyObject *b, int how) { return binary(how, a, b); }

/* How many integers a key has, or -1 if it has anything but those, slices, None and `...`. */
static int count_integers(PyObject *index) {
  if (PyLong_CheckExact(index) || PyArray_IsScalar(index, Integer)) return 1;
  if (!PyTuple_CheckExact(index))
    return PySlice_Check(index) || index == Py_None || index == Py_Ellipsis ? 0 : -1;
  int count = 0;
  for (Py_ssize_t n = 0; n < Py_SIZE(index); n++) {
    const int each =
        PyTuple_Check(PyTuple_GET_ITEM(index, n)) ? -1 : count_integers(PyTuple_GET_ITEM(index, n));
    if (each < 0) return -1;
    count += each;
  }
  return count;
}

/* The element of a computed array that a key of plain ints names, or NULL. */
static char *element_at(const lazy *self, PyObject *index) {
  PyArrayObject *data = (PyArrayObject *)self->value->data;
  const bool is_tuple = PyTuple_CheckExact(index);
  PyObject **items = is_tuple ? ((PyTupleObject *)index)->ob_item : &index;
  if (!self->trace->plain || self->source || !data || !PyArray_CheckExact(data) ||
      PyArray_NDIM(data) != (is_tuple ? Py_SIZE(index) : 1))
    return NULL;
  char *element = PyArray_BYTES(data);
  for (int axis = 0; axis < PyArray_NDIM(data); axis++) {
    const npy_intp place = PyLong_CheckExact(items[axis]) ? as_int(items[axis]) : -1;
    if (place < 0 || place >= PyArray_DIM(data, axis)) return PyErr_Clear(), NULL;
    element += place * PyArray_STRIDE(data, axis);
  }
  return element;
}

PyObject *get_item(lazy *self, PyObject *index) {
  char *element = element_at(self, index);
  if (element)
    return PyArray_Scalar(element, PyArray_DESCR((void *)self->value->data), self->value->data);
  const int integers = self->trace->plain && !self->source ? count_integers(index) : -1;
  if (integers >= 0 && self->value->data)
    return wrap(self->trace, PyObject_GetItem(self->value->data, index));
  if (integers == RANK(self->value) || (is_small((PyObject *)self) && is_small(index)))
    return on_real(self->trace, known.getitem, BY_PLACE(2, (PyObject *)self, index));
  return HOOK("getitem", "OO", self, index);
}

static int set_item(lazy *self, PyObject *index, PyObject *item) {
  const arguments given = BY_PLACE(3, (PyObject *)self, index, item);
  if (!item) return PyErr_SetString(PyExc_ValueError, "cannot delete array elements"), -1;
  const int integers = self->trace->plain && !self->source ? count_integers(index) : -1;
  bool is_cheap = integers >= 0 && self->value->data && is_small(item);
  for (lazy *each = self->trace->pending; each && is_cheap; each = each->next)
    is_cheap = is_small((PyObject *)each);
  if (!is_cheap && integers != RANK(self->value) && !is_small((PyObject *)self))
    return succeeded(HOOK("setitem", "OOO", self, index, item)) - 1;
  if (!compute_all(self->trace, "") || (current && !compute_all(current, "it writes to an array")))
    return -1;
  if (!IS_LAZY(item) && !IS_LAZY(index) && Py_IS_TYPE(self, (void *)known.array_class))
    return PyObject_SetItem(self->value->data, index, item);
  return succeeded(on_real(self->trace, known.setitem, given)) - 1;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
  PyObject *real = HOOK("expose", "O", self);
  const int status = real ? PyObject_GetBuffer(real, view, flags) : -1;
  return Py_XDECREF(real), status;
}

static PyObject *array_ufunc(PyObject *self, PyObject *const *args, Py_ssize_t count,
                             PyObject *names) {
  if (count < 2) return PyErr_Format(PyExc_TypeError, "expected a ufunc and the name of a method");
  const arguments given = arguments_of(args + 2, count - 2, names);
  if (!PyUnicode_CompareWithASCIIString(args[1], "__call__"))
    return record(args[0], args[0], given);
  PyObject *method = PyObject_GetAttr(args[0], args[1]),
           *result = method ? record(method, method, given) : NULL;
  return Py_XDECREF(method), result;
}

static PyObject *get_shape(lazy *self, void *as_size) {
  if (!refresh(self) || (self->selected && !succeeded(value_of(self)))) return NULL;
  self->trace->looked = true;
  return as_size ? PyLong_FromSsize_t(PyArray_MultiplyList(self->value->shape, RANK(self->value)))
                 : PyArray_IntTupleFromIntp(RANK(self->value), self->value->shape);
}

static PyObject *get_rank(lazy *self) { return PyLong_FromLong(RANK(self->value)); }
static PyObject *get_dtype(lazy *self) { return Py_NewRef(self->value->dtype); }

static PyObject *is_private_method(lazy *self, PyObject *none) {
  return PyBool_FromLong(is_private(self));
}

static PyObject *become(lazy *self, PyObject *args) {
  PyObject *new, *source = NULL;
  int selected = 0;
  if (!PyArg_ParseTuple(args, "O!|Op", &value_type, &new, &source, &selected)) return NULL;
  PyObject *old = (PyObject *)self->value, *old_source = self->source;
  self->value = (value *)Py_NewRef(new), self->source = Py_XNewRef(source),
  self->selected = selected;
  relink(self), Py_DECREF(old), Py_XDECREF(old_source);
  return Py_NewRef(self);
}

#define FIELD(name, flags) {"_" #name, T_OBJECT, offsetof(lazy, name), flags}
PyTypeObject lazy_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Lazy",
    .tp_basicsize = sizeof(lazy),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_weaklistoffset = offsetof(lazy, weak_references),
    .tp_richcompare = compare,
    .tp_as_number =
        &(PyNumberMethods){EACH_BINARY(SLOTS).nb_power = power, .nb_inplace_power = power_in_place,
                           .nb_negative = do_negative, .nb_positive = do_positive,
                           .nb_absolute = do_absolute, .nb_invert = do_invert},
    .tp_as_mapping = &(PyMappingMethods){NULL, (binaryfunc)get_item, (objobjargproc)set_item},
    .tp_as_buffer = &(PyBufferProcs){get_buffer},
    .tp_getset = (PyGetSetDef[]){{"shape", (void *)get_shape},
                                 {"size", (void *)get_shape, .closure = ""},
                                 {"ndim", (void *)get_rank},
                                 {"dtype", (void *)get_dtype},
                                 {0}},
    .tp_members = (PyMemberDef[]){FIELD(value, READONLY),
                                  FIELD(trace, READONLY),
                                  FIELD(source, READONLY),
                                  FIELD(origin, 0),
                                  {"_is_shared", T_BOOL, offsetof(lazy, is_shared)},
                                  {0}},
    .tp_methods =
        (PyMethodDef[]){{"__array_ufunc__", (void *)array_ufunc, METH_FASTCALL | METH_KEYWORDS},
                        {"_is_private", (void *)is_private_method, METH_NOARGS},
                        {"_become", (void *)become, METH_VARARGS},
                        {0}},
};
