/* The memory of large results, kept for the next ones once NumPy frees it. */
#ifndef OPDOCK_RECYCLING_H
#define OPDOCK_RECYCLING_H

#include "bridge.h"

/* Call once. Returns non-zero on failure. */
int recycling_init(void);

/* The most bytes that are kept. It starts at 0. */
void recycling_set_bound(int64_t bytes);

/* Until recycling_leave, which takes what this returns, a new array of so many bytes gets such
 * memory. Small ones are left alone, one that is too large empties the pool, and a program that has
 * an allocator of its own keeps it. `beside` is an input with elements of the same size, or NULL.
 */
PyObject *recycling_enter(int64_t bytes, const void *beside);
void recycling_leave(PyObject *entered);

#endif
