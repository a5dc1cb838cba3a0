/* What a fused call repeats: recording steps that were seen before, and running their programs.
 * Everything else goes to Python, through `hooks`. _tracer.pyi documents the types. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <structmember.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL opdock_tracer_numpy_api
#ifndef TRACER_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

/* Python's tables and calling conventions call for these. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wcast-function-type"

/* Up to this many elements, NumPy moves data sooner than Python could plan to avoid it. */
enum { SMALL = 8192, MANY_STEPS = 384, MAX_LENGTHS = 64 };
/* From this many on, a program is shaped to its lengths; see program.py. */
enum { LARGE = 1 << 15 };
enum { MAX_ARGUMENTS = 1 << 15 }; /* they are copied to the stack */

typedef struct value {
  PyObject_VAR_HEAD PyObject *what, *data, *quant, *line;
  PyArray_Descr *dtype;
  uint64_t order, visit;
  int number; /* in the walk that is numbered `visit` */
  int count;  /* of its operands, which follow its shape */
  npy_intp shape[];
} value;
#define OPERANDS(item) ((value **)((item)->shape + RANK(item)))

typedef struct {
  PyObject_HEAD PyObject *context, *rules, *programs, *outermost, *holders, *registry, *scope;
  struct lazy *pending;
  Py_ssize_t live, steps, depth, sweep_at;
  int unseen;    /* calls in progress that may write at any time, as `sum` of a generator may */
  PyObject *out; /* borrowed, at the end of a call whose only pending value it may take */
  const void *cut_after; /* the rule at which a long loop was last cut */
  bool plain, pure, eager, closed, locates, looked, has_read, defers;
  bool has_large; /* among the pending steps, whose pass a small result must not end */
} trace;

typedef struct lazy {
  PyObject_HEAD value *value;
  trace *trace;
  PyObject *source, *origin, *weak_references;
  struct lazy *next, **link; /* in the trace's list, while it is pending */
  bool selected, is_shared;  /* the second, if other lazy arrays depend on its memory */
} lazy;

/* A call's arguments, as vectorcall has them. `total` counts those by name too. */
typedef struct {
  PyObject *const *items;
  Py_ssize_t count, total;
  PyObject *names;
} arguments;
#define BY_PLACE(count, ...) ((arguments){(PyObject *[]){__VA_ARGS__}, count, count, NULL})

/* Words that describe a call or a program. A length appears as its place in `lengths`. */
typedef struct {
  uint64_t *words, first[256];
  unsigned size, room; /* of another type than the words, so that they can stay in registers */
  npy_intp lengths[MAX_LENGTHS];
  int length_count;
  bool failed;
} key;

extern PyTypeObject value_type, trace_type, lazy_type, fused_type;
extern _Thread_local trace *current;
extern struct known {
  PyObject *hooks, *trace_class, *array_class, *scalar_class, *operators, *number, *to_array,
      *error_state, *ufunc_class, *dispatcher_class, *verdicts, *getitem, *setitem, *plain_classes,
      *usual_name, *planner_name, *getattr_name, *serve_name, *refusal, *scope_in_use, *logs;
} known;

#define HOOK(name, format, ...) \
  PyObject_CallFunction(PyDict_GetItemString(known.hooks, name), "(" format ")", __VA_ARGS__)
#define IS_LAZY(object) \
  (Py_IS_TYPE(object, (void *)known.array_class) || Py_IS_TYPE(object, (void *)known.scalar_class))
#define RANK(value) ((int)Py_SIZE(value))

/* Releases what a call returned, and says whether it returned anything. */
static inline bool succeeded(void *result) {
  Py_XDECREF(result);
  return result;
}

/* Whether the blocks of od.using that are open here are other than `scope`. */
static inline bool is_out_of(PyObject *scope) {
  PyObject *now;
  if (!PyList_GET_SIZE(known.scope_in_use)) return false;
  if (PyContextVar_Get(PyList_GET_ITEM(known.scope_in_use, 0), NULL, &now) < 0)
    return PyErr_Clear(), true;
  return Py_DECREF(now), now != scope;
}

/* Of an int in one of fusion's own tables. Python's function would be a tenth of a step. */
static inline Py_ssize_t as_int(PyObject *object) {
  const PyLongObject *self = (PyLongObject *)object;
#if PY_VERSION_HEX >= 0x030C0000
  if (PyUnstable_Long_IsCompact(self)) return PyUnstable_Long_CompactValue(self);
#else
  if ((size_t)Py_SIZE(object) + 1 < 3) return Py_SIZE(object) * (Py_ssize_t)self->ob_digit[0];
#endif
  return PyLong_AsSsize_t(object);
}

static inline bool is_large(const value *item) {
  uint64_t size = 1;
  for (int axis = 0; axis < RANK(item); axis++) size *= item->shape[axis];
  return size >= LARGE;
}

/* keys.c */
void key_start(key *), key_put_value(key *, const value *), key_put_lengths(key *), key_end(key *);
bool key_grow(key *);
void forget_recent(void);
PyObject *key_bytes(key *, size_t size), *key_find(key *, PyObject *table);
static inline void key_put(key *self, uint64_t word) {
  if (__builtin_expect(self->size < self->room, 1) || key_grow(self))
    self->words[self->size++] = word;
}
#define PUT(key, item) key_put(key, (uint64_t)(item))

/* values.c */
value *new_value(PyObject *what, int count, PyObject *dtype, int rank, npy_intp *shape);
value *new_leaf(PyObject *array);
uint64_t order_of(PyArrayObject *array);
PyObject *flatten(PyObject *roots), *pending_values(trace *);
bool run_actions(PyObject *actions, PyObject *slots);
bool compute_all(trace *, const char *why), compute_one(lazy *);

/* lazy.c */
PyObject *new_lazy(trace *, value *stolen, bool scalar), *wrap(trace *, PyObject *stolen);
PyObject *real_of(PyObject *object), *get_item(lazy *, PyObject *index);
value *value_of(lazy *);
bool is_traceable(PyObject *object), is_small(PyObject *object), holds_lazy(PyObject *object);
bool refresh(lazy *);
void relink(lazy *), leave_to_counting(PyObject *subclass);

/* record.c */
arguments arguments_of(PyObject *const *items, Py_ssize_t count, PyObject *names);
PyObject *call_with(PyObject *function, arguments), *call_after(PyObject *, arguments, arguments);
bool fits_stack(arguments);
bool is_ufunc_method(PyObject *function);
PyObject *record(PyObject *function, PyObject *fallback, arguments);
PyObject *hand_over(PyObject *function, PyObject *reason, arguments);
PyObject *on_real(trace *, PyObject *function, arguments);

/* gate.c */
PyObject *verdict_on(PyObject *function), *gate(PyObject *function, arguments, bool is_outermost);

/* statements.c */
extern PyMethodDef gates[];
bool is_labelled(PyObject *object);
int may_write(PyObject *object, void *depth);
