/* The loops of a compiled pass. Values are numbered, and what precedes this defines:
 *
 * OD_EACH_INPUT(form)    form(value, array, format)
 * OD_EACH_NUMBER(form)   form(value, format, bits)
 * OD_EACH_PARAMS(form)   form(owner, source, each OD_PARAM)
 * OD_EACH_PREPARE(form)  form(value, source, last operand), where that is a number
 * OD_EACH_WATCH(form)    form(value, source, last operand, its array), where that is an input
 * OD_EACH_STEP(form)     form(kind, value, ...), in order; see OD_RUN_JOINED and those after it
 * OD_EACH_OUTPUT(form)   form(array, value, format, whether it is stored or only folded)
 * OD_EACH_TAIL(form)     form(number, source, array)
 * OD_IS_SHORT            whether a turn is one register and a few steps, and so is worth unrolling
 */

#define OD_UNUSED __attribute__((unused))
#define OD_PARAM(whole, wide, narrow) {(int64_t)(whole), od_double_of(wide), od_float_of(narrow)}
#define OD_PARAMS_FIELD(owner, source, ...) od_params_##source params_##owner;
#define OD_NUMBER_FIELD(value, format, bits) od_word number_##value;

/* What stays the same during a call. The compiler knows all of it but the numbers that are data. */
typedef struct {
  od_loop_operands operands;
  OD_EACH_PARAMS(OD_PARAMS_FIELD)
  OD_EACH_NUMBER(OD_NUMBER_FIELD)
} od_setting;

#define OD_NUMBER_FORMAT(value, format, bits) od_format_##value = OD_ONE_NUMBER + format,
#define OD_INPUT_FORMAT_OF(value, array, format) od_format_##value = format,
#define OD_STEP_FORMAT(kind, value, what, ...) od_format_##value = OD_FORMAT_OF_##kind(what),
#define OD_FORMAT_OF_JOINED(source) od_result_format_##source
#define OD_FORMAT_OF_CALLED(format) format
#define OD_FORMAT_OF_LOOKED_UP(format) format
#define OD_FORMAT_OF_UNROLLED(format) format
#define OD_FORMAT_OF_VIEWED(format) format
enum {
  OD_EACH_INPUT(OD_INPUT_FORMAT_OF) OD_EACH_NUMBER(OD_NUMBER_FORMAT) OD_EACH_STEP(OD_STEP_FORMAT)
};

OD_INLINE void od_set_up(od_setting *setting, const od_loop_operands *operands) {
#define OD_SET_PARAMS(owner, source, ...) \
  setting->params_##owner = (od_params_##source){__VA_ARGS__};
#define OD_SET_NUMBER(value, format, bits) setting->number_##value = bits;
#define OD_GIVEN(scalar) operands->numbers[scalar]
#define OD_PREPARE_STEP(value, source, last)                            \
  od_prepare_##source(&setting->params_##value, setting->number_##last, \
                      od_format_##last - OD_ONE_NUMBER);
  setting->operands = *operands;
  OD_EACH_PARAMS(OD_SET_PARAMS)
  OD_EACH_NUMBER(OD_SET_NUMBER)
  OD_EACH_PREPARE(OD_PREPARE_STEP)
}

#define OD_HELD(value) value_##value, od_format_##value

#define OD_RUN_JOINED(value, source, a, b, c, d)                                  \
  od_step_##source(value_##value, OD_HELD(a), OD_HELD(b), OD_HELD(c), OD_HELD(d), \
                   &setting->params_##value);

