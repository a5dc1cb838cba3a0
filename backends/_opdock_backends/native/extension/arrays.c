#include "arrays.h"

#include "recycling.h"

bool array_describe(PyObject *object, od_tensor *tensor) {
  if (object == Py_None) {
    *tensor = (od_tensor){.aligned = true};
    return true;
  }
  PyArrayObject *array = (PyArrayObject *)object;
  if (!PyArray_Check(object) || PyArray_NDIM(array) > OD_MAX_AXES) return false;
  tensor->data = PyArray_BYTES(array);
  tensor->kind = PyArray_ISUSERDEF(array) ? OD_BFLOAT : PyArray_DESCR(array)->kind;
  tensor->item_size = (int32_t)PyArray_ITEMSIZE(array);
  tensor->rank = PyArray_NDIM(array);
  tensor->swapped = PyArray_ISBYTESWAPPED(array);
  tensor->aligned = PyArray_ISALIGNED(array);
  tensor->size = 1;
  for (int axis = 0; axis < tensor->rank; axis++) {
    tensor->size *= tensor->shape[axis] = PyArray_DIM(array, axis);
    tensor->strides[axis] = PyArray_STRIDE(array, axis);
  }
  return true;
}

bool arrays_fit(PyObject *const *args, size_t count, PyObject *names, int results, int operands) {
  bool fits = !names && PyVectorcall_NARGS(count) == results + operands;
  for (int index = 0; fits && index < results + operands; index++)
    fits =
        (index < results && args[index] == Py_None) ||
        (PyArray_Check(args[index]) && PyArray_NDIM((PyArrayObject *)args[index]) <= OD_MAX_AXES);
  return fits ||
         PyErr_Format(PyExc_TypeError, "expected %d results and %d arrays", results, operands);
}

static PyArrayObject *find_model(PyArray_Dims shape, PyObject *const *inputs, Py_ssize_t count) {
  PyArrayObject *model = NULL;
  for (Py_ssize_t index = 0; index < count; index++) {
    PyArrayObject *input = (PyArrayObject *)inputs[index];
    if (PyArray_NDIM(input) != shape.len ||
        !PyArray_CompareLists(PyArray_DIMS(input), shape.ptr, shape.len))
      continue;
    if (PyArray_IS_C_CONTIGUOUS(input)) return NULL;
    bool broadcast = false;
    for (int axis = 0; axis < PyArray_NDIM(input); axis++)
      broadcast |= !PyArray_STRIDE(input, axis);
    if (!model && !broadcast) model = input;
  }
  return model;
}

PyObject *array_allocate(PyArray_Descr *dtype, PyArray_Dims shape, PyObject *const *inputs,
                         Py_ssize_t count) {
  PyArrayObject *model = find_model(shape, inputs, count);
  const npy_intp size = PyArray_OverflowMultiplyList(shape.ptr, shape.len);
  PyArrayObject *first = count ? (PyArrayObject *)inputs[0] : NULL;
  const bool is_alike = first && PyArray_ITEMSIZE(first) == PyDataType_ELSIZE(dtype);
  PyObject *entered = recycling_enter((int64_t)((uint64_t)size * PyDataType_ELSIZE(dtype)),
                                      is_alike ? PyArray_DATA(first) : NULL);
  Py_INCREF(dtype);
  PyObject *array =
      model ? PyArray_NewLikeArray(model, NPY_KEEPORDER, dtype, 0)
            : PyArray_NewFromDescr(&PyArray_Type, dtype, shape.len, shape.ptr, NULL, NULL, 0, NULL);
  recycling_leave(entered);
  return array;
}
