/* Written by plugins/math/tools/coefficients.py. Part of math.h.
 *
 * An error is the polynomial's share in that of its caller, before any rounding. */

#define OD_LOG2_E OD_PER_WIDTH(0x1.715476p+0f, 0x1.71547652b82fep+0)
#define OD_LOG10_E OD_PER_WIDTH(0x1.bcb7b2p-2f, 0x1.bcb7b1526e50ep-2)
#define OD_LN2 OD_PER_WIDTH(0x1.62e43p-1f, 0x1.62e42fefa39efp-1)
#define OD_LN2_HIGH OD_PER_WIDTH(0x1.62e4p-1f, 0x1.62e42fefa4p-1)
#define OD_LN2_LOW OD_PER_WIDTH(0x1.7f7d1cp-20f, -0x1.8432a1b0e2634p-43)
#define OD_LOG10_2_HIGH OD_PER_WIDTH(0x1.344136p-2f, 0x1.34413509f79ffp-2)
#define OD_LOG10_2_LOW OD_PER_WIDTH(-0x1.ec10cp-27f, -0x1.9dc1da994fd21p-59)
#define OD_TWO_THIRDS OD_PER_WIDTH(0x1.555556p-1f, 0x1.5555555555555p-1)
#define OD_TWO_THIRDS_LOW OD_PER_WIDTH(-0x1.555556p-26f, 0x1.5555555555555p-55)
#define OD_SQRT_HALF OD_PER_WIDTH(0x1.6a09e6p-1f, 0x1.6a09e667f3bcdp-1)
#define OD_THIRD_OCTAVE_EVEN OD_PER_WIDTH(0x1.b74498p-6f, 0x1.b744985853524p-6)
#define OD_THIRD_OCTAVE_ODD OD_PER_WIDTH(0x1.dd68eap-3f, 0x1.dd68e9bbaedb3p-3)
#define OD_ERF_SLOPE_LESS_1 OD_PER_WIDTH(0x1.06eba8p-3f, 0x1.06eba8214db69p-3)
#define OD_ERF_END OD_PER_WIDTH(0x1p+2f, 0x1.8p+2)
#define OD_TWO_OVER_PI OD_PER_WIDTH(0x1.45f306p-1f, 0x1.45f306dc9c883p-1)
#define OD_HALF_PI_1 OD_PER_WIDTH(0x1.921fb6p+0f, 0x1.921fb54442d18p+0)
#define OD_HALF_PI_2 OD_PER_WIDTH(-0x1.777a5cp-25f, 0x1.1a62633145c07p-54)
#define OD_HALF_PI_3 OD_PER_WIDTH(-0x1.ee59dap-50f, -0x1.f1976b7ed8fbcp-110)
#define OD_NEAR_ANGLE OD_PER_WIDTH(0x1.86ap+16f, 0x1.d1a94a2p+39)
#define OD_RIGHT_ANGLE OD_PER_WIDTH(0x1.7a69aap+0f, 0x1.921fb5442ee2p+0)
#define OD_RIGHT_ANGLE_FACTOR OD_PER_WIDTH(0x1.100a72p+0f, 0x1.000000000cb1p+0)
#define OD_QUARTER_PI_LIMB 0xc90fdaa22168c235
/* The binary point follows the first limb. */
#define OD_TWO_OVER_PI_LIMBS                                                          \
  0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,     \
      0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, \
      0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, \
      0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, \
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab

#if OD_VALUE_BITS == 32

/* (exp(x) - 1 - x) / x^2, on [-0.3469, 0.3469]. Error: 2.1e-09. */
OD_INLINE od_vec OD_NAME(od_exp_series)(od_vec x) {
  return od_fma(x,
                od_fma(x, od_fma(x, od_fma(x, 0x1.693e82p-10f, 0x1.123b92p-7f), 0x1.555a6cp-5f),
                       0x1.55548ep-3f),
                0x1.fffffap-2f);
}

