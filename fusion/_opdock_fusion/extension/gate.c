/* How a rewritten function makes its calls. See gate.py. */
#include "tracer.h"

enum {
  INSPECT,
  THROUGH,
  RECORD,
  NUMPY,
  OPAQUE,
  FOLLOW,
  NO_SOURCE,
  REPLACE,
  UNWRAP,
  REPLACE_IF_TRACED
};
/* Unlike Python's own calls, one that is followed takes up the C stack. */
enum { MAX_VERDICTS = 8192, MAX_DEPTH = 100 };

/* A function is judged by its code, and a method in C or a callable object by its class. */
PyObject *verdict_on(PyObject *function) {
  PyObject *owner = PyCFunction_Check(function) ? PyCFunction_GET_SELF(function) : NULL;
  PyObject *subject = PyFunction_Check(function) ? PyFunction_GET_CODE(function) : function;
  const bool is_method = owner && !PyModule_Check(owner);
  const bool is_object = subject == function && !PyCFunction_Check(function) &&
                         !PyType_Check(function) &&
                         !Py_IS_TYPE(function, (void *)known.ufunc_class) &&
                         !Py_IS_TYPE(function, (void *)known.dispatcher_class) &&
                         !Py_IS_TYPE(function, &PyMethodDescr_Type);
  if (is_method || is_object)
    subject = is_method && PyType_Check(owner) ? owner
                                               : (PyObject *)Py_TYPE(is_method ? owner : function);
  key identity;
  key_start(&identity), PUT(&identity, (char *)subject + is_object + 2 * is_method);
  PyObject *verdict = key_find(&identity, known.verdicts),
           *bytes = verdict ? NULL : key_bytes(&identity, 1);
  if (bytes && (verdict = HOOK("judge", "OO", function, subject))) {
    if (PyDict_GET_SIZE(known.verdicts) > MAX_VERDICTS) PyDict_Clear(known.verdicts);
    if (PyDict_SetItem(known.verdicts, bytes, verdict) < 0) Py_CLEAR(verdict);
  }
  return Py_XDECREF(bytes), verdict;
}

/* `model` has the rewritten code, and serves for a function that has nothing of its own. */
static PyObject *follow(PyFunctionObject *function, PyFunctionObject *model, arguments given) {
  if (!function->func_closure && function->func_globals == model->func_globals &&
      function->func_defaults == model->func_defaults &&
      function->func_kwdefaults == model->func_kwdefaults)
    return call_with((PyObject *)model, given);
  PyFunctionObject *twin =
      (PyFunctionObject *)PyFunction_New(model->func_code, function->func_globals);
  if (!twin) return NULL;
  twin->func_closure = Py_XNewRef(function->func_closure);
  twin->func_defaults = Py_XNewRef(function->func_defaults);
  twin->func_kwdefaults = Py_XNewRef(function->func_kwdefaults);
  PyObject *result = call_with((PyObject *)twin, given);
  return Py_DECREF(twin), result;
}

static PyObject *call_unseen(PyObject *function, arguments given) {
  trace *outer = current;
  if (!compute_all(outer, "the function calls other code, which may write to its inputs"))
    return NULL;
  current = NULL;
  PyObject *result = call_with(function, given);
  return current = outer, result;
}

/* NumPy writes to nothing but the arrays that it is given. */
static PyObject *call_numpy(PyObject *function, arguments given) {
  for (Py_ssize_t n = -1; current->pending && n < given.total; n++) {
    PyObject *item = n >= 0                        ? given.items[n]
                     : PyCFunction_Check(function) ? PyCFunction_GET_SELF(function)
                                                   : NULL;
    if (item && (PyArray_Check(item) || (n >= given.count && PyTuple_Check(item))) &&
        !succeeded(HOOK("before_write", "OO", current, item)))
      return NULL;
  }
  return call_with(function, given);
}

/* An operator that gets no lazy array runs at once, and pending steps may read its `out=`. */
static bool before_out(arguments given) {
  PyObject *out = Py_None;
  for (Py_ssize_t n = 0; n < given.total; n++) {
    if (holds_lazy(given.items[n])) return true;
    PyObject *name = n < given.count ? NULL : PyTuple_GET_ITEM(given.names, n - given.count);
    if (name && !PyUnicode_CompareWithASCIIString(name, "out")) out = given.items[n];
  }
  return out == Py_None || succeeded(HOOK("before_write", "OO", current, out));
}

