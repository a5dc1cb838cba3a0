/* NumPy arrays as operands. */
#ifndef OPDOCK_ARRAYS_H
#define OPDOCK_ARRAYS_H

#include "bridge.h"
#include "opdock/abi.h"

/* Below this many elements a call is over before another thread could use the GIL. */
enum { MIN_ELEMENTS_TO_RELEASE_GIL = 8192 };

/* None gives a tensor without data. Returns false for anything but that and an array. */
bool array_describe(PyObject *object, od_tensor *tensor);

/* Whether a vectorcall has an array or None for each result, and then so many arrays. It raises. */
bool arrays_fit(PyObject *const *args, size_t count, PyObject *names, int results, int operands);

/* A new array. As with NumPy's elementwise results, its order in memory follows the inputs'. */
PyObject *array_allocate(PyArray_Descr *dtype, PyArray_Dims shape, PyObject *const *inputs,
                         Py_ssize_t count);

#endif
