/* The kernels around a Count, whose indices are the last result. This follows operands.cl.
 *
 * A group counts in its local memory, with a slot more for bad indices. A total is two uints, since
 * not every device adds 64 bits atomically. */

#define OD_COUNT(word) atomic_inc(&counters[od_slot_of(word, OD_INDEX_FORMAT, size, OD_SKIPS)])
#define OD_COUNT_ALL(layout, single_layout)                                                       \
  local uint counters[OD_COUNTERS + 1];                                                           \
  OD_TAKE_OPERANDS;                                                                               \
  for (uint slot = get_local_id(0); slot <= size; slot += OD_GROUP_SIZE) counters[slot] = 0;      \
  barrier(CLK_LOCAL_MEM_FENCE);                                                                   \
  const ulong item = get_global_id(0), items = get_global_size(0);                                \
  for (ulong position = item * OD_ITEM_LANES; position < od_this_launch.start;                    \
       position += items * OD_ITEM_LANES) {                                                       \
    od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];                                              \
    OD_COMPUTE_LANES(layout)                                                                      \
    _Pragma("unroll") for (int lane = 0; lane < OD_ITEM_LANES; lane++)                            \
        OD_COUNT(results[OD_OUTPUT_COUNT][lane]);                                                 \
  }                                                                                               \
  for (ulong position = od_this_launch.start + item; position < od_this_launch.end;               \
       position += items) {                                                                       \
    od_word results[OD_RESULT_COUNT];                                                             \
    OD_COMPUTE_ELEMENT(single_layout)                                                             \
    OD_COUNT(results[OD_OUTPUT_COUNT]);                                                           \
  }                                                                                               \
  barrier(CLK_LOCAL_MEM_FENCE);                                                                   \
  for (uint slot = get_local_id(0); slot <= size; slot += OD_GROUP_SIZE) {                        \
    const uint own = counters[slot];                                                              \
    if (own && atomic_add(&totals[2 * slot], own) + own < own) atomic_inc(&totals[2 * slot + 1]); \
  }

/* Positions up to the launch's `start` are taken in chunks. */
OD_KERNEL void od_count(OD_OPERAND_PARAMETERS, const uint size,
                        global uint *totals){OD_COUNT_ALL(RUN, ANY)}

OD_KERNEL void od_count_dense(OD_OPERAND_PARAMETERS, const uint size,
                              global uint *totals){OD_COUNT_ALL(DENSE, DENSE)}

/* Integers wrap, so the low bytes of a 64-bit product serve every width. */
OD_KERNEL void od_deliver_counts(global uchar *out, const od_view view, const od_word number,
                                 const uint size, global const uint *totals, global uchar *failed) {
  const uint slot = get_global_id(0);
  if (slot > size) return;
  const ulong total = upsample(totals[2 * slot + 1], totals[2 * slot]);
  if (slot < size)
    od_write_word(out + od_offset(&view, slot) * OD_COUNT_SIZE, OD_COUNT_SIZE, total * number);
  else if (!OD_SKIPS && total)
    *failed = 1;
}
