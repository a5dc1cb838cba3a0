/* Where an index lies in a table, or the table's size if nowhere. Part of a chain's program. */
OD_INLINE uint od_slot_of(od_word index, int format, uint size, bool skips) {
  const od_word whole = od_convert_element(index, format, OD_FORMAT_SIGNED + 8);
  const bool wraps = OD_FORMAT_IS(format, SIGNED) && !skips && (long)whole < 0;
  return min(whole + (wraps ? size : 0), (od_word)size);
}
