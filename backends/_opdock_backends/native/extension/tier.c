/* See _runtime.pyi. Python decides what to build and when; this only keeps count for it. */
#include "tier.h"

#include <structmember.h>

static bool wake(tier *self, PyObject *const *operands, int count) {
  self->patience = INT64_MAX;
  PyObject *method = PyObject_GetAttrString((PyObject *)self, "wake");
  PyObject *result = method ? call_untraced(method, operands, (size_t)count, NULL) : NULL;
  Py_XDECREF(method);
  Py_XDECREF(result);
  if (!result) self->patience = 0; /* after Ctrl-C, say, the next call tries again */
  return result != NULL;
}

static void drop_unsuited_loop(tier *self) {
  if (!(self->loop && self->changed & self->built_in)) return;
  self->loop = NULL;
  self->patience = 0;
}

bool tier_is_due(tier *self, const uint64_t *numbers, int count) {
  if (!self->has_run) memcpy(self->first, numbers, (size_t)count * sizeof *numbers);
  self->has_run = true;
  for (int index = 0; index < count; index++)
    self->changed |= (uint64_t)(numbers[index] != self->first[index]) << index;
  drop_unsuited_loop(self);
  return self->patience <= 0;
}

bool tier_wake(tier *self, PyObject *const *operands, int operand_count) {
  if (!wake(self, operands, operand_count)) return false;
  drop_unsuited_loop(self);
  return true;
}

static PyObject *adopt(PyObject *object, PyObject *args) {
  tier *self = (tier *)object;
  unsigned long long address, built_in;
  if (!PyArg_ParseTuple(args, "KK", &address, &built_in)) return NULL;
  self->loop = (const od_loop *)(uintptr_t)address;
  self->built_in = built_in;
  self->patience = INT64_MAX;
  Py_RETURN_NONE;
}

static PyObject *wake_after(PyObject *self, PyObject *args) {
  double seconds;
  if (!PyArg_ParseTuple(args, "d", &seconds)) return NULL;
  ((tier *)self)->patience = (int64_t)(seconds * 1e9);
  Py_RETURN_NONE;
}

static PyObject *is_compiled(PyObject *object, void *Py_UNUSED(closure)) {
  const tier *self = (const tier *)object;
  return PyBool_FromLong(self->loop && !(self->changed & self->built_in));
}

PyTypeObject tier_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "opdock.Tier",
    .tp_basicsize = sizeof(tier),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_methods = (PyMethodDef[]){{"adopt", adopt, METH_VARARGS, NULL},
                                  {"wake_after", wake_after, METH_VARARGS, NULL},
                                  {0}},
    .tp_members =
        (PyMemberDef[]){{"changed", T_ULONGLONG, offsetof(tier, changed), READONLY, NULL}, {0}},
    .tp_getset = (PyGetSetDef[]){{"is_compiled", is_compiled, NULL, NULL, NULL}, {0}},
};
