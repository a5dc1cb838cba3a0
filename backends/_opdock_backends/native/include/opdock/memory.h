/* Between stored elements and computed values. Part of vector.h.
 *
 * 16-bit floats and quantized elements widen to float32. On the way back they round to the nearest
 * even, and quantized ones clamp. A bool loads as all ones or all zeros, and stores as 1 or 0. */

/* How many od_vec fill one register once they are stored. */
#undef OD_PACK
#define OD_PACK (OD_VALUE_BITS / OD_BITS)

OD_INLINE od_vec od_load(const void *from) {
#if OD_IS_WIDENED
  return od_load_floats(from, OD_FORMAT);
#else
  od_vec x;
  memcpy(&x, from, sizeof x);
  return OD_IS_BOOL ? (od_vec)(x != 0) : x;
#endif
}

/* OD_PACK vectors as one register of stored elements. */
OD_INLINE od_bytes OD_NAME(od_pack)(const od_vec *vectors) {
#ifdef OD_ISA_NARROW
  return (od_bytes)OD_ISA_NARROW(vectors);
#elif OD_IS_QUANTIZED
  od_bytes whole[OD_PACK];
  OD_EACH(index, OD_PACK) {
    const od_vec rounded = od_round_even(od_clamp(vectors[index], OD_LOWEST, OD_HIGHEST));
    whole[index] = (od_bytes) __builtin_convertvector(rounded, od_mask);
  }
  od_narrow_registers(whole, OD_PACK * OD_LANES, 4, OD_BITS / 8, OD_MAY_WRAP);
  return whole[0];
#elif OD_IS_WIDENED
  return od_pack_short_floats(vectors[0], vectors[1], OD_FORMAT);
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
#elif OD_IS_WIDENED
  return od_float_of(od_convert_element((od_word)*from, OD_FORMAT, OD_FLOAT32));
#else
  od_value value;
  memcpy(&value, from, sizeof value);
  return OD_IS_BOOL ? (od_value) - (value != 0) : value;
#endif
}

OD_INLINE void od_put(od_type *to, od_value value) {
#ifdef OD_ISA_PUT_HALF
  *to = OD_ISA_PUT_HALF(value);
#elif OD_IS_WIDENED && OD_IS_FLOAT
  *to = (od_type)od_convert_float(value, OD_FORMAT);
#elif OD_IS_WIDENED || OD_IS_BOOL
  od_type lanes[OD_LANES];
  od_store(lanes, od_splat(value));
  *to = lanes[0];
#else
  memcpy(to, &value, sizeof value);
#endif
}