/* (2^x - 1) / x, on [-0.5, 0.5]. Error: 2.0e-09. */
OD_INLINE od_vec OD_NAME(od_exp2_series)(od_vec x) {
  return od_fma(
      x,
      od_fma(x,
             od_fma(x, od_fma(x, od_fma(x, 0x1.41fbcp-13f, 0x1.5f3e52p-10f), 0x1.3b2d4cp-7f),
                    0x1.c6aee8p-5f),
             0x1.ebfbdcp-3f),
      0x1.62e43p-1f);
}

/* (log(1 + x) - x) / x^2, on [-0.2929, 0.4142]. Error: 3.0e-08. */
OD_INLINE od_vec OD_NAME(od_log_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x,
      od_fma(x2, od_fma(x2, od_fma(x2, 0x1.65c6cap-4f, 0x1.31852ep-3f), 0x1.98d2cp-3f),
             0x1.5556f4p-2f),
      od_fma(x2, od_fma(x2, od_fma(x2, -0x1.25045ep-3f, -0x1.535d3ap-3f), -0x1.00049ap-2f),
             -0x1.fffffap-2f));
}

/* (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 at x = s^2, on [0, 0.02944]. Error: 8.4e-12. */
OD_INLINE od_vec OD_NAME(od_atanh_series)(od_vec x) {
  return od_fma(x, od_fma(x, 0x1.df9cbcp-3f, 0x1.24529ap-2f), 0x1.999ap-2f);
}

/* (sinh(r) - r) / r^3 at x = r^2, on [0, 0.1204]. Error: 1.3e-08. */
OD_INLINE od_vec OD_NAME(od_sinh_series)(od_vec x) {
  return od_fma(x, 0x1.122816p-7f, 0x1.5554bp-3f);
}

/* (cosh(r) - 1) / r^2 at x = r^2, on [0, 0.1204]. Error: 4.8e-11. */
OD_INLINE od_vec OD_NAME(od_cosh_series)(od_vec x) {
  return od_fma(x, od_fma(x, 0x1.6d9842p-10f, 0x1.55547ep-5f), 0x1p-1f);
}

/* (-log(1 - erf(x)) - 2 x / sqrt(pi)) / x^2, on [0, 4]. Error: 3.8e-08. */
OD_INLINE od_vec OD_NAME(od_erf_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x, od_fma(x2, od_fma(x2, -0x1.965b48p-12f, 0x1.771658p-13f), 0x1.a51968p-4f),
      od_fma(x2, od_fma(x2, od_fma(x2, 0x1.5cca7ep-15f, 0x1.4d18b4p-10f), -0x1.3c3f06p-6f),
             0x1.45f2bcp-1f));
}

/* (sin(r) - r) / r^3 at x = r^2, on [0, 0.6243]. Error: 4.0e-09. */
OD_INLINE od_vec OD_NAME(od_sin_series)(od_vec x) {
  return od_fma(x, od_fma(x, -0x1.992edcp-13f, 0x1.1106fep-7f), -0x1.555544p-3f);
}

/* (cos(r) - 1) / r^2 at x = r^2, on [0, 0.6243]. Error: 3.4e-08. */
OD_INLINE od_vec OD_NAME(od_cos_series)(od_vec x) {
  return od_fma(x, od_fma(x, -0x1.645e2ap-10f, 0x1.553f0ep-5f), -0x1.ffffb6p-2f);
}

/* (tan_above(r) - r) / r^3 at x = r^2, on [0, 0.6243]. Error: 1.6e-09. */
OD_INLINE od_vec OD_NAME(od_tan_above_series)(od_vec x) {
  return od_fma(x, 0x1.156adap-10f, -0x1.c71c78p-4f);
}

/* (tan_below(r) - 1) / r^2 at x = r^2, on [0, 0.6243]. Error: 9.3e-78. */
OD_INLINE od_vec OD_NAME(od_tan_below_series)(od_vec x) {
  return od_fma(x, 0x1.041042p-6f, -0x1.c71c72p-2f);
}

/* (asin(r) - r) / r^3 at x = r^2, on [0, 0.25]. Error: 4.8e-09. */
OD_INLINE od_vec OD_NAME(od_asin_series)(od_vec x) {
  return od_fma(
      x,
      od_fma(x, od_fma(x, od_fma(x, 0x1.596cfp-5f, 0x1.8c288p-6f), 0x1.747e42p-5f), 0x1.3301e4p-4f),
      0x1.5555c8p-3f);
}

