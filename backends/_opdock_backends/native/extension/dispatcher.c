/* Dispatcher: the callable behind od.ops.NAME and plan.run.
 *
 * A call that it has not seen goes to Python, which answers with the result and a Route (see
 * opdock/_plans/route.py). Later calls with the same key follow the route from here. A call that
 * differs only in its shapes asks the route for a resized one, which is a shorter way. */
#include "call_key.h"
#include "number.h"

/* Two ways to a set, so that two calls that alternate never evict each other. */
enum { WAYS = 2 };

/* The fields of a Route. */
enum { ROUTE_SOURCES, ROUTE_RUNNER, ROUTE_EXECUTE, ROUTE_WRAP, ROUTE_RESIZE };

/* The fields of a cache entry, which is a tuple. */
enum { ENTRY_KEY, ENTRY_ROUTE, ENTRY_PINNED };

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *attributes;
  PyObject *resolve;
  PyObject *inputs;   /* their names */
  PyObject **entries; /* allocated with the first entry */
  Py_ssize_t sets;
  uint64_t epoch; /* counts clear(), so that a route found before one is not kept after it */
} dispatcher;

typedef struct {
  Py_ssize_t count;
  PyObject *arrays[MAX_OPERANDS];
  PyObject *out; /* as the caller gave it, or None */
} operand_list;

/* See Route.sources. Returns a new reference, or NULL if a number does not fit. */
static PyObject *find_operand(PyObject *source, PyObject *const *args) {
  if (PyLong_CheckExact(source)) return unwrap_tensor(args[PyLong_AsSsize_t(source)]);
  if (!PyTuple_CheckExact(source)) return Py_NewRef(source);
  PyObject *argument = args[PyLong_AsSsize_t(PyTuple_GET_ITEM(source, 0))];
  PyObject *detail = PyTuple_GET_ITEM(source, 1);
  return PyLong_CheckExact(detail)
             ? unwrap_tensor(PyTuple_GET_ITEM(argument, PyLong_AsSsize_t(detail)))
             : number_as_array(argument, (PyArray_Descr *)detail);
}

static void release_operands(operand_list *operands) {
  while (operands->count) Py_DECREF(operands->arrays[--operands->count]);
}

/* If this fails, Python takes the call, and says what is wrong with it. */
static bool find_operands(operand_list *operands, PyObject *route, PyObject *const *args) {
  PyObject *sources = PyTuple_GET_ITEM(route, ROUTE_SOURCES), *source = Py_None;
  for (operands->count = 0; operands->count < PyTuple_GET_SIZE(sources); operands->count++) {
    source = PyTuple_GET_ITEM(sources, operands->count);
    if (operands->count == MAX_OPERANDS ||
        !(operands->arrays[operands->count] = find_operand(source, args))) {
      PyErr_Clear();
      release_operands(operands);
      return false;
    }
  }
  operands->out = source == Py_None ? Py_None : args[PyLong_AsSsize_t(source)];
  return true;
}

static PyObject *run_operands(PyObject *route, PyObject *const *operands, Py_ssize_t count) {
  PyObject *runner = PyTuple_GET_ITEM(route, ROUTE_RUNNER);
  if (Py_IS_TYPE(runner, &runner_type)) {
    PyObject *result = runner_run(runner, operands, count, false);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
  }
  return call_untraced(PyTuple_GET_ITEM(route, ROUTE_EXECUTE), operands, (size_t)count, NULL);
}

static PyObject *follow(PyObject *route, const operand_list *operands) {
  PyObject *result = run_operands(route, operands->arrays, operands->count);
  PyObject *wrap = PyTuple_GET_ITEM(route, ROUTE_WRAP);
  if (result && operands->out != Py_None && !PyTuple_Check(operands->out))
    Py_SETREF(result, Py_NewRef(operands->out));
  else if (result && wrap != Py_None)
    Py_SETREF(result, call_untraced(wrap, &result, 1, NULL));
  return result;
}

static PyObject **find_set(const dispatcher *self, const call_key *key) {
  return self->entries + (call_key_hash(key) & (uint64_t)(self->sets - 1)) * WAYS;
}

