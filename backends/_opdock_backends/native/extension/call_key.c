#include "call_key.h"

#include "number.h"

/* Each value starts with its tag, which tells 1 from True and from 1.0. */
enum { ARRAY = 1, TENSOR, INTEGER, REAL, NUMPY_SCALAR, TUPLE, LIST, IDENTITY, NUMBER, TEXT };

enum { MAX_NESTING = 3, MAX_TEXT_BYTES = 32 };

static PyObject *tensor_type, *immutable_types, *scope_in_use, *logs;
static PyObject *data_name, *quant_name, *layout_name, *session_name, *dtype_name;

int call_key_init(PyObject *tensor_class, PyObject *immutable_classes, PyObject *scopes,
                  PyObject *open_logs) {
  Py_XSETREF(scope_in_use, Py_NewRef(scopes));
  Py_XSETREF(logs, Py_NewRef(open_logs));
  Py_XSETREF(tensor_type, Py_NewRef(tensor_class));
  Py_XSETREF(immutable_types, Py_NewRef(immutable_classes));
  data_name = PyUnicode_InternFromString("_data");
  quant_name = PyUnicode_InternFromString("_quant");
  layout_name = PyUnicode_InternFromString("_layout");
  session_name = PyUnicode_InternFromString("_session");
  dtype_name = PyUnicode_InternFromString("dtype");
  return dtype_name && data_name && quant_name && layout_name && session_name ? 0 : -1;
}

PyObject *unwrap_tensor(PyObject *object) {
  return (PyObject *)Py_TYPE(object) == tensor_type ? PyObject_GetAttr(object, data_name)
                                                    : Py_NewRef(object);
}

static inline bool add_word(call_key *key, uint64_t word) {
  if (key->length == KEY_MAX_WORDS) return false;
  key->words[key->length++] = word;
  return true;
}

static inline bool add_tag(call_key *key, int tag, uint64_t detail) {
  return add_word(key, (uint64_t)tag | detail << 8);
}

static bool add_identity(call_key *key, PyObject *object) {
  if (key->pinned_count == KEY_MAX_PINNED) return false;
  key->pinned[key->pinned_count++] = object;
  return add_tag(key, IDENTITY, 0) && add_word(key, (uintptr_t)object);
}

/* The attribute is a slot that never changes, so `owner` keeps it alive. */
static bool add_attribute_identity(call_key *key, PyObject *owner, PyObject *name) {
  PyObject *value = PyObject_GetAttr(owner, name);
  if (!value) {
    PyErr_Clear();
    return false;
  }
  const bool added = add_identity(key, value);
  Py_DECREF(value);
  return added;
}

static bool add_array(call_key *key, PyArrayObject *array) {
  const int rank = key->with_shapes ? PyArray_NDIM(array) : 0;
  bool added = add_tag(key, ARRAY, (uint64_t)rank | (uint64_t)PyArray_TYPE(array) << 8);
  for (int axis = 0; added && axis < rank; axis++)
    added = add_word(key, (uint64_t)PyArray_DIM(array, axis));
  return added;
}

static bool add_device_array(call_key *key, PyObject *array) {
  PyObject *layout = PyObject_GetAttr(array, layout_name);
  if (!layout) {
    PyErr_Clear();
    return false;
  }
  const bool added = key->with_shapes ? add_identity(key, layout)
                                      : add_attribute_identity(key, layout, dtype_name);
  Py_DECREF(layout);
  return added && add_attribute_identity(key, array, session_name);
}

static bool add_tensor(call_key *key, PyObject *tensor) {
  PyObject *data = unwrap_tensor(tensor);
  if (!data) {
    PyErr_Clear();
    return false;
  }
  const bool added = add_tag(key, TENSOR, 0) && add_attribute_identity(key, tensor, quant_name) &&
                     (PyArray_CheckExact(data) ? add_array(key, (PyArrayObject *)data)
                                               : add_device_array(key, data));
  Py_DECREF(data);
  return added;
}

static bool add_numpy_scalar(call_key *key, PyObject *scalar) {
  PyArray_Descr *dtype = PyArray_DescrFromScalar(scalar);
  if (!dtype) {
    PyErr_Clear();
    return false;
  }
  uint64_t bits = 0;
  const int number = dtype->type_num;
  const bool fits = PyTypeNum_ISNUMBER(number) && PyDataType_ELSIZE(dtype) <= (int)sizeof bits;
  Py_DECREF(dtype);
  if (fits) PyArray_ScalarAsCtype(scalar, &bits);
  return fits && add_tag(key, NUMPY_SCALAR, (uint64_t)number) && add_word(key, bits);
}

