/* The kernels around elementwise arithmetic. This follows operands.cl. */

OD_KERNEL void od_dense(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = get_global_id(0) * OD_ITEM_LANES;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  if (position < od_this_launch.end) OD_COMPUTE_LANES(DENSE)
}

/* There are `start` work-items. If they take several turns, a repeated row is the same in each. */
OD_KERNEL void od_chunks(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong step = od_this_launch.start * OD_ITEM_LANES;
  ulong position = get_global_id(0) * OD_ITEM_LANES;
  if (position >= min(step, od_this_launch.end)) return;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  od_chunk chunks[OD_INPUT_COUNT + 1];
  OD_EACH_INPUT(OD_READ_RUN)
  while (true) {
    od_compute_lanes(results, chunks, od_scalars, &od_these_params);
    OD_EACH_OUTPUT(OD_WRITE_RUN)
    if ((position += step) >= od_this_launch.end) return;
#define OD_READ_ANEW(n, size)                                                           \
  if (od_this_launch.views[n].rank != 2 || od_this_launch.views[n].axes[1].stride != 0) \
  OD_READ_RUN(n, size)
    OD_EACH_INPUT(OD_READ_ANEW)
  }
}

/* This one also takes what is left over after chunks. */
OD_KERNEL void od_elements(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = od_this_launch.start + get_global_id(0);
  od_word results[OD_RESULT_COUNT];
  if (position < od_this_launch.end) OD_COMPUTE_ELEMENT
}
