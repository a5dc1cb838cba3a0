/* Keys of rules, programs and verdicts, and finding them without making an object. */
#include "tracer.h"

void key_start(key *self) {
  self->words = self->first, self->room = Py_ARRAY_LENGTH(self->first);
  self->size = self->length_count = self->failed = 0;
}

void key_end(key *self) {
  if (self->words != self->first) PyMem_Free(self->words);
}

bool key_grow(key *self) {
  uint64_t *more = PyMem_New(uint64_t, 2 * self->room);
  if (more)
    memcpy(more, self->words, 8 * self->size), key_end(self), self->words = more, self->room *= 2;
  return self->failed |= !more, more;
}

void key_put_value(key *self, const value *item) {
  PUT(self, item->dtype->type_num << 16 | item->dtype->byteorder << 8 | RANK(item) << 1 |
                (item->order || item->quant));
  if (item->order || item->quant) PUT(self, item->order), PUT(self, item->quant);
  for (const npy_intp *length = item->shape; length < item->shape + RANK(item); length++) {
    int place = 0;
    while (place < self->length_count && self->lengths[place] != *length) place++;
    const bool is_listed = *length > 1 && place < MAX_LENGTHS;
    if (is_listed && place == self->length_count) self->lengths[self->length_count++] = *length;
    PUT(self, is_listed ? ~place : *length);
  }
}

void key_put_lengths(key *self) {
  for (int place = 0; place < self->length_count; place++) PUT(self, self->lengths[place]);
}

PyObject *key_bytes(key *self, size_t size) {
  return self->failed ? PyErr_NoMemory() : PyBytes_FromStringAndSize((char *)self->words, 8 * size);
}

static PyObject *recent[1024]; /* each is (table, key, entry) */

void forget_recent(void) {
  for (size_t n = 0; n < Py_ARRAY_LENGTH(recent); n++) Py_CLEAR(recent[n]);
}

/* A new reference to the entry of a dict, or NULL. A dict's own lookup takes as long as a step. */
PyObject *key_find(key *self, PyObject *table) {
  uint64_t hash = (uintptr_t)table;
  for (unsigned n = 0; n < self->size; n++) hash = (hash << 7 | hash >> 57) + self->words[n];
  PyObject **place = &recent[hash * 0x9e3779b97f4a7c15 >> 54];
  PyObject *bytes =
      *place && PyTuple_GET_ITEM(*place, 0) == table ? PyTuple_GET_ITEM(*place, 1) : NULL;
  /* Word by word: memcmp's wide loads would wait for the words that were just stored. */
  bool is_equal = bytes && (size_t)Py_SIZE(bytes) == 8 * self->size;
  for (size_t n = 0; is_equal && n < self->size; n++)
    is_equal = !memcmp(PyBytes_AS_STRING(bytes) + 8 * n, self->words + n, 8);
  if (is_equal) return Py_NewRef(PyTuple_GET_ITEM(*place, 2));
  PyObject *entry =
      (bytes = key_bytes(self, self->size)) ? Py_XNewRef(PyDict_GetItem(table, bytes)) : NULL;
  if (entry) Py_XSETREF(*place, PyTuple_Pack(3, table, bytes, entry));
  return Py_XDECREF(bytes), entry;
}
