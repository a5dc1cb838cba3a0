/* What the host cannot know of the reductions' sources. Part of reduce.cl and rows.cl. */
OD_KERNEL void od_describe(global long *facts) {
  if (get_global_id(0)) return;
  facts[0] = sizeof(od_states);
  facts[1] = OD_LARGE_STATES;
#ifdef OD_ANY_MAY_ASK
  facts[2] = 1;
#else
  facts[2] = 0;
#endif
}
