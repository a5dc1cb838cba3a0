/* The values of a compiled pass. They stay in registers, and not always in their own type.
 *
 * One turn of the loop takes OD_LOOP_LANES elements through all steps. Formats are constants, so
 * the compiler keeps only the conversions that a pass needs, and shares equal ones. */
#include "table.h"

#define OD_LOOP_LANES (OD_VECTOR_BYTES / OD_LOOP_NARROWEST)
#define OD_EACH_REGISTER(index, format) OD_EACH(index, OD_SIZE_OF(format) / OD_LOOP_NARROWEST)

enum {
  /* Plus a size: all ones or zero, as a comparison of that width gives it. It stands for 1 or 0. */
  OD_FORMAT_MASK = 0,
  /* Plus a format: one od_word, which stands for all lanes. */
  OD_ONE_NUMBER = 0x100,
};

typedef od_bytes od_registers[OD_MAX_STEP_REGISTERS];

OD_INLINE od_bytes od_repeat(od_word word, int size) {
  return size == 1   ? (od_bytes){0} + (uint8_t)word
         : size == 2 ? (od_bytes)((od_int16s){0} + (int16_t)word)
         : size == 4 ? (od_bytes)((od_int32s){0} + (int32_t)word)
                     : (od_bytes)((od_int64s){0} + (int64_t)word);
}

OD_INLINE od_word od_recast_number(od_word word, int from, int to) {
  if (OD_FORMAT_IS(to, MASK)) return -(od_word)((uint8_t)word != 0);
  return from == to ? word : od_convert_element(word, from, to);
}

/* A value in the format `to`: the value itself if it has that, and else `room`, filled. */
OD_INLINE const char *od_recast(od_bytes *room, int to, const void *value, int from) {
  const char *const bytes = value;
  const int size = OD_SIZE_OF(from), to_size = OD_SIZE_OF(to);
  if (from == to) return bytes;
  if (from & OD_ONE_NUMBER) {
    const od_word word = od_recast_number(*(const od_word *)value, from - OD_ONE_NUMBER, to);
    OD_EACH_REGISTER(index, to) room[index] = od_repeat(word, to_size);
  } else if (OD_FORMAT_IS(from, MASK)) {
    const int wide = size > to_size ? size : to_size;
    OD_EACH_REGISTER(index, wide)
    room[index] = od_extend(bytes + index * OD_VECTOR_BYTES / wide * size, size, wide, true);
    od_narrow_registers(room, OD_LOOP_LANES, wide, to_size, OD_FITS_SIGNED);
    const od_bytes one = od_repeat(od_recast_number(1, OD_FORMAT_BOOL + 1, to), to_size);
    OD_EACH_REGISTER(index, to) room[index] &= one;
  } else if (OD_FORMAT_IS(to, MASK)) {
    OD_EACH_REGISTER(index, to)
    room[index] =
        ~od_zero_lanes(od_extend(bytes + index * OD_VECTOR_BYTES / to_size, 1, to_size, false), to);
  } else {
    od_convert(room, to, value, from, OD_LOOP_LANES);
  }
  return (const char *)room;
}

/* The same, always into `room`. */
OD_INLINE void od_recast_into(od_bytes *room, int to, const void *value, int from) {
  if (from != to)
    od_recast(room, to, value, from);
  else
    OD_EACH_REGISTER(index, to)
  memcpy(&room[index], (const char *)value + index * OD_VECTOR_BYTES, OD_VECTOR_BYTES);
}

/* Only the arithmetic is wanted of a source. */
#undef OD_ELEMENTWISE_
#define OD_ELEMENTWISE_(count, a, b, c, d, ...) OD_APPLY(a, b, c, d)
#define od_params OD_NAME(od_params)
