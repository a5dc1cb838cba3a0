/* Vector types and arithmetic for the current element type. Included once for each type.
 *
 * od_type is how an element is stored and od_value is what it is computed in. The ISA's header
 * defines an OD_ISA_* macro for each step that it has an instruction for; the portable code here
 * does the rest, and gives the same bits. */

#undef OD_VALUE_BITS
#undef OD_VALUE_IS_FLOAT
#undef OD_IS_WIDENED
#undef OD_VALUE_FORMAT

typedef OD_TYPE od_type;

#if defined(OD_FLOAT_BITS) && OD_IS_FLOAT
#define OD_VALUE_BITS OD_BITS
#define OD_VALUE_IS_FLOAT 0
typedef OD_PASTE3(int, OD_BITS, _t) od_value;
#elif OD_FRACTION_BITS == 10 && defined(OD_NATIVE_HALF) && \
    defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define OD_VALUE_BITS 16
#define OD_VALUE_IS_FLOAT 1
typedef _Float16 od_value;
#elif OD_IS_QUANTIZED || (OD_IS_FLOAT && OD_BITS == 16)
#define OD_VALUE_BITS 32
#define OD_VALUE_IS_FLOAT 1
typedef float od_value;
#else
#define OD_VALUE_BITS OD_BITS
#define OD_VALUE_IS_FLOAT OD_IS_FLOAT
typedef od_type od_value;
#endif
#define OD_IS_WIDENED (OD_VALUE_BITS != OD_BITS)
#define OD_VALUE_FORMAT (OD_IS_WIDENED ? OD_FLOAT32 : OD_FORMAT)

typedef OD_VECTOR_OF(od_value) od_vec;
typedef OD_VECTOR_OF(OD_PASTE3(int, OD_VALUE_BITS, _t)) od_mask;

#undef OD_ISA_ANY
#undef OD_ISA_ANY_ABOVE
#undef OD_ISA_ANY_UNUSUAL
#undef OD_ISA_MIN
#undef OD_ISA_MAX
#undef OD_ISA_ADD_SAT
#undef OD_ISA_SUB_SAT
#undef OD_ISA_MUL
#undef OD_ISA_MUL_HIGH
#undef OD_ISA_MUL_HALVES
#undef OD_ISA_SQRT
#undef OD_ISA_FMA
#undef OD_ISA_IF_LESS
#undef OD_ISA_IF_GREATER
#undef OD_ISA_ROUND_EVEN
#undef OD_ISA_ROUND_DOWN
#undef OD_ISA_ROUND_UP
#undef OD_ISA_ROUND_TO_ZERO
#undef OD_ISA_NARROW
#undef OD_ISA_GET_HALF
#undef OD_ISA_PUT_HALF
#undef OD_ISA_STREAM
#ifdef OD_ISA_HEADER
#include OD_ISA_HEADER
#endif

/* Subtracting zero keeps the sign of -0, which adding it would lose. */
OD_INLINE od_vec od_splat(od_value value) { return value - (od_vec){0}; }

/* A comparison of two od_vec gives a mask; `where` picks `yes` in the lanes where it held. */
OD_INLINE od_vec OD_NAME(od_blend)(od_mask where, od_vec yes, od_vec no) {
  return (od_vec)((where & (od_mask)yes) | (~where & (od_mask)no));
}

OD_INLINE od_vec OD_NAME(od_truth_of)(od_mask where) {
#if OD_IS_BOOL || (defined(OD_MASKS) && OD_OUT_IS_BOOL)
  return (od_vec)where;
#else
  return od_select(where, od_splat(1), od_splat(0));
#endif
}

OD_INLINE bool OD_NAME(od_any_lane)(od_mask mask) {
#ifdef OD_ISA_ANY
  return OD_ISA_ANY(mask);
#else
  typedef OD_VECTOR_OF(uint64_t) words;
  uint64_t any = 0;
  for (int word = 0; word < OD_VECTOR_BYTES / 8; word++) any |= ((words)mask)[word];
  return any;
#endif
}

/* Whether the compiler knows all lanes to hold one value, as a bound in a compiled pass often does.
 * Elsewhere asking would only slow the build. */
OD_INLINE bool OD_NAME(od_is_known)(od_vec x __attribute__((unused))) {
#ifdef OD_LOOP_NARROWEST
  const od_mask bits = (od_mask)x, others = bits ^ bits[0];
  typedef OD_VECTOR_OF(uint64_t) words;
  uint64_t any = 0;
#pragma GCC unroll 8
  for (int word = 0; word < OD_VECTOR_BYTES / 8; word++) any |= ((words)others)[word];
  return __builtin_constant_p(bits[0]) && __builtin_constant_p(any) && !any;
#else
  return false;
#endif
}

#if OD_VALUE_IS_FLOAT
#include "floats.h"
#else
#include "integers.h"
#endif
#include "memory.h"
#include "row.h"
