/* The bits of values. Part of math.h.
 *
 * od_bits is unsigned and od_ints is signed, with a lane for each of od_vec's. Arithmetic on
 * od_bits wraps in both languages. In OpenCL they have 32 bits at least, since narrower operands
 * would be promoted to int, whose overflow is undefined. */

#define od_bits OD_NAME(od_bits)
#define od_ints OD_NAME(od_ints)

#ifdef __OPENCL_VERSION__
#if OD_VALUE_BITS == 64
typedef ulong od_bits;
typedef long od_ints;
#else
typedef uint od_bits;
typedef int od_ints;
#endif
#else
typedef OD_VECTOR_OF(OD_PASTE3(uint, OD_VALUE_BITS, _t)) od_bits;
typedef od_mask od_ints;
#endif

#define od_to_bits OD_NAME(od_to_bits)
#define od_from_bits OD_NAME(od_from_bits)
#define od_to_ints OD_NAME(od_to_ints)
#define od_from_ints OD_NAME(od_from_ints)

#ifndef __OPENCL_VERSION__
OD_INLINE od_bits od_to_bits(od_vec x) { return (od_bits)x; }
OD_INLINE od_vec od_from_bits(od_bits bits) { return (od_vec)bits; }
#elif !OD_VALUE_IS_FLOAT
OD_INLINE od_bits od_to_bits(od_vec x) { return od_as_unsigned(x); }
OD_INLINE od_vec od_from_bits(od_bits bits) { return od_as_type((od_unsigned)bits); }
#elif OD_VALUE_BITS == 64
OD_INLINE od_bits od_to_bits(od_vec x) { return as_ulong(x); }
OD_INLINE od_vec od_from_bits(od_bits bits) { return as_double(bits); }
#else
OD_INLINE od_bits od_to_bits(od_vec x) { return as_uint(x); }
OD_INLINE od_vec od_from_bits(od_bits bits) { return as_float(bits); }
#endif

/* By value. A float is cut toward zero, and must fit. */
#ifdef __OPENCL_VERSION__
OD_INLINE od_ints od_to_ints(od_vec x) { return (od_ints)x; }
OD_INLINE od_vec od_from_ints(od_ints whole) { return (od_vec)whole; }
#else
OD_INLINE od_ints od_to_ints(od_vec x) { return __builtin_convertvector(x, od_ints); }
OD_INLINE od_vec od_from_ints(od_ints whole) { return __builtin_convertvector(whole, od_vec); }
#endif

/* Whether a comparison holds in any lane. It keeps rare cases off the usual path. */
#ifdef __OPENCL_VERSION__
#define od_any(mask) ((mask) != 0)
#endif

/* A float literal, such as 0.1, at the precision of od_value and in every lane. A bare literal is
 * a double, which a vector of floats refuses and which some OpenCL devices lack. */
#define od_constant(literal) od_splat(OD_PASTE(OD_LITERAL_, OD_VALUE_BITS)(literal))
#define OD_LITERAL_16(literal) literal##f
#define OD_LITERAL_32(literal) literal##f
#define OD_LITERAL_64(literal) literal
