/* A NumPy call on lazy arrays: record it by the rule that Python once made, or hand it over. */
#include "tracer.h"

/* A trace is computed between these many steps: where it was last cut, so that a loop's parts are
 * the same program. */
enum { MAX_OPERANDS = 64, FEW_STEPS = 96, MAX_RULES = 4096, MAX_COPIED = 16384 };

arguments arguments_of(PyObject *const *items, Py_ssize_t count, PyObject *names) {
  return (arguments){items, count, count + (names ? PyTuple_GET_SIZE(names) : 0), names};
}

PyObject *call_with(PyObject *function, arguments given) {
  return PyObject_Vectorcall(function, given.items, given.count, given.names);
}

bool fits_stack(arguments given) {
  const char *advice = "od.fuse takes %d arguments in one call, but got %zd. Pass them as a list.";
  return given.total <= MAX_ARGUMENTS ||
         PyErr_Format(known.refusal, advice, MAX_ARGUMENTS, given.total);
}

PyObject *call_after(PyObject *function, arguments first, arguments given) {
  if (!fits_stack(given)) return NULL;
  PyObject *items[first.count + given.total];
  for (Py_ssize_t n = 0; n < first.count + given.total; n++)
    items[n] = n < first.count ? first.items[n] : given.items[n - first.count];
  return PyObject_Vectorcall(function, items, first.count + given.count, given.names);
}

static trace *trace_within(PyObject *const *items, Py_ssize_t count, int depth) {
  trace *found = NULL;
  for (Py_ssize_t n = 0; n < count && (!found || found->closed); n++) {
    trace *each = IS_LAZY(items[n]) ? ((lazy *)items[n])->trace : NULL;
    if (depth && (PyTuple_Check(items[n]) || PyList_Check(items[n])))
      each = trace_within(PySequence_Fast_ITEMS(items[n]), Py_SIZE(items[n]), depth - 1);
    found = each ? each : found;
  }
  return found;
}

static trace *trace_of(arguments given) {
  return current ? current : trace_within(given.items, given.total, 4);
}

PyObject *on_real(trace *owner, PyObject *function, arguments given) {
  if (!fits_stack(given)) return NULL;
  PyObject *real[given.total + 1], *result = NULL;
  Py_ssize_t ready = 0;
  while (ready < given.total && (real[ready] = real_of(given.items[ready]))) ready++;
  trace *outer = current;
  current = NULL;
  if (ready == given.total) result = PyObject_Vectorcall(function, real, given.count, given.names);
  current = outer;
  PyObject *same = NULL;
  while (ready--) {
    if (result && real[ready] == result) same = given.items[ready];
    if (result && IS_LAZY(given.items[ready]) && !refresh((lazy *)given.items[ready]))
      same = NULL, Py_DECREF(result), result = NULL;
    Py_DECREF(real[ready]);
  }
  return same ? (Py_DECREF(result), Py_NewRef(same)) : wrap(owner, result);
}

PyObject *hand_over(PyObject *function, PyObject *reason, arguments given) {
  trace *owner = trace_of(given);
  if (!owner) return call_with(function, given);
  bool is_flat = owner->plain;
  for (Py_ssize_t n = 0; n < given.total; n++)
    is_flat &= IS_LAZY(given.items[n])
                   ? ((lazy *)given.items[n])->trace == owner && !((lazy *)given.items[n])->selected
                   : !holds_lazy(given.items[n]);
  if (is_flat) return compute_all(owner, "") ? on_real(owner, function, given) : NULL;
  return call_after(PyDict_GetItemString(known.hooks, "hand_over"),
                    BY_PLACE(3, (PyObject *)owner, function, reason), given);
}

typedef struct {
  key key;
  trace *owner;
  PyObject *found[MAX_OPERANDS]; /* the arrays among the arguments */
  value *values[MAX_OPERANDS];
  int count;
  bool is_keyed, has_selection;
} call;

static bool is_number(PyObject *item) {
  return PyFloat_CheckExact(item) || PyLong_CheckExact(item) ||
         (!IS_LAZY(item) && PyArray_IsScalar(item, Number));
}

static void put_number(call *self, PyObject *item) {
  uint64_t bits[sizeof(npy_clongdouble) / 8] = {0};
  int overflow = 0;
  if (PyLong_CheckExact(item))
    *bits = PyLong_AsLongLongAndOverflow(item, &overflow);
  else if (PyFloat_CheckExact(item))
    memcpy(bits, &((PyFloatObject *)item)->ob_fval, 8);
  else
    PyArray_ScalarAsCtype(item, bits);
  for (size_t n = 0; n < Py_ARRAY_LENGTH(bits); n++) PUT(&self->key, bits[n]);
  self->is_keyed &= !overflow;
}

