/* The loop around an elementwise operator's arithmetic. Part of vector.h. */

typedef od_vec OD_NAME(od_arithmetic)(od_vec, od_vec, od_vec, od_vec, const od_params *);

/* One register of results, from the inputs at byte `offset`. `moving` is all ones or zero. */
OD_INLINE od_bytes OD_NAME(od_row_step)(const char *const *inputs, const int64_t *moving,
                                        int64_t offset, int input_count,
                                        OD_NAME(od_arithmetic) * apply, const od_params *params) {
  od_vec results[OD_PACK];
#pragma GCC unroll 4
  for (int index = 0; index < OD_PACK; index++) {
    od_vec x[OD_MAX_ELEMENTWISE_INPUTS] = {{0}};
#pragma GCC unroll 4
    for (int input = 0; input < input_count; input++)
      x[input] =
          od_load(inputs[input] + (offset & moving[input]) + index * (OD_VECTOR_BYTES / OD_PACK));
    results[index] = apply(x[0], x[1], x[2], x[3], params);
  }
  return OD_NAME(od_pack)(results);
}

OD_INLINE void OD_NAME(od_row_loop)(const od_row *row, int input_count,
                                    OD_NAME(od_arithmetic) * apply) {
  /* Local copies, so that the compiler knows that stores to `out` leave them alone. */
  const od_params params = *(const od_params *)row->params;
  const int64_t bytes = row->count * (int64_t)sizeof(od_type);
  char *const out = row->out;
  const char *inputs[OD_MAX_ELEMENTWISE_INPUTS];
  int64_t moving[OD_MAX_ELEMENTWISE_INPUTS];
  for (int input = 0; input < input_count; input++) {
    inputs[input] = row->inputs[input];
    moving[input] = -(int64_t)row->advances[input];
  }
#define OD_STEP(offset) OD_NAME(od_row_step)(inputs, moving, offset, input_count, apply, &params)

  if (bytes < OD_VECTOR_BYTES) {
    /* Spare lanes repeat a real element: zeros could trap in a division. */
    od_type padded[OD_MAX_ELEMENTWISE_INPUTS][OD_VECTOR_BYTES / sizeof(od_type)];
    for (int input = 0; input < input_count; input++) {
      for (size_t lane = 0; lane < OD_VECTOR_BYTES / sizeof(od_type); lane++)
        memcpy(&padded[input][lane], inputs[input], sizeof(od_type));
      memcpy(padded[input], inputs[input], (size_t)bytes);
      inputs[input] = (const char *)padded[input];
    }
    const od_bytes result = OD_STEP(0);
    memcpy(out, &result, (size_t)bytes);
    return;
  }

#ifdef OD_ISA_STREAM
  /* Whole lines are streamed and the two ends are not: a line that gets both kinds of store goes to
   * memory and back. A streamed `out` is never an input. */
  enum { LINE = 64, AHEAD = 2048 };
  if (row->stream && bytes >= LINE) {
    const int64_t first = (int64_t)(-(uintptr_t)out % LINE), rest = (bytes - first) % LINE;
    for (int64_t line = first; line < bytes - rest; line += LINE) {
      for (int input = 0; input < input_count; input++)
        __builtin_prefetch(inputs[input] + ((line + AHEAD) & moving[input]));
      for (int byte = 0; byte < LINE; byte += OD_VECTOR_BYTES)
        OD_ISA_STREAM(out + line + byte, OD_STEP(line + byte));
    }
    char ends[2 * LINE];
    const int used = rest ? 2 * LINE : LINE;
#pragma GCC unroll 1
    for (int byte = first ? 0 : LINE; byte < used; byte += OD_VECTOR_BYTES) {
      const od_bytes result = OD_STEP(byte < LINE ? byte : bytes - 2 * LINE + byte);
      memcpy(ends + byte, &result, sizeof result);
    }
    memcpy(out, ends, (size_t)first);
    memcpy(out + bytes - rest, ends + 2 * LINE - rest, (size_t)rest);
    return;
  }
#endif

  /* The body stores whole aligned registers. The two ends overlap it, so they are computed first
   * and stored last, which keeps them right when `out` is an input. */
  const int64_t last = bytes - OD_VECTOR_BYTES;
  const od_bytes head = OD_STEP(0), tail = OD_STEP(last);
  int64_t offset = (int64_t)(-(uintptr_t)out % OD_VECTOR_BYTES), step = OD_VECTOR_BYTES;
  int64_t steps = (int64_t)((uint64_t)(bytes - offset) / OD_VECTOR_BYTES);
#if OD_VECTOR_BYTES == 64
  /* A load waits for a recent store whose address is the same modulo 4 KiB. Where `out` is just
   * ahead of an input, as neighbours on the heap are, that more than doubles the time on Zen 4
   * unless the row runs backwards. Short rows would lose more than that in prefetching. */
  enum { LONG_ROW = 64 << 10, PAGE = 4096, NEAR = 192 };
  for (int input = 0; input < input_count && bytes >= LONG_ROW; input++)
    if (moving[input] && ((uintptr_t)out - (uintptr_t)inputs[input] - 1) % PAGE < NEAR)
      step = -OD_VECTOR_BYTES;
  if (step < 0) offset += (steps - 1) * OD_VECTOR_BYTES;
#endif
#pragma GCC unroll 2
  for (; steps > 0; steps--, offset += step) {
    const od_bytes result = OD_STEP(offset);
    memcpy(out + offset, &result, sizeof result);
  }
  memcpy(out, &head, sizeof head);
  memcpy(out + last, &tail, sizeof tail);
#undef OD_STEP
}
