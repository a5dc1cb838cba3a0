/* Cutting a row into pieces that the loop of row.h takes. Part of kernel.h.
 *
 * A library has this once, so that each type's arithmetic is compiled only once too. */

typedef struct {
  void (*steps)(const od_row *row, int64_t start, int64_t end);
  int input_count, lanes, out_size;
  int sizes[OD_MAX_ELEMENTWISE_INPUTS];
} od_row_form;

enum {
  OD_LINE_BYTES = 64,
  OD_LONG_ROW_BYTES = 64 << 10,
  OD_MAX_STEP_BYTES = OD_MAX_STEP_REGISTERS * OD_MAX_VECTOR_BYTES
};

/* What a row's `out` must be a multiple of. Aligning a short row would cost more than it saves. A
 * line that got both streaming and plain stores would go to memory and back. */
OD_INLINE uintptr_t od_row_alignment(const od_row *row, int out_size) {
  return row->stream ? OD_LINE_BYTES : row->count * out_size > 1024 ? OD_VECTOR_BYTES : 1;
}

/* The elements before the first aligned one. */
OD_INLINE int64_t od_row_head(const od_row *row, int out_size) {
  return (int64_t)((-(uintptr_t)row->out & (od_row_alignment(row, out_size) - 1)) /
                   (unsigned)out_size);
}

OD_INLINE void od_run_piece(const od_row *row, const od_row_form *form, int64_t start,
                            int64_t count, char *out, bool stream) {
  od_row piece = *row;
  for (int input = 0; input < form->input_count; input++)
    if (row->advances[input]) piece.inputs[input] += start * form->sizes[input];
  piece.count = count;
  piece.out = out;
  piece.stream = stream;
  form->steps(&piece, 0, count);
}

/* Spare lanes repeat a real element: zeros could trap in a division. */
static __attribute__((noinline, unused)) void od_pad_row(const od_row *row,
                                                         const od_row_form *form) {
  _Alignas(OD_LINE_BYTES) char padded[OD_MAX_ELEMENTWISE_INPUTS + 1][OD_MAX_STEP_BYTES];
  od_row whole = *row;
  for (int input = 0; input < form->input_count; input++) {
    if (!row->advances[input]) continue;
    const int64_t bytes = form->lanes * form->sizes[input];
    int64_t filled = row->count * form->sizes[input];
    whole.inputs[input] = memcpy(padded[input], row->inputs[input], (size_t)filled);
    for (; filled < bytes; filled *= 2)
      memcpy(padded[input] + filled, padded[input], (size_t)od_lesser(filled, bytes - filled));
  }
  od_run_piece(&whole, form, 0, form->lanes, padded[OD_MAX_ELEMENTWISE_INPUTS], false);
  memcpy(row->out, padded[OD_MAX_ELEMENTWISE_INPUTS], (size_t)(row->count * form->out_size));
}

/* The two ends overlap the aligned body. They are computed first and stored last, which keeps them
 * right when `out` is an input. */
static __attribute__((noinline, unused)) void od_cut_row(const od_row *row,
                                                         const od_row_form *form) {
  const int size = form->out_size, shift = __builtin_ctz((unsigned)size);
  const int64_t count = row->count;
  const int64_t unit =
      od_greater(form->lanes, row->stream && count >= OD_LINE_BYTES ? OD_LINE_BYTES >> shift : 0);
  if (count < unit) {
    if (count) od_pad_row(row, form);
    return;
  }
  const bool stream = row->stream && count >= OD_LINE_BYTES;
  const uintptr_t alignment = row->stream == stream ? od_row_alignment(row, size) : 1;
  const int64_t head = (int64_t)(-(uintptr_t)row->out & (alignment - 1)) >> shift;
  const int64_t tail = (count - head) & (unit - 1), body = count - head - tail;
  _Alignas(OD_LINE_BYTES) char first[OD_MAX_STEP_BYTES], last[OD_MAX_STEP_BYTES];
  if (head) od_run_piece(row, form, 0, unit, first, false);
  if (tail) od_run_piece(row, form, count - unit, unit, last, false);
  if (body) od_run_piece(row, form, head, body, row->out + head * size, stream);
  if (head) memcpy(row->out, first, (size_t)(head * size));
  if (tail)
    memcpy(row->out + (count - tail) * size, last + (unit - tail) * size, (size_t)(tail * size));
}

/* A short row that is not in place simply stores its ends over its body, which saves a third. */
OD_INLINE void od_run_row(const od_row *row, const od_row_form *form) {
  const int64_t count = row->count, lanes = form->lanes;
  const int64_t head = od_row_head(row, form->out_size), tail = (count - head) & (lanes - 1);
  if (!head && !tail) {
    form->steps(row, 0, count);
    return;
  }
  bool apart = count >= lanes && count * form->out_size < OD_LONG_ROW_BYTES && !row->stream;
  OD_EACH(input, form->input_count) apart &= row->inputs[input] != row->out;
  if (!apart) {
    od_cut_row(row, form);
    return;
  }
  if (head) form->steps(row, 0, lanes);
  form->steps(row, head, count - tail);
  if (tail) form->steps(row, count - lanes, count);
}
