#include <stdatomic.h>

#ifdef RACE
static atomic_int written;

/* Both parts write one element, on different threads. They take turns, since ThreadSanitizer can
 * miss two writes at the same instant. Relaxed atomics order nothing, so it is still a race. */
static void write_first(void *out, int part) {
  while (atomic_load_explicit(&written, memory_order_relaxed) < part) continue;
  *(volatile od_type *)out = part;
  atomic_fetch_add_explicit(&written, 1, memory_order_relaxed);
  while (atomic_load_explicit(&written, memory_order_relaxed) < 2) continue;
}
#endif

OD_KERNEL(call) {
  od_type *out = (od_type *)call->out->data;
#if defined(RACE)
  od_parallel(call, 2, write_first, out);
#elif defined(OVERRUN)
  out[call->out->size] = 0;
#elif defined(WIDE_SHIFT)
  out[0] = 1 << call->out->size;
#endif
  return OD_OK;
}
