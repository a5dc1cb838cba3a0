/* _opdock_fusion._tracer: traces, and the usual call of a fused function. */
#define TRACER_IMPORTS_NUMPY
#include "tracer.h"

_Thread_local trace *current;
struct known known;

static void trace_dealloc(trace *self) {
  Py_XDECREF(self->context), Py_XDECREF(self->rules), Py_XDECREF(self->programs);
  Py_XDECREF(self->outermost), Py_XDECREF(self->holders), Py_XDECREF(self->registry);
  Py_XDECREF(self->scope);
  Py_TYPE(self)->tp_free(self);
}

static PyObject *run_within(trace *self, PyObject *function, arguments given) {
  trace *outer = current;
  current = self;
  PyObject *result = gate(function, given, true);
  return current = outer, result;
}

#define FAST(name) \
  static PyObject *name(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
#define AFTER(first) arguments_of(args + first, count - first, names)
FAST(py_run) { return run_within((trace *)self, args[0], AFTER(1)); }
FAST(py_on_real) { return on_real((trace *)self, args[0], AFTER(1)); }
FAST(py_pending) { return pending_values((trace *)self); }
FAST(py_lazy) {
  return new_lazy((trace *)self, (value *)Py_NewRef(args[0]), count > 1 && args[1] == Py_True);
}
FAST(py_compute_all) {
  return compute_all((trace *)self, PyUnicode_AsUTF8(args[0])) ? Py_NewRef(Py_None) : NULL;
}
FAST(py_compute_one) { return compute_one((lazy *)args[0]) ? Py_NewRef(Py_None) : NULL; }
FAST(py_record) { return record(args[0], args[1], AFTER(2)); }
FAST(py_hand_over) { return hand_over(args[0], args[1], AFTER(2)); }
FAST(py_verdict_on) { return verdict_on(args[0]); }
FAST(py_current) { return Py_NewRef(current ? (PyObject *)current : Py_None); }
FAST(py_flatten) { return flatten(args[0]); }
FAST(py_is_small) { return PyBool_FromLong(is_small(args[0])); }
FAST(py_order_of) { return PyLong_FromUnsignedLongLong(order_of((PyArrayObject *)args[0])); }
FAST(py_run_actions) { return run_actions(args[0], args[1]) ? Py_NewRef(Py_None) : NULL; }
FAST(py_forget_recent) { return forget_recent(), Py_NewRef(Py_None); }
FAST(py_install) {
  for (Py_ssize_t n = 0; n < count; n++) ((PyObject **)&known)[n] = Py_NewRef(args[n]);
  leave_to_counting(known.array_class), leave_to_counting(known.scalar_class);
  Py_RETURN_NONE;
}

#define METHOD(name) {#name, (void *)py_##name, METH_FASTCALL | METH_KEYWORDS}
#define FIELD(owner, name, type) {#name, type, offsetof(owner, name)}
#define FLAG(name) FIELD(trace, name, T_BOOL)
PyTypeObject trace_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Trace",
    .tp_basicsize = sizeof(trace),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)trace_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            METHOD(run), METHOD(on_real), METHOD(pending), METHOD(lazy), METHOD(compute_all), {0}},
    .tp_members = (PyMemberDef[]){FIELD(trace, context, T_OBJECT),
                                  FIELD(trace, rules, T_OBJECT),
                                  FIELD(trace, programs, T_OBJECT),
                                  FIELD(trace, outermost, T_OBJECT),
                                  FIELD(trace, registry, T_OBJECT),
                                  FIELD(trace, scope, T_OBJECT),
                                  FIELD(trace, holders, T_OBJECT),
                                  FIELD(trace, steps, T_PYSSIZET),
                                  FIELD(trace, live, T_PYSSIZET),
                                  FLAG(plain),
                                  FLAG(pure),
                                  FLAG(eager),
                                  FLAG(closed),
                                  FLAG(locates),
                                  FLAG(looked),
                                  FLAG(defers),
                                  {0}},
};

