/* Reading a table by indices, for the extension's rows and for compiled loops alike. */
#ifndef OPDOCK_LOOP_TABLE_H
#define OPDOCK_LOOP_TABLE_H

#include "abi.h"

/* The slot of an index: the table's size if there is none. `format` is as in formats.h. */
OD_INLINE uint32_t od_slot_of(const char *indices, int64_t place, int format, uint32_t size,
                              bool skips) {
#define OD_SLOT_FROM(type, wide, kind)                                                      \
  if (format == OD_FORMAT_##kind + sizeof(type)) {                                          \
    const type index = ((const type *)indices)[place];                                      \
    const wide wraps =                                                                      \
        OD_FORMAT_IS(format, SIGNED) && !skips ? (wide)index >> (8 * sizeof(wide) - 1) : 0; \
    const wide slot = (wide)index + (-wraps & size);                                        \
    return slot < size ? (uint32_t)slot : size;                                             \
  }
  OD_SLOT_FROM(int8_t, uint32_t, SIGNED)
  OD_SLOT_FROM(int16_t, uint32_t, SIGNED)
  OD_SLOT_FROM(int32_t, uint32_t, SIGNED)
  OD_SLOT_FROM(int64_t, uint64_t, SIGNED)
  OD_SLOT_FROM(uint8_t, uint32_t, UNSIGNED)
  OD_SLOT_FROM(uint16_t, uint32_t, UNSIGNED)
  OD_SLOT_FROM(uint32_t, uint32_t, UNSIGNED)
  OD_SLOT_FROM(uint64_t, uint64_t, UNSIGNED)
  return size;
}

/* Of OD_GROUP_LANES indices at most. One that has no slot gives zero. `out` may be `indices`. */
OD_INLINE void od_look_up(char *out, int format, const char *indices, int index_format,
                          int64_t count, const od_table *table, bool skips) {
  const uint32_t size = table->size;
  const char *const data = table->data;
#define OD_READ_TABLE(type, element)                                       \
  if (OD_SIZE_OF(format) == sizeof(type))                                  \
    _Pragma("GCC unroll 8") for (int64_t lane = 0; lane < count; lane++) { \
      typedef type __attribute__((may_alias)) own;                         \
      ((own *)out)[lane] = element;                                        \
    }
#define OD_READ_ANY_TABLE(element)  \
  OD_READ_TABLE(uint8_t, element);  \
  OD_READ_TABLE(uint16_t, element); \
  OD_READ_TABLE(uint32_t, element); \
  OD_READ_TABLE(uint64_t, element);
  if (index_format == OD_FORMAT_UNSIGNED + 1 && size > UINT8_MAX) {
    OD_READ_ANY_TABLE(((const own *)data)[(uint8_t)indices[lane]])
    return;
  }
  uint32_t slots[OD_GROUP_LANES], highest = 0;
  for (int64_t lane = 0; lane < count; lane++) {
    slots[lane] = od_slot_of(indices, lane, index_format, size, skips);
    highest = slots[lane] > highest ? slots[lane] : highest;
  }
  if (highest == size && !skips) __atomic_store_n(table->has_failed, true, __ATOMIC_RELAXED);
  if (__builtin_expect(highest < size, 1)) {
    OD_READ_ANY_TABLE(((const own *)data)[slots[lane]])
  } else {
    OD_READ_ANY_TABLE(slots[lane] < size ? ((const own *)data)[slots[lane]] : 0)
  }
}

#endif
