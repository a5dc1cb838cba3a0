/* What every micro-kernel source can use, whatever its element type.
 *
 * The core compiles a unit that includes this header once, and then vector.h and the source once
 * for each type. Names that depend on the type are macros that append it. */
#ifndef OPDOCK_KERNEL_H
#define OPDOCK_KERNEL_H

#include <string.h>

#include "abi.h"

#define OD_PASTE_(a, b) a##b
#define OD_PASTE(a, b) OD_PASTE_(a, b)
#define OD_PASTE3(a, b, c) OD_PASTE(OD_PASTE(a, b), c)

/* A file-scope name of your own, made distinct for each type. */
#define OD_NAME(name) OD_PASTE(name##_, OD_DTYPE)

#define OD_INLINE static inline __attribute__((always_inline, unused))
#define OD_VECTOR_OF(type) type __attribute__((vector_size(OD_VECTOR_BYTES)))

typedef OD_VECTOR_OF(uint8_t) od_bytes;
typedef OD_VECTOR_OF(int8_t) od_int8s;
typedef OD_VECTOR_OF(int16_t) od_int16s;
typedef OD_VECTOR_OF(int32_t) od_int32s;
typedef OD_VECTOR_OF(uint32_t) od_uint32s;
typedef OD_VECTOR_OF(int64_t) od_int64s;
typedef OD_VECTOR_OF(float) od_floats;
typedef OD_VECTOR_OF(double) od_doubles;

#ifdef __clang__
#define OD_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define OD_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* What is known of integers that are to lose their upper halves. */
typedef enum { OD_MAY_WRAP, OD_FITS_SIGNED, OD_FITS_UNSIGNED } od_range;

#define od_type OD_NAME(od_type)
#define od_value OD_NAME(od_value)
#define od_vec OD_NAME(od_vec)
#define od_mask OD_NAME(od_mask)
#define od_splat OD_NAME(od_splat)
#define od_select(where, yes, no) OD_NAME(od_blend)((od_mask)(where), yes, no)
#define od_truth(where) OD_NAME(od_truth_of)((od_mask)(where))
#define od_any(mask) OD_NAME(od_any_lane)((od_mask)(mask))
#define od_min OD_NAME(od_min)
#define od_max OD_NAME(od_max)
#define od_abs OD_NAME(od_abs)
#define od_div OD_NAME(od_div)
#define od_sqrt OD_NAME(od_sqrt)
#define od_round_even OD_NAME(od_round_even)
#define od_round_down OD_NAME(od_round_down)
#define od_round_up OD_NAME(od_round_up)
#define od_round_to_zero OD_NAME(od_round_to_zero)
#define od_add_wrap OD_NAME(od_add_wrap)
#define od_sub_wrap OD_NAME(od_sub_wrap)
#define od_mul_wrap OD_NAME(od_mul_wrap)
#define od_mul_high OD_NAME(od_mul_high)
#define od_add_sat OD_NAME(od_add_sat)
#define od_sub_sat OD_NAME(od_sub_sat)
#define od_load OD_NAME(od_load)
#define od_store OD_NAME(od_store)
#define od_get OD_NAME(od_get)
#define od_put OD_NAME(od_put)

/* Each operand is an od_vec or a number, and of three numbers it gives a number. */
#define od_fma(a, b, c)                                                                      \
  ({                                                                                         \
    const __auto_type od_left = (a);                                                         \
    const __auto_type od_right = (b);                                                        \
    const __auto_type od_addend = (c);                                                       \
    __builtin_choose_expr(OD_IS_VEC(od_left) || OD_IS_VEC(od_right) || OD_IS_VEC(od_addend), \
                          OD_NAME(od_fused), OD_NAME(od_fused_value))(                       \
        OD_AS_VEC(od_left), OD_AS_VEC(od_right), OD_AS_VEC(od_addend));                      \
  })
