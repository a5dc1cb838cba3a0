/* Asks the processor itself: /proc/cpuinfo describes the host, not an emulator's guest. */
#include "processor.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void add_feature(processor_description *description, bool present, const char *name) {
  if (present) description->features[description->feature_count++] = name;
}

#if defined(__x86_64__)
#include <cpuid.h>

static void describe(processor_description *description) {
  unsigned words[12] = {0}, highest, unused, basic = 0, extended = 0;
  __get_cpuid(0, &highest, &words[0], &words[2], &words[1]);
  memcpy(description->vendor, words, 12);
  memset(words, 0, sizeof words);
  for (unsigned leaf = 0; leaf < 3; leaf++) {
    unsigned *part = words + 4 * leaf;
    __get_cpuid(0x80000002 + leaf, part, part + 1, part + 2, part + 3);
  }
  memcpy(description->model, words, sizeof words);

  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  /* Wide registers are usable only if the operating system saves them. */
  unsigned saved_state = 0;
  if (basic & bit_OSXSAVE) __asm__("xgetbv" : "=a"(saved_state), "=d"(unused) : "c"(0));
  const bool ymm = (saved_state & 0x06) == 0x06, zmm = (saved_state & 0xe6) == 0xe6;

  add_feature(description, basic & bit_SSE4_1, "sse4.1");
  add_feature(description, basic & bit_SSE4_2, "sse4.2");
  add_feature(description, basic & bit_POPCNT, "popcnt");
  add_feature(description, ymm && (basic & bit_AVX), "avx");
  add_feature(description, ymm && (basic & bit_F16C), "f16c");
  add_feature(description, ymm && (basic & bit_FMA), "fma");
  add_feature(description, ymm && (extended & bit_AVX2), "avx2");
  add_feature(description, zmm && (extended & bit_AVX512F), "avx512f");
  add_feature(description, zmm && (extended & bit_AVX512BW), "avx512bw");
  add_feature(description, zmm && (extended & bit_AVX512DQ), "avx512dq");
  add_feature(description, zmm && (extended & bit_AVX512VL), "avx512vl");
}

#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>

static void describe(processor_description *description) {
  const unsigned long capabilities = getauxval(AT_HWCAP);
  add_feature(description, capabilities & HWCAP_ASIMD, "asimd");
  add_feature(description, capabilities & HWCAP_FPHP, "fphp");
  add_feature(description, capabilities & HWCAP_ASIMDHP, "asimdhp");
  if (!(capabilities & HWCAP_CPUID)) return;
  uint64_t identity;
  __asm__("mrs %0, midr_el1" : "=r"(identity));
  const unsigned maker = (identity >> 24) & 0xff, part = (identity >> 4) & 0xfff;
  if (maker == 'A')
    strcpy(description->vendor, "Arm");
  else
    snprintf(description->vendor, sizeof description->vendor, "0x%02x", maker);
  snprintf(description->model, sizeof description->model, "AArch64 part 0x%03x", part);
}

#else

static void describe(processor_description *description) {
#ifdef __aarch64__
  add_feature(description, true, "asimd");
#endif
  (void)description;
}

#endif

void processor_describe(processor_description *description) {
  memset(description, 0, sizeof *description);
  describe(description);
}

int64_t processor_cache_bytes(void) {
  /* Servers report the sum of caches that one core cannot reach, or that other tenants fill. */
  const int64_t most = 32 << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
  const int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (reported > 0 && reported < most) return reported;
#endif
  return most;
}
