/* Replaces rows. It knows of no axis but the first. */
OD_KERNEL(call) {
  const od_tensor *src = &call->inputs[0], *indices = &call->inputs[1], *updates = &call->inputs[2];
  const int status = od_copy(call, src, call->out);
  if (status != OD_OK || !src->size) return status;
  const int64_t width = src->size / src->shape[0];
  od_type *block = od_scratch(call, width * sizeof *block);
  if (!block) return OD_OUT_OF_MEMORY;
  for (int64_t position = 0; position < indices->size; position++) {
    int64_t spare;
    const int64_t row = *(const int64_t *)od_read(call, indices, position, 1, &spare);
    if (row < 0 || row >= src->shape[0]) continue;
    od_write(call, call->out, row * width, width,
             od_read(call, updates, position * width, width, block));
  }
  return OD_OK;
}
