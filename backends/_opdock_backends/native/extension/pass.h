/* Pass: a chain of row functions and what ends it, callable on NumPy arrays. See _runtime.pyi. */
#ifndef OPDOCK_PASS_H
#define OPDOCK_PASS_H

#include "arrays.h"
#include "reduce_loop.h"
#include "tables.h"
#include "tier.h"

enum { MAX_RESULTS = LAYOUT_MAX_OPERANDS + REDUCE_MAX_TAILS };

typedef struct {
  PyObject_HEAD vectorcallfunc vectorcall;
  PyObject *kept; /* whatever the pointers below point into */
  tier *tier;
  chain chain;
  int stored; /* how many of the chain's outputs are arrays; the others are only folded */
  int scalars;
  reduce_axes axes;
  reduce_tail tails[REDUCE_MAX_TAILS];
  int tail_count;
  count_end count; /* if it has a size, it takes the place of tails */
  int results, inputs;
  long long min_workloads[2]; /* of the chain, and of a compiled loop */
  PyArray_Descr *dtypes[MAX_RESULTS];
  int ranks[MAX_RESULTS];
} pass;

/* A pass with the scalars of one call. */
typedef struct {
  const pass *pass;
  chain chain;
  uint64_t numbers[TIER_MAX_SCALARS];
  od_table tables[TIER_MAX_SCALARS];
  PyObject *held; /* the tables' arrays */
  char *memory;
  bool *has_failed;
} pass_call;

/* These come in this order, and all but the third need the GIL. After the first there is always the
 * last. The first two return false on an error; between them the tier may be woken. */
bool pass_open(pass_call *self, const pass *pass, PyObject *const *scalars, bool *has_failed);
bool pass_prepare(pass_call *self, PyObject *const *scalars);
/* `tensors` are the results and then the inputs. */
od_status pass_run(const pass_call *self, const reduce_axes *axes, const od_tensor *tensors,
                   data_place place);
void pass_close(pass_call *self);

/* The shape over which these inputs have the pass work, and then that of a result. */
reduce_axes pass_axes(const pass *self, const od_tensor *inputs);
int pass_result_shape(const pass *self, const reduce_axes *axes, int result, npy_intp *lengths);

/* Takes over `results`, and gives them or the error. */
PyObject *pass_outcome(PyObject *results, od_status status, bool has_failed);

#endif
