/* Between stored elements and computed values. Part of vector.h.
 *
 * float16 and quantized elements widen to float32. On the way back they round to the nearest even,
 * and quantized ones clamp. A bool loads as all ones or all zeros, and stores as 1 or 0. */

/* How many od_vec fill one register once they are stored. */
#undef OD_PACK
#define OD_PACK (OD_VALUE_BITS / OD_BITS)

#if OD_IS_WIDENED
typedef od_type OD_NAME(od_narrow) __attribute__((vector_size(OD_VECTOR_BYTES / OD_PACK)));
#endif

OD_INLINE od_vec od_load(const void *from) {
#ifdef OD_ISA_WIDEN
  return (od_vec)OD_ISA_WIDEN(from);
#elif OD_IS_WIDENED
  OD_NAME(od_narrow) stored;
  memcpy(&stored, from, sizeof stored);
  const od_mask bits = __builtin_convertvector(stored, od_mask);
#if OD_IS_QUANTIZED
  return __builtin_convertvector(bits, od_vec);
#else
  /* Scaling by the difference of the exponent biases also normalizes denormal halves. */
  const od_mask magnitude = bits & 0x7fff;
  const od_mask scaled = (od_mask)((od_vec)(magnitude << 13) * 0x1p112f);
  return (od_vec)(scaled | ((magnitude >= 0x7c00) & 0x7f800000) | ((bits ^ magnitude) << 16));
#endif
#else
  od_vec x;
  memcpy(&x, from, sizeof x);
  return OD_IS_BOOL ? (od_vec)(x != 0) : x;
#endif
}

#if OD_IS_WIDENED && !defined(OD_ISA_NARROW)
/* Each lane as the integer that is stored for it. */
OD_INLINE od_mask OD_NAME(od_encode)(od_vec x) {
#if OD_IS_QUANTIZED
  x = od_select(x > OD_LOWEST, x, od_splat(OD_LOWEST));
  x = od_select(x < OD_HIGHEST, x, od_splat(OD_HIGHEST));
  return __builtin_convertvector(od_round_even(x), od_mask);
#else
  const od_mask magnitude = (od_mask)od_abs(x);
  const od_mask normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  /* In 0.5 + x the last place is that of a denormal half, so the addition does the rounding. */
  const od_mask denormal = (od_mask)(od_abs(x) + 0.5f) - (od_mask)od_splat(0.5f);
  const od_mask special = 0x7c00 | ((magnitude > 0x7f800000) & 0x200);
  const od_vec finite = od_select(magnitude < (113 << 23), (od_vec)denormal, (od_vec)normal);
  const od_vec half = od_select(magnitude < (143 << 23), finite, (od_vec)special);
  return (od_mask)half | (((od_mask)x >> 16) & 0x8000);
#endif
}
#endif

/* OD_PACK vectors as one register of stored elements. */
OD_INLINE od_bytes OD_NAME(od_pack)(const od_vec *vectors) {
#ifdef OD_ISA_NARROW
  return (od_bytes)OD_ISA_NARROW(vectors);
#elif OD_IS_WIDENED
  OD_NAME(od_narrow) stored[OD_PACK];
  for (int index = 0; index < OD_PACK; index++)
    stored[index] = __builtin_convertvector(OD_NAME(od_encode)(vectors[index]), OD_NAME(od_narrow));
  od_bytes packed;
  memcpy(&packed, stored, sizeof packed);
  return packed;
#elif OD_IS_BOOL
  return (od_bytes)od_min(vectors[0], od_splat(1));
#else
  return (od_bytes)vectors[0];
#endif
}

OD_INLINE void od_store(void *to, od_vec x) {
  const od_bytes packed = OD_NAME(od_pack)((const od_vec[]){x, x, x, x});
  memcpy(to, &packed, OD_VECTOR_BYTES / OD_PACK);
}

OD_INLINE od_value od_get(const od_type *from) {
#ifdef OD_ISA_GET_HALF
  return OD_ISA_GET_HALF(*from);
#elif OD_IS_WIDENED || OD_IS_BOOL
  const od_type lanes[OD_LANES] = {*from};
  return od_load(lanes)[0];
#else
  od_value value;
  memcpy(&value, from, sizeof value);
  return value;
#endif
}

OD_INLINE void od_put(od_type *to, od_value value) {
#ifdef OD_ISA_PUT_HALF
  *to = OD_ISA_PUT_HALF(value);
#elif OD_IS_WIDENED || OD_IS_BOOL
  od_type lanes[OD_LANES];
  od_store(lanes, od_splat(value));
  *to = lanes[0];
#else
  memcpy(to, &value, sizeof value);
#endif
}
