OD_KERNEL void box(global const int *x, global int *out, long height, long width) {
  const long row = get_global_id(0) / width, column = get_global_id(0) % width;
  int sum = 0;
  for (long i = row - 1; i <= row + 1; i++)
    for (long j = column - 1; j <= column + 1; j++)
      sum += x[clamp(i, 0L, height - 1) * width + clamp(j, 0L, width - 1)];
  if (row < height) out[row * width + column] = sum;
}
