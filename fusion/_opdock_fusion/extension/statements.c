/* What a rewritten function calls in place of its operators, subscripts, attributes and writes.
 * See statements.py. */
#include "tracer.h"

enum { INERT, WRAPS, DEPENDS, CALLABLE, WRITES, LABELLED };
enum { MAX_WRAPPED = 16 };

/* The answers of `judge_class`. A class gets another version tag whenever it is changed. */
typedef struct {
  unsigned tag;
  short use;
  bool is_inert; /* it has neither a use nor code to mind */
  PyObject *code;
} judgement;
/* Two classes that took turns in one place would make every call twenty times as slow. */
enum { WAYS = 8 };
static judgement judgements[256][WAYS];

static inline judgement *set_for(PyObject *object) {
  return judgements[Py_TYPE(object)->tp_version_tag % Py_ARRAY_LENGTH(judgements)];
}

static inline const judgement *find_judgement(PyObject *object) {
  const unsigned tag = Py_TYPE(object)->tp_version_tag;
  const judgement *const set = set_for(object);
  for (int way = 0; tag && way < WAYS; way++)
    if (set[way].tag == tag) return &set[way];
  return NULL;
}

static inline bool is_inert(PyObject *object) {
  const judgement *const found = find_judgement(object);
  return found && found->is_inert;
}

/* It holds until Python runs again. NULL on an error. */
static const judgement *judge(PyObject *object) {
  const judgement *const found = find_judgement(object);
  if (found) return found;
  PyObject *answer = HOOK("judge_class", "O", Py_TYPE(object));
  if (!answer) return NULL;
  _PyType_Lookup(Py_TYPE(object), known.usual_name); /* any lookup gives it a tag */
  judgement *const set = set_for(object);
  const short use = as_int(PyTuple_GET_ITEM(answer, 0));
  PyObject *code = Py_NewRef(PyTuple_GET_ITEM(answer, 1)), *old = set[WAYS - 1].code;
  memmove(set + 1, set, (WAYS - 1) * sizeof *set);
  *set = (judgement){Py_TYPE(object)->tp_version_tag, use, !use && !PyDict_GET_SIZE(code), code};
  return Py_DECREF(answer), Py_XDECREF(old), set;
}

/* Whether it is one of xarray's objects. False on an error. */
bool is_labelled(PyObject *object) {
  if (!PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) || IS_LAZY(object)) return false;
  const judgement *kind = PyErr_Occurred() ? NULL : judge(object);
  return kind && kind->use == LABELLED;
}

/* At depth 0 the object is not called back. -1 on an error. */
int may_write(PyObject *object, void *depth) {
  const bool is_tuple = depth && PyTuple_CheckExact(object);
  if (is_inert(object) && !is_tuple) return 0;
  const judgement *kind = judge(object);
  if (!kind) return -1;
  if (is_tuple && Py_SIZE(object) > MAX_WRAPPED) return (intptr_t)depth > 1;
  if (is_tuple || kind->use == WRAPS)
    return (intptr_t)depth > MAX_WRAPPED ||
           Py_TYPE(object)->tp_traverse(object, may_write, (void *)((intptr_t)depth + 1));
  if (kind->use != DEPENDS && !(kind->use == CALLABLE && depth)) return kind->use == WRITES;
  PyObject *answer = HOOK("may_write", "O", object);
  return succeeded(answer) ? answer == Py_True : -1;
}

static bool before_code(void) {
  return !PyErr_Occurred() &&
         (!current || compute_all(current, "an object's own code may write to one of its inputs"));
}

static bool before_use(PyObject *object) {
  return is_inert(object) || !current || !may_write(object, 0) || before_code();
}

static PyObject *used(PyObject *module, PyObject *object) {
  return before_use(object) ? Py_NewRef(object) : NULL;
}

static PyObject *unseen(PyObject *module, PyObject *none) {
  return before_code() ? Py_NewRef(Py_None) : NULL;
}

/* Borrowed: a function to follow, None for other code, or NULL for none or an error. */
static PyObject *own(PyObject *object, PyObject *name) {
  const judgement *kind = PyErr_Occurred() ? NULL : judge(object);
  return kind ? PyDict_GetItem(kind->code, name) : NULL;
}

static PyObject *follow_own(PyObject *method, arguments given) {
  PyObject *result = gate(Py_NewRef(method), given, false);
  return Py_DECREF(method), result;
}

static bool is_builtin(PyObject *object) {
  return IS_LAZY(object) || PyList_Check(object) || PyDict_Check(object) || PyTuple_Check(object) ||
         PyLong_Check(object) || PyFloat_Check(object) || PyUnicode_Check(object) ||
         PyComplex_Check(object) || PyAnySet_Check(object) || PyArray_IsScalar(object, Generic);
}

/* A write to it reaches no array, or is a lazy array's own business. */
static bool is_harmless(PyObject *object) {
  const judgement *kind = is_builtin(object) ? judge(object) : NULL;
  return kind && kind->use == INERT;
}

static PyObject *power(PyObject *a, PyObject *b) { return PyNumber_Power(a, b, Py_None); }

