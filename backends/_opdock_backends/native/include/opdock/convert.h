/* Converting a few registers of elements by the default rules of a cast. Part of kernel.h.
 *
 * Formats and counts are constants, so each loop unrolls and each array stays in registers. */

#define OD_EACH(index, count) _Pragma("GCC unroll 8") for (int index = 0; index < (count); index++)

/* The most registers that a step has of one operand: eight bytes for each of a register's. */
#define OD_MAX_STEP_REGISTERS 8

/* Halves integers in place, from `size` bytes down to `to_size`. */
OD_INLINE void od_narrow_registers(od_bytes *x, int lanes, int size, int to_size, od_range range) {
#define OD_NARROW_FROM(bytes)                                                              \
  if (size >= bytes && to_size < bytes) OD_EACH(index, lanes *bytes / 2 / OD_VECTOR_BYTES) \
  x[index] = od_halve(x[2 * index], x[2 * index + 1], bytes, range)
  OD_NARROW_FROM(8);
#ifdef OD_ISA_QUARTER
  if (size >= 4 && to_size == 1) {
    OD_EACH(index, lanes / OD_VECTOR_BYTES) x[index] = OD_ISA_QUARTER(x + 4 * index, range);
    return;
  }
#endif
  OD_NARROW_FROM(4);
  OD_NARROW_FROM(2);
}

/* All ones in each lane that is zero. */
OD_INLINE od_bytes od_zero_lanes(od_bytes x, int format) {
  if (format == OD_FLOAT32) return (od_bytes)((od_floats)x == 0);
  if (format == OD_FLOAT64) return (od_bytes)((od_doubles)x == 0);
  if (OD_IS_REAL(format)) return (od_bytes)(((od_int16s)x & 0x7fff) == 0);
  const int size = OD_SIZE_OF(format);
  return size == 1   ? (od_bytes)(x == 0)
         : size == 2 ? (od_bytes)((od_int16s)x == 0)
         : size == 4 ? (od_bytes)((od_int32s)x == 0)
                     : (od_bytes)((od_int64s)x == 0);
}

/* To an integer format that int32 holds: toward zero, saturated, and with NaN as 0, once narrowed.
 */
OD_INLINE od_bytes od_saturate(od_floats x, int to) {
  const bool is_signed = OD_FORMAT_IS(to, SIGNED), wide = OD_SIZE_OF(to) == 4;
#ifdef OD_ISA_FOR_PACKING
  if (!is_signed) return OD_ISA_FOR_PACKING(x, (float)od_highest_of(to));
#endif
  const float low = is_signed ? (float)(od_signed_word)~od_highest_of(to) : 0;
  const od_floats number = is_signed ? (od_floats)((od_int32s)x & (x == x)) : x;
  const od_floats clamped = od_clamp(number, low, wide ? 0x1.fffffep30f : (float)od_highest_of(to));
  const od_int32s whole = __builtin_convertvector(clamped, od_int32s);
  return (od_bytes)(wide ? whole | ((x >= 0x1p31f) & 0x7f) : whole);
}

/* Whether the pair goes by way of a register of float32. The rarer ones go an element at a time. */
OD_INLINE bool od_goes_through_floats(int from, int to) {
  const bool rounds_twice = OD_SIZE_OF(from) == 4 && !OD_IS_REAL(from) && OD_FORMAT_IS(to, BFLOAT);
  return OD_SIZE_OF(from) <= 4 && OD_SIZE_OF(to) <= 4 && to != OD_FORMAT_UNSIGNED + 4 &&
         !rounds_twice;
}

#define OD_ELEMENT_AT(type, address, index) ((type *)(address))[index]

