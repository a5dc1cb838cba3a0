/* The inverses of sin, cos and tan. Part of math.h. */

/* angle + count pi / 2, given count OD_RIGHT_ANGLE. No float is as near to pi / 2 as the exact
 * product of that constant and its factor. */
OD_INLINE od_vec OD_NAME(od_plus_right_angles)(od_vec angle, od_vec right_angles) {
  return od_fma(right_angles, OD_RIGHT_ANGLE_FACTOR, angle);
}

/* asin(size) up to 1 / 2. Above that, half of acos(size), which is asin(sqrt((1 - size) / 2)). */
OD_INLINE od_vec OD_NAME(od_small_arc)(od_vec size) {
  const od_vec half_rest = od_fma(size, -0.5f, 0.5f);
  const od_vec square = OD_NAME(od_if_less)(size * size, half_rest);
  const od_vec sine = OD_NAME(od_if_less)(size, od_sqrt(half_rest));
  return od_fma(sine * square, OD_NAME(od_asin_series)(square), sine);
}

OD_INLINE od_vec od_arcsin(od_vec x) {
  const od_vec size = od_abs(x), arc = OD_NAME(od_small_arc)(size);
  const od_vec steep = OD_NAME(od_plus_right_angles)(-(arc + arc), od_splat(OD_RIGHT_ANGLE));
  return OD_NAME(od_flip)(od_select(size > 0.5f, steep, arc), od_to_bits(x));
}

OD_INLINE od_vec od_arccos(od_vec x) {
  const od_vec size = od_abs(x), arc = OD_NAME(od_flip)(OD_NAME(od_small_arc)(size), od_to_bits(x));
  const od_vec right = od_splat(OD_RIGHT_ANGLE),
               ends = od_select(x < 0, right + right, od_splat(0));
  return OD_NAME(od_plus_right_angles)(od_select(size > 0.5f, arc + arc, -arc),
                                       od_select(size > 0.5f, ends, right));
}

/* For slopes from -1 to 1. */
OD_INLINE od_vec OD_NAME(od_gentle_arctan)(od_vec slope) {
  const od_vec square = slope * slope;
  return od_fma(slope * square, OD_NAME(od_atan_series)(square), slope);
}

OD_INLINE od_vec od_arctan(od_vec x) {
  const od_vec size = od_abs(x), slope = OD_NAME(od_if_less)(od_div(od_splat(1), size), size);
  const od_vec arc = OD_NAME(od_gentle_arctan)(slope);
  const od_vec steep = OD_NAME(od_plus_right_angles)(-arc, od_splat(OD_RIGHT_ANGLE));
  return OD_NAME(od_flip)(od_select(size > 1, steep, arc), od_to_bits(x));
}

OD_INLINE od_vec od_arctan2(od_vec y, od_vec x) {
  const od_vec rise = od_abs(y), run = od_abs(x);
  od_vec slope = od_div(OD_NAME(od_if_less)(run, rise), OD_NAME(od_if_greater)(rise, run));
  /* Two zeros lie on the x axis, and two infinities on a diagonal. */
  if (OD_RARELY(slope != slope)) slope = od_select(rise == run, od_truth(rise > 0), slope);

  const od_vec arc = OD_NAME(od_flip)(OD_NAME(od_gentle_arctan)(slope), od_to_bits(x));
  const od_vec right = od_splat(OD_RIGHT_ANGLE);
  const od_vec ends = right - OD_NAME(od_flip)(right, od_to_bits(x));
  const od_vec angle = OD_NAME(od_plus_right_angles)(od_select(rise > run, -arc, arc),
                                                     od_select(rise > run, right, ends));
  return OD_NAME(od_flip)(angle, od_to_bits(y));
}