/* (atan(r) - r) / r^3 at x = r^2, on [0, 1]. Error: 1.7e-08. */
OD_INLINE od_vec OD_NAME(od_atan_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x,
      od_fma(x,
             od_fma(x, od_fma(x2, od_fma(x2, 0x1.7ed3acp-9f, 0x1.61fe8ap-5f), 0x1.b4e154p-4f),
                    od_fma(x2, od_fma(x2, -0x1.0c2cdep-6f, -0x1.355708p-4f), -0x1.230ae2p-3f)),
             0x1.9978f4p-3f),
      -0x1.5554dcp-2f);
}

/* 1 / cbrt(x), on [1, 2]. Error: 2.5e-04. */
OD_INLINE od_vec OD_NAME(od_inverse_cbrt_series)(od_vec x) {
  return od_fma(x, od_fma(x, od_fma(x, -0x1.991568p-5f, 0x1.45622ep-2f), -0x1.9eb324p-1f),
                0x1.8ab91cp+0f);
}

/* ((1 - x)^(-2/3) - 1) / x, on [-0.001, 0.001]. Error: 1.2e-10. */
OD_INLINE od_vec OD_NAME(od_cbrt_series)(od_vec x) {
  return od_fma(x, 0x1.1c71d6p-1f, 0x1.555562p-1f);
}

#else

/* (exp(x) - 1 - x) / x^2, on [-0.3469, 0.3469]. Error: 2.8e-18. */
OD_INLINE od_vec OD_NAME(od_exp_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(x,
                od_fma(x2,
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.acfcd2386df14p-26, 0x1.71df7eaa274ddp-19),
                                     0x1.a01a00fe9363ap-13),
                              0x1.1111111130b59p-7),
                       0x1.55555555554d1p-3),
                od_fma(x2,
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.28ab269da787ap-22, 0x1.a0199d0d17465p-16),
                                     0x1.6c16c182c79b6p-10),
                              0x1.55555555510dap-5),
                       0x1.0000000000007p-1));
}

/* (2^x - 1) / x, on [-0.5, 0.5]. Error: 3.4e-18. */
OD_INLINE od_vec OD_NAME(od_exp2_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x,
      od_fma(x,
             od_fma(x2,
                    od_fma(x2,
                           od_fma(x2, od_fma(x2, 0x1.e79b8cce3e978p-32, 0x1.b5267cfd9935dp-24),
                                  0x1.ffcbfba971c4cp-17),
                           0x1.5d87fe78cd706p-10),
                    0x1.c6b08d7049fe8p-5),
             od_fma(x2,
                    od_fma(x2,
                           od_fma(x2, od_fma(x2, 0x1.e61b4e559da9fp-28, 0x1.62bfc79e06b2dp-20),
                                  0x1.4309130ed8836p-13),
                           0x1.3b2ab6fba011bp-7),
                    0x1.ebfbdff82c5a4p-3)),
      0x1.62e42fefa39efp-1);
}

/* (2 atanh(s) - 2 s) / s^3 at x = s^2, on [0, 0.02944]. Error: 1.2e-18. */
OD_INLINE od_vec OD_NAME(od_log_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x, od_fma(x2, od_fma(x2, 0x1.39a1bb9353fa5p-3, 0x1.c71c52098f26fp-3), 0x1.999999997fdbep-2),
      od_fma(
          x2,
          od_fma(x2, od_fma(x2, 0x1.2f055b3fd8236p-3, 0x1.74663edf3cacfp-3), 0x1.24924941f0dd4p-2),
          0x1.5555555555592p-1));
}

/* (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 at x = s^2, on [0, 0.02944]. Error: 7.2e-23. */
OD_INLINE od_vec OD_NAME(od_atanh_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(x,
                od_fma(x2,
                       od_fma(x2, od_fma(x2, 0x1.eb103efee5c57p-4, 0x1.1120b4fa420e8p-3),
                              0x1.745d183242e57p-3),
                       0x1.2492492493034p-2),
                od_fma(x2,
                       od_fma(x2, od_fma(x2, 0x1.de338b8c6c66ep-4, 0x1.3b1362ba54397p-3),
                              0x1.c71c71c58089p-3),
                       0x1.9999999999996p-2));
}