/* An array that the function captured is read as it is now. A small one is copied for that. */
static value *adopt(call *self, PyObject *item) {
  if (IS_LAZY(item)) return value_of((lazy *)item);
  if (is_traceable(item) && PyArray_NBYTES((PyArrayObject *)item) <= MAX_COPIED) {
    PyObject *copy = PyArray_NewCopy((PyArrayObject *)item, NPY_KEEPORDER);
    value *leaf = copy ? new_leaf(copy) : NULL;
    if (leaf) leaf->order = order_of((PyArrayObject *)item);
    return Py_XDECREF(copy), leaf;
  }
  return (value *)HOOK("capture", "OO", self->owner, item);
}

static bool describe_array(call *self, PyObject *item) {
  int place = 0;
  while (place < self->count && self->found[place] != item) place++;
  PUT(&self->key, (uint64_t)place << 56 | (uintptr_t)Py_TYPE(item));
  self->has_selection |= IS_LAZY(item) && ((lazy *)item)->selected;
  if (place < self->count || self->has_selection) return true;
  value *adopted = place < MAX_OPERANDS ? adopt(self, item) : (value *)Py_NewRef(Py_None);
  if (!adopted || (PyObject *)adopted == Py_None) return self->is_keyed = false, succeeded(adopted);
  self->found[place] = item, self->values[self->count++] = adopted;
  return key_put_value(&self->key, adopted), true;
}

/* A number that is given by its place, at depth 0, may be data. */
static bool describe(call *self, PyObject *item, int depth) {
  if (IS_LAZY(item)) return describe_array(self, item);
  PUT(&self->key, Py_TYPE(item));
  if (is_number(item)) {
    if (depth) put_number(self, item);
  } else if (item == Py_None || PyBool_Check(item) || PyType_Check(item) ||
             PyUnicode_CheckExact(item) || PyArray_IsScalar(item, Bool)) {
    PUT(&self->key, item);
  } else if (PyArray_DescrCheck(item) && PyDataType_ISNUMBER((PyArray_Descr *)item)) {
    PUT(&self->key, ((PyArray_Descr *)item)->byteorder);
  } else if (PySlice_Check(item)) {
    PySliceObject *slice = (PySliceObject *)item;
    self->is_keyed &= slice->start == Py_None && slice->stop == Py_None && slice->step == Py_None;
  } else if ((PyTuple_Check(item) || PyList_Check(item)) && depth < NPY_MAXDIMS) {
    PUT(&self->key, Py_SIZE(item));
    self->is_keyed &= Py_SIZE(item) <= MAX_OPERANDS;
    for (Py_ssize_t n = 0; n < Py_SIZE(item); n++)
      if (!describe(self, PySequence_Fast_GET_ITEM(item, n), depth + 1)) return false;
  } else {
    return describe_array(self, item);
  }
  return true;
}

/* A step of a rule is a constant, a number's (place, dtype), or the fields of a Value. Gives None
 * for a number that does not fit. */
static value *apply_step(call *self, PyObject *step, value **values, arguments given) {
  if (!PyTuple_Check(step)) return (value *)Py_NewRef(step);
  PyObject **fields = ((PyTupleObject *)step)->ob_item;
  if (Py_SIZE(step) == 2) {
    PyObject *array =
        call_with(known.to_array, BY_PLACE(2, given.items[as_int(fields[0])], fields[1]));
    if (!array || array == Py_None) return (value *)array;
    value *leaf = new_value(known.number, 0, fields[1], 0, NULL);
    return leaf ? (leaf->data = array, leaf) : (Py_DECREF(array), NULL);
  }
  npy_intp shape[NPY_MAXDIMS];
  for (int axis = 0; axis < Py_SIZE(fields[3]); axis++) {
    const npy_intp length = as_int(PyTuple_GET_ITEM(fields[3], axis));
    shape[axis] = length < 0 ? self->key.lengths[~length] : length;
  }
  value *made = new_value(fields[0], Py_SIZE(fields[1]), fields[2], Py_SIZE(fields[3]), shape);
  for (int n = 0; made && n < made->count; n++) {
    OPERANDS(made)
    [n] = (value *)Py_NewRef(values[as_int(PyTuple_GET_ITEM(fields[1], n))]);
  }
  if (made && fields[4] != Py_None) made->quant = Py_NewRef(fields[4]), self->owner->plain = false;
  if (made) made->order = as_int(fields[5]);
  if (made && self->owner->locates && !(made->line = HOOK("current_line", "", 0))) Py_CLEAR(made);
  return made;
}