/* Each array is one type's, so that the compiler can vectorize this where the ISA allows. */
OD_INLINE void od_convert_elements(void *restrict to, int to_format, const void *restrict from,
                                   int format, int lanes) {
#pragma GCC unroll 1
  for (int lane = 0; lane < lanes; lane++) {
    const int size = OD_SIZE_OF(format);
    const od_word bits = size == 1   ? OD_ELEMENT_AT(const uint8_t, from, lane)
                         : size == 2 ? OD_ELEMENT_AT(const uint16_t, from, lane)
                         : size == 4 ? OD_ELEMENT_AT(const uint32_t, from, lane)
                                     : OD_ELEMENT_AT(const uint64_t, from, lane);
    const od_word result = od_convert_element(bits, format, to_format);
    if (OD_SIZE_OF(to_format) == 1) OD_ELEMENT_AT(uint8_t, to, lane) = (uint8_t)result;
    if (OD_SIZE_OF(to_format) == 2) OD_ELEMENT_AT(uint16_t, to, lane) = (uint16_t)result;
    if (OD_SIZE_OF(to_format) == 4) OD_ELEMENT_AT(uint32_t, to, lane) = (uint32_t)result;
    if (OD_SIZE_OF(to_format) == 8) OD_ELEMENT_AT(uint64_t, to, lane) = result;
  }
}

/* `lanes` elements, which fill whole registers in both formats. `x` has OD_MAX_STEP_REGISTERS. */
OD_INLINE void od_convert(od_bytes *x, int to, const void *source, int from, int lanes) {
  const char *const bytes = source;
  const int size = OD_SIZE_OF(from), to_size = OD_SIZE_OF(to);
  if (OD_FORMAT_IS(to, BOOL)) {
    OD_EACH(index, lanes * size / OD_VECTOR_BYTES)
    x[index] = od_zero_lanes(od_extend(bytes + index * OD_VECTOR_BYTES, 1, 1, false), from);
    od_narrow_registers(x, lanes, size, 1, OD_FITS_SIGNED);
    OD_EACH(index, lanes / OD_VECTOR_BYTES) x[index] += 1;
  } else if (from == to || !(OD_IS_REAL(from) || OD_IS_REAL(to))) {
    const int wide = size > to_size ? size : to_size;
    OD_EACH(index, lanes * wide / OD_VECTOR_BYTES) {
      x[index] = od_extend(bytes + index * OD_VECTOR_BYTES / wide * size, size, wide,
                           OD_FORMAT_IS(from, SIGNED));
      if (OD_FORMAT_IS(from, BOOL)) x[index] = (od_bytes)(x[index] == 0) + 1;
    }
    od_narrow_registers(x, lanes, wide, to_size, OD_MAY_WRAP);
  } else if (od_goes_through_floats(from, to)) {
    const int count = lanes * 4 / OD_VECTOR_BYTES;
    OD_EACH(index, count)
    x[index] = (od_bytes)od_load_floats(bytes + index * OD_VECTOR_BYTES / 4 * size, from);
    if (!OD_IS_REAL(to)) {
      OD_EACH(index, count) x[index] = od_saturate((od_floats)x[index], to);
      od_narrow_registers(x, lanes, 4, to_size,
                          OD_FORMAT_IS(to, SIGNED) ? OD_FITS_SIGNED : OD_FITS_UNSIGNED);
    } else if (to_size == 2) {
      OD_EACH(index, count / 2)
      x[index] = od_pack_short_floats((od_floats)x[2 * index], (od_floats)x[2 * index + 1], to);
    }
#ifdef OD_ISA_SATURATE_DOUBLES
  } else if (from == OD_FLOAT64 && !OD_IS_REAL(to) && od_highest_of(to) <= INT32_MAX) {
    const bool is_signed = OD_FORMAT_IS(to, SIGNED);
    const double high = (double)od_highest_of(to);
    OD_EACH(index, lanes * 4 / OD_VECTOR_BYTES)
    x[index] = OD_ISA_SATURATE_DOUBLES(bytes + 2 * index * OD_VECTOR_BYTES,
                                       is_signed ? -high - 1 : 0, high);
    od_narrow_registers(x, lanes, 4, to_size, is_signed ? OD_FITS_SIGNED : OD_FITS_UNSIGNED);
#endif
  } else {
    od_convert_elements(x, to, source, from, lanes);
  }
}
