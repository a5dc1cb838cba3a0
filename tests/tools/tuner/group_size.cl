/* Right only at the group size that its kernel declares. */
OD_ELEMENTWISE(x) { return x * (OD_GROUP_SIZE / 64.0f); }
