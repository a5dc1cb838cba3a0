/* Scales x, which may not be negative, into out; or reports x's first two elements and its rank. */
OD_KERNEL(call) {
  const od_tensor *x = &call->inputs[0];
  od_type block[7];
  if (!call->out) {
    od_type *first = od_result(call, OD_KIND, sizeof *first, 1, (const int64_t[]){2});
    int64_t *rank = od_result(call, OD_SIGNED, sizeof *rank, 0, NULL);
    if (!first || !rank) return OD_OUT_OF_MEMORY;
    memcpy(first, od_read(call, x, 0, 2, block), 2 * sizeof *first);
    *rank = x->rank;
    return OD_OK;
  }
  if (!od_scratch(call, OD_PARAMS(call)->scratch.i64)) return OD_OUT_OF_MEMORY;
  for (int64_t start = 0; start < x->size; start += 7) {
    const int64_t count = od_lesser(7, x->size - start);
    const od_type *elements = od_read(call, x, start, count, block);
    for (int64_t index = 0; index < count; index++) {
      const od_value value = od_get(elements + index);
      if (value == -1) return od_bad_data(call, "x has a -1, which is 100%s wrong.");
      if (value < 0) return od_bad_index(call, -value, true, start + index, 0, 1);
      od_put(block + index, value * OD_PARAMS(call)->factor.i64);
    }
    od_write(call, call->out, start, count, block);
  }
  return OD_OK;
}
