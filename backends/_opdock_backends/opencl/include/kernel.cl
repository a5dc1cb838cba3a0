/* What every OpenCL source can use, whatever its type. A program has this once, and element.cl for
 * each source. The names mean what they do in a micro-kernel, but for one element, not a vector. */

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* `#pragma unroll` is a hint for GPUs; a compiler for CPUs need not apologize for ignoring it. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define OD_PASTE_(a, b) a##b
#define OD_PASTE(a, b) OD_PASTE_(a, b)
/* In a program of several sources, OD_DTYPE tells them apart. */
#ifdef OD_SEVERAL_SOURCES
#define OD_NAME(name) OD_PASTE(name##_, OD_DTYPE)
#else
#define OD_NAME(name) name
#endif
#define OD_INLINE static inline __attribute__((always_inline, unused))

/* OD_KERNEL void name(...) defines a kernel. Every group has OD_GROUP_SIZE work-items, which is a
 * power of two. */
#define OD_KERNEL kernel __attribute__((reqd_work_group_size(OD_GROUP_SIZE, 1, 1)))

typedef struct {
  long i64;
#ifdef cl_khr_fp64
  double f64;
#else
  ulong no_f64;
#endif
  float f32;
} od_param;

#include <opdock/formats.h>

#define od_type OD_NAME(od_type)
#define od_signed OD_NAME(od_signed)
#define od_unsigned OD_NAME(od_unsigned)
#define od_value OD_NAME(od_value)
#define od_vec OD_NAME(od_vec)
#define od_decode OD_NAME(od_decode)
#define od_encode OD_NAME(od_encode)
#define od_min OD_NAME(od_min)
#define od_max OD_NAME(od_max)
#define od_abs OD_NAME(od_abs)
#define od_div OD_NAME(od_div)
#define od_sqrt OD_NAME(od_sqrt)
#define od_fma OD_NAME(od_fma)
#define od_round_even OD_NAME(od_round_even)
#define od_round_down OD_NAME(od_round_down)
#define od_round_up OD_NAME(od_round_up)
#define od_round_to_zero OD_NAME(od_round_to_zero)
#define od_add_wrap OD_NAME(od_add_wrap)
#define od_sub_wrap OD_NAME(od_sub_wrap)
#define od_mul_wrap OD_NAME(od_mul_wrap)
#define od_mul_high OD_NAME(od_mul_high)
#define od_add_sat OD_NAME(od_add_sat)
#define od_sub_sat OD_NAME(od_sub_sat)

#define od_as_type(x) OD_PASTE(as_, OD_TYPE)(x)
#define od_as_signed(x) OD_PASTE(as_, OD_SIGNED_TYPE)(x)
#define od_as_unsigned(x) OD_PASTE(as_u, OD_SIGNED_TYPE)(x)
#define od_splat(value) ((od_value)(value))
#define od_select(where, yes, no) ((where) != 0 ? (yes) : (no))
#define od_truth(where) od_select(where, od_splat(OD_IS_BOOL ? -1 : 1), od_splat(0))

#include "division.cl"
#include "views.cl"
#include "chunks.cl"
#include "group.cl"
