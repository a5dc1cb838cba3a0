/* Everything about a call's arguments that its plan depends on, as plain words. */
#ifndef OPDOCK_CALL_KEY_H
#define OPDOCK_CALL_KEY_H

#include "bridge.h"

enum { KEY_MAX_WORDS = 96, KEY_MAX_PINNED = 32 };

typedef struct {
  bool with_shapes;
  int length;
  uint64_t words[KEY_MAX_WORDS];
  /* Objects that the words name by address; whoever keeps the key must keep these alive. */
  int pinned_count;
  PyObject *pinned[KEY_MAX_PINNED];
} call_key;

/* Names the Tensor class, and the immutable classes whose instances count by identity. The two
 * lists say which blocks of od.using and od.record are open, which a key tells apart too. */
int call_key_init(PyObject *tensor_class, PyObject *immutable_classes, PyObject *scope_in_use,
                  PyObject *logs);

/* The arguments of a vectorcall. */
typedef struct {
  PyObject *const *values;
  Py_ssize_t positional;
  PyObject *names;
} call_arguments;

/* Of a number that is given for one of the `inputs` (a tuple of names), a key has only the class.
 * Returns false, with no exception set, for arguments that a key cannot describe. */
bool call_key_build(call_key *key, call_arguments arguments, PyObject *inputs, bool with_shapes);

uint64_t call_key_hash(const call_key *key);

/* A new reference to the array inside a Tensor, or to any other object itself. */
PyObject *unwrap_tensor(PyObject *object);

#endif
