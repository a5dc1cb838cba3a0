/* Keeping torch.compile out of opdock's Python, which it cannot trace and need not.
 *
 * Its tracer, Dynamo, steps around a callable that is written in C. But it also evaluates every
 * frame that starts below that call, so it is paused meanwhile, as torch.compiler.disable does.
 * That function needs PyTorch to be imported first, and costs a microsecond for each call. */
#include "bridge.h"

static PyObject *set_evaluator(PyObject *evaluator) {
  PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch._C._dynamo.eval_frame");
  PyObject *before =
      module ? PyObject_CallMethod(module, "set_eval_frame", "(O)", evaluator) : NULL;
  if (!before) PyErr_Clear(); /* a debugger, say, evaluates the frames */
  return before;
}

PyObject *call_untraced(vectorcallfunc call, PyObject *callable, PyObject *const *args,
                        size_t count, PyObject *names) {
  if (_PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) == _PyEval_EvalFrameDefault)
    return call(callable, args, count, names);
  PyObject *paused = set_evaluator(Py_None), *result = call(callable, args, count, names);
  if (paused) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(set_evaluator(paused));
    Py_DECREF(paused);
    PyErr_Restore(type, value, traceback);
  }
  return result;
}

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *attributes, *function;
} untraced;

static PyObject *untraced_call(PyObject *self, PyObject *const *args, size_t count,
                               PyObject *names) {
  return call_untraced(PyObject_Vectorcall, ((untraced *)self)->function, args, count, names);
}

static PyObject *untraced_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  PyObject *function;
  if (!PyArg_ParseTuple(args, "O", &function)) return NULL;
  untraced *self = (untraced *)type->tp_alloc(type, 0);
  if (!self) return NULL;
  self->vectorcall = untraced_call;
  self->function = Py_NewRef(function);
  return (PyObject *)self;
}

static void untraced_dealloc(PyObject *self) {
  Py_XDECREF(((untraced *)self)->attributes);
  Py_DECREF(((untraced *)self)->function);
  Py_TYPE(self)->tp_free(self);
}

static PyObject *untraced_get(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner)) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

static PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {0},
};

/* Instances are methods of classes, and last as long as those, so the collector need not know. */
PyTypeObject untraced_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Untraced",
    .tp_basicsize = sizeof(untraced),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = untraced_new,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(untraced, vectorcall),
    .tp_dictoffset = offsetof(untraced, attributes),
    .tp_dealloc = untraced_dealloc,
    .tp_descr_get = untraced_get,
    .tp_getset = properties,
};
