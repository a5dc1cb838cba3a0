/* What the Python-facing parts of the extension share. */
#ifndef OPDOCK_BRIDGE_H
#define OPDOCK_BRIDGE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL opdock_numpy_api
#ifndef OPDOCK_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <stdbool.h>
#include <stddef.h>

/* As in opdock/_plans/describe.py. */
enum { MAX_OPERANDS = 48 };

extern PyTypeObject runner_type, dispatcher_type, pass_type, sweep_type, untraced_type;

/* PyObject_Vectorcall, with torch.compile's tracer paused if it is at work. */
PyObject *call_untraced(PyObject *callable, PyObject *const *args, size_t count, PyObject *names);

/* Runs a native kernel on `operands`: NumPy arrays or None, with `out` last. Unless the caller has
 * `vetted` them, returns NotImplemented for layouts and overlaps that need Python's care. */
PyObject *runner_run(PyObject *runner, PyObject *const *operands, Py_ssize_t count, bool vetted);

#endif