/* A call that is not followed. It may run its arguments' code, as `map`, `sum` and `len` do. */
static PyObject *call_as_judged(PyObject *function, arguments given, long kind, PyObject *detail,
                                bool traced, bool is_outermost) {
  trace *owner = current;
  bool may_call_back = kind == NO_SOURCE && traced, is_hidden = false;
  const bool matters = kind == THROUGH || (owner->pending && kind != INSPECT && kind != UNWRAP);
  for (Py_ssize_t n = 0; matters && n < given.total; n++) {
    if (!may_write(given.items[n], (void *)1)) continue;
    if (PyErr_Occurred()) return NULL;
    may_call_back = true;
    /* A Python function shows in the frames, so what it captures is copied. */
    is_hidden |= !PyFunction_Check(given.items[n]) && !PyMethod_Check(given.items[n]);
  }
  if (may_call_back && !compute_all(owner, "other code may write to its inputs")) return NULL;
  if (kind == THROUGH && given.names && owner->pending && !before_out(given)) return NULL;
  if (kind <= THROUGH || (kind == NO_SOURCE && (is_outermost || traced)) ||
      (kind == REPLACE_IF_TRACED && !traced)) {
    owner->unseen += is_hidden && kind == THROUGH;
    PyObject *result = call_with(function, given);
    return owner->unseen -= is_hidden && kind == THROUGH, result;
  }
  if (kind >= REPLACE) return call_after(detail, BY_PLACE(1, function), given);
  if (!traced) return kind <= NUMPY ? call_numpy(function, given) : call_unseen(function, given);
  if (kind == RECORD || is_ufunc_method(function)) return record(function, function, given);
  return hand_over(function, Py_None, given);
}

/* With `in_sequences`, a tuple or list that starts with one of xarray's objects counts too. */
static bool has_labelled(arguments given, bool in_sequences) {
  for (Py_ssize_t n = 0; n < given.total; n++) {
    PyObject *item = given.items[n];
    if (in_sequences && (PyTuple_Check(item) || PyList_Check(item)) && Py_SIZE(item))
      item = PySequence_Fast_GET_ITEM(item, 0);
    const bool is_found = is_labelled(Py_NewRef(item));
    if ((Py_DECREF(item), is_found)) return true;
  }
  return false;
}

/* NotImplemented where the call is to go its usual way. See xarray/. */
static PyObject *call_labelled(PyObject *function, PyObject *kind, arguments given) {
  return call_after(PyDict_GetItemString(known.hooks, "call_labelled"),
                    BY_PLACE(3, (PyObject *)current, kind, function), given);
}

PyObject *gate(PyObject *function, arguments given, bool is_outermost) {
  if (!current) return call_with(function, given);
  if (PyMethod_Check(function)) {
    if (!fits_stack(given)) return NULL;
    PyObject *items[given.total + 1];
    for (Py_ssize_t n = 0; n <= given.total; n++)
      items[n] = n ? given.items[n - 1] : PyMethod_GET_SELF(function);
    return gate(PyMethod_GET_FUNCTION(function), arguments_of(items, given.count + 1, given.names),
                is_outermost);
  }
  PyObject *verdict = verdict_on(function), *result;
  if (!verdict) return NULL;
  PyObject *detail = PyTuple_GET_ITEM(verdict, 1);
  const long kind = as_int(PyTuple_GET_ITEM(verdict, 0));
  bool traced = false;
  for (Py_ssize_t n = 0; kind > THROUGH && n < given.total && !traced; n++)
    traced = holds_lazy(given.items[n]);
  if (is_outermost && !current->outermost && (kind == FOLLOW || kind == NO_SOURCE))
    current->outermost = Py_NewRef(detail);
  trace *owner = current;
  if (kind != INSPECT && kind != FOLLOW && kind < REPLACE && has_labelled(given, kind != THROUGH)) {
    result = call_labelled(function, PyTuple_GET_ITEM(verdict, 0), given);
    if (result != Py_NotImplemented) return Py_DECREF(verdict), result;
    Py_DECREF(result);
  }
  const bool follows =
      kind == FOLLOW && owner->depth < MAX_DEPTH &&
      (traced || is_outermost || PyFunction_GET_GLOBALS(function) == PyEval_GetGlobals() ||
       has_labelled(given, true));
  if (PyErr_Occurred()) {
    result = NULL;
  } else if (follows) {
    owner->depth++;
    result = follow((PyFunctionObject *)function, (PyFunctionObject *)detail, given);
    owner->depth--;
  } else {
    result = call_as_judged(function, given, kind, detail, traced, is_outermost);
  }
  return Py_DECREF(verdict), result;
}
