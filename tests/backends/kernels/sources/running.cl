OD_KERNEL void running(global const od_type *x, long height, long width, global od_type *sums,
                       global int *counts) {
  const long row = get_global_id(0);
  if (row >= height) return;
  od_type sum = 0;
  int negative = 0;
  for (long at = row * width; at < (row + 1) * width; at++) {
    sums[at] = sum = od_add_wrap(sum, x[at]);
    negative += x[at] < 0;
  }
  counts[row] = negative;
}
