/* x times a 16-bit float of the same shape. WIDEN is od_from_half or od_from_bfloat. */
#ifdef __OPENCL_VERSION__
OD_KERNEL void scale(global const float *x, global const ushort *by, global float *out, long size) {
  const long i = get_global_id(0);
  if (i < size) out[i] = x[i] * WIDEN(by[i]);
}
#else
OD_KERNEL(call) {
  for (int64_t i = 0; i < call->out->size; i++) {
    float x_block;
    uint16_t by_block;
    const float *x = od_read(call, &call->inputs[0], i, 1, &x_block);
    const uint16_t *by = od_read(call, &call->inputs[1], i, 1, &by_block);
    const float product = *x * WIDEN(*by);
    od_write(call, call->out, i, 1, &product);
  }
  return OD_OK;
}
#endif
