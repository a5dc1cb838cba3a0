#include <stdatomic.h>

#ifdef RACE
static atomic_int arrived;

/* Both parts write one element, once both are sure to be on different threads. */
static void write_first(void *out, int part) {
  atomic_fetch_add_explicit(&arrived, 1, memory_order_relaxed);
  while (atomic_load_explicit(&arrived, memory_order_relaxed) < 2) continue;
  *(od_type *)out = part;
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
