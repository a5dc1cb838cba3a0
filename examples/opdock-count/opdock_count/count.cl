/* Neighbouring work-items read neighbouring elements, and each group writes one count. */
OD_KERNEL void count_groups(global const od_type *x, const od_view view, long size,
                            global long *counts) {
  local long sums[OD_GROUP_SIZE];
  const int item = get_local_id(0);

  long count = 0;
  for (long position = get_global_id(0); position < size; position += get_global_size(0))
    count += od_decode(x[od_offset(&view, position)]) != 0;
  sums[item] = count;

  for (int active = OD_GROUP_SIZE / 2; active > 0; active /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < active) sums[item] += sums[item + active];
  }
  if (item == 0) counts[get_group_id(0)] = sums[0];
}
