/* What the processor offers, and its floating-point mode. */
#ifndef OPDOCK_PROCESSOR_H
#define OPDOCK_PROCESSOR_H

#include <stdint.h>

#if defined(__x86_64__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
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

/* Alternates the elements of two registers: those of their low halves, or of their high halves. */
#if defined(__x86_64__)
#define PROCESSOR_INTERLEAVES
typedef __m128i register16;
#define INTERLEAVE(bits, a, b, high) \
  (high ? _mm_unpackhi_epi##bits(a, b) : _mm_unpacklo_epi##bits(a, b))
#elif defined(__aarch64__)
#define PROCESSOR_INTERLEAVES
typedef uint8x16_t register16;
#define AS_LANES(bits, x) (__typeof__(vdupq_n_u##bits(0)))(x)
#define INTERLEAVE(bits, a, b, high)                                       \
  (register16)(high ? vzip2q_u##bits(AS_LANES(bits, a), AS_LANES(bits, b)) \
                    : vzip1q_u##bits(AS_LANES(bits, a), AS_LANES(bits, b)))
#endif

/* Streaming stores are not ordered with the release that ends a part, until this. */
static inline void processor_finish_streaming(void) {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

#endif