/* In the order of rewriting.py's table, which starts with the six comparisons. */
static inline PyObject *apply(long row, PyObject *a, PyObject *b) {
  static const binaryfunc functions[] = {PyObject_GetItem,
                                         PyNumber_Add,
                                         PyNumber_Subtract,
                                         PyNumber_Multiply,
                                         PyNumber_TrueDivide,
                                         PyNumber_FloorDivide,
                                         PyNumber_Remainder,
                                         PyNumber_Lshift,
                                         PyNumber_Rshift,
                                         PyNumber_And,
                                         PyNumber_Or,
                                         PyNumber_Xor,
                                         PyNumber_MatrixMultiply,
                                         power};
  return row <= Py_GE ? PyObject_RichCompare(a, b, row) : functions[row - Py_GE - 1](a, b);
}

/* A method is followed where Python would try it first, or after a number has declined. */
static Py_NO_INLINE PyObject *operate_on_objects(PyObject *operator, PyObject *a, PyObject *b) {
  PyObject **row = ((PyTupleObject *)operator)->ob_item;
  if (current && (is_labelled(a) || is_labelled(b))) {
    PyObject *result = HOOK("operate_labelled", "OOOO", current, row[1], a, b);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
  }
  const bool is_reflected = (PyLong_CheckExact(a) || PyFloat_CheckExact(a)) && !PyLong_Check(b);
  PyObject *method = !current ? NULL : is_reflected ? own(b, row[2]) : own(a, row[1]);
  if (method && method != Py_None &&
      (Py_IS_TYPE(b, Py_TYPE(a)) || !PyObject_TypeCheck(b, Py_TYPE(a)))) {
    PyObject *result = follow_own(method, is_reflected ? BY_PLACE(2, b, a) : BY_PLACE(2, a, b));
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
  }
  if (PyErr_Occurred() || !before_use(a) || !before_use(b)) return NULL;
  return apply(as_int(row[0]), a, b);
}

/* It ends in a jump, so NumPy sees Python as its caller and may still reuse a temporary. */
static PyObject *operate(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (!is_inert(args[0]) || !is_inert(args[1]))
    return operate_on_objects(args[2], args[0], args[1]);
  return apply(as_int(PyTuple_GET_ITEM(args[2], 0)), args[0], args[1]);
}

static Py_NO_INLINE PyObject *unary_on_object(PyObject *method, unaryfunc function, PyObject *a) {
  if (current && is_labelled(a)) {
    PyObject *result = HOOK("operate_labelled", "OOO", current, method, a);
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
  }
  return PyErr_Occurred() || !before_use(a) ? NULL : function(a);
}

/* It too ends in a jump. The functions are in the order of rewriting.py's table. */
static PyObject *unary(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  static const unaryfunc functions[] = {PyNumber_Negative, PyNumber_Positive, PyNumber_Invert};
  const unaryfunc function = functions[as_int(PyTuple_GET_ITEM(args[1], 0))];
  if (is_inert(args[0])) return function(args[0]);
  return unary_on_object(PyTuple_GET_ITEM(args[1], 1), function, args[0]);
}

static PyObject *look_up(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (IS_LAZY(args[0])) return get_item((lazy *)args[0], args[1]);
  if (is_builtin(args[0]) || !holds_lazy(args[1]) || !current) return operate(module, args, count);
  return HOOK("look_up", "OOO", current, args[0], args[1]);
}

