/* The C ABI between opdock and a compiled micro-kernel library.
 *
 * Libraries built against one OD_ABI_VERSION load in every later release. So od_tensor and
 * od_param, which come in arrays, never change, and the others only grow at the end. Sources call
 * the wrappers in kernel.h rather than od_runtime itself. */
#ifndef OPDOCK_ABI_H
#define OPDOCK_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OD_ABI_VERSION 1
#define OD_MAX_AXES 32
#define OD_MAX_ELEMENTWISE_INPUTS 4
/* The widest register of any ISA level. */
#define OD_MAX_VECTOR_BYTES 64

typedef enum {
  OD_BOOL = 'b',
  OD_SIGNED = 'i',
  OD_UNSIGNED = 'u',
  OD_FLOAT = 'f',
  OD_BFLOAT = 'E'
} od_kind;

typedef enum { OD_OK, OD_OUT_OF_MEMORY, OD_BAD_DATA, OD_BAD_INDEX, OD_BAD_KERNEL } od_status;

/* A view of an operand. An absent optional operand has no data. */
typedef struct {
  char *data;
  int64_t size; /* in elements */
  int32_t kind; /* an od_kind: how the elements are stored */
  int32_t item_size;
  int32_t rank;
  bool swapped; /* in the other byte order */
  bool aligned; /* every element lies at a multiple of item_size */
  int64_t shape[OD_MAX_AXES];
  int64_t strides[OD_MAX_AXES]; /* in bytes; may be zero or negative */
} od_tensor;

/* One number from the plan, in each form that a micro-kernel may want. */
typedef struct {
  int64_t i64;
  double f64;
  float f32;
} od_param;

_Static_assert(sizeof(od_tensor) == 544 && sizeof(od_param) == 24,
               "released libraries index these");

/* A contiguous run of an elementwise operator. An input that does not advance points at
 * one element, repeated as often as the narrowest operand's fits in OD_MAX_VECTOR_BYTES. `out` may
 * equal an input. */
typedef struct {
  int64_t count;
  const char *inputs[OD_MAX_ELEMENTWISE_INPUTS];
  bool advances[OD_MAX_ELEMENTWISE_INPUTS];
  char *out;
  bool stream; /* store past the caches */
  const od_param *params;
} od_row;

typedef void od_row_function(const od_row *row);
typedef void od_task(void *context, int part);

typedef struct od_runtime od_runtime;

typedef struct {
  const od_runtime *runtime;
  const od_tensor *inputs; /* in the operator's order; a tuple of indices gives one each */
  int32_t input_count;
  bool out_is_new;      /* nobody sees `out` unless the call succeeds */
  const od_tensor *out; /* NULL if the operator returns a result on the host */
  const od_param *params;
} od_call;

/* Each member is documented at its wrapper in kernel.h. */
struct od_runtime {
  int (*parts)(const od_call *call, int64_t work);
  void (*parallel)(const od_call *call, int parts, od_task *task, void *context);
  void *(*scratch)(od_call *call, int64_t bytes);
  void *(*result)(od_call *call, od_kind kind, int item_size, int rank, const int64_t *shape);
  void (*squash)(od_tensor *tensor, bool any_order);
  const void *(*read)(const od_tensor *tensor, int64_t start, int64_t count, void *block);
  void (*write)(const od_tensor *tensor, int64_t start, int64_t count, const void *block);
  od_status (*copy)(od_call *call, const od_tensor *from, const od_tensor *to);
  od_status (*bad_data)(od_call *call, const char *message);
  od_status (*bad_index)(od_call *call, uint64_t magnitude, bool negative, int64_t position,
                         int axis, int64_t axis_size);
};

/* What a library exports for each type, as od_entry_type_<name>. Where the operands' types differ
 * the name lists them all, since a row holds no sizes. It has `row` or `run`, not both. */
typedef struct {
  int32_t abi_version;
  int32_t row_inputs;
  od_row_function *row;
  od_status (*run)(od_call *call);
} od_entry;

/* A reduction keeps a state in each lane, and lanes come in groups of this many. */
#define OD_GROUP_LANES 64
/* The rows that go into a fresh state before it joins the lane's, which spares loads and stores.
 * The compiler also knows then that so short a sum of bytes fits 16 bits. */
#define OD_BATCH 8

/* How far ahead inputs are prefetched, in bytes. Half or twice that does nearly as well. */
#define OD_AHEAD 2048

/* A matrix of elements. Each column goes into the lane of its number. */
typedef struct {
  const char *data;
  int64_t stride; /* from row to row, in bytes */
  int64_t rows;
  int lanes;
  /* An element's position among the reduced ones is first + row * step + offsets[lane]. There are
   * offsets for whole groups. */
  int64_t first, step;
  const int64_t *offsets;
  bool distant; /* the elements are worth prefetching */
} od_rows;

/* What a library exports for a reduction, as od_fold_type_<name>. `groups` is an array of whole
 * groups, whose layout is the library's own, and `states` is an array of single states. Lanes past
 * the last one hold nothing of use, but a `fold` of one row leaves them as they are. */
typedef struct od_fold {
  int32_t abi_version;
  int32_t state_size, group_size;
  bool large;        /* lanes are not computed together, so few are better than many */
  uint8_t row_lanes; /* how many `along` takes for each row; 0 in a library that has none */
  const struct od_fold *second;
  void (*start)(void *groups, int lanes, const od_param *params);
  void (*fold)(void *groups, const od_rows *rows, const od_param *params);
  /* Joins lanes 2n and 2n + 1 into lane n. Not for large states. */
  void (*halve)(void *groups, int lanes, const od_param *params);
  /* Fills whole groups of `out` and `unsure`. A lane is unsure if it asks for the second fold. */
  void (*finish)(const void *groups, int lanes, void *out, uint8_t *unsure, const od_param *params);
  void (*save)(void *states, const void *groups, int lanes);
  void (*load)(void *groups, const void *states, int lanes);
  void (*join)(void *states, const void *others, int64_t count, const od_param *params);
  /* Folds each row along its length, `rows->lanes`, into `row_lanes` lanes of its own. The length
   * is OD_GROUP_LANES or more, and the offsets count from 0. */
  void (*along)(void *groups, const od_rows *rows, const od_param *params);
} od_fold;

#endif