static bool compute_if_due(trace *owner, PyObject *function, PyObject *rule, value *last) {
  const bool is_in_phase = rule == owner->cut_after || !owner->cut_after;
  if (owner->steps > (is_in_phase ? FEW_STEPS : MANY_STEPS)) {
    owner->cut_after = rule;
    return compute_all(owner, "a long function is computed as it goes");
  }
  if (owner->eager || owner->unseen)
    return compute_all(owner, "code that is not followed may write to its inputs");
  if (PyTuple_GET_ITEM(rule, 2) != Py_True || owner->defers) return true;
  if (!PyBool_Check(PyTuple_GET_ITEM(rule, 1)))
    return compute_all(owner, "one call gives several results");
  return succeeded(PyObject_CallMethod((PyObject *)owner, "check", "OO", last, function));
}

/* Of the values that end at `end`. `form` says whether the last is a scalar, or else how many
 * make a tuple. */
static PyObject *results_of(trace *owner, value **end, PyObject *form) {
  if (PyBool_Check(form)) return new_lazy(owner, (value *)Py_NewRef(end[-1]), form == Py_True);
  const Py_ssize_t count = as_int(form);
  PyObject *results = PyTuple_New(count);
  for (Py_ssize_t n = 0; results && n < count; n++) {
    PyObject *each = new_lazy(owner, (value *)Py_NewRef(end[n - count]), false);
    if (!each) return Py_DECREF(results), NULL;
    PyTuple_SET_ITEM(results, n, each);
  }
  return results;
}

/* A rule has its steps, the form of its results, and whether it must run at once. */
static PyObject *apply(call *self, PyObject *function, PyObject *rule, arguments given) {
  PyObject *steps = PyTuple_GET_ITEM(rule, 0);
  trace *owner = self->owner;
  value *values[self->count + Py_SIZE(steps)], *last = NULL;
  memcpy(values, self->values, self->count * sizeof *values);
  int made = 0;
  while (made < Py_SIZE(steps) &&
         (last = apply_step(self, PyTuple_GET_ITEM(steps, made), values, given)) &&
         (PyObject *)last != Py_None)
    values[self->count + made++] = last;
  PyObject *result = made < Py_SIZE(steps) ? (PyObject *)last
                                           : results_of(owner, values + self->count + made,
                                                        PyTuple_GET_ITEM(rule, 1));
  owner->steps += made;
  for (int n = 0; n < self->count + made; n++) owner->has_large |= is_large(values[n]);
  while (made--) Py_DECREF(values[self->count + made]);
  if (result && result != Py_None && !owner->pure && !compute_if_due(owner, function, rule, last))
    Py_CLEAR(result);
  return result;
}

/* `sizes` are those of the three keys. */
static PyObject *make_rule(call *self, PyObject *function, PyObject *fallback, arguments given,
                           const size_t *sizes) {
  PyObject *operands = PyList_New(self->count), *rules = self->owner->rules;
  for (int n = 0; operands && n < self->count; n++)
    PyList_SET_ITEM(operands, n, PyTuple_Pack(2, self->found[n], self->values[n]));
  PyObject *first =
      Py_BuildValue("OOONN", self->owner, function, fallback, operands,
                    PyArray_IntTupleFromIntp(self->key.length_count, self->key.lengths));
  PyObject *entry =
      first ? call_after(PyDict_GetItemString(known.hooks, "make_rule"), BY_PLACE(1, first), given)
            : NULL;
  const long depends = entry && self->is_keyed && rules == self->owner->rules
                           ? as_int(PyTuple_GET_ITEM(entry, 0))
                           : 3;
  PyObject *bytes = depends < 3 ? key_bytes(&self->key, sizes[depends]) : NULL;
  if (bytes && PyDict_GET_SIZE(rules) > MAX_RULES) PyDict_Clear(rules);
  if (depends < 3 && (!bytes || PyDict_SetItem(rules, bytes, entry) < 0)) Py_CLEAR(entry);
  return Py_XDECREF(first), Py_XDECREF(bytes), entry;
}