static PyObject *before_attribute(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (current && current->pending && (own(args[0], args[1]) || own(args[0], known.getattr_name)))
    return HOOK("before_attribute", "OOO", current, args[0], args[1]);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *attribute(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (is_inert(args[0]) || !current) return PyObject_GetAttr(args[0], args[1]);
  PyObject *getter = own(args[0], args[1]);
  if (getter && getter != Py_None) return follow_own(getter, BY_PLACE(1, args[0]));
  return succeeded(before_attribute(module, args, count)) ? PyObject_GetAttr(args[0], args[1])
                                                          : NULL;
}

static PyObject *target(PyObject *module, PyObject *object) {
  if (is_harmless(object) || !current ||
      (current->plain && !current->pending && PyArray_CheckExact(object)))
    return Py_NewRef(object);
  return PyErr_Occurred() ? NULL : HOOK("target", "OO", current, object);
}

/* A note is a weak reference, or the object itself where its class allows none. */
static bool is_dropped(PyObject *note) {
  if (!PyWeakref_CheckRefExact(note)) return Py_REFCNT(note) == 1;
  PyObject *holder = PyObject_CallNoArgs(note);
  return Py_XDECREF(holder), holder == Py_None;
}

/* Each time the notes have grown by an eighth, it forgets the objects that nothing else holds. */
static bool note_holder(trace *owner, PyObject *holder) {
  if (!owner->holders || owner->holders == Py_None) Py_XSETREF(owner->holders, PyDict_New());
  if (owner->holders && PyDict_GET_SIZE(owner->holders) >= owner->sweep_at) {
    PyObject *kept = PyDict_New(), *address, *note;
    for (Py_ssize_t n = 0; kept && PyDict_Next(owner->holders, &n, &address, &note);)
      if (!is_dropped(note) && PyDict_SetItem(kept, address, note) < 0) Py_CLEAR(kept);
    owner->sweep_at = kept ? PyDict_GET_SIZE(kept) * 9 / 8 + 1 : 0;
    Py_SETREF(owner->holders, kept);
  }
  PyObject *address = owner->holders ? PyLong_FromVoidPtr(holder) : NULL;
  PyObject *note = !address                                    ? NULL
                   : PyType_SUPPORTS_WEAKREFS(Py_TYPE(holder)) ? PyWeakref_NewRef(holder, NULL)
                                                               : Py_NewRef(holder);
  const bool done = note && !PyDict_SetItem(owner->holders, address, note);
  return Py_XDECREF(address), Py_XDECREF(note), done;
}

/* A property, or a class in C, may need a real array. */
static PyObject *set_attribute(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  PyObject *item = args[0], *holder = args[1], *name = args[2];
  PyObject *member = IS_LAZY(holder) ? NULL : _PyType_Lookup(Py_TYPE(holder), name);
  const bool is_computed =
      member && Py_TYPE(member)->tp_descr_set && !Py_IS_TYPE(member, &PyMemberDescr_Type);
  if (is_computed && IS_LAZY(item))
    return hand_over(PyDict_GetItemString(PyEval_GetBuiltins(), "setattr"), Py_None,
                     BY_PLACE(3, holder, name, item));
  const bool runs_code = is_computed || Py_TYPE(holder)->tp_setattro != PyObject_GenericSetAttr;
  if ((runs_code && !IS_LAZY(holder) && !before_code()) ||
      (current && IS_LAZY(item) && !note_holder(current, holder)))
    return NULL;
  return PyObject_SetAttr(holder, name, item) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *before_update(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (is_inert(args[1]) && is_harmless(args[0])) return Py_NewRef(args[1]);
  if (PyErr_Occurred() || !before_use(args[1])) return NULL;
  if (!current || !(current->pending || IS_LAZY(args[1])) || is_harmless(args[0]))
    return Py_NewRef(args[1]);
  return PyErr_Occurred() ? NULL : HOOK("before_write", "OOO", current, args[0], args[1]);
}

static PyObject *iterate(PyObject *module, PyObject *object) {
  if (!current || !may_write(object, 0)) return Py_NewRef(object);
  return PyErr_Occurred() ? NULL : HOOK("Turns", "OO", current, object);
}

static PyObject *manager(PyObject *module, PyObject *item) { return HOOK("manager", "O", item); }
static PyObject *holder(PyObject *module, PyObject *item) { return HOOK("Gated", "O", item); }

static PyObject *identity_of(PyObject *object) {
  lazy *self = (lazy *)object;
  if (!IS_LAZY(object) || self->source) return object;
  if (Py_IS_TYPE(object, (void *)known.scalar_class) && PyDataType_ISBOOL(self->value->dtype))
    return PyArrayScalar_FromLong(PyObject_IsTrue(object) > 0);
  return self->origin ? self->origin : self->value->data ? self->value->data : object;
}

static PyObject *same(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  const bool is_same = identity_of(args[0]) == identity_of(args[1]);
  return PyErr_Occurred() ? NULL : PyBool_FromLong(is_same);
}

static PyObject *call(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names) {
  return gate(args[0], arguments_of(args + 1, count - 1, names), false);
}

/* Small arrays are not worth a call of Python. */
static PyObject *begin_updates(PyObject *module, PyObject *const *args, Py_ssize_t count) {
  if (!current || !IS_LAZY(args[1]) || !is_large(((lazy *)args[1])->value)) Py_RETURN_NONE;
  return call_after(PyDict_GetItemString(known.hooks, "begin_updates"),
                    BY_PLACE(1, (PyObject *)current), arguments_of(args, count, NULL));
}

static PyObject *end_updates(PyObject *module, PyObject *begun) {
  return begun == Py_None ? Py_NewRef(Py_None) : HOOK("end_updates", "O", begun);
}

#define GATE(name, flags) {#name, (void *)name, flags}
PyMethodDef gates[] = {GATE(call, METH_FASTCALL | METH_KEYWORDS),
                       GATE(operate, METH_FASTCALL),
                       GATE(unary, METH_FASTCALL),
                       GATE(look_up, METH_FASTCALL),
                       GATE(attribute, METH_FASTCALL),
                       GATE(set_attribute, METH_FASTCALL),
                       GATE(before_update, METH_FASTCALL),
                       GATE(same, METH_FASTCALL),
                       GATE(begin_updates, METH_FASTCALL),
                       GATE(end_updates, METH_O),
                       GATE(target, METH_O),
                       GATE(iterate, METH_O),
                       GATE(manager, METH_O),
                       GATE(used, METH_O),
                       GATE(holder, METH_O),
                       GATE(unseen, METH_NOARGS),
                       GATE(before_attribute, METH_FASTCALL),
                       {0}};