static bool is_usual(PyObject *item, int depth) {
  for (Py_ssize_t n = 0; PyTuple_CheckExact(item) && n < Py_SIZE(item); n++)
    if (!depth || PyArray_Check(PyTuple_GET_ITEM(item, n)) ||
        !is_usual(PyTuple_GET_ITEM(item, n), depth - 1))
      return false;
  return is_traceable(item) || PyTuple_CheckExact(item) ||
         PySet_Contains(known.plain_classes, (PyObject *)Py_TYPE(item)) > 0;
}

/* Gives None, with the result as it was, where Python must end the call. */
static PyObject *finish(trace *owner, PyObject *result, PyArrayObject *out) {
  const bool is_tuple = PyTuple_CheckExact(result) && !out;
  PyObject **items = is_tuple ? ((PyTupleObject *)result)->ob_item : &result;
  Py_ssize_t count = is_tuple ? Py_SIZE(result) : 1, lazies = 0;
  for (Py_ssize_t n = 0; n < count; n++)
    lazies += IS_LAZY(items[n]) && Py_REFCNT(items[n]) == 1 && !((lazy *)items[n])->source;
  if (!owner->plain || owner->live != lazies || (lazies && Py_REFCNT(result) > 1)) Py_RETURN_NONE;
  const value *only = lazies && out ? ((lazy *)result)->value : NULL;
  if (out && !(only && !only->data && !only->order && is_small(result) && PyArray_ISCARRAY(out) &&
               PyArray_DESCR(out) == only->dtype && PyArray_NDIM(out) == RANK(only) &&
               PyArray_CompareLists(PyArray_DIMS(out), only->shape, RANK(only))))
    Py_RETURN_NONE;
  owner->out = (PyObject *)out;
  const bool done = compute_all(owner, "");
  if ((owner->out = NULL, !done)) return NULL;
  if (out && only->data != (PyObject *)out)
    memmove(PyArray_DATA(out), PyArray_DATA((void *)only->data), PyArray_NBYTES(out));
  if (out) return Py_NewRef(out);
  for (Py_ssize_t n = 0; is_tuple && lazies && n < count; n++) {
    PyObject *real = real_of(items[n]);
    if (!real) return NULL;
    Py_SETREF(items[n], real);
  }
  return real_of(result);
}

static PyObject *call_as_usual(PyObject *self, PyObject **usual, arguments given, PyObject *out) {
  trace *owner =
      (trace *)((PyTypeObject *)known.trace_class)->tp_alloc((void *)known.trace_class, 0);
  if (!owner) return NULL;
  owner->context = Py_NewRef(usual[3]), owner->rules = Py_NewRef(usual[4]);
  owner->programs = Py_NewRef(usual[5]), owner->registry = Py_NewRef(usual[1]), owner->plain = true;
  owner->scope = Py_NewRef(usual[8]);
  PyObject *items[given.total + 1];
  Py_ssize_t ready = 0;
  for (; ready < given.total; ready++) {
    PyObject *item = given.items[ready];
    Py_ssize_t first = 0;
    while (given.items[first] != item) first++;
    if (!(items[ready] = first < ready        ? Py_NewRef(items[first])
                         : is_traceable(item) ? wrap(owner, Py_NewRef(item))
                                              : Py_NewRef(item)))
      break;
  }
  PyObject *result =
      ready == given.total
          ? run_within(owner, usual[0], arguments_of(items, given.count, given.names))
          : NULL;
  while (ready--) Py_DECREF(items[ready]);
  PyObject *final = result ? finish(owner, result, (PyArrayObject *)out) : NULL;
  if (!result || (final == Py_None && (result != Py_None || owner->live || out))) {
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback), PyErr_NormalizeException(&kind, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    PyObject *held = PyList_New(0), *box = result ? Py_BuildValue("[N]", result) : PyList_New(0);
    for (Py_ssize_t n = 0; held && n < given.total; n++) PyList_Append(held, given.items[n]);
    Py_XSETREF(final, PyObject_CallMethod(self, "_finish", "ONONO", owner, box, out ? out : Py_None,
                                          held, error ? error : Py_None));
    if (error && final)
      Py_DECREF(final), final = NULL, PyErr_Restore(kind, error, traceback);
    else
      Py_XDECREF(kind), Py_XDECREF(error), Py_XDECREF(traceback);
  } else {
    Py_DECREF(result);
  }
  owner->closed = true, Py_DECREF(owner);
  return final;
}

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
} fused;

