#include "number.h"

#include "processor.h"

#define OD_INLINE static inline __attribute__((unused))
#include "opdock/formats.h"

static int format_of(const PyArray_Descr *dtype) {
  const int size = (int)PyDataType_ELSIZE(dtype);
  if (PyDataType_ISUSERDEF(dtype)) return OD_FORMAT_BFLOAT + size;
  return size + (dtype->kind == 'b'   ? OD_FORMAT_BOOL
                 : dtype->kind == 'i' ? OD_FORMAT_SIGNED
                 : dtype->kind == 'u' ? OD_FORMAT_UNSIGNED
                                      : OD_FORMAT_FLOAT);
}

/* Returns the format of `bits`, or 0 for any other object. */
static int read_number(PyObject *object, od_word *bits) {
  if (PyFloat_CheckExact(object)) {
    *bits = od_word_of_double(PyFloat_AS_DOUBLE(object));
    return OD_FLOAT64;
  }
  if (PyLong_CheckExact(object) || PyBool_Check(object)) {
    int overflow;
    *bits = (od_word)PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow ? 0 : OD_FORMAT_SIGNED + 8;
  }
  if (!PyArray_IsScalar(object, Generic)) return 0;
  PyArray_Descr *dtype = PyArray_DescrFromScalar(object);
  if (!dtype) return PyErr_Clear(), 0;
  const bool real =
      PyDataType_ISBOOL(dtype) || PyDataType_ISINTEGER(dtype) || PyDataType_ISFLOAT(dtype);
  const int format = real && PyDataType_ELSIZE(dtype) <= 8 ? format_of(dtype) : 0;
  Py_DECREF(dtype);
  *bits = 0;
  if (format) PyArray_ScalarAsCtype(object, bits);
  return format;
}

bool number_is_plain(PyObject *object) { return read_number(object, &(od_word){0}); }

static bool is_exact(od_word bits, int from, int to) {
  __int128 whole;
  if (OD_IS_REAL(from)) {
    const double real = od_double_of(od_convert_element(bits, from, OD_FLOAT64));
    if (!(real > -0x1p64 && real < 0x1p64)) return false;
    whole = (__int128)real;
    if ((double)whole != real) return false;
  } else {
    const od_word wide = od_convert_element(bits, from, OD_FORMAT_SIGNED + 8);
    whole = OD_FORMAT_IS(from, SIGNED) ? (__int128)(od_signed_word)wide : (__int128)wide;
  }
  const __int128 highest = OD_FORMAT_IS(to, BOOL) ? 1 : od_highest_of(to);
  return whole <= highest && whole >= (OD_FORMAT_IS(to, SIGNED) ? -highest - 1 : 0);
}

/* Not inlined, so that no arithmetic moves out of the floating-point mode that is set for it. */
static __attribute__((noinline)) bool convert(od_word *bits, int from, int to) {
  if (!OD_IS_REAL(to) && !is_exact(*bits, from, to)) return false;
  *bits = od_convert_element(*bits, from, to);
  return true;
}

PyObject *number_as_array(PyObject *number, PyArray_Descr *dtype) {
  od_word bits;
  const int from = read_number(number, &bits);
  const uint64_t mode = float_mode_enter();
  const bool fits = from && convert(&bits, from, format_of(dtype));
  float_mode_restore(mode);
  if (!fits) return NULL;
  Py_INCREF(dtype);
  PyObject *array = PyArray_NewFromDescr(&PyArray_Type, dtype, 0, NULL, NULL, NULL, 0, NULL);
  if (array) memcpy(PyArray_DATA((PyArrayObject *)array), &bits, (size_t)PyDataType_ELSIZE(dtype));
  return array;
}
