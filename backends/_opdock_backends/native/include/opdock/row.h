/* The loop around an elementwise operator's arithmetic. Part of vector.h.
 *
 * A step takes as many elements as fill one register of the narrowest operand. */

typedef od_vec OD_NAME(od_arithmetic)(od_vec, od_vec, od_vec, od_vec, const od_params *);

#undef OD_STEP_LANES
#undef OD_STEP_VECTORS
#undef OD_OUT_REGISTERS
#undef OD_INPUT_SIZE
#define OD_STEP_LANES (OD_VECTOR_BYTES / OD_NARROWEST_SIZE)
#define OD_STEP_VECTORS (OD_VALUE_BITS / 8 / OD_NARROWEST_SIZE)
#define OD_OUT_REGISTERS (OD_OUT_BITS / 8 / OD_NARROWEST_SIZE)
#define OD_INPUT_SIZE(input) OD_SIZE_OF(OD_INPUT_FORMAT(input))

/* A step's values of one input. */
OD_INLINE void OD_NAME(od_load_step)(od_bytes *values, const char *from, int format) {
  const int size = OD_SIZE_OF(format);
  if (!OD_IS_MIXED || format == OD_FORMAT) {
    OD_EACH(index, OD_STEP_VECTORS)
    values[index] = (od_bytes)od_load(from + index * OD_LANES * size);
    return;
  }
#if OD_IS_MIXED
  if (OD_FORMAT_IS(format, BOOL)) {
    OD_EACH(index, OD_STEP_VECTORS)
    values[index] =
        (od_bytes)((od_mask)od_extend(from + index * OD_LANES, 1, sizeof(od_value), false) != 0);
  } else {
    od_convert(values, OD_VALUE_FORMAT, from, format, OD_STEP_LANES);
  }
#endif
}

/* A step's results as registers of the output. */
OD_INLINE void OD_NAME(od_store_step)(od_bytes *stored, const od_vec *results,
                                      const od_params *params __attribute__((unused))) {
#if OD_OUT_IS_SCALED
  od_bytes real[OD_MAX_STEP_REGISTERS];
  od_convert(real, OD_FLOAT32, results, OD_VALUE_FORMAT, OD_STEP_LANES);
  OD_EACH(index, 4 / OD_NARROWEST_SIZE) {
    /* Adding 1.5 * 2^23 rounds what is not clamped anyway. */
    const od_floats steps = (od_floats)real[index] / params->od_out_scale.f32;
    const od_floats number = (od_floats)((od_int32s)steps & (steps == steps));
    real[index] = (od_bytes)(number + 0x1.8p23f - (0x1.8p23f - params->od_out_zero.f32));
  }
  od_convert(stored, OD_OUT_FORMAT, real, OD_FLOAT32, OD_STEP_LANES);
#elif OD_OUT_IS_CONVERTED && OD_OUT_IS_BOOL && defined(OD_MASKS)
  OD_EACH(index, OD_STEP_VECTORS) stored[index] = (od_bytes)results[index];
  od_narrow_registers(stored, OD_STEP_LANES, sizeof(od_value), 1, OD_FITS_SIGNED);
  stored[0] &= 1;
#elif OD_OUT_IS_CONVERTED
  od_convert(stored, OD_OUT_FORMAT, results, OD_VALUE_FORMAT, OD_STEP_LANES);
#else
  OD_EACH(index, OD_OUT_REGISTERS) stored[index] = OD_NAME(od_pack)(results + index * OD_PACK);
#endif
}

/* Whole steps, from `position` up to `end`. */
OD_INLINE void OD_NAME(od_row_loop)(const od_row *row, int64_t position, int64_t end,
                                    int input_count, OD_NAME(od_arithmetic) * apply) {
  /* Local copies, so that the compiler knows that stores to `out` leave them alone. */
  const od_params params = *(const od_params *)row->params;
  const bool stream __attribute__((unused)) = row->stream;
  char *const out = row->out;
  const char *inputs[OD_MAX_ELEMENTWISE_INPUTS];
  int64_t moving[OD_MAX_ELEMENTWISE_INPUTS]; /* all ones or zero */
  OD_EACH(input, input_count) {
    inputs[input] = row->inputs[input];
    moving[input] = -(int64_t)row->advances[input];
  }
  int64_t step = OD_STEP_LANES;
#if OD_VECTOR_BYTES == 64 && !OD_IS_MIXED
  /* A load waits for a recent store whose address is the same modulo 4 KiB. Where `out` is just
   * ahead of an input, as neighbours on the heap are, that more than doubles the time on Zen 4
   * unless the row runs backwards. Short rows would lose more than that in prefetching. */
  enum { PAGE = 4096, NEAR = 192 };
  const bool is_long = end >= OD_LONG_ROW_BYTES / (OD_BITS / 8); /* and then it starts at 0 */
  for (int input = 0; input < input_count && __builtin_expect(is_long, 0) && !stream; input++)
    if (moving[input] && ((uintptr_t)out - (uintptr_t)inputs[input] - 1) % PAGE < NEAR)
      step = -OD_STEP_LANES;
  if (step < 0) position = end + step, end = step;
#endif

  /* Longer steps gain too little from this for the time that it takes to build. */
#if !OD_IS_MIXED && OD_STEP_VECTORS == 1
#pragma GCC unroll 2
#endif
  for (; position != end; position += step) {
    od_bytes x[OD_MAX_ELEMENTWISE_INPUTS][OD_MAX_STEP_REGISTERS], stored[OD_MAX_STEP_REGISTERS];
    od_vec results[OD_STEP_VECTORS];
#define OD_INPUT_AT(input) (inputs[input] + (position & moving[input]) * OD_INPUT_SIZE(input))
#define OD_LOAD_INPUT(input) \
  if (input < input_count)   \
  OD_NAME(od_load_step)(x[input], OD_INPUT_AT(input), OD_INPUT_FORMAT(input))
#define OD_INPUT_VALUE(input) (od_vec) x[input < input_count ? input : 0][index]
    OD_LOAD_INPUT(0);
    OD_LOAD_INPUT(1);
    OD_LOAD_INPUT(2);
    OD_LOAD_INPUT(3);
    OD_EACH(index, OD_STEP_VECTORS)
    results[index] =
        apply(OD_INPUT_VALUE(0), OD_INPUT_VALUE(1), OD_INPUT_VALUE(2), OD_INPUT_VALUE(3), &params);
    OD_NAME(od_store_step)(stored, results, &params);
    char *const to = out + position * (OD_OUT_BITS / 8);
#ifdef OD_ISA_STREAM
    if (stream) {
      enum { AHEAD = 2048 };
      OD_EACH(input, input_count) {
        const int bytes = OD_STEP_LANES * OD_INPUT_SIZE(input);
        OD_EACH(line, (bytes + OD_LINE_BYTES - 1) / OD_LINE_BYTES)
        __builtin_prefetch(OD_INPUT_AT(input) + AHEAD + line * OD_LINE_BYTES);
      }
      OD_EACH(index, OD_OUT_REGISTERS) OD_ISA_STREAM(to + index * OD_VECTOR_BYTES, stored[index]);
      continue;
    }
#endif
    OD_EACH(index, OD_OUT_REGISTERS)
    memcpy(to + index * OD_VECTOR_BYTES, &stored[index], OD_VECTOR_BYTES);
  }
}
