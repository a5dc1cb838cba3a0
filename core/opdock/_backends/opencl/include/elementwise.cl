/* The kernels around an elementwise operator's od_apply. This follows the operator's source. */

typedef struct {
  ulong start, end; /* row-major positions; only od_elements starts past 0 */
  od_view out;
  od_view inputs[OD_INPUTS];
  od_params params;
} od_launch;

#if OD_INPUTS == 1
#define OD_EACH_INPUT(form) form(0)
#elif OD_INPUTS == 2
#define OD_EACH_INPUT(form) form(0), form(1)
#elif OD_INPUTS == 3
#define OD_EACH_INPUT(form) form(0), form(1), form(2)
#else
#define OD_EACH_INPUT(form) form(0), form(1), form(2), form(3)
#endif

#define OD_PARAMETER(n) global const od_type *input##n
#define OD_DENSE_CHUNK(n) od_load_chunk(input##n + launch.inputs[n].offset + position, 1)
#define OD_VIEW_CHUNK(n) od_load_run(input##n, &launch.inputs[n], position)
#define OD_ELEMENT(n) od_decode(input##n[od_offset(&launch.inputs[n], position)])
#define OD_LANE(n) od_decode(od_lane(chunks[n], lane))

OD_INLINE od_chunk od_compute_chunk(const od_chunk *chunks, const od_params *params) {
  od_type lanes[OD_CHUNK_LANES];
#pragma unroll
  for (int lane = 0; lane < OD_CHUNK_LANES; lane++) {
    const od_value x[4] = {OD_EACH_INPUT(OD_LANE)};
    lanes[lane] = od_encode(od_apply(x[0], x[1], x[2], x[3], params));
  }
  return od_chunk_of(lanes);
}

/* A chunk of a view. It may cross the ends of rows if the view has two axes: three channel means
 * under an image, say. */
OD_INLINE od_chunk od_load_run(global const od_type *data, const od_view *view, ulong position) {
  const ulong width = view->axes[0].extent;
  const long stride = view->axes[0].stride;
  if (view->rank == 1 || width % OD_CHUNK_LANES == 0)
    return od_load_chunk(data + od_offset(view, position), stride);
  const ulong row = od_divide(position, width, view->axes[0].reciprocal);
  const ulong column = position - row * width;
  long offset = view->offset + (long)row * view->axes[1].stride + (long)column * stride;
  const long to_next_row = view->axes[1].stride - (long)(width - 1) * stride;
  const int period = min(width, (ulong)INT_MAX);
  int left = min(width - column, (ulong)INT_MAX);
  od_type lanes[OD_CHUNK_LANES];
#pragma unroll
  for (int lane = 0; lane < OD_CHUNK_LANES; lane++) {
    lanes[lane] = data[offset];
    offset += --left ? stride : to_next_row;
    left = left ? left : period;
  }
  return od_chunk_of(lanes);
}

/* A chunk for each work-item, of operands that are all contiguous. */
OD_KERNEL void od_dense(OD_EACH_INPUT(OD_PARAMETER), global od_type *out, const od_launch launch) {
  const od_params params = launch.params;
  const ulong position = get_global_id(0) * OD_CHUNK_LANES;
  if (position >= launch.end) return;
  const od_chunk chunks[OD_INPUTS] = {OD_EACH_INPUT(OD_DENSE_CHUNK)};
  od_store_chunk(out + launch.out.offset + position, 1, od_compute_chunk(chunks, &params));
}

/* A chunk for each work-item, of views that od_load_run can read. */
OD_KERNEL void od_chunks(OD_EACH_INPUT(OD_PARAMETER), global od_type *out, const od_launch launch) {
  const od_params params = launch.params;
  const ulong position = get_global_id(0) * OD_CHUNK_LANES;
  if (position >= launch.end) return;
  const od_chunk chunks[OD_INPUTS] = {OD_EACH_INPUT(OD_VIEW_CHUNK)};
  od_store_chunk(out + od_offset(&launch.out, position), launch.out.axes[0].stride,
                 od_compute_chunk(chunks, &params));
}

/* An element for each work-item, in any layout. It also takes what is left over after chunks. */
OD_KERNEL void od_elements(OD_EACH_INPUT(OD_PARAMETER), global od_type *out,
                           const od_launch launch) {
  const od_params params = launch.params;
  const ulong position = launch.start + get_global_id(0);
  if (position >= launch.end) return;
  const od_value x[4] = {OD_EACH_INPUT(OD_ELEMENT)};
  out[od_offset(&launch.out, position)] = od_encode(od_apply(x[0], x[1], x[2], x[3], &params));
}