#define OD_IS_VEC(x) (sizeof(x) == sizeof(od_vec))
#define OD_AS_VEC(x) \
  __builtin_choose_expr(OD_IS_VEC(x), x, od_splat(__builtin_choose_expr(OD_IS_VEC(x), 0, x)))

#define OD_INPUT_FORMAT(input)        \
  ((input) == 0   ? OD_INPUT_FORMAT_0 \
   : (input) == 1 ? OD_INPUT_FORMAT_1 \
   : (input) == 2 ? OD_INPUT_FORMAT_2 \
                  : OD_INPUT_FORMAT_3)

/* Elements in an od_vec. */
#define OD_LANES ((int)(sizeof(od_vec) / sizeof(od_value)))
#define OD_KIND                                  \
  (OD_IS_BOOL                        ? OD_BOOL   \
   : OD_FORMAT_IS(OD_FORMAT, BFLOAT) ? OD_BFLOAT \
   : OD_IS_FLOAT                     ? OD_FLOAT  \
   : OD_IS_SIGNED                    ? OD_SIGNED \
                                     : OD_UNSIGNED)
/* The kernel's `params`, by name, from an od_call. */
#define OD_PARAMS(call) ((const od_params *)(call)->params)

#define OD_EXPORT_ENTRY __attribute__((visibility("default"))) const od_entry OD_NAME(od_entry)

/* OD_KERNEL(call) { ... return OD_OK; } defines a kernel that runs its own loops. */
#define OD_KERNEL(call)                                         \
  static od_status OD_NAME(od_run)(od_call *);                  \
  OD_EXPORT_ENTRY = {OD_ABI_VERSION, 0, NULL, OD_NAME(od_run)}; \
  static od_status OD_NAME(od_run)(od_call * call)

/* With defines={"OD_PREPARE": "name"}, OD_NAME(name)(value, params) may change a copy of `params`
 * before each row along which the last input keeps that one value. */
#define OD_NAME_OF(macro) OD_PASTE3(macro, _, OD_DTYPE)
#ifdef OD_PREPARE
#define OD_PREPARE_ROW(row, last)                                             \
  od_params own = *(const od_params *)row->params;                            \
  od_row prepared = *row;                                                     \
  if (!row->advances[last]) {                                                 \
    OD_NAME_OF(OD_PREPARE)(od_get((const od_type *)row->inputs[last]), &own); \
    prepared.params = (const od_param *)&own;                                 \
    row = &prepared;                                                          \
  }
#else
#define OD_PREPARE_ROW(row, last)
#endif

/* OD_ELEMENTWISE(a, b) { return a + b; } defines a kernel by its arithmetic on one od_vec of each
 * input. `params` is in scope. */
#define OD_ELEMENTWISE(...) \
  OD_ELEMENTWISE_(OD_FIFTH(__VA_ARGS__, 4, 3, 2, 1, ), __VA_ARGS__, od_b, od_c, od_d, )
#define OD_FIFTH(a, b, c, d, fifth, ...) fifth
#define OD_ELEMENTWISE_(count, a, b, c, d, ...)                                                \
  OD_INLINE od_vec OD_NAME(od_apply)(od_vec, od_vec, od_vec, od_vec, const od_params *);       \
  static __attribute__((noinline)) void OD_NAME(od_steps_of)(const od_row *row, int64_t start, \
                                                             int64_t end) {                    \
    OD_PREPARE_ROW(row, count - 1)                                                             \
    OD_NAME(od_row_loop)(row, start, end, count, OD_NAME(od_apply));                           \
  }                                                                                            \
  static void OD_NAME(od_row_of)(const od_row *row) {                                          \
    static const od_row_form form = {                                                          \
        OD_NAME(od_steps_of),                                                                  \
        count,                                                                                 \
        OD_STEP_LANES,                                                                         \
        OD_OUT_BITS / 8,                                                                       \
        {OD_INPUT_SIZE(0), OD_INPUT_SIZE(1), OD_INPUT_SIZE(2), OD_INPUT_SIZE(3)}};             \
    od_run_row(row, &form);                                                                    \
  }                                                                                            \
  OD_EXPORT_ENTRY = {OD_ABI_VERSION, count, OD_NAME(od_row_of), NULL};                         \
  OD_APPLY(a, b, c, d)
