/* Dispatcher: the callable behind od.ops.NAME and plan.run.
 *
 * A call that it has not seen goes to Python, which answers with the result and a Route (see
 * _plans/route.py). Later calls with the same key follow the route from here. */
#include "call_key.h"

/* Two ways to a set, so that two calls that alternate never evict each other. */
enum { WAYS = 2 };

/* The fields of a Route. */
enum { ROUTE_SOURCES, ROUTE_RUNNER, ROUTE_EXECUTE, ROUTE_WRAP };

/* The fields of a cache entry, which is a tuple. */
enum { ENTRY_KEY, ENTRY_ROUTE, ENTRY_PINNED };

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *attributes;
  PyObject *resolve;
  PyObject **entries; /* allocated with the first entry */
  Py_ssize_t sets;
  uint64_t epoch; /* counts clear(), so that a route found before one is not kept after it */
} dispatcher;

/* A source is an argument's place, a pair (place, item of that tuple), or a constant operand. */
static PyObject *find_argument(PyObject *source, PyObject *const *args) {
  if (PyLong_CheckExact(source)) return args[PyLong_AsSsize_t(source)];
  if (!PyTuple_CheckExact(source)) return source;
  return PyTuple_GET_ITEM(args[PyLong_AsSsize_t(PyTuple_GET_ITEM(source, 0))],
                          PyLong_AsSsize_t(PyTuple_GET_ITEM(source, 1)));
}

static PyObject *run_operands(PyObject *route, PyObject *const *operands, Py_ssize_t count) {
  PyObject *runner = PyTuple_GET_ITEM(route, ROUTE_RUNNER);
  if (Py_IS_TYPE(runner, &runner_type)) {
    PyObject *result = runner_run(runner, operands, count, false);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
  }
  return PyObject_Vectorcall(PyTuple_GET_ITEM(route, ROUTE_EXECUTE), operands, (size_t)count, NULL);
}

static PyObject *follow(PyObject *route, PyObject *const *args) {
  PyObject *sources = PyTuple_GET_ITEM(route, ROUTE_SOURCES), *operands[MAX_OPERANDS];
  PyObject *out = Py_None;
  Py_ssize_t count = 0;
  for (; count < PyTuple_GET_SIZE(sources) && count < MAX_OPERANDS; count++) {
    out = find_argument(PyTuple_GET_ITEM(sources, count), args); /* the last one stays */
    if (!(operands[count] = unwrap_tensor(out))) break;
  }
  PyObject *result =
      count == PyTuple_GET_SIZE(sources) ? run_operands(route, operands, count) : NULL;
  while (count) Py_DECREF(operands[--count]);

  PyObject *wrap = PyTuple_GET_ITEM(route, ROUTE_WRAP);
  if (result && out != Py_None)
    Py_SETREF(result, Py_NewRef(out));
  else if (result && wrap != Py_None)
    Py_SETREF(result, PyObject_CallOneArg(wrap, result));
  return result;
}

static PyObject **find_set(const dispatcher *self, const call_key *key) {
  return self->entries + (call_key_hash(key) & (uint64_t)(self->sets - 1)) * WAYS;
}

static PyObject *look_up(const dispatcher *self, const call_key *key) {
  if (!self->entries) return NULL;
  PyObject **set = find_set(self, key);
  const Py_ssize_t bytes = key->length * (Py_ssize_t)sizeof *key->words;
  for (int way = 0; way < WAYS && set[way]; way++) {
    PyObject *stored = PyTuple_GET_ITEM(set[way], ENTRY_KEY);
    if (PyBytes_GET_SIZE(stored) == bytes &&
        !memcmp(PyBytes_AS_STRING(stored), key->words, (size_t)bytes))
      return PyTuple_GET_ITEM(set[way], ENTRY_ROUTE);
  }
  return NULL;
}

static int remember(dispatcher *self, const call_key *key, PyObject *route, PyObject *pinned,
                    uint64_t epoch) {
  PyObject *entry = Py_BuildValue("y#OO", (const char *)key->words,
                                  key->length * (Py_ssize_t)sizeof *key->words, route, pinned);
  if (!entry) return -1;
  if (!self->entries) self->entries = PyMem_Calloc((size_t)self->sets * WAYS, sizeof entry);
  if (self->entries && epoch == self->epoch) {
    PyObject **set = find_set(self, key), *evicted = set[WAYS - 1];
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = entry;
    entry = evicted;
  }
  Py_XDECREF(entry);
  return 0;
}

