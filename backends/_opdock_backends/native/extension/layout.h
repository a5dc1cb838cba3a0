/* Strided memory: squashing axes, and moving elements between layouts. */
#ifndef OPDOCK_LAYOUT_H
#define OPDOCK_LAYOUT_H

#include "opdock/abi.h"

/* Those of one fused pass. */
enum { LAYOUT_MAX_OPERANDS = 16 };

typedef struct {
  int64_t extent;
  int64_t strides[LAYOUT_MAX_OPERANDS];
} joint_axis;

/* Operands that are walked together. Operand 0 gives the shape; the others broadcast to it. */
typedef struct {
  int count;
  int rank;
  char *data[LAYOUT_MAX_OPERANDS];
  joint_axis axes[OD_MAX_AXES];
} joint_layout;

/* A matrix of elements in memory; the strides are in bytes. */
typedef struct {
  char *data;
  int64_t row_stride;
  int64_t column_stride;
} tile;

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return a <= b ? 1 : (a + b - 1) / b; }
static inline int64_t magnitude(int64_t a) { return a < 0 ? -a : a; }

/* Puts the operands on as few axes as their strides allow, maybe none. With `any_order`, the axes
 * first follow operand 0's order in memory. */
void layout_join(joint_layout *layout, const od_tensor *const *operands, int count, bool any_order);

void layout_copy_tile(tile to, tile from, int64_t rows, int64_t columns, int item_size, bool swap);

/* See od_squash, od_read and od_write in kernel.h. */
void layout_squash(od_tensor *tensor, bool any_order);
const void *layout_read(const od_tensor *tensor, int64_t start, int64_t count, void *block);
void layout_write(const od_tensor *tensor, int64_t start, int64_t count, const void *block);

/* Of the element at a row-major position. */
char *layout_address(const od_tensor *tensor, int64_t position);

/* Fills `bytes`, a multiple of OD_MAX_VECTOR_BYTES, with one element. */
void layout_repeat(char *to, int bytes, const char *element, int size, bool swapped);

bool layout_same_view(const od_tensor *a, const od_tensor *b);

/* These two are quick and cautious: false means that an exact test is needed. */
bool layout_surely_apart(const od_tensor *a, const od_tensor *b);
bool layout_surely_distinct(const od_tensor *tensor);

#endif
