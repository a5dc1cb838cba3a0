/* _opdock_backends.native._runtime. The functions are documented in _runtime.pyi. */
#define OPDOCK_IMPORTS_NUMPY
#include "arrays.h"
#include "call_key.h"
#include "number.h"
#include "pool.h"
#include "processor.h"
#include "recycling.h"
#include "reduce_loop.h"
#include "tables.h"
#include "tier.h"

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "opdock needs a 64-bit little-endian processor");

/* threadpoolctl recognizes a library by a symbol that it exports. */
__attribute__((visibility("default"))) const int opdock_abi_version = OD_ABI_VERSION;

static PyObject *describe_processor(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
  processor_description description;
  processor_describe(&description);
  PyObject *features = PyList_New(0);
  for (int index = 0; features && index < description.feature_count; index++) {
    PyObject *name = PyUnicode_FromString(description.features[index]);
    if (!name || PyList_Append(features, name) < 0) Py_CLEAR(features);
    Py_XDECREF(name);
  }
  return Py_BuildValue("yyN", description.vendor, description.model, features);
}

static PyObject *resize_pool(PyObject *Py_UNUSED(module), PyObject *args) {
  int threads;
  if (!PyArg_ParseTuple(args, "i", &threads)) return NULL;
  if (threads < 1 || threads > POOL_MAX_THREADS)
    return PyErr_Format(PyExc_ValueError, "a pool has 1 to %d threads", POOL_MAX_THREADS);
  pool_resize(threads);
  Py_RETURN_NONE;
}

static PyObject *keep_freed(PyObject *Py_UNUSED(module), PyObject *args) {
  long long bytes;
  if (!PyArg_ParseTuple(args, "L", &bytes)) return NULL;
  recycling_set_bound(bytes);
  Py_RETURN_NONE;
}

static PyObject *empty(PyObject *Py_UNUSED(module), PyObject *args) {
  PyArray_Dims shape = {0};
  PyArray_Descr *dtype;
  const bool read =
      PyArg_ParseTuple(args, "O&O!", PyArray_IntpConverter, &shape, &PyArrayDescr_Type, &dtype);
  PyObject *array = read ? array_allocate(dtype, shape, NULL, 0) : NULL;
  PyDimMem_FREE(shape.ptr);
  return array;
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (!arrays_fit(args, (size_t)count, NULL, 0, 2)) return NULL;
  od_tensor from, to;
  array_describe(args[0], &from), array_describe(args[1], &to);
  PyThreadState *thread = PyEval_SaveThread();
  const od_status status = window_loop_copy(&from, &to);
  PyEval_RestoreThread(thread);
  return status == OD_OK ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *set_serial(PyObject *Py_UNUSED(module), PyObject *serial) {
  return PyBool_FromLong(pool_set_serial(serial == Py_True));
}

static PyObject *in_default_float_mode(PyObject *Py_UNUSED(module), PyObject *const *args,
                                       Py_ssize_t count, PyObject *names) {
  if (count < 1) return PyErr_Format(PyExc_TypeError, "expected a function to call");
  const uint64_t mode = float_mode_enter();
  PyObject *result = PyObject_Vectorcall(args[0], args + 1, (size_t)count - 1, names);
  float_mode_restore(mode);
  return result;
}

static PyObject *as_array(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count != 2 || !PyArray_DescrCheck(args[1]))
    return PyErr_Format(PyExc_TypeError, "expected a number and a dtype");
  PyObject *array = number_as_array(args[0], (PyArray_Descr *)args[1]);
  return array || PyErr_Occurred() ? array : Py_NewRef(Py_None);
}

static PyObject *declare_classes(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *tensor, *immutable, *scope_in_use, *logs;
  if (!PyArg_ParseTuple(args, "O!O!O!O!", &PyType_Type, &tensor, &PyTuple_Type, &immutable,
                        &PyList_Type, &scope_in_use, &PyList_Type, &logs) ||
      call_key_init(tensor, immutable, scope_in_use, logs) < 0)
    return NULL;
  Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"describe_processor", describe_processor, METH_NOARGS, NULL},
    {"resize_pool", resize_pool, METH_VARARGS, NULL},
    {"keep_freed", keep_freed, METH_VARARGS, NULL},
    {"empty", empty, METH_VARARGS, NULL},
    {"copy", (PyCFunction)(void (*)(void))copy, METH_FASTCALL, NULL},
    {"set_serial", set_serial, METH_O, NULL},
    {"in_default_float_mode", (PyCFunction)(void (*)(void))in_default_float_mode,
     METH_FASTCALL | METH_KEYWORDS, NULL},
    {"number_as_array", (PyCFunction)(void (*)(void))as_array, METH_FASTCALL, NULL},
    {"declare_classes", declare_classes, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_opdock_backends.native._runtime",
    .m_doc = "The call path, the window loop and the thread pool.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__runtime(void) {
  if (PyArray_ImportNumPyAPI() < 0) return NULL;
  if (pool_init() || recycling_init()) return PyErr_NoMemory();
  window_loop_init();
  PyObject *module = PyModule_Create(&definition);
  if (module &&
      (PyModule_AddType(module, &runner_type) < 0 ||
       PyModule_AddType(module, &dispatcher_type) < 0 || PyModule_AddType(module, &pass_type) < 0 ||
       PyModule_AddType(module, &untraced_type) < 0 || PyModule_AddType(module, &tier_type) < 0 ||
       PyModule_AddType(module, &sweep_type) < 0 ||
       PyModule_AddIntConstant(module, "LOOKUP_ENTRY", (intptr_t)&lookup_entry) < 0 ||
       PyModule_AddIntConstant(module, "UNROLLED_ENTRY", (intptr_t)&unrolled_entry) < 0 ||
       PyModule_AddIntConstant(module, "PASS_ARRAYS", LAYOUT_MAX_OPERANDS) < 0 ||
       PyModule_AddIntConstant(module, "SCALAR_BYTES", CHAIN_SCALAR_BYTES) < 0 ||
       PyModule_AddIntConstant(module, "ABI_VERSION", OD_ABI_VERSION) < 0 ||
       PyModule_AddIntConstant(module, "MAX_THREADS", POOL_MAX_THREADS) < 0))
    Py_CLEAR(module);
  return module;
}
