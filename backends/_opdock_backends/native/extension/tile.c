/* Copying a matrix of elements between two layouts. */
#include <string.h>

#include "layout.h"
#include "processor.h"

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define IGNORE_OVERLAP
#else
#define IGNORE_OVERLAP _Pragma("GCC ivdep")
#endif

INLINE void copy_line(char *restrict to, int64_t to_stride, const char *restrict from,
                      int64_t from_stride, int64_t count, int size, bool swap) {
  for (int64_t index = 0; index < count; index++) {
    uint64_t element = 0;
    memcpy(&element, from + index * from_stride, (size_t)size);
    if (swap) element = __builtin_bswap64(element) >> (64 - 8 * size);
    memcpy(to + index * to_stride, &element, (size_t)size);
  }
}

/* The first `taken` channels of pixels, each into a row of its own. */
INLINE void split_pixels(tile to, const char *from, int channels, int taken, int64_t count,
                         int size) {
#define SPLIT(type)                                               \
  if (size == sizeof(type)) {                                     \
    typedef type __attribute__((aligned(1), may_alias)) element;  \
    IGNORE_OVERLAP                                                \
    for (int64_t index = 0; index < count; index++)               \
      for (int channel = 0; channel < taken; channel++)           \
        ((element *)(to.data + channel * to.row_stride))[index] = \
            ((const element *)from)[index * channels + channel];  \
  }
  SPLIT(uint8_t) SPLIT(uint16_t) SPLIT(uint32_t) SPLIT(uint64_t)
}

/* Plain x86-64 has no shuffle of bytes, which the compiler needs for this. */
#ifdef __x86_64__
#define CAN_SPLIT __builtin_cpu_supports("avx2")
__attribute__((target("avx2")))
#else
#define CAN_SPLIT true
#endif
static void split_channels(tile to, const char *from, int64_t channels, bool all, int64_t count,
                           int size) {
#define SPLIT_INTO(number)                                                            \
  if (channels == number && all) split_pixels(to, from, number, number, count, size); \
  if (channels == number && !all) split_pixels(to, from, number, 1, count, size);
  SPLIT_INTO(2) SPLIT_INTO(3) SPLIT_INTO(4)
}

/* The common strides are spelled out as constants so that the compiler vectorizes their loops. */
INLINE void copy_lines(tile to, tile from, int64_t rows, int64_t columns, int size, bool swap) {
  const int64_t stride = from.column_stride;
  for (int64_t row = 0; row < rows; row++) {
    char *target = to.data + row * to.row_stride;
    const char *source = from.data + row * from.row_stride;
    if (swap)
      copy_line(target, to.column_stride, source, stride, columns, size, true);
    else if (to.column_stride != size)
      copy_line(target, to.column_stride, source, stride, columns, size, false);
    else if (stride == size)
      memcpy(target, source, (size_t)(columns * size));
    else if (stride == 0)
      copy_line(target, size, source, 0, columns, size, false);
    else if (stride == -size)
      copy_line(target, size, source, -size, columns, size, false);
    else if (stride > size && stride <= 4 * size && stride % size == 0 && columns >= 32 &&
             CAN_SPLIT)
      split_channels((tile){target, 0, size}, source, stride / size, false, columns, size);
    else
      copy_line(target, size, source, stride, columns, size, false);
  }
}

static tile transposed(tile matrix) {
  return (tile){matrix.data, matrix.column_stride, matrix.row_stride};
}

static void copy_plainly(tile to, tile from, int64_t rows, int64_t columns, int item_size,
                         bool swap) {
  /* Keep the inner loop long, and else on the axis along which the far side's lines run. */
  enum { SHORT_LOOP = 8 };
  const int64_t across = greater(magnitude(from.column_stride), magnitude(to.column_stride));
  const int64_t down = greater(magnitude(from.row_stride), magnitude(to.row_stride));
  if (rows >= SHORT_LOOP && (columns < SHORT_LOOP || down < across)) {
    to = transposed(to);
    from = transposed(from);
    const int64_t former_rows = rows;
    rows = columns;
    columns = former_rows;
  }
  switch (item_size) {
    case 1:
      copy_lines(to, from, rows, columns, 1, false);
      break;
    case 2:
      copy_lines(to, from, rows, columns, 2, swap);
      break;
    case 4:
      copy_lines(to, from, rows, columns, 4, swap);
      break;
    default:
      copy_lines(to, from, rows, columns, 8, swap);
  }
}

