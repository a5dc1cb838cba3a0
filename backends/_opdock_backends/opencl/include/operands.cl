/* Computing at a position of a launch's operands. What precedes this defines:
 *
 * OD_EACH_INPUT(form), OD_EACH_OUTPUT(form)   form(number, size) for each array
 * OD_EACH_SCALAR(form)                        form(number, type) for each number or address
 * OD_INPUT_COUNT, OD_OUTPUT_COUNT, OD_RESULT_COUNT, OD_SCALAR_COUNT, OD_VIEW_COUNT
 * OD_ITEM_LANES                               how many elements a work-item takes at once
 * od_all_params, od_compute                   the arithmetic. Its first results are the outputs. */

typedef struct {
  ulong start, end; /* row-major positions */
  od_view views[OD_VIEW_COUNT];
  od_all_params params;
} od_launch;

/* Only 1,024 bytes of arguments are guaranteed, so a large launch lies in a buffer. */
#ifdef OD_LAUNCH_IN_BUFFER
#define OD_LAUNCH_PARAMETER global const od_launch *restrict od_launch_buffer
#define od_this_launch (*od_launch_buffer)
#define OD_WITH_VIEW(index, statement)                               \
  {                                                                  \
    const od_view copy = od_this_launch.views[index], *view = &copy; \
    statement;                                                       \
  }
#else
#define OD_LAUNCH_PARAMETER const od_launch od_this_launch
#define OD_WITH_VIEW(index, statement)                  \
  {                                                     \
    const od_view *view = &od_this_launch.views[index]; \
    statement;                                          \
  }
#endif

#define OD_INPUT_PARAMETER(n, size) global const uchar *od_input##n,
#define OD_OUTPUT_PARAMETER(n, size) global uchar *od_output##n,
#define OD_SCALAR_PARAMETER(n, type) type od_scalar##n,
#define OD_OPERAND_PARAMETERS       \
  OD_EACH_INPUT(OD_INPUT_PARAMETER) \
  OD_EACH_OUTPUT(OD_OUTPUT_PARAMETER) OD_EACH_SCALAR(OD_SCALAR_PARAMETER) OD_LAUNCH_PARAMETER

/* Starts a kernel. The macros below use its variables. */
#define OD_SCALAR_VALUE(n, type) (od_word) od_scalar##n,
#define OD_TAKE_OPERANDS                                       \
  const od_all_params od_these_params = od_this_launch.params; \
  od_word od_scalars[OD_SCALAR_COUNT + 1] = {OD_EACH_SCALAR(OD_SCALAR_VALUE) 0}

/* Sets results[OD_RESULT_COUNT] from the element at `position`, and stores the outputs. DENSE
 * operands are all contiguous, and ANY ones have any layout. */
#define OD_READ_ELEMENT(n, size, offset) \
  OD_WITH_VIEW(n, words[n] = od_read_word(od_input##n + offset * size, size))
#define OD_WRITE_ELEMENT(n, size, offset) \
  OD_WITH_VIEW(OD_INPUT_COUNT + n, od_write_word(od_output##n + offset * size, size, results[n]))
#define OD_READ_ONE_DENSE(n, size) OD_READ_ELEMENT(n, size, (view->offset + position))
#define OD_WRITE_ONE_DENSE(n, size) OD_WRITE_ELEMENT(n, size, (view->offset + position))
#define OD_READ_ONE_ANY(n, size) OD_READ_ELEMENT(n, size, od_offset(view, position))
#define OD_WRITE_ONE_ANY(n, size) OD_WRITE_ELEMENT(n, size, od_offset(view, position))
#define OD_COMPUTE_ELEMENT(layout)                            \
  {                                                           \
    od_word words[OD_INPUT_COUNT + 1];                        \
    OD_EACH_INPUT(OD_READ_ONE_##layout)                       \
    od_compute(results, words, od_scalars, &od_these_params); \
    OD_EACH_OUTPUT(OD_WRITE_ONE_##layout)                     \
  }

/* The same for results[OD_RESULT_COUNT][OD_ITEM_LANES] from `position` on. ALIGNED operands are
 * dense and have OD_ARE_ALIGNED, and RUN ones are views that od_read_run can read. */
#define OD_READ_DENSE(n, size)                                                                   \
  chunks[n] = od_read_lanes(od_input##n + (od_this_launch.views[n].offset + position) * size, 1, \
                            OD_ITEM_LANES, size);
#define OD_WRITE_DENSE(n, size)                                                              \
  od_write_lanes(                                                                            \
      od_output##n + (od_this_launch.views[OD_INPUT_COUNT + n].offset + position) * size, 1, \
      OD_ITEM_LANES, size, od_chunk_of_words(results[n], OD_ITEM_LANES, size));
#define OD_FIRST_BYTE(array, view, size) (array + od_this_launch.views[view].offset * size)
#define OD_INPUT_MISALIGNMENT(n, size) \
  | (size_t)OD_FIRST_BYTE(od_input##n, n, size) % (OD_ITEM_LANES * size)
#define OD_ARE_ALIGNED (!(0 OD_EACH_INPUT(OD_INPUT_MISALIGNMENT)))
#define OD_READ_ALIGNED(n, size) \
  chunks[n] =                    \
      od_read_bytes(OD_FIRST_BYTE(od_input##n, n, size) + position * size, OD_ITEM_LANES * size);
#define OD_WRITE_ALIGNED OD_WRITE_DENSE
#define OD_READ_RUN(n, size) \
  OD_WITH_VIEW(n, chunks[n] = od_read_run(od_input##n, view, position, OD_ITEM_LANES, size))
#define OD_WRITE_RUN(n, size)                                                               \
  OD_WITH_VIEW(                                                                             \
      OD_INPUT_COUNT + n,                                                                   \
      od_write_lanes(od_output##n + od_offset(view, position) * size, view->axes[0].stride, \
                     OD_ITEM_LANES, size, od_chunk_of_words(results[n], OD_ITEM_LANES, size)))
#define OD_COMPUTE_LANES(layout)                                     \
  {                                                                  \
    od_chunk chunks[OD_INPUT_COUNT + 1];                             \
    OD_EACH_INPUT(OD_READ_##layout)                                  \
    od_compute_lanes(results, chunks, od_scalars, &od_these_params); \
    OD_EACH_OUTPUT(OD_WRITE_##layout)                                \
  }

OD_INLINE void od_compute_lanes(od_word results[OD_RESULT_COUNT][OD_ITEM_LANES],
                                const od_chunk *chunks, const od_word *scalars,
                                const od_all_params *params) {
#pragma unroll
  for (int lane = 0; lane < OD_ITEM_LANES; lane++) {
#define OD_TAKE_LANE(n, size) words[n] = od_word_in(chunks[n], lane, size);
    od_word words[OD_INPUT_COUNT + 1], computed[OD_RESULT_COUNT];
    OD_EACH_INPUT(OD_TAKE_LANE)
    od_compute(computed, words, scalars, params);
#pragma unroll
    for (int result = 0; result < OD_RESULT_COUNT; result++)
      results[result][lane] = computed[result];
  }
}
