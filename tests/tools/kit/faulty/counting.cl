/* The number of zeros that each work-item meets, in a counter that is too narrow. */
OD_KERNEL void count_zeros(global const od_type *x, long size, global long *counts) {
  uchar count = 0;
  for (long i = get_global_id(0); i < size; i += get_global_size(0)) count += !x[i];
  counts[get_global_id(0)] = count;
}