#ifdef PROCESSOR_INTERLEAVES
/* Whole squares of registers. The source's columns and the target's rows are contiguous. */
INLINE void transpose_squares(tile to, tile from, int64_t rows, int64_t columns, int size) {
  enum { COLUMNS_AHEAD = 16 };
  const int side = 16 / size;
  for (int64_t column = 0; column < columns; column += side)
    for (int64_t row = 0; row < rows; row += side) {
      register16 lines[16], mixed[16];
#pragma GCC unroll 16
      for (int line = 0; line < side; line++) {
        const char *source = from.data + (column + line) * from.column_stride + row * size;
        /* A column's run is too short for the hardware to prefetch. */
        if (row * size % CACHE_LINE == 0)
          __builtin_prefetch((const void *)((intptr_t)source + COLUMNS_AHEAD * from.column_stride),
                             0, 2);
        memcpy(&lines[line], source, 16);
      }
#pragma GCC unroll 4
      for (int round = 1; round < side; round *= 2) {
#pragma GCC unroll 16
        for (int line = 0; line < side; line++) {
          const register16 a = lines[line / 2], b = lines[(line + side) / 2];
          mixed[line] = size == 1   ? INTERLEAVE(8, a, b, line % 2)
                        : size == 2 ? INTERLEAVE(16, a, b, line % 2)
                        : size == 4 ? INTERLEAVE(32, a, b, line % 2)
                                    : INTERLEAVE(64, a, b, line % 2);
        }
#pragma GCC unroll 16
        for (int line = 0; line < side; line++) lines[line] = mixed[line];
      }
#pragma GCC unroll 16
      for (int line = 0; line < side; line++)
        memcpy(to.data + (row + line) * to.row_stride + column * size, &lines[line], 16);
    }
}

static tile from_corner(tile matrix, int64_t row, int64_t column) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

static void transpose(tile to, tile from, int64_t rows, int64_t columns, int size) {
  const int64_t down = rows - rows % (16 / size), across = columns - columns % (16 / size);
  switch (size) {
    case 1:
      transpose_squares(to, from, down, across, 1);
      break;
    case 2:
      transpose_squares(to, from, down, across, 2);
      break;
    case 4:
      transpose_squares(to, from, down, across, 4);
      break;
    default:
      transpose_squares(to, from, down, across, 8);
  }
  if (across < columns)
    copy_plainly(from_corner(to, 0, across), from_corner(from, 0, across), down, columns - across,
                 size, false);
  if (down < rows)
    copy_plainly(from_corner(to, down, 0), from_corner(from, down, 0), rows - down, columns, size,
                 false);
}
#endif

void layout_copy_tile(tile to, tile from, int64_t rows, int64_t columns, int item_size, bool swap) {
  const int64_t row_bytes = columns * item_size;
  if (rows > 1 && from.row_stride == 0 && to.column_stride == item_size &&
      to.row_stride == row_bytes) {
    /* One row repeated: each copy doubles what there is. */
    copy_plainly(to, from, 1, columns, item_size, swap);
    for (int64_t done = 1; done < rows; done *= 2)
      memcpy(to.data + done * row_bytes, to.data, (size_t)(lesser(done, rows - done) * row_bytes));
    return;
  }
  if (rows > 1 && rows <= 4 && !swap && to.column_stride == item_size &&
      from.row_stride == item_size && from.column_stride == rows * item_size && CAN_SPLIT) {
    split_channels(to, from.data, rows, true, columns, item_size);
    return;
  }
#ifdef PROCESSOR_INTERLEAVES
  if (rows > 1 && !swap && to.column_stride == item_size && from.row_stride == item_size &&
      from.column_stride != 0) {
    transpose(to, from, rows, columns, item_size);
    return;
  }
#endif
  copy_plainly(to, from, rows, columns, item_size, swap);
}

/* A broadcast column needs this for every row, so it does not go through layout_copy_tile. */
void layout_repeat(char *to, int bytes, const char *element, int size, bool swapped) {
  uint64_t word = 0;
  switch (size) {
    case 1:
      word = (uint8_t)*element * UINT64_C(0x0101010101010101);
      break;
    case 2:
      memcpy(&word, element, 2);
      word *= UINT64_C(0x0001000100010001);
      break;
    case 4:
      memcpy(&word, element, 4);
      word |= word << 32;
      break;
    default:
      memcpy(&word, element, 8);
  }
  if (swapped) word = __builtin_bswap64(word);
  for (char *line = to; line < to + bytes; line += OD_MAX_VECTOR_BYTES)
    for (int byte = 0; byte < OD_MAX_VECTOR_BYTES; byte += 8) memcpy(line + byte, &word, 8);
}