/* (sinh(r) - r) / r^3 at x = r^2, on [0, 0.1204]. Error: 2.6e-19. */
OD_INLINE od_vec OD_NAME(od_sinh_series)(od_vec x) {
  return od_fma(x,
                od_fma(x,
                       od_fma(x, od_fma(x, 0x1.af5efee906543p-26, 0x1.71ddf834f60b7p-19),
                              0x1.a01a01afeecc7p-13),
                       0x1.111111110f69dp-7),
                0x1.5555555555559p-3);
}

/* (cosh(r) - 1) / r^2 at x = r^2, on [0, 0.1204]. Error: 3.4e-18. */
OD_INLINE od_vec OD_NAME(od_cosh_series)(od_vec x) {
  return od_fma(x,
                od_fma(x,
                       od_fma(x, od_fma(x, 0x1.28b0d7bf52008p-22, 0x1.a01995f30656p-16),
                              0x1.6c16c185e682cp-10),
                       0x1.555555554feeep-5),
                0x1.000000000000cp-1);
}

/* (-log(1 - erf(x)) - 2 x / sqrt(pi)) / x^2, on [0, 6]. Error: 1.8e-18. */
OD_INLINE od_vec OD_NAME(od_erf_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_div(od_fma(x,
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.eeb8d12aa02ap-14, 0x1.fce33ad954b2cp-6),
                                     0x1.031c029155c73p-1),
                              0x1.2a72169be4c28p+0),
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.a657f5b4aaa0ap-9, 0x1.48c787a53432bp-3),
                                     0x1.ff4b7a872d548p-1),
                              0x1.45f306dc9c887p-1)),
                od_fma(x,
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.eecf6c3d30e4ap-14, 0x1.18df54f514c1p-5),
                                     0x1.4301d339b065ap-1),
                              0x1.ab7853aa1c316p+0),
                       od_fma(x2,
                              od_fma(x2, od_fma(x2, 0x1.b778d29061c29p-9, 0x1.815298714331cp-3),
                                     0x1.5440e42f8a1bbp+0),
                              0x1p+0)));
}

/* (sin(r) - r) / r^3 at x = r^2, on [0, 0.6243]. Error: 3.9e-18. */
OD_INLINE od_vec OD_NAME(od_sin_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x, od_fma(x2, od_fma(x2, 0x1.5d84cdc72b3c3p-33, 0x1.71de3539a30f4p-19), 0x1.111111110f64p-7),
      od_fma(x2, od_fma(x2, -0x1.ae5e35736871cp-26, -0x1.a01a019bca353p-13),
             -0x1.5555555555547p-3));
}

/* (cos(r) - 1) / r^2 at x = r^2, on [0, 0.6243]. Error: 3.6e-20. */
OD_INLINE od_vec OD_NAME(od_cos_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x, od_fma(x2, od_fma(x2, 0x1.1ee96bb665efep-29, 0x1.a01a019b351eep-16), 0x1.555555555553ap-5),
      od_fma(x2,
             od_fma(x2, od_fma(x2, -0x1.8f73e527458cp-37, -0x1.27e4f72cd7e5cp-22),
                    -0x1.6c16c16c13c54p-10),
             -0x1p-1));
}

/* (tan_above(r) - r) / r^3 at x = r^2, on [0, 0.6243]. Error: 2.8e-20. */
OD_INLINE od_vec OD_NAME(od_tan_above_series)(od_vec x) {
  return od_fma(
      x, od_fma(x, od_fma(x, 0x1.f28db6804ccbbp-26, -0x1.e20001e203979p-16), 0x1.010101010102p-8),
      -0x1.1919191919192p-3);
}

