/* Types and arithmetic for the current element type. It precedes each source of a program. */

/* A product and a sum round apart, as on the CPU, unless the source writes od_fma. */
#pragma OPENCL FP_CONTRACT OFF

#undef OD_SIGNED_TYPE
#undef OD_VALUE_BITS
#undef OD_VALUE_IS_FLOAT
#undef OD_VALUE_FORMAT
#undef OD_ELEMENTWISE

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

/* What an element is computed in. */
#if OD_IS_QUANTIZED || (OD_IS_FLOAT && OD_BITS == 16)
#define OD_VALUE_BITS 32
#define OD_VALUE_IS_FLOAT 1
#define OD_VALUE_FORMAT OD_FLOAT32
typedef float od_value;
#else
#define OD_VALUE_BITS OD_BITS
#define OD_VALUE_IS_FLOAT OD_IS_FLOAT
#define OD_VALUE_FORMAT OD_FORMAT
typedef od_type od_value;
#endif
typedef od_value od_vec;

OD_INLINE od_value od_decode(od_type stored) {
#if OD_IS_FLOAT && OD_BITS == 16
  return od_float_of(od_convert_element(stored, OD_FORMAT, OD_FLOAT32));
#elif OD_IS_BOOL
  return stored ? 0xff : 0;
#else
  return stored;
#endif
}

OD_INLINE od_type od_encode(od_value value) {
#if OD_IS_FLOAT && OD_BITS == 16
  return od_convert_float(value, OD_FORMAT);
#elif OD_IS_QUANTIZED
  return (od_type)(int)rint(fmin(fmax(value, (float)OD_LOWEST), (float)OD_HIGHEST));
#elif OD_IS_BOOL
  return value != 0;
#else
  return value;
#endif
}

#if OD_IS_FLOAT || OD_IS_QUANTIZED
/* NaN wins and -0 < +0. */
#if defined(OD_HAS_NAN_EXTREMES) && OD_VALUE_BITS == 32
OD_INLINE od_value od_min(od_value a, od_value b) {
  __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
OD_INLINE od_value od_max(od_value a, od_value b) {
  __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#else
OD_INLINE od_value od_min(od_value a, od_value b) {
  return a < b || isnan(a) || (a == b && signbit(a)) ? a : b;
}
OD_INLINE od_value od_max(od_value a, od_value b) {
  return a > b || isnan(a) || (a == b && !signbit(a)) ? a : b;
}
#endif
OD_INLINE od_value od_abs(od_value x) { return fabs(x); }
#if OD_VALUE_BITS == 32
OD_INLINE od_value od_div(od_value a, od_value b) { return od_float_quotient(a, b); }
OD_INLINE od_value od_sqrt(od_value x) { return od_float_root(x); }
#else
OD_INLINE od_value od_div(od_value a, od_value b) { return a / b; }
OD_INLINE od_value od_sqrt(od_value x) { return sqrt(x); }
#endif
OD_INLINE od_value od_fma(od_value a, od_value b, od_value c) { return fma(a, b, c); }
OD_INLINE od_value od_round_even(od_value x) { return rint(x); }
OD_INLINE od_value od_round_down(od_value x) { return floor(x); }
OD_INLINE od_value od_round_up(od_value x) { return ceil(x); }
OD_INLINE od_value od_round_to_zero(od_value x) { return trunc(x); }
#else
OD_INLINE od_value od_min(od_value a, od_value b) { return min(a, b); }
OD_INLINE od_value od_max(od_value a, od_value b) { return max(a, b); }
OD_INLINE od_value od_abs(od_value x) { return od_as_type(abs(x)); }
/* Only unsigned arithmetic is defined to wrap, and 1u keeps narrow types from turning into int. */
OD_INLINE od_value od_add_wrap(od_value a, od_value b) {
  return od_as_type((od_unsigned)(od_as_unsigned(a) + od_as_unsigned(b)));
}
OD_INLINE od_value od_sub_wrap(od_value a, od_value b) {
  return od_as_type((od_unsigned)(od_as_unsigned(a) - od_as_unsigned(b)));
}
OD_INLINE od_value od_mul_wrap(od_value a, od_value b) {
  return od_as_type((od_unsigned)(1u * od_as_unsigned(a) * od_as_unsigned(b)));
}
OD_INLINE od_value od_mul_high(od_value a, od_value b) {
  return od_as_type(mul_hi(od_as_unsigned(a), od_as_unsigned(b)));
}
OD_INLINE od_value od_add_sat(od_value a, od_value b) { return add_sat(a, b); }
OD_INLINE od_value od_sub_sat(od_value a, od_value b) { return sub_sat(a, b); }
#endif

OD_INLINE od_type od_lane(od_chunk chunk, int lane) {
  return od_as_type((od_unsigned)od_word_in(chunk, lane, OD_BITS / 8));
}

OD_INLINE od_chunk od_chunk_of(const od_type *lanes) {
  od_word words[OD_CHUNK_LANES];
#pragma unroll
  for (int lane = 0; lane < OD_CHUNK_LANES; lane++) words[lane] = od_as_unsigned(lanes[lane]);
  return od_chunk_of_words(words, OD_CHUNK_LANES, OD_BITS / 8);
}

OD_INLINE od_chunk od_load_chunk(global const od_type *first, long stride) {
  return od_read_lanes((global const uchar *)first, stride, OD_CHUNK_LANES, OD_BITS / 8);
}

OD_INLINE void od_store_chunk(global od_type *first, long stride, od_chunk chunk) {
  od_write_lanes((global uchar *)first, stride, OD_CHUNK_LANES, OD_BITS / 8, chunk);
}

/* OD_ELEMENTWISE(a, b) { return a + b; } defines a kernel by its arithmetic on one od_value of
 * each input. `params` is in scope. OpenCL C 1.2 has no variadic macros. */
#define OD_APPLY(a, b, c, d)                                                           \
  OD_INLINE od_value OD_NAME(od_apply)(od_value a, od_value b, od_value c, od_value d, \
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
