/* What every OpenCL source can use. The names mean what they do in a micro-kernel, but for one
 * element instead of a vector. */

/* A fused multiply-add rounds once where the CPU rounds twice. */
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
#define OD_NAME(name) name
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

/* How an element is stored, and the integers of that width. */
typedef OD_TYPE od_type;
#if OD_BITS == 8
#define OD_SIGNED_TYPE char
#elif OD_BITS == 16
#define OD_SIGNED_TYPE short
#elif OD_BITS == 32
#define OD_SIGNED_TYPE int
#else
#define OD_SIGNED_TYPE long
#endif
typedef OD_SIGNED_TYPE od_signed;
typedef OD_PASTE(u, OD_SIGNED_TYPE) od_unsigned;
#define od_as_type(x) OD_PASTE(as_, OD_TYPE)(x)
#define od_as_signed(x) OD_PASTE(as_, OD_SIGNED_TYPE)(x)
#define od_as_unsigned(x) OD_PASTE(as_u, OD_SIGNED_TYPE)(x)

/* What an element is computed in. */
#if OD_IS_QUANTIZED || (OD_IS_FLOAT && OD_BITS == 16)
#define OD_VALUE_BITS 32
#define OD_VALUE_IS_FLOAT 1
typedef float od_value;
#else
#define OD_VALUE_BITS OD_BITS
#define OD_VALUE_IS_FLOAT OD_IS_FLOAT
typedef od_type od_value;
#endif
typedef od_value od_vec;

#ifdef POCL_DEVICE_ADDRESS_BITS
/* In a kernel with barriers, PoCL 3.0 loses a private variable whose address goes to vload_half or
 * vstore_half. So there the conversions are done on the bits, as in the portable C. */
OD_INLINE float od_from_half(ushort stored) {
  const uint size = stored & 0x7fff, rebias = size >= 0x7c00 ? 224 : 112;
  const uint bits = size < 0x400 ? as_uint(size * 0x1p-24f) : (size << 13) + (rebias << 23);
  return as_float(bits | (uint)(stored & 0x8000) << 16);
}

OD_INLINE ushort od_to_half(float value) {
  const uint size = as_uint(value) & 0x7fffffff;
  const uint denormal = as_uint(as_float(size) + 0.5f) - as_uint(0.5f);
  const uint normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const uint bits = size > 0x7f800000 ? 0x7e00 : size < 113 << 23 ? denormal : min(normal, 0x7c00u);
  return bits | (as_uint(value) >> 16 & 0x8000);
}
#else
/* These two need no cl_khr_fp16. */
OD_INLINE float od_from_half(ushort stored) { return vload_half(0, (const half *)&stored); }

OD_INLINE ushort od_to_half(float value) {
  ushort stored;
  vstore_half_rte(value, 0, (half *)&stored);
  return stored;
}
#endif

OD_INLINE od_value od_decode(od_type stored) {
#if OD_IS_FLOAT && OD_BITS == 16
  return od_from_half(stored);
#elif OD_IS_BOOL
  return stored ? 0xff : 0;
#else
  return stored;
#endif
}

OD_INLINE od_type od_encode(od_value value) {
#if OD_IS_FLOAT && OD_BITS == 16
  return od_to_half(value);
#elif OD_IS_QUANTIZED
  return (od_type)(int)rint(fmin(fmax(value, (float)OD_LOWEST), (float)OD_HIGHEST));
#elif OD_IS_BOOL
  return value != 0;
#else
  return value;
#endif
}

#define od_splat(value) ((od_value)(value))
#define od_select(where, yes, no) ((where) ? (yes) : (no))

#if OD_IS_FLOAT || OD_IS_QUANTIZED
/* NaN wins and -0 < +0. */
OD_INLINE od_value od_min(od_value a, od_value b) {
  return a < b || isnan(a) || (a == b && signbit(a)) ? a : b;
}
OD_INLINE od_value od_max(od_value a, od_value b) {
  return a > b || isnan(a) || (a == b && !signbit(a)) ? a : b;
}
OD_INLINE od_value od_abs(od_value x) { return fabs(x); }
OD_INLINE od_value od_sqrt(od_value x) { return sqrt(x); }
OD_INLINE od_value od_round_even(od_value x) { return rint(x); }
OD_INLINE od_value od_round_down(od_value x) { return floor(x); }
OD_INLINE od_value od_round_up(od_value x) { return ceil(x); }
#else
OD_INLINE od_value od_min(od_value a, od_value b) { return min(a, b); }
OD_INLINE od_value od_max(od_value a, od_value b) { return max(a, b); }
OD_INLINE od_value od_abs(od_value x) { return od_as_type(abs(x)); }
OD_INLINE od_value od_add_sat(od_value a, od_value b) { return add_sat(a, b); }
OD_INLINE od_value od_sub_sat(od_value a, od_value b) { return sub_sat(a, b); }
#endif

/* The layout of a strided array; a View argument gives a pointer and one of these. The innermost
 * axis comes first, and everything counts in elements. */
typedef struct {
  long offset;
  long rank;
  struct {
    ulong extent;
    long stride;
    ulong reciprocal; /* (2^64 - 1) / extent: GPUs have no divide instruction */
  } axes[OD_VIEW_AXES];
} od_view;

OD_INLINE ulong od_divide(ulong number, ulong extent, ulong reciprocal) {
  const ulong quotient = mul_hi(number, reciprocal);
  return quotient + (number - quotient * extent >= extent);
}

