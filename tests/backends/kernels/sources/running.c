/* The running sums of each row, and the number of its negative elements. */
OD_KERNEL(call) {
  const od_tensor *x = &call->inputs[0];
  const int64_t width = x->shape[1];
  for (int64_t row = 0; row < x->shape[0]; row++) {
    od_type sum = 0, element;
    int32_t negative = 0;
    for (int64_t at = row * width; at < (row + 1) * width; at++) {
      const od_type value = *(const od_type *)od_read(call, x, at, 1, &element);
      sum += value, negative += value < 0;
      od_write(call, &call->out[0], at, 1, &sum);
    }
    od_write(call, &call->out[1], row, 1, &negative);
  }
  return OD_OK;
}