/* A rule has one of three keys: with neither numbers nor lengths, with the first, or with both. */
static PyObject *by_rule(call *self, PyObject *function, PyObject *fallback, arguments given) {
  PyObject *result = NULL;
  size_t sizes[4];
  for (int level = 0; level < 4 && !result && (!level || !PyErr_Occurred()); level++) {
    for (Py_ssize_t n = 0; level == 1 && n < given.count; n++)
      if (is_number(given.items[n])) put_number(self, given.items[n]);
    if (level == 2) key_put_lengths(&self->key);
    PUT(&self->key, level), sizes[level] = self->key.size;
    PyObject *entry = level == 3       ? make_rule(self, function, fallback, given, sizes)
                      : self->is_keyed ? key_find(&self->key, self->owner->rules)
                                       : NULL;
    if (!entry) continue;
    self->owner->looked |= level > 1 && as_int(PyTuple_GET_ITEM(entry, 0)) > 1;
    PyObject *rule = PyTuple_GET_ITEM(entry, 1);
    /* A list holds the rule for a view, which of real memory NumPy takes. */
    lazy *first = given.count && IS_LAZY(given.items[0]) ? (lazy *)given.items[0] : NULL;
    const bool is_real = PyList_Check(rule) && first && first->trace->plain && !first->source &&
                         (first->value->data || is_small((PyObject *)first));
    if (PyList_Check(rule)) rule = PyList_GET_ITEM(rule, 0);
    if (is_real)
      result = on_real(self->owner, fallback == Py_None ? function : fallback, given);
    else if (PyUnicode_Check(rule))
      result = fallback == Py_None ? Py_NewRef(rule) : hand_over(fallback, rule, given);
    else if (!PyTuple_Check(rule))
      result = call_after(rule, BY_PLACE(3, (PyObject *)self->owner, function, fallback), given);
    else if ((result = apply(self, function, rule, given)) == Py_None)
      Py_CLEAR(result);
    Py_DECREF(entry);
  }
  return result;
}

/* None, or why NumPy must do the arithmetic under the np.errstate that is in force. */
static PyObject *why_errors_matter(void) {
  static PyObject *harmless;
  PyObject *state;
  if (PyContextVar_Get(known.error_state, Py_None, &state) < 0) return NULL;
  PyObject *reason = state == harmless ? Py_NewRef(Py_None) : HOOK("why_errors_matter", "", 0);
  if (reason == Py_None) Py_XSETREF(harmless, Py_NewRef(state));
  return Py_DECREF(state), reason;
}

bool is_ufunc_method(PyObject *function) {
  PyObject *owner = PyCFunction_Check(function) ? PyCFunction_GET_SELF(function) : NULL;
  return owner && Py_IS_TYPE(owner, (void *)known.ufunc_class);
}

/* np.add.reduce is a new object at each use, so its key is the ufunc and the method's code. */
static void put_function(call *self, PyObject *function) {
  const bool is_method = is_ufunc_method(function);
  if (is_method) PUT(&self->key, ((PyCFunctionObject *)function)->m_ml);
  PUT(&self->key, is_method ? PyCFunction_GET_SELF(function) : function);
}

PyObject *record(PyObject *function, PyObject *fallback, arguments given) {
  call self;
  self.owner = trace_of(given), self.count = 0, self.is_keyed = true, self.has_selection = false;
  if (current && current->registry &&
      (is_out_of(current->scope) || (PyList_GET_SIZE(known.logs) && !current->locates)) &&
      !succeeded(PyObject_CallMethod((PyObject *)current, "follow_blocks", NULL)))
    return NULL;
  PyObject *reason = !self.owner || self.owner->closed ? PyUnicode_FromString("its call has ended")
                     : self.owner->pure || !Py_TYPE(function)->tp_call ? Py_NewRef(Py_None)
                                                                       : why_errors_matter();
  if (!reason || (reason != Py_None && fallback == Py_None)) return reason;
  PyObject *result = reason == Py_None ? NULL : hand_over(fallback, reason, given);
  if ((Py_DECREF(reason), reason != Py_None)) return result;
  key_start(&self.key), PUT(&self.key, given.count);
  put_function(&self, function), put_function(&self, fallback);
  Py_ssize_t n = 0;
  for (; n < given.total; n++) {
    if (n >= given.count) PUT(&self.key, PyTuple_GET_ITEM(given.names, n - given.count));
    if (!describe(&self, given.items[n], n >= given.count)) break;
  }
  if (n == given.total)
    result = self.has_selection ? call_after(PyDict_GetItemString(known.hooks, "on_selections"),
                                             BY_PLACE(2, function, fallback), given)
                                : by_rule(&self, function, fallback, given);
  while (self.count--) Py_DECREF(self.values[self.count]);
  return key_end(&self.key), result;
}
