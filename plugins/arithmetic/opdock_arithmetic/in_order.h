/* Sums and products of floats whose operands no compiler swaps. Of two NaNs the processor returns
 * the first, so a row and a compiled pass would otherwise differ in the sign, which signbit shows.
 */

#undef IN_ORDER
#undef SUFFIX
#undef SOURCE
#if defined(__OPENCL_VERSION__) || !(defined(__x86_64__) || defined(__aarch64__))
#define IN_ORDER(name, sign, a, b) a = a sign b
#elif defined(__aarch64__)
#if OD_VALUE_BITS == 16
#define SUFFIX ".8h"
#elif OD_VALUE_BITS == 32
#define SUFFIX ".4s"
#else
#define SUFFIX ".2d"
#endif
#define IN_ORDER(name, sign, a, b) \
  __asm__("f" name " %0" SUFFIX ", %1" SUFFIX ", %2" SUFFIX : "=w"(a) : "w"(a), "w"(b))
#else
#if OD_VALUE_BITS == 32
#define SUFFIX "ps"
#else
#define SUFFIX "pd"
#endif
/* Given the choice, Clang puts an operand in memory. */
#ifdef __clang__
#define SOURCE "v"
#else
#define SOURCE "vm"
#endif
#ifdef __AVX__
#define IN_ORDER(name, sign, a, b) \
  __asm__("v" name SUFFIX " %2, %1, %0" : "=v"(a) : "v"(a), SOURCE(b))
#else
#define IN_ORDER(name, sign, a, b) __asm__(name SUFFIX " %1, %0" : "+x"(a) : "x"(b))
#endif
#endif
