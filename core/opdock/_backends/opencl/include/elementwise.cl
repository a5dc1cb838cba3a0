/* The kernels around elementwise arithmetic. This follows operands.cl. */

OD_KERNEL void od_dense(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = get_global_id(0) * OD_ITEM_LANES;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  if (position < od_this_launch.end) OD_COMPUTE_LANES(DENSE)
}

OD_KERNEL void od_chunks(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = get_global_id(0) * OD_ITEM_LANES;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  if (position < od_this_launch.end) OD_COMPUTE_LANES(RUN)
}

/* This one also takes what is left over after chunks. */
OD_KERNEL void od_elements(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = od_this_launch.start + get_global_id(0);
  od_word results[OD_RESULT_COUNT];
  if (position < od_this_launch.end) OD_COMPUTE_ELEMENT
}