/* A new reference: another thread may evict the route while its kernel runs. */
static PyObject *look_up(const dispatcher *self, const call_key *key) {
  if (!self->entries) return NULL;
  PyObject **set = find_set(self, key);
  const Py_ssize_t bytes = key->length * (Py_ssize_t)sizeof *key->words;
  for (int way = 0; way < WAYS && set[way]; way++) {
    PyObject *stored = PyTuple_GET_ITEM(set[way], ENTRY_KEY);
    if (PyBytes_GET_SIZE(stored) == bytes &&
        !memcmp(PyBytes_AS_STRING(stored), key->words, (size_t)bytes))
      return Py_NewRef(PyTuple_GET_ITEM(set[way], ENTRY_ROUTE));
  }
  return NULL;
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

/* Returns (result, route) from a route for other shapes; or NULL, with or without an exception. */
static PyObject *resize(dispatcher *self, const call_key *shapeless, call_arguments arguments) {
  PyObject *model = look_up(self, shapeless), *answer = NULL;
  operand_list operands;
  if (model && find_operands(&operands, model, arguments.values)) {
    PyObject *route = call_untraced(PyTuple_GET_ITEM(model, ROUTE_RESIZE), operands.arrays,
                                    (size_t)operands.count, NULL);
    if (route && route != Py_None) answer = Py_BuildValue("NO", follow(route, &operands), route);
    Py_XDECREF(route);
    release_operands(&operands);
  }
  Py_XDECREF(model);
  return answer;
}

/* `key` is NULL if the route is not to be kept. */
static PyObject *resolve(dispatcher *self, const call_key *key, call_arguments arguments) {
  const uint64_t epoch = self->epoch;
  call_key shapeless;
  if (key && !call_key_build(&shapeless, arguments, self->inputs, false)) key = NULL;
  PyObject *pinned = key ? Py_BuildValue("NN", pin(key), pin(&shapeless)) : Py_NewRef(Py_None);
  PyObject *answer = key && pinned ? resize(self, &shapeless, arguments) : NULL, *result = NULL,
           *route;
  if (!answer && !PyErr_Occurred())
    answer = call_untraced(self->resolve, arguments.values, (size_t)arguments.positional,
                           arguments.names);
  if (answer && PyArg_ParseTuple(answer, "OO", &result, &route)) {
    const bool keeps = key && route != Py_None;
    const bool resizes = keeps && PyTuple_GET_ITEM(route, ROUTE_RESIZE) != Py_None;
    const bool failed = (keeps && remember(self, key, route, pinned, epoch) < 0) ||
                        (resizes && remember(self, &shapeless, route, pinned, epoch) < 0);
    result = failed ? NULL : Py_NewRef(result);
  }
  Py_XDECREF(answer);
  Py_XDECREF(pinned);
  return result;
}

static PyObject *dispatcher_call(PyObject *object, PyObject *const *args, size_t flagged_count,
                                 PyObject *names) {
  dispatcher *self = (dispatcher *)object;
  const call_arguments arguments = {args, PyVectorcall_NARGS(flagged_count), names};
  call_key key;
  if (!call_key_build(&key, arguments, self->inputs, true)) return resolve(self, NULL, arguments);
  PyObject *route = look_up(self, &key);
  if (!route) return resolve(self, &key, arguments);
  operand_list operands;
  PyObject *result = find_operands(&operands, route, args) ? follow(route, &operands)
                                                           : resolve(self, NULL, arguments);
  release_operands(&operands);
  Py_DECREF(route);
  return result;
}

static PyObject *name_inputs(PyObject *object, PyObject *names) {
  if (!PyTuple_CheckExact(names)) return PyErr_Format(PyExc_TypeError, "expected a tuple");
  Py_SETREF(((dispatcher *)object)->inputs, Py_NewRef(names));
  Py_RETURN_NONE;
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
  self->inputs = PyTuple_New(0);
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
  Py_XDECREF(((dispatcher *)object)->inputs);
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
    {"_name_inputs", name_inputs, METH_O, "Say which arguments are inputs."},
    {"_forget", forget_routes, METH_NOARGS, "Forget every route."},
    {0},
};

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {0},
};

PyTypeObject dispatcher_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Dispatcher",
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