/* By content, since a program may make an equal string anew for each call. */
static bool add_text(call_key *key, PyObject *text) {
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  if (!PyUnicode_IS_ASCII(text) || length > MAX_TEXT_BYTES) return add_identity(key, text);
  uint64_t words[MAX_TEXT_BYTES / 8] = {0};
  memcpy(words, PyUnicode_DATA(text), (size_t)length);
  bool added = add_tag(key, TEXT, (uint64_t)length);
  for (int index = 0; added && index * 8 < length; index++) added = add_word(key, words[index]);
  return added;
}

static bool is_type(PyObject *object) {
  if (PyArray_DescrCheck(object)) return !PyDataType_HASFIELDS((PyArray_Descr *)object);
  PyTypeObject *type = (PyTypeObject *)object;
  return PyType_Check(object) &&
         (type == &PyFloat_Type || type == &PyLong_Type || type == &PyBool_Type ||
          PyType_IsSubtype(type, &PyGenericArrType_Type));
}

static bool is_immutable(PyObject *object) {
  if (object == Py_None || PyBool_Check(object) || is_type(object)) return true;
  for (Py_ssize_t index = 0; immutable_types && index < PyTuple_GET_SIZE(immutable_types); index++)
    if ((PyObject *)Py_TYPE(object) == PyTuple_GET_ITEM(immutable_types, index)) return true;
  return false;
}

static bool add_value(call_key *key, PyObject *value, int nesting) {
  if (PyArray_CheckExact(value)) return add_array(key, (PyArrayObject *)value);
  if ((PyObject *)Py_TYPE(value) == tensor_type) return add_tensor(key, value);
  if (PyFloat_CheckExact(value)) {
    const double real = PyFloat_AS_DOUBLE(value);
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return add_tag(key, REAL, 0) && add_word(key, bits);
  }
  if (PyLong_CheckExact(value)) {
    int overflow;
    const long long integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && add_tag(key, INTEGER, 0) && add_word(key, (uint64_t)integer);
  }
  if (PyUnicode_CheckExact(value)) return add_text(key, value);
  if (is_immutable(value)) return add_identity(key, value);
  if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
    const Py_ssize_t length = PySequence_Fast_GET_SIZE(value);
    bool added = nesting < MAX_NESTING &&
                 add_tag(key, PyTuple_CheckExact(value) ? TUPLE : LIST, (uint64_t)length);
    for (Py_ssize_t index = 0; added && index < length; index++)
      added = add_value(key, PySequence_Fast_GET_ITEM(value, index), nesting + 1);
    return added;
  }
  return PyArray_IsScalar(value, Generic) && add_numpy_scalar(key, value);
}

static bool is_input(PyObject *inputs, Py_ssize_t place, PyObject *name) {
  if (!name) return place < PyTuple_GET_SIZE(inputs);
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(inputs); index++)
    if (PyTuple_GET_ITEM(inputs, index) == name) return true;
  return false;
}

/* The context keeps the scope alive. */
static bool add_scope(call_key *key) {
  PyObject *scope;
  if (PyContextVar_Get(PyList_GET_ITEM(scope_in_use, 0), NULL, &scope) < 0) {
    PyErr_Clear();
    return false;
  }
  const bool added = !PyTuple_GET_SIZE(scope) || add_identity(key, scope);
  Py_DECREF(scope);
  return added;
}

bool call_key_build(call_key *key, call_arguments arguments, PyObject *inputs, bool with_shapes) {
  const Py_ssize_t positional = arguments.positional;
  const Py_ssize_t named = arguments.names ? PyTuple_GET_SIZE(arguments.names) : 0;
  key->with_shapes = with_shapes;
  key->length = key->pinned_count = 0;
  bool added = add_word(key, (uint64_t)positional * 4 + !PyList_GET_SIZE(logs) * 2 + with_shapes) &&
               (!PyList_GET_SIZE(scope_in_use) || add_scope(key));
  for (Py_ssize_t index = 0; added && index < positional + named; index++) {
    PyObject *name =
        index < positional ? NULL : PyTuple_GET_ITEM(arguments.names, index - positional);
    PyObject *value = arguments.values[index];
    const bool is_data =
        !PyArray_CheckExact(value) && is_input(inputs, index, name) && number_is_plain(value);
    added = (!name || add_identity(key, name)) &&
            (is_data ? add_tag(key, NUMBER, 0) && add_identity(key, (PyObject *)Py_TYPE(value))
                     : add_value(key, value, 0));
  }
  return added;
}

uint64_t call_key_hash(const call_key *key) {
  uint64_t hash = 0;
  for (int index = 0; index < key->length; index++)
    hash = ((hash << 5 | hash >> 59) ^ key->words[index]) * 0x9e3779b97f4a7c15u;
  return hash >> 32;
}
