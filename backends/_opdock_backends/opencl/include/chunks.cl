/* Moving elements of any size, alone or up to sixteen bytes at a time: the size at which loads and
 * stores reach memory speed. Part of kernel.cl. Sizes and counts are always constants. */

typedef uint4 od_chunk;

/* Memory is read as other types than it was written as. */
typedef ushort __attribute__((may_alias)) od_2_bytes;
typedef uint __attribute__((may_alias)) od_4_bytes;
typedef uint2 __attribute__((may_alias)) od_8_bytes;
typedef uint4 __attribute__((may_alias)) od_16_bytes;

OD_INLINE od_chunk od_read_bytes(global const uchar *from, int bytes) {
  if (bytes == 16) return *(global const od_16_bytes *)from;
  if (bytes == 8) return (od_chunk)(*(global const od_8_bytes *)from, 0, 0);
  if (bytes == 4) return (od_chunk)(*(global const od_4_bytes *)from, 0, 0, 0);
  return (od_chunk)(bytes == 2 ? *(global const od_2_bytes *)from : *from, 0, 0, 0);
}

OD_INLINE void od_write_bytes(global uchar *to, int bytes, od_chunk chunk) {
  if (bytes == 16) *(global od_16_bytes *)to = chunk;
  if (bytes == 8) *(global od_8_bytes *)to = chunk.xy;
  if (bytes == 4) *(global od_4_bytes *)to = chunk.x;
  if (bytes == 2) *(global od_2_bytes *)to = chunk.x;
  if (bytes == 1) *to = chunk.x;
}

/* Lanes move in and out by whole words. Through a union, bytes took half as long again on an H200.
 */
OD_INLINE od_word od_word_in(od_chunk chunk, int lane, int size) {
  const uint words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
  if (size == 8) return as_ulong((uint2)(words[2 * lane], words[2 * lane + 1]));
  return words[lane * size / 4] >> lane * size % 4 * 8;
}

OD_INLINE uint od_four_bytes_of(const od_word *lanes, int count, int size, int word) {
#define OD_LANE_AS(type, lane) (type)((lane) < count ? lanes[lane] : 0)
  if (size == 8) return OD_LANE_AS(ulong, word / 2) >> word % 2 * 32;
  if (size == 4) return OD_LANE_AS(uint, word);
  if (size == 2)
    return as_uint((ushort2)(OD_LANE_AS(ushort, 2 * word), OD_LANE_AS(ushort, 2 * word + 1)));
  return as_uint((uchar4)(OD_LANE_AS(uchar, 4 * word), OD_LANE_AS(uchar, 4 * word + 1),
                          OD_LANE_AS(uchar, 4 * word + 2), OD_LANE_AS(uchar, 4 * word + 3)));
}

OD_INLINE od_chunk od_chunk_of_words(const od_word *lanes, int count, int size) {
  return (
      od_chunk)(od_four_bytes_of(lanes, count, size, 0), od_four_bytes_of(lanes, count, size, 1),
                od_four_bytes_of(lanes, count, size, 2), od_four_bytes_of(lanes, count, size, 3));
}

OD_INLINE od_word od_read_word(global const uchar *from, int size) {
  return od_word_in(od_read_bytes(from, size), 0, size);
}

OD_INLINE void od_write_word(global uchar *to, int size, od_word word) {
  od_write_bytes(to, size, od_chunk_of_words(&word, 1, size));
}

/* vload16 and its like assume no alignment, and ran at a quarter of the speed on an H200. */
OD_INLINE bool od_is_one_piece(global const uchar *first, long stride, int bytes) {
  return stride == 1 && (size_t)first % bytes == 0;
}

/* `count` elements, `stride` elements apart. */
OD_INLINE od_chunk od_read_lanes(global const uchar *first, long stride, int count, int size) {
  if (od_is_one_piece(first, stride, count * size)) return od_read_bytes(first, count * size);
  od_word lanes[16];
  if (stride == 0) {
    const od_word repeated = od_read_word(first, size);
#pragma unroll
    for (int lane = 0; lane < 16; lane++) lanes[lane] = repeated;
    return od_chunk_of_words(lanes, count, size);
  }
#pragma unroll
  for (int lane = 0; lane < 16; lane++)
    if (lane < count) lanes[lane] = od_read_word(first + lane * stride * size, size);
  return od_chunk_of_words(lanes, count, size);
}

OD_INLINE void od_write_lanes(global uchar *first, long stride, int count, int size,
                              od_chunk chunk) {
  if (od_is_one_piece(first, stride, count * size)) {
    od_write_bytes(first, count * size, chunk);
    return;
  }
#pragma unroll
  for (int lane = 0; lane < 16; lane++)
    if (lane < count)
      od_write_word(first + lane * stride * size, size, od_word_in(chunk, lane, size));
}

/* `count` elements of a view, from a row-major position that is a multiple of it. They may cross
 * the ends of rows if the view has two axes: three channel means under an image, say. */
OD_INLINE od_chunk od_read_run(global const uchar *data, const od_view *view, ulong position,
                               int count, int size) {
  const ulong width = view->axes[0].extent;
  const long stride = view->axes[0].stride;
  if (view->rank == 1 || width % count == 0)
    return od_read_lanes(data + od_offset(view, position) * size, stride, count, size);
  const ulong row = od_divide(position, width, view->axes[0].reciprocal);
  const ulong column = position - row * width;
  long offset = view->offset + (long)row * view->axes[1].stride + (long)column * stride;
  const long to_next_row = view->axes[1].stride - (long)(width - 1) * stride;
  const int period = min(width, (ulong)INT_MAX);
  int left = min(width - column, (ulong)INT_MAX);
  od_word lanes[16];
#pragma unroll
  for (int lane = 0; lane < 16; lane++) {
    if (lane < count) lanes[lane] = od_read_word(data + offset * size, size);
    offset += --left ? stride : to_next_row;
    left = left ? left : period;
  }
  return od_chunk_of_words(lanes, count, size);
}

/* The same for elements of the current type. */
#define OD_CHUNK_LANES (128 / OD_BITS)
#define od_lane OD_NAME(od_lane)
#define od_chunk_of OD_NAME(od_chunk_of)
#define od_is_chunk(first, stride) od_is_one_piece((global const uchar *)(first), stride, 16)
#define od_load_chunk OD_NAME(od_load_chunk)
#define od_store_chunk OD_NAME(od_store_chunk)