#define OD_APPLY(a, b, c, d)                                                        \
  OD_INLINE od_vec OD_NAME(od_apply)(                                               \
      od_vec a, od_vec b __attribute__((unused)), od_vec c __attribute__((unused)), \
      od_vec d __attribute__((unused)), const od_params *params __attribute__((unused)))

OD_INLINE int64_t od_lesser(int64_t a, int64_t b) { return a < b ? a : b; }
OD_INLINE int64_t od_greater(int64_t a, int64_t b) { return a > b ? a : b; }

/* How many threads `work` elements deserve, given the pool and the kernel's minimum workload. */
OD_INLINE int od_parts(const od_call *call, int64_t work) {
  return call->runtime->parts(call, work);
}

/* Where part `part` of `parts` even shares of `total` starts; part + 1 gives its end. */
OD_INLINE int64_t od_share(int64_t total, int part, int parts) {
  return total / parts * part + od_lesser(part, total % parts);
}

/* Runs task(context, part) for each part, in any order and maybe at once, and waits for them.
 * Of the functions below, a task may call only od_squash, od_read and od_write. */
OD_INLINE void od_parallel(const od_call *call, int parts, od_task *task, void *context) {
  call->runtime->parallel(call, parts, task, context);
}

/* Uninitialized memory, aligned to a cache line and freed when the call ends; or NULL. */
OD_INLINE void *od_scratch(od_call *call, int64_t bytes) {
  return call->runtime->scratch(call, bytes);
}

/* Memory for the next value of a host result, or NULL. Rank 0 becomes a NumPy scalar. */
OD_INLINE void *od_result(od_call *call, od_kind kind, int item_size, int rank,
                          const int64_t *shape) {
  return call->runtime->result(call, kind, item_size, rank, shape);
}

/* The same elements on as few axes as possible (one at least): in row-major order, or with
 * `any_order` in the order that is fastest to read. */
OD_INLINE od_tensor od_squash(const od_call *call, const od_tensor *tensor, bool any_order) {
  od_tensor squashed = *tensor;
  call->runtime->squash(&squashed, any_order);
  return squashed;
}

/* `count` elements from row-major position `start`, contiguous, aligned and in native byte order:
 * the tensor's own memory if it is like that, else `block`, filled. */
OD_INLINE const void *od_read(const od_call *call, const od_tensor *tensor, int64_t start,
                              int64_t count, void *block) {
  return call->runtime->read(tensor, start, count, block);
}

/* Stores `count` elements from `block` at row-major position `start`. */
OD_INLINE void od_write(const od_call *call, const od_tensor *tensor, int64_t start, int64_t count,
                        const void *block) {
  call->runtime->write(tensor, start, count, block);
}

/* Copies with broadcasting, on the pool. The two are the same view or do not overlap. */
OD_INLINE od_status od_copy(od_call *call, const od_tensor *from, const od_tensor *to) {
  return call->runtime->copy(call, from, to);
}

/* Return this to raise ValidationError(message). */
OD_INLINE od_status od_bad_data(od_call *call, const char *message) {
  return call->runtime->bad_data(call, message);
}

/* Return this to raise IndexOutOfRangeError. `position` is row-major in the call's window. */
OD_INLINE od_status od_bad_index(od_call *call, uint64_t magnitude, bool negative, int64_t position,
                                 int axis, int64_t axis_size) {
  return call->runtime->bad_index(call, magnitude, negative, position, axis, axis_size);
}

// clang-format off: each needs those before it
#include <opdock/formats.h>
#include "registers.h"
#include "convert.h"
#include "row_ends.h"
// clang-format on

#endif
