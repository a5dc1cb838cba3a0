/* A Lookup as a step on plain words. The first and the last are addresses. */
OD_ELEMENTWISE(table, index, failed) {
  const uint size = params->size.i64, slot = od_slot_of(index, INDEX_FORMAT, size, SKIPS);
  const int bytes = OD_SIZE_OF(TABLE_FORMAT);
  const od_word found =
      od_read_word((global const uchar *)table + (ulong)min(slot, size - 1) * bytes, bytes);
  if (!SKIPS && slot == size) *(global uchar *)failed = 1;
  return slot == size ? 0 : OD_FORMAT_IS(TABLE_FORMAT, BOOL) ? (uchar)found != 0 : found;
}
