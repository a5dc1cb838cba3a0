/* Numbers that are given for inputs. */
#ifndef OPDOCK_NUMBER_H
#define OPDOCK_NUMBER_H

#include "bridge.h"

/* Whether it is a bool, a float, an int that fits 64 signed bits, or a NumPy scalar of those kinds.
 */
bool number_is_plain(PyObject *object);

/* Such a number as a 0-d array, rounded as Python's path would. Returns NULL with no exception set
 * if `dtype` is no float and cannot hold it exactly. */
PyObject *number_as_array(PyObject *number, PyArray_Descr *dtype);

#endif