/* The bits of `a` in its own format, as another. */
#define OD_RUN_VIEWED(value, format, a, own_format) \
  od_recast_into(value_##value, own_format, OD_HELD(a));

/* A step whose source is not here. Each operand comes with the format that its row expects. */
#define OD_RUN_CALLED(value, format, step, a, a_format, b, b_format, c, c_format, d, d_format) \
  {                                                                                            \
    od_registers room[OD_MAX_ELEMENTWISE_INPUTS];                                              \
    od_row row = {                                                                             \
        .count = OD_LOOP_LANES,                                                                \
        .inputs = {od_recast(room[0], a_format, OD_HELD(a)),                                   \
                   od_recast(room[1], b_format, OD_HELD(b)),                                   \
                   od_recast(room[2], c_format, OD_HELD(c)),                                   \
                   od_recast(room[3], d_format, OD_HELD(d))},                                  \
        .advances = {true, true, true, true},                                                  \
        .out = (char *)value_##value,                                                          \
    };                                                                                         \
    setting->operands.call(setting->operands.steps, step, &row);                               \
  }

/* The indices stay as narrow as they are held. */
#define OD_RUN_LOOKED_UP(value, format, table, index, own_format, skips)                     \
  {                                                                                          \
    od_registers room;                                                                       \
    const int held = od_format_##index,                                                      \
              taken = OD_FORMAT_IS(held, MASK) || held & OD_ONE_NUMBER ? own_format : held;  \
    od_look_up((char *)value_##value, format, od_recast(room, taken, OD_HELD(index)), taken, \
               OD_LOOP_LANES, (const od_table *)(uintptr_t)*value_##table, skips);           \
  }

/* A reduction of its `count` operands. A turn that asks for the second fold goes to the row. */
#define OD_RUN_UNROLLED(value, format, source, count, step, a, b, c, d, own_format)           \
  if (__builtin_expect(                                                                       \
          od_fold_operands_##source(value_##value, count, OD_HELD(a), OD_HELD(b), OD_HELD(c), \
                                    OD_HELD(d), &setting->params_##value),                    \
          0))                                                                                 \
  OD_RUN_CALLED(value, format, step, a, own_format, b, own_format, c, own_format, d, own_format)

/* One turn: from the inputs `at` these places to each output's registers. */
OD_INLINE void od_compute(od_registers *outputs OD_UNUSED, char *const *at OD_UNUSED,
                          const od_setting *setting OD_UNUSED) {
#define OD_NAME_INPUT(value, array, format) const char *const value_##value OD_UNUSED = at[array];
#define OD_NAME_NUMBER(value, format, bits) \
  const od_word *const value_##value OD_UNUSED = &setting->number_##value;
#define OD_RUN_STEP(kind, value, ...) \
  od_registers value_##value;         \
  OD_RUN_##kind(value, __VA_ARGS__)
#define OD_GIVE_OUTPUT(array, value, format, is_stored) \
  od_recast_into(outputs[array], format, OD_HELD(value));
  OD_EACH_INPUT(OD_NAME_INPUT)
  OD_EACH_NUMBER(OD_NAME_NUMBER)
  OD_EACH_STEP(OD_RUN_STEP)
  OD_EACH_OUTPUT(OD_GIVE_OUTPUT)
}

#define OD_TURN_BYTES(format) (OD_LOOP_LANES * OD_SIZE_OF(format))

OD_INLINE void od_fetch(const char *later, int bytes, bool is_near) {
  OD_EACH(line, (bytes + OD_LINE_BYTES - 1) / OD_LINE_BYTES)
  is_near ? __builtin_prefetch(later + line * OD_LINE_BYTES)
          : __builtin_prefetch(later + line * OD_LINE_BYTES, 0, 2);
}

OD_INLINE void od_store_turn(char *to, const od_bytes *x, int format, bool stream OD_UNUSED) {
#ifdef OD_ISA_STREAM
  if (stream) {
    OD_EACH_REGISTER(index, format) OD_ISA_STREAM(to + index * OD_VECTOR_BYTES, x[index]);
    return;
  }
#endif
  OD_EACH_REGISTER(index, format) memcpy(to + index * OD_VECTOR_BYTES, &x[index], OD_VECTOR_BYTES);
}

OD_INLINE od_word od_first_word(const char *repeated) {
  od_word word;
  return memcpy(&word, repeated, sizeof word), word;
}

/* Sets lines[array] to the start of row number `row`, and sizes[array] to its step. */
#define OD_OPEN_OUTPUT(array, value, format, is_stored) \
  lines[array] = data[array] + row * pitches[array], sizes[array] = OD_SIZE_OF(format);
#define OD_OPEN_INPUT(value, array, format)                                                        \
  OD_OPEN_OUTPUT(array, value, format, )                                                           \
  od_registers repeated_##value;                                                                   \
  if (!advances[array]) {                                                                          \
    od_word word = 0;                                                                              \
    memcpy(&word, lines[array], OD_SIZE_OF(format));                                               \
    OD_EACH_REGISTER(index, format) repeated_##value[index] = od_repeat(word, OD_SIZE_OF(format)); \
    lines[array] = (char *)repeated_##value, sizes[array] = 0;                                     \
  }
#define OD_PREPARE_FOR_ROW(value, source, last, array) \
  if (!advances[array])                                \
    od_prepare_##source(&setting.params_##value, od_first_word(lines[array]), od_format_##last);
#define OD_OPEN_ROW              \
  char *lines[OD_ARRAY_COUNT];   \
  int64_t sizes[OD_ARRAY_COUNT]; \
  OD_EACH_OUTPUT(OD_OPEN_OUTPUT) \
  OD_EACH_INPUT(OD_OPEN_INPUT)   \
  OD_EACH_WATCH(OD_PREPARE_FOR_ROW)

OD_INLINE void od_run_turns(const od_setting *setting, char *const *lines, const int64_t *sizes,
                            int64_t start, int64_t count, bool stream OD_UNUSED) {
  char *at[OD_ARRAY_COUNT];
  unsigned streamed OD_UNUSED = 0;
#define OD_START_INPUT(value, array, format) at[array] = lines[array] + start * sizes[array];
#define OD_START_OUTPUT(array, value, format, is_stored) \
  OD_START_INPUT(value, array, format)                   \
  streamed |= (unsigned)(stream && (uintptr_t)at[array] % OD_LINE_BYTES == 0) << array;
  OD_EACH_INPUT(OD_START_INPUT)
  OD_EACH_OUTPUT(OD_START_OUTPUT)
#if OD_IS_SHORT
#pragma GCC unroll 4
#endif
  for (; count; count -= OD_LOOP_LANES) {
    od_registers outputs[OD_ARRAY_COUNT];
#define OD_FETCH_INPUT(value, array, format) \
  od_fetch(at[array] + OD_AHEAD, OD_TURN_BYTES(format), true);
#define OD_STORE_OUTPUT(array, value, format, is_stored)                   \
  od_store_turn(at[array], outputs[array], format, streamed >> array & 1); \
  at[array] += OD_TURN_BYTES(format);
#define OD_MOVE_INPUT(value, array, format) at[array] += sizes[array] * OD_LOOP_LANES;
    if (setting->operands.distant) {
      OD_EACH_INPUT(OD_FETCH_INPUT)
    }
    od_compute(outputs, at, setting);
    OD_EACH_OUTPUT(OD_STORE_OUTPUT)
    OD_EACH_INPUT(OD_MOVE_INPUT)
  }
}

static void od_loop_rows(const od_loop_operands *operands, const int64_t *pitches,
                         const bool *advances, int64_t rows, int64_t count, bool stream) {
  od_setting setting;
  od_set_up(&setting, operands);
  char *const *const data = operands->data;
  for (int64_t row = 0; row < rows; row++) {
    OD_OPEN_ROW
    /* As a loop, so that the steps are compiled once. */
#pragma GCC unroll 1
    for (int64_t done = 0, run; done < count; done += run) {
      run = done ? OD_LOOP_LANES : count - count % OD_LOOP_LANES;
      od_run_turns(&setting, lines, sizes, od_lesser(done, count - run), run, stream);
    }
  }
}

#if OD_TAIL_COUNT
#include "folds.h"
#endif

__attribute__((visibility("default"))) const od_loop od_pass_loop = {
    .lanes = OD_LOOP_LANES,
    .apart = OD_APART_COUNT,
    .rows = od_loop_rows,
#if OD_TAIL_COUNT
    .fold = OD_HAS_LARGE ? NULL : od_loop_fold,
    .along = OD_HAS_LARGE ? NULL : od_loop_along,
    .row_lanes = OD_ROW_LANES,
#endif
};
