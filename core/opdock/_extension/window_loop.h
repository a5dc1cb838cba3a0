/* The loop of elementwise kernels: strides, broadcasting, byte order and threads. */
#ifndef OPDOCK_WINDOW_LOOP_H
#define OPDOCK_WINDOW_LOOP_H

#include "opdock/abi.h"

/* Call once, before any loop. */
void window_loop_init(void);

/* Covers call->out with rows. No thread gets fewer than `min_workload` elements. */
od_status window_loop(const od_call *call, od_row_function *function, int64_t min_workload);

#endif
