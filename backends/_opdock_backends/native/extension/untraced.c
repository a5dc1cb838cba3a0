/* Keeping torch.compile out of opdock's Python, which it cannot trace and need not.
 *
 * Its tracer, Dynamo, steps around a callable that is written in C. But it also evaluates every
 * frame that starts below that call, so it is paused meanwhile, as torch.compiler.disable does.
 * That function needs PyTorch to be imported first, and costs a microsecond for each call. */
#include "bridge.h"

static bool is_evaluated_by_other(void) {
  return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) != _PyEval_EvalFrameDefault;
}

static PyObject *ask(const char *module_name, const char *function, PyObject *argument) {
  PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
  PyObject *answer = module ? PyObject_CallMethod(module, function, "(O)", argument) : NULL;
  if (!answer) PyErr_Clear(); /* a debugger, say, evaluates the frames */
  return answer;
}

static PyObject *set_evaluator(PyObject *evaluator) {
  return ask("torch._C._dynamo.eval_frame", "set_eval_frame", evaluator);
}

PyObject *call_untraced(PyObject *callable, PyObject *const *args, size_t count, PyObject *names) {
  if (!is_evaluated_by_other()) return PyObject_Vectorcall(callable, args, count, names);
  PyObject *paused = set_evaluator(Py_None),
           *result = PyObject_Vectorcall(callable, args, count, names);
  if (paused) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(set_evaluator(paused));
    Py_DECREF(paused);
    PyErr_Restore(type, value, traceback);
  }
  return result;
}

/* Untraced(code)(function, ...) is for the Python function with that code to call. Dynamo is told
 * to skip it, or it would compile that function anew for each kind of argument. */
typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *caller;
} untraced;

static PyObject *untraced_call(PyObject *self, PyObject *const *args, size_t count,
                               PyObject *names) {
  if (is_evaluated_by_other())
    Py_XDECREF(ask("torch._dynamo.eval_frame", "skip_code", ((untraced *)self)->caller));
  return call_untraced(args[0], args + 1, (size_t)PyVectorcall_NARGS(count) - 1, names);
}

static PyObject *untraced_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  untraced *self = (untraced *)type->tp_alloc(type, 0);
  if (self) self->vectorcall = untraced_call, self->caller = Py_XNewRef(PyTuple_GetItem(args, 0));
  return (PyObject *)self;
}

/* Its one instance lasts as long as the process. */
PyTypeObject untraced_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Untraced",
    .tp_basicsize = sizeof(untraced),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_new = untraced_new,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(untraced, vectorcall),
};