/* Python serves a call unless `_usual` has the function, the registry, its planner, the context,
 * its rules and its programs, the names "out" and "device" or None in their place, and the scope.
 */
static PyObject *fused_call(PyObject *self, PyObject *const *args, size_t count, PyObject *names) {
  const arguments given = arguments_of(args, PyVectorcall_NARGS(count), names);
  if (given.total > MAX_ARGUMENTS && !fits_stack(given)) return NULL;
  PyObject *kept = PyObject_GetAttr(self, known.usual_name), *item, *out = NULL;
  PyObject **usual = kept && kept != Py_None ? ((PyTupleObject *)kept)->ob_item : NULL;
  bool fits =
      usual && !current && !PyList_GET_SIZE(known.logs) && !is_out_of(usual[8]) &&
      _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) == _PyEval_EvalFrameDefault;
  if (fits)
    fits = (item = PyObject_GetAttr(usual[1], known.planner_name)) == usual[2], Py_XDECREF(item);
  PyObject *items[given.total + 1], *others[given.total + 1];
  Py_ssize_t total = 0;
  for (Py_ssize_t n = 0; fits && n < given.total; n++) {
    PyObject *name = n < given.count ? NULL : PyTuple_GET_ITEM(names, n - given.count);
    if (name && PyObject_RichCompareBool(name, usual[6], Py_EQ)) {
      fits = is_traceable(out = args[n]);
    } else {
      fits = is_usual(args[n], 8) && !(name && PyObject_RichCompareBool(name, usual[7], Py_EQ));
      others[total] = name, items[total++] = args[n];
    }
  }
  PyObject *listed = fits && total > given.count ? PyTuple_New(total - given.count) : NULL;
  for (Py_ssize_t n = 0; listed && n < Py_SIZE(listed); n++)
    PyTuple_SET_ITEM(listed, n, Py_NewRef(others[given.count + n]));
  PyObject *serve = fits || PyErr_Occurred() ? NULL : PyObject_GetAttr(self, known.serve_name);
  PyObject *result =
      PyErr_Occurred() ? NULL
      : serve          ? call_with(serve, given)
                       : call_as_usual(self, usual, arguments_of(items, given.count, listed), out);
  return Py_XDECREF(serve), Py_XDECREF(listed), Py_XDECREF(kept), result;
}

static PyObject *fused_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  fused *self = (fused *)type->tp_alloc(type, 0);
  if (self) self->vectorcall = fused_call;
  /* Before Python 3.12 a subclass does not inherit this. */
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  return (PyObject *)self;
}

PyTypeObject fused_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Fused",
    .tp_basicsize = sizeof(fused),
    .tp_flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(fused, vectorcall),
    .tp_new = fused_new,
    .tp_call = PyVectorcall_Call,
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_opdock_fusion._tracer",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){METHOD(record),
                                 METHOD(hand_over),
                                 METHOD(current),
                                 METHOD(verdict_on),
                                 METHOD(flatten),
                                 METHOD(is_small),
                                 METHOD(compute_one),
                                 METHOD(order_of),
                                 METHOD(run_actions),
                                 METHOD(forget_recent),
                                 METHOD(install),
                                 {0}},
};

PyMODINIT_FUNC PyInit__tracer(void) {
  PyObject *module = PyArray_ImportNumPyAPI() < 0 ? NULL : PyModule_Create(&definition);
  PyTypeObject *types[] = {&value_type, &trace_type, &lazy_type, &fused_type};
  for (int n = 0; module && n < 4; n++)
    if (PyModule_AddType(module, types[n]) < 0) Py_CLEAR(module);
  if (module &&
      (PyModule_AddFunctions(module, gates) < 0 || PyModule_AddIntMacro(module, SMALL) < 0 ||
       PyModule_AddObjectRef(module, "NameError", PyExc_NameError) < 0 ||
       PyModule_AddIntMacro(module, LARGE) < 0 || PyModule_AddIntMacro(module, MANY_STEPS) < 0))
    Py_CLEAR(module);
  return module;
}
