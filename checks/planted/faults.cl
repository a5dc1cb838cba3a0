OD_KERNEL void faulty(global const od_type *x, global od_type *out, long count) {
  const uint item = get_local_id(0);
#if defined(RACE)
  local od_type shared[OD_GROUP_SIZE];
  shared[item] = x[item];
  out[item] = shared[OD_GROUP_SIZE - 1 - item]; /* with no barrier before it */
#elif defined(OVERRUN)
  out[count - item] = x[item];
#endif
}