static PyObject *pin(const call_key *key) {
  for (int index = 0; index < key->pinned_count; index++) Py_INCREF(key->pinned[index]);
  PyObject *pinned = PyTuple_New(key->pinned_count);
  for (int index = 0; index < key->pinned_count; index++)
    if (pinned)
      PyTuple_SET_ITEM(pinned, index, key->pinned[index]);
    else
      Py_DECREF(key->pinned[index]);
  return pinned;
}

static PyObject *resolve(dispatcher *self, const call_key *key, PyObject *const *args,
                         size_t flagged_count, PyObject *names) {
  const uint64_t epoch = self->epoch;
  PyObject *pinned = key ? pin(key) : Py_NewRef(Py_None), *result = NULL, *route;
  PyObject *answer = pinned ? PyObject_Vectorcall(self->resolve, args, flagged_count, names) : NULL;
  if (answer && PyArg_ParseTuple(answer, "OO", &result, &route)) {
    const bool failed = key && route != Py_None && remember(self, key, route, pinned, epoch) < 0;
    result = failed ? NULL : Py_NewRef(result);
  }
  Py_XDECREF(answer);
  Py_XDECREF(pinned);
  return result;
}

static PyObject *dispatcher_call(PyObject *object, PyObject *const *args, size_t flagged_count,
                                 PyObject *names) {
  dispatcher *self = (dispatcher *)object;
  call_key key;
  const bool keyed = call_key_build(&key, args, PyVectorcall_NARGS(flagged_count), names);
  PyObject *route = keyed ? look_up(self, &key) : NULL;
  if (!route) return resolve(self, keyed ? &key : NULL, args, flagged_count, names);
  Py_INCREF(route); /* another thread may evict it while the kernel runs */
  PyObject *result = follow(route, args);
  Py_DECREF(route);
  return result;
}

static PyObject *forget_routes(PyObject *object, PyObject *unused) {
  dispatcher *self = (dispatcher *)object;
  PyObject **entries = self->entries;
  (void)unused;
  self->entries = NULL;
  self->epoch++;
  for (Py_ssize_t index = 0; entries && index < self->sets * WAYS; index++)
    Py_XDECREF(entries[index]);
  PyMem_Free(entries);
  Py_RETURN_NONE;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {"resolve", "sets", NULL};
  PyObject *function;
  Py_ssize_t sets;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "On", names, &function, &sets)) return NULL;
  if (sets < 1 || (sets & (sets - 1)))
    return PyErr_Format(PyExc_ValueError, "sets must be a power of two");
  dispatcher *self = (dispatcher *)type->tp_alloc(type, 0);
  if (!self) return NULL;
  self->vectorcall = dispatcher_call;
  self->resolve = Py_NewRef(function);
  self->sets = sets;
  return (PyObject *)self;
}

static int dispatcher_traverse(PyObject *object, visitproc visit, void *arg) {
  dispatcher *self = (dispatcher *)object;
  Py_VISIT(self->attributes);
  Py_VISIT(self->resolve);
  for (Py_ssize_t index = 0; self->entries && index < self->sets * WAYS; index++)
    Py_VISIT(self->entries[index]);
  return 0;
}

static int dispatcher_clear(PyObject *object) {
  Py_DECREF(forget_routes(object, NULL));
  Py_CLEAR(((dispatcher *)object)->attributes);
  Py_SETREF(((dispatcher *)object)->resolve, Py_NewRef(Py_None));
  return 0;
}

static void dispatcher_dealloc(PyObject *object) {
  PyObject_GC_UnTrack(object);
  dispatcher_clear(object);
  Py_DECREF(((dispatcher *)object)->resolve);
  Py_TYPE(object)->tp_free(object);
}

static PyObject *dispatcher_repr(PyObject *object) {
  PyObject *name = PyObject_GetAttrString(object, "__qualname__");
  if (name) Py_SETREF(name, PyUnicode_FromFormat("<opdock function %S>", name));
  return name;
}

/* Having __get__ is what makes help() and inspect treat an object as a function. */
static PyObject *dispatcher_get(PyObject *self, PyObject *instance, PyObject *owner) {
  (void)instance, (void)owner;
  return Py_NewRef(self);
}

static PyMethodDef methods[] = {
    {"_forget", forget_routes, METH_NOARGS, "Forget every route."},
    {0},
};

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {0},
};

PyTypeObject dispatcher_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock._runtime.Dispatcher",
    .tp_basicsize = sizeof(dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = dispatcher_new,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(dispatcher, vectorcall),
    .tp_dictoffset = offsetof(dispatcher, attributes),
    .tp_traverse = dispatcher_traverse,
    .tp_clear = dispatcher_clear,
    .tp_dealloc = dispatcher_dealloc,
    .tp_repr = dispatcher_repr,
    .tp_descr_get = dispatcher_get,
    .tp_methods = methods,
    .tp_getset = properties,
};