/* Where the element at a row-major position lies. */
OD_INLINE long od_offset(const od_view *view, ulong position) {
  long offset = view->offset;
#pragma unroll
  for (int axis = 0; axis < OD_VIEW_AXES; axis++) {
    if (axis + 1 == view->rank) return offset + (long)position * view->axes[axis].stride;
    const ulong extent = view->axes[axis].extent;
    const ulong quotient = od_divide(position, extent, view->axes[axis].reciprocal);
    offset += (long)(position - quotient * extent) * view->axes[axis].stride;
    position = quotient;
  }
  return offset;
}

/* Sixteen bytes of elements: the size at which loads and stores reach memory speed. */
#define OD_CHUNK_LANES (128 / OD_BITS)
typedef uint4 od_chunk;

/* Lanes move in and out by whole words. Through a union, bytes took half as long again on an H200.
 */
OD_INLINE od_type od_lane(od_chunk chunk, int lane) {
  const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
#if OD_BITS == 64
  return od_as_type((uint2)(words[2 * lane], words[2 * lane + 1]));
#else
  return od_as_type((od_unsigned)(words[lane * OD_BITS / 32] >> lane * OD_BITS % 32));
#endif
}

OD_INLINE od_chunk od_chunk_of(const od_type *lanes) {
#if OD_BITS == 8
#define OD_WORD(n) \
  as_uint(         \
      (OD_PASTE(OD_TYPE, 4))(lanes[4 * n], lanes[4 * n + 1], lanes[4 * n + 2], lanes[4 * n + 3]))
#elif OD_BITS == 16
#define OD_WORD(n) as_uint((OD_PASTE(OD_TYPE, 2))(lanes[2 * n], lanes[2 * n + 1]))
#elif OD_BITS == 32
#define OD_WORD(n) as_uint(lanes[n])
#else
#define OD_WORD(n) (uint)(as_ulong(lanes[n / 2]) >> n % 2 * 32)
#endif
  return (od_chunk)(OD_WORD(0), OD_WORD(1), OD_WORD(2), OD_WORD(3));
}

/* vload16 and its like assume no alignment, and ran at a quarter of the speed on an H200. */
OD_INLINE bool od_is_chunk(global const od_type *first, long stride) {
  return stride == 1 && (size_t)first % sizeof(od_chunk) == 0;
}

OD_INLINE od_chunk od_load_chunk(global const od_type *first, long stride) {
  if (od_is_chunk(first, stride)) return *(global const od_chunk *)first;
  od_type lanes[OD_CHUNK_LANES];
  if (stride == 0) {
    const od_type repeated = *first;
#pragma unroll
    for (int lane = 0; lane < OD_CHUNK_LANES; lane++) lanes[lane] = repeated;
    return od_chunk_of(lanes);
  }
#pragma unroll
  for (int lane = 0; lane < OD_CHUNK_LANES; lane++) lanes[lane] = first[lane * stride];
  return od_chunk_of(lanes);
}

OD_INLINE void od_store_chunk(global od_type *first, long stride, od_chunk chunk) {
  if (od_is_chunk(first, stride)) {
    *(global od_chunk *)first = chunk;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < OD_CHUNK_LANES; lane++) first[lane * stride] = od_lane(chunk, lane);
}

#define OD_SCAN_SEGMENT (OD_GROUP_SIZE < 16 ? OD_GROUP_SIZE : 16)
#define OD_SCAN_SEGMENTS (OD_GROUP_SIZE / OD_SCAN_SEGMENT)
/* The length of the `local uint` array that od_group_scan needs. */
#define OD_SCAN_SCRATCH (OD_GROUP_SIZE + OD_SCAN_SEGMENTS)

/* The sum of `value` over the work-items before this one; `total` gets that over all. The whole
 * group must call it, outside any `if` and before any `return`: PoCL 3.0 miscompiles what follows
 * a conditional barrier. Each segment has one spare slot, for its sum and against bank conflicts.
 */
OD_INLINE uint od_group_scan(uint value, local uint *scratch, uint *total) {
  const uint item = get_local_id(0), segment = item / OD_SCAN_SEGMENT;
  scratch[item + segment] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < OD_SCAN_SEGMENTS) {
    local uint *slots = scratch + item * (OD_SCAN_SEGMENT + 1);
    uint sum = 0;
    for (int slot = 0; slot < OD_SCAN_SEGMENT; slot++) {
      const uint next = slots[slot];
      slots[slot] = sum;
      sum += next;
    }
    slots[OD_SCAN_SEGMENT] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint before = scratch[item + segment], all = 0;
  for (uint other = 0; other < OD_SCAN_SEGMENTS; other++) {
    const uint sum = scratch[other * (OD_SCAN_SEGMENT + 1) + OD_SCAN_SEGMENT];
    before += other < segment ? sum : 0;
    all += sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  *total = all;
  return before;
}

/* OD_ELEMENTWISE(a, b) { return a + b; } defines a kernel by its arithmetic on one od_value of
 * each input. `params` is in scope. OpenCL C 1.2 has no variadic macros. */
#define OD_APPLY(a, b, c, d)                                                  \
  OD_INLINE od_value od_apply(od_value a, od_value b, od_value c, od_value d, \
                              const od_params *params)
#if OD_INPUTS == 1
#define OD_ELEMENTWISE(a) OD_APPLY(a, od_b, od_c, od_d)
#elif OD_INPUTS == 2
#define OD_ELEMENTWISE(a, b) OD_APPLY(a, b, od_c, od_d)
#elif OD_INPUTS == 3
#define OD_ELEMENTWISE(a, b, c) OD_APPLY(a, b, c, od_d)
#elif OD_INPUTS == 4
#define OD_ELEMENTWISE(a, b, c, d) OD_APPLY(a, b, c, d)
#endif
