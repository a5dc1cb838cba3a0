/* The kernels around an elementwise operator's od_apply. This follows the operator's source. */

typedef struct {
  ulong count;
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
#define OD_ADDRESS(n) (input##n + od_offset(&launch.inputs[n], position))
#define OD_ELEMENT(n) od_decode(*OD_ADDRESS(n))
#define OD_CHUNK(n) {od_load_chunk(OD_ADDRESS(n), launch.inputs[n].axes[0].stride)}
#define OD_LANE(n) od_decode(chunks[n].lanes[lane])
#define OD_LEFTOVER(n) \
  od_decode(input##n[launch.inputs[n].offset + position * launch.inputs[n].axes[0].stride])

OD_INLINE od_type od_compute(const od_value *x, const od_params *params) {
  return od_encode(od_apply(x[0], x[1], x[2], x[3], params));
}

/* A chunk for each work-item. No chunk crosses the end of a row of any operand, so there is a
 * leftover only if every operand has one axis. */
OD_KERNEL void od_chunks(OD_EACH_INPUT(OD_PARAMETER), global od_type *out, const od_launch launch) {
  const od_params params = launch.params;
  long position = get_global_id(0) * OD_CHUNK_LANES;
  if (position + OD_CHUNK_LANES <= launch.count) {
    const od_chunk chunks[OD_INPUTS] = {OD_EACH_INPUT(OD_CHUNK)};
    od_chunk result;
#pragma unroll
    for (int lane = 0; lane < OD_CHUNK_LANES; lane++) {
      const od_value x[4] = {OD_EACH_INPUT(OD_LANE)};
      result.lanes[lane] = od_compute(x, &params);
    }
    od_store_chunk(out + od_offset(&launch.out, position), launch.out.axes[0].stride, result.bits);
    return;
  }
  for (; position < launch.count; position++) {
    const od_value x[4] = {OD_EACH_INPUT(OD_LEFTOVER)};
    out[launch.out.offset + position * launch.out.axes[0].stride] = od_compute(x, &params);
  }
}

/* An element for each work-item, in any layout. */
OD_KERNEL void od_elements(OD_EACH_INPUT(OD_PARAMETER), global od_type *out,
                           const od_launch launch) {
  const od_params params = launch.params;
  const ulong position = get_global_id(0);
  if (position >= launch.count) return;
  const od_value x[4] = {OD_EACH_INPUT(OD_ELEMENT)};
  out[od_offset(&launch.out, position)] = od_compute(x, &params);
}
