/* Under `update` only the last update of each slot counts, and a maximum finds it in any order.
 *
 * A table holds each slot's highest place plus one. Where slots are few, groups spread over several
 * copies of the table, so that their atomics do not queue for the same words. */
#include "slots.cl"

OD_KERNEL void claim_slots(global const slot_type *slots, long count, long slot_count, long copies,
                           global uint *table) {
  const long item = get_global_id(0), copy = get_group_id(0) & (copies - 1);
  if (item < count && slots[item] != slot_count)
    atomic_max(&table[copy * slot_count + slots[item]], (uint)item + 1);
}

OD_KERNEL void apply_claims(global const uint *table, long slot_count, long copies, long start,
                            long width, global const od_type *updates, const od_view update_view,
                            global od_type *out, const od_view out_view) {
  const long element = get_global_id(0);
  if (element >= slot_count * width) return;
  const long slot = width == 1 ? element : element / width, column = element - slot * width;
  uint claim = 0;
#pragma unroll 8
  for (int copy = 0; copy < (int)copies; copy++)
    claim = max(claim, table[copy * slot_count + slot]);
  if (claim)
    out[od_offset(&out_view, element)] =
        updates[od_offset(&update_view, (start + claim - 1) * width + column)];
}
