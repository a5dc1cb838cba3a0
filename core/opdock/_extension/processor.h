/* What the processor offers, and its floating-point mode. */
#ifndef OPDOCK_PROCESSOR_H
#define OPDOCK_PROCESSOR_H

#include <stdint.h>

#if defined(__x86_64__)
#include <emmintrin.h>
#elif !defined(__aarch64__)
#include <fenv.h>
#endif

enum { CACHE_LINE = 64, MAX_FEATURES = 32 };

typedef struct {
  char vendor[16];
  char model[64];
  const char *features[MAX_FEATURES];
  int feature_count;
} processor_description;

void processor_describe(processor_description *description);

/* The size past which a working set no longer stays in the last cache level. */
int64_t processor_cache_bytes(void);

/* Switches to round-to-nearest with denormals and no traps, and returns the mode to restore. */
static inline uint64_t float_mode_enter(void) {
#if defined(__x86_64__)
  enum { DEFAULT_MODE = 0x1f80, STICKY_FLAGS = 0x3f };
  const unsigned saved = _mm_getcsr();
  if ((saved & ~(unsigned)STICKY_FLAGS) != DEFAULT_MODE) _mm_setcsr(DEFAULT_MODE);
  return saved;
#elif defined(__aarch64__)
  uint64_t saved;
  __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
  if (saved) __asm__ volatile("msr fpcr, xzr" ::: "memory");
  return saved;
#else
  const int saved = fegetround();
  fesetround(FE_TONEAREST);
  return (uint64_t)saved;
#endif
}

static inline void float_mode_restore(uint64_t saved) {
#if defined(__x86_64__)
  if (_mm_getcsr() != saved) _mm_setcsr((unsigned)saved);
#elif defined(__aarch64__)
  if (saved) __asm__ volatile("msr fpcr, %0" ::"r"(saved) : "memory");
#else
  fesetround((int)saved);
#endif
}

/* Tells the core that this thread is spinning. */
static inline void processor_relax(void) {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Streaming stores are not ordered with the release that ends a part, until this. */
static inline void processor_finish_streaming(void) {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

#endif
