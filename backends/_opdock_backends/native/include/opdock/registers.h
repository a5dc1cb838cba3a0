/* Whole registers between widths and formats, whatever the current type. Part of kernel.h.
 *
 * The ISA's header defines an OD_ISA_* macro for each step that it has instructions for. */

#ifdef OD_ISA_REGISTERS
#include OD_ISA_REGISTERS
#endif

/* A register of integers of `to_size` bytes, from as many narrower ones. */
OD_INLINE od_bytes od_extend(const void *from, int size, int to_size, bool is_signed) {
  od_bytes wide;
  if (size == to_size) return memcpy(&wide, from, sizeof wide), wide;
#ifdef OD_ISA_EXTEND
  return OD_ISA_EXTEND(from, size, to_size, is_signed);
#else
  wide = (od_bytes){0};
  memcpy(&wide, from, (size_t)(OD_VECTOR_BYTES / to_size * size));
#pragma GCC unroll 3
  for (; size < to_size; size *= 2) {
    const od_int16s x = (od_int16s)wide, x_top = is_signed ? x < 0 : x ^ x;
    const od_int32s y = (od_int32s)wide, y_top = is_signed ? y < 0 : y ^ y;
    const od_bytes z = wide, z_top = is_signed ? (od_bytes)((od_int8s)z < 0) : z ^ z;
    wide = size == 1 ? OD_SHUFFLE(z, z_top, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
           : size == 2 ? (od_bytes)OD_SHUFFLE(x, x_top, 0, 8, 1, 9, 2, 10, 3, 11)
                       : (od_bytes)OD_SHUFFLE(y, y_top, 0, 4, 1, 5);
  }
  return wide;
#endif
}

/* The low halves of two registers of integers of `size` bytes. `range` is what is known of them. */
OD_INLINE od_bytes od_halve(od_bytes a, od_bytes b, int size, od_range range) {
#ifdef OD_ISA_HALVE
  return OD_ISA_HALVE(a, b, size, range);
#else
  (void)range;
  if (size == 8) return (od_bytes)OD_SHUFFLE((od_int32s)a, (od_int32s)b, 0, 2, 4, 6);
  if (size == 4) return (od_bytes)OD_SHUFFLE((od_int16s)a, (od_int16s)b, 0, 2, 4, 6, 8, 10, 12, 14);
  return OD_SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
#endif
}

OD_INLINE od_int32s od_pick(od_int32s where, od_int32s yes, od_int32s no) {
  return (where & yes) | (~where & no);
}

/* NaN becomes `low`. */
OD_INLINE od_floats od_clamp(od_floats x, float low, float high) {
  const od_floats bottom = low + (od_floats){0}, top = high + (od_floats){0};
#ifdef OD_ISA_CLAMP
  return OD_ISA_CLAMP(x, bottom, top);
#else
  x = (od_floats)od_pick(x > bottom, (od_int32s)x, (od_int32s)bottom);
  return (od_floats)od_pick(x < top, (od_int32s)x, (od_int32s)top);
#endif
}

/* A register of float32 from as many elements of at most 32 bits. */
OD_INLINE od_floats od_load_floats(const void *from, int format) {
#ifdef OD_ISA_FROM_HALF
  if (format == OD_FORMAT_FLOAT + 2) return OD_ISA_FROM_HALF(from);
#endif
  const od_int32s bits =
      (od_int32s)od_extend(from, OD_SIZE_OF(format), 4, OD_FORMAT_IS(format, SIGNED));
  if (format == OD_FLOAT32) return (od_floats)bits;
  if (format == OD_FORMAT_UNSIGNED + 4) return __builtin_convertvector((od_uint32s)bits, od_floats);
  if (OD_FORMAT_IS(format, BOOL)) return (od_floats)((bits > 0) & 0x3f800000);
  if (!OD_IS_REAL(format)) return __builtin_convertvector(bits, od_floats);
  if (OD_FORMAT_IS(format, BFLOAT)) return (od_floats)(bits << 16);
  /* Scaling by the difference of the exponent biases also normalizes denormal halves. */
  const od_int32s magnitude = bits & 0x7fff;
  const od_int32s scaled = (od_int32s)((od_floats)(magnitude << 13) * 0x1p112f);
  return (od_floats)(scaled | ((magnitude >= 0x7c00) & 0x7f800000) | ((bits ^ magnitude) << 16));
}

/* Each lane as the bits of a 16-bit float, rounded to the nearest even. */
OD_INLINE od_bytes od_short_float_bits(od_floats x, int format) {
  const od_uint32s bits = (od_uint32s)x;
  if (OD_FORMAT_IS(format, BFLOAT))
    return (od_bytes)(((bits + 0x7fff + (bits >> 16 & 1)) | (od_uint32s)(x != x)) >> 16);
  const od_int32s magnitude = (od_int32s)x & 0x7fffffff;
  const od_int32s normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  /* In 0.5 + x the last place is that of a denormal half, so the addition does the rounding. */
  const od_int32s denormal = (od_int32s)((od_floats)magnitude + 0.5f) - 0x3f000000;
  const od_int32s special = 0x7c00 | ((magnitude > 0x7f800000) & 0x200);
  const od_int32s finite = od_pick(magnitude < (113 << 23), denormal, normal);
  return (od_bytes)((od_uint32s)od_pick(magnitude < (143 << 23), finite, special) |
                    (bits >> 16 & 0x8000));
}

OD_INLINE od_bytes od_pack_short_floats(od_floats a, od_floats b, int format) {
#ifdef OD_ISA_TO_HALF
  if (format == OD_FORMAT_FLOAT + 2) return OD_ISA_TO_HALF(a, b);
#endif
  return od_halve(od_short_float_bits(a, format), od_short_float_bits(b, format), 4,
                  OD_FITS_UNSIGNED);
}