/* (tan_below(r) - 1) / r^2 at x = r^2, on [0, 0.6243]. Error: 9.7e-78. */
OD_INLINE od_vec OD_NAME(od_tan_below_series)(od_vec x) {
  return od_fma(
      x, od_fma(x, od_fma(x, 0x1.5e8ba44745d2dp-20, -0x1.a5c001a5c001ap-12), 0x1.c1c1c1c1c1c1cp-6),
      -0x1.e1e1e1e1e1e1ep-2);
}

/* (asin(r) - r) / r^3 at x = r^2, on [0, 0.25]. Error: 1.5e-17. */
OD_INLINE od_vec OD_NAME(od_asin_series)(od_vec x) {
  const od_vec x2 = x * x;
  return od_fma(
      x,
      od_fma(x2,
             od_fma(x2,
                    od_fma(x2,
                           od_fma(x2, od_fma(x2, 0x1.056d660dae974p-5, 0x1.3ff467f1f8fep-6),
                                  0x1.8ec2e351ad2b7p-7),
                           0x1.1c6be147b2a7p-6),
                    0x1.f1c72c388338bp-6),
             0x1.333333336e7cdp-4),
      od_fma(x2,
             od_fma(x2,
                    od_fma(x2,
                           od_fma(x2, od_fma(x2, -0x1.09d2f00352e05p-6, 0x1.abcff35b561ep-8),
                                  0x1.c6fdc70c45311p-7),
                           0x1.6e89f44887588p-6),
                    0x1.6db6db427c427p-5),
             0x1.555555555539p-3));
}

/* (atan(r) - r) / r^3 at x = r^2, on [0, 1]. Error: 4.6e-18. */
OD_INLINE od_vec OD_NAME(od_atan_series)(od_vec x) {
  const od_vec x2 = x * x;
  const od_vec x4 = x2 * x2;
  const od_vec x8 = x4 * x4;
  const od_vec x16 = x8 * x8;
  return od_fma(
      x,
      od_fma(
          x,
          od_fma(x16, od_fma(x, 0x1.bbc5b0ed987eep-17, -0x1.3f1ce096cc2e3p-13),
                 od_fma(x8,
                        od_fma(x4,
                               od_fma(x2, od_fma(x, 0x1.b3dccdf1dbbf5p-11, -0x1.7a23dc29d1058p-9),
                                      od_fma(x, 0x1.d7a3783483b75p-8, -0x1.c780084776012p-7)),
                               od_fma(x2, od_fma(x, 0x1.683422eb51f5ap-6, -0x1.e9f2bf2acf1b8p-6),
                                      od_fma(x, 0x1.2c2bf5a71a6b2p-5, -0x1.59a2c271119dp-5))),
                        od_fma(x4,
                               od_fma(x2, od_fma(x, 0x1.82da57fc52353p-5, -0x1.ae5e4ab49b829p-5),
                                      od_fma(x, 0x1.e1bb9cbc63199p-5, -0x1.110e50438bdcap-4)),
                               od_fma(x2, od_fma(x, 0x1.3b13667b44712p-4, -0x1.745d11ab74464p-4),
                                      od_fma(x, 0x1.c71c717f9cbedp-4, -0x1.249249237e4b8p-3))))),
          0x1.9999999995554p-3),
      -0x1.5555555555526p-2);
}

/* 1 / cbrt(x), on [1, 2]. Error: 2.5e-04. */
OD_INLINE od_vec OD_NAME(od_inverse_cbrt_series)(od_vec x) {
  return od_fma(
      x, od_fma(x, od_fma(x, -0x1.991567ae69c84p-5, 0x1.45622dc20c02bp-2), -0x1.9eb324ba5b5c6p-1),
      0x1.8ab91bc140a21p+0);
}

/* ((1 - x)^(-2/3) - 1) / x, on [-0.001, 0.001]. Error: 1.5e-20. */
OD_INLINE od_vec OD_NAME(od_cbrt_series)(od_vec x) {
  return od_fma(
      x,
      od_fma(x,
             od_fma(x, od_fma(x, 0x1.b0a3220c235aap-2, 0x1.cf8a2763bf906p-2), 0x1.f9add3c0c87b6p-2),
             0x1.1c71c71c71666p-1),
      0x1.5555555555555p-1);
}

#endif
