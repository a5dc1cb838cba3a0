/* A reduction over a short axis as a row function. Its inputs are that axis's planes. */
#include <string.h>

#include "chain.h"
#include "processor.h"

/* The reduction's own params follow these. */
enum { FOLD, PLANES, ITEM_SIZE, OUT_SIZE, OWN_PARAMS };
enum { LANES = OD_GROUP_LANES, PLANE_BYTES = LANES * 8 };

static void fold_planes(const od_fold *fold, const char *planes, int64_t count, int lanes,
                        char *out, uint8_t *unsure, const od_param *params) {
  static const int64_t offsets[OD_GROUP_LANES];
  _Alignas(CACHE_LINE) char group[fold->large ? lanes * fold->state_size : fold->group_size];
  const od_rows rows = {planes, PLANE_BYTES, count, lanes, 0, 1, offsets, false};
  fold->start(group, lanes, params);
  fold->fold(group, &rows, params);
  fold->finish(group, lanes, out, unsure, params);
}

static void run_unrolled(const od_row *row) {
  const od_param *const params = row->params + OWN_PARAMS;
  const od_fold *fold = (const od_fold *)(uintptr_t)row->params[FOLD].i64;
  const int64_t count = row->params[PLANES].i64, size = row->params[ITEM_SIZE].i64,
                out_size = row->params[OUT_SIZE].i64, block = fold->large ? 1 : LANES;
  _Alignas(CACHE_LINE) char planes[OD_MAX_ELEMENTWISE_INPUTS][PLANE_BYTES], results[PLANE_BYTES];
  uint8_t unsure[LANES], ignored[LANES];
  for (int64_t done = 0; done < row->count; done += block) {
    const int lanes = (int)lesser(block, row->count - done);
    for (int plane = 0; plane < count; plane++)
      if (row->advances[plane])
        memcpy(planes[plane], row->inputs[plane] + done * size, (size_t)(lanes * size));
      else if (!done)
        layout_repeat(planes[plane], LANES * (int)size, row->inputs[plane], (int)size, false);
    char *const out = row->out + done * out_size;
    fold_planes(fold, *planes, count, lanes, results, unsure, params);
    memcpy(out, results, (size_t)(lanes * out_size));
    if (!fold->second || !memchr(unsure, 1, (size_t)lanes)) continue;
    for (int lane = 0; lane < lanes; lane++) {
      if (!unsure[lane]) continue;
      fold_planes(fold->second, *planes + lane * size, count, 1, results, ignored, params);
      memcpy(out + lane * out_size, results, (size_t)out_size);
    }
  }
}

const od_entry unrolled_entry = {.row = run_unrolled};
