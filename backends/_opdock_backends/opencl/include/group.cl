/* What a work-group does together. Part of kernel.cl. */

#define OD_SCAN_SEGMENT (OD_GROUP_SIZE < 16 ? OD_GROUP_SIZE : 16)
#define OD_SCAN_SEGMENTS (OD_GROUP_SIZE / OD_SCAN_SEGMENT)
/* The length of the `local uint` array that od_group_scan needs. */
#define OD_SCAN_SCRATCH (OD_GROUP_SIZE + OD_SCAN_SEGMENTS)

/* The sum of `value` over the work-items before this one; `total` gets that over all. The whole
 * group must call it, outside any `if` and before any `return`: PoCL 3.0 miscompiles what follows
 * a conditional barrier. Each segment has one spare slot, for its sum and against bank conflicts.
 */
OD_INLINE uint od_group_scan(uint value, local uint *scratch, uint *total) {
  const uint item = get_local_id(0), segment = item / OD_SCAN_SEGMENT;
  scratch[item + segment] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < OD_SCAN_SEGMENTS) {
    local uint *slots = scratch + item * (OD_SCAN_SEGMENT + 1);
    uint sum = 0;
    for (int slot = 0; slot < OD_SCAN_SEGMENT; slot++) {
      const uint next = slots[slot];
      slots[slot] = sum;
      sum += next;
    }
    slots[OD_SCAN_SEGMENT] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint before = scratch[item + segment], all = 0;
  for (uint other = 0; other < OD_SCAN_SEGMENTS; other++) {
    const uint sum = scratch[other * (OD_SCAN_SEGMENT + 1) + OD_SCAN_SEGMENT];
    before += other < segment ? sum : 0;
    all += sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  *total = all;
  return before;
}
