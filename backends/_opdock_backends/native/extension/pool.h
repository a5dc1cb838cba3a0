/* The thread pool. */
#ifndef OPDOCK_POOL_H
#define OPDOCK_POOL_H

#include "opdock/abi.h"

enum { POOL_MAX_THREADS = 1024 };

/* Call once. Returns non-zero on failure. */
int pool_init(void);

/* The number of threads, the caller included. Workers start when first needed. */
void pool_resize(int threads);

/* Keeps calls from this thread off the pool, or lets them on again. Returns the previous state. */
bool pool_set_serial(bool serial);

/* How many threads a call from this thread may use. */
int pool_threads(void);

/* Into how many pieces so many threads should cut work on so many bytes. A long call is cut finer
 * than one for each thread, so that a core which is slow or busy holds up less. */
int pool_pieces(int threads, int64_t bytes);

/* Runs every part and waits. If another call has the pool, this thread runs them all itself. */
void pool_run(int parts, od_task *task, void *context);

/* Starts a thread that nobody waits for, and tells whether it could. */
bool pool_detach(void *(*function)(void *), void *argument);

/* In nanoseconds. */
int64_t pool_clock(void);

#endif
