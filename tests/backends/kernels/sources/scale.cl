OD_KERNEL void scale(global const od_type *x, const od_view from, global od_type *out,
                     const od_view to, long size, const od_params params) {
  const long position = get_global_id(0);
  if (position >= size) return;
  const od_value value = od_decode(x[od_offset(&from, position)]);
  out[od_offset(&to, position)] = od_encode(value * params.factor.i64);
}
