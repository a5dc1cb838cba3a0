/* Under `update` only the last update of each slot counts, and a maximum finds it in any order.
 * A table holds each slot's highest place plus one. */
#include "slots.cl"

#include "radix_sort.cl"

OD_KERNEL void claim_slots(const batch job, global const slot_type *slots, long copies,
                           global uint *table) {
  const long item = get_global_id(0), copy = get_group_id(0) & (copies - 1);
  if (item < job.count && slots[item] != job.dropped)
    atomic_max(&table[copy * job.dropped + slots[item]], (uint)item + 1);
}

/* A turn for each element of the destination. Place 0 is row `start` of `updates`. */
OD_KERNEL void apply_claims(const batch job, global const uint *table, long copies, long start,
                            global const od_type *updates, const od_view update_view,
                            global od_type *out, const od_view out_view) {
  const long width = ROWS ? job.width : 1, size = job.dropped * width;
  uint claims[TURNS] = {0};
#pragma unroll 4
  for (int copy = 0; copy < (int)copies; copy++)
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++)
      claims[turn] =
          max(claims[turn], table[copy * job.dropped + min(ITEM_OF(turn), size - 1) / width]);
  /* Unclaimed elements load too: PoCL 7.1 with AVX-512 loses updates if these are conditional. */
  od_type values[TURNS];
#pragma unroll
  for (int turn = 0; turn < TURNS; turn++) {
    const long position = (start + max(claims[turn], 1u) - 1) * width + ITEM_OF(turn) % width;
    values[turn] = updates[od_offset(&update_view, position)];
  }
#pragma unroll
  for (int turn = 0; turn < TURNS; turn++)
    if (claims[turn] && ITEM_OF(turn) < size)
      out[od_offset(&out_view, ITEM_OF(turn))] = values[turn];
}
