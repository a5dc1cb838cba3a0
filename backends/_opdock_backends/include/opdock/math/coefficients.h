/* Written by plugins/math/tools/coefficients.py. Part of math.h.
 *
 * An error is the polynomial's share in that of its caller, before any rounding. */

#define OD_LOG2_E OD_PER_WIDTH(0x1.715476p+0f, 0x1.71547652b82fep+0)
#define OD_LN2 OD_PER_WIDTH(0x1.62e43p-1f, 0x1.62e42fefa39efp-1)
#define OD_LN2_HIGH OD_PER_WIDTH(0x1.62e4p-1f, 0x1.62e42fefa4p-1)
#define OD_LN2_LOW OD_PER_WIDTH(0x1.7f7d1cp-20f, -0x1.8432a1b0e2634p-43)
#define OD_SQRT2 OD_PER_WIDTH(0x1.6a09e6p+0f, 0x1.6a09e667f3bcdp+0)
#define OD_SQRT2_LOG_ERROR OD_PER_WIDTH(-0x1.26055cp-26f, 0x1.3b3efbf5e2229p-54)
#define OD_POWER_SPLIT OD_PER_WIDTH(0x1.306fep+0f, 0x1.306fe0a31b715p+0)
#define OD_TANH_SPLIT OD_PER_WIDTH(0x1.ap-1f, 0x1.ap-1)
#define OD_TWO_OVER_PI OD_PER_WIDTH(0x1.45f306p-1f, 0x1.45f306dc9c883p-1)
#define OD_HALF_PI_1 OD_PER_WIDTH(0x1.922p+0f, 0x1.921fb544p+0)
#define OD_HALF_PI_2 OD_PER_WIDTH(-0x1.2cp-18f, 0x1.0b462p-34)
#define OD_HALF_PI_3 OD_PER_WIDTH(0x1.11p-26f, -0x1.cb3b399dp-55)
#define OD_HALF_PI_4 OD_PER_WIDTH(0x1.68c234p-39f, -0x1.d1fc8f8cbb5bfp-89)
#define OD_NEAR_ANGLE OD_PER_WIDTH(0x1.8p+12f, 0x1.8p+20)
#define OD_QUARTER_PI_LIMB 0xc90fdaa22168c235
/* The binary point follows the first limb. */
#define OD_TWO_OVER_PI_LIMBS                                                          \
  0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,     \
      0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, \
      0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, \
      0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, \
      0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab

#if OD_VALUE_BITS == 32

/* (exp(x) - 1 - x) / x^2, on [-0.3473, 0.3473]. Error: 8.1e-08. */
OD_INLINE od_vec OD_NAME(od_exp_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum =
      square * (x * 0x1.1001dcp-7f + 0x1.571e8ap-5f) + (x * 0x1.555862p-3f + 0x1.fffe26p-2f);
  return sum;
}

/* (exp(x) - 1 - x) / x^2, on [-0.3473, 0.3473]. Error: 2.1e-09. */
OD_INLINE od_vec OD_NAME(od_fine_exp_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * 0x1.693e3p-10f + (x * 0x1.123c2cp-7f + 0x1.555a7p-5f);
  sum = square * sum + (x * 0x1.55548ep-3f + 0x1.fffffap-2f);
  return sum;
}

/* (2^x - 1) / x, on [-0.5, 0.5]. Error: 9.1e-08. */
OD_INLINE od_vec OD_NAME(od_exp2_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * 0x1.5bba34p-10f + (x * 0x1.3cea86p-7f + 0x1.c6b752p-5f);
  sum = square * sum + (x * 0x1.ebf9bcp-3f + 0x1.62e42ap-1f);
  return sum;
}

/* (log(1 + x) - x) / x^2, on [-0.2929, 0.4142]. Error: 3.0e-08. */
OD_INLINE od_vec OD_NAME(od_log_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum =
      square * (x * 0x1.65c6cap-4f - 0x1.25045ep-3f) + (x * 0x1.31852ep-3f - 0x1.535d3ap-3f);
  sum = square * sum + (x * 0x1.98d2cp-3f - 0x1.00049ap-2f);
  sum = square * sum + (x * 0x1.5556f4p-2f - 0x1.fffffap-2f);
  return sum;
}

/* (tanh(r) - r) / r^3 at x = r^2, on [0, 0.6602]. Error: 7.7e-08. */
OD_INLINE od_vec OD_NAME(od_tanh_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * -0x1.1b539ap-8f + (x * 0x1.385d9cp-6f - 0x1.b31e72p-5f);
  sum = square * sum + (x * 0x1.10d394p-3f - 0x1.5553fp-2f);
  return sum;
}

/* -2 / (1 + x), on [0, 0.1969]. Error: 3.4e-08. */
OD_INLINE od_vec OD_NAME(od_quotient_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * -0x1.2b0ff2p+0f + (x * 0x1.d764aap+0f - 0x1.fc45ep+0f);
  sum = square * sum + (x * 0x1.ffd8e6p+0f - 0x1.ffff7ap+0f);
  return sum;
}

/* (sin(r) - r) / r^3 at x = r^2, on [0, 0.6193]. Error: 3.9e-09. */
OD_INLINE od_vec OD_NAME(od_sin_series)(od_vec x) {
  od_vec sum = x * -0x1.993ce4p-13f + 0x1.110726p-7f;
  sum = x * sum - 0x1.555544p-3f;
  return sum;
}

/* (cos(r) - 1) / r^2 at x = r^2, on [0, 0.6193]. Error: 3.3e-08. */
OD_INLINE od_vec OD_NAME(od_cos_series)(od_vec x) {
  od_vec sum = x * -0x1.646db4p-10f + 0x1.553f68p-5f;
  sum = x * sum - 0x1.ffffb8p-2f;
  return sum;
}

/* 1 / x, on [1.841, 3.096]. Error: 7.2e-05. */
OD_INLINE od_vec OD_NAME(od_reciprocal_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * 0x1.846a5ep-7f + (x * -0x1.2b9ec8p-3f + 0x1.6ecfb4p-1f);
  sum = square * sum + (x * -0x1.bd5a66p+0f + 0x1.0c147ap+1f);
  return sum;
}

/* (2 atanh(s / 2) - s) / s^3 at x = s^2, on [0, 0.03]. Error: 3.3e-12. */
OD_INLINE od_vec OD_NAME(od_atanh_series)(od_vec x) {
  od_vec sum = x * 0x1.27e0bep-9f + 0x1.9995e8p-7f;
  sum = x * sum + 0x1.555556p-4f;
  return sum;
}

#else

/* (exp(x) - 1 - x) / x^2, on [-0.3473, 0.3473]. Error: 2.8e-18. */
OD_INLINE od_vec OD_NAME(od_exp_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.acfcbfd4634c4p-26 + 0x1.28ab8c368f556p-22) +
               (x * 0x1.71df7f8c7a8e6p-19 + 0x1.a0199ca5e4673p-16);
  sum = square * sum + (x * 0x1.a01a00fdcb066p-13 + 0x1.6c16c182ea90cp-10);
  sum = square * sum + (x * 0x1.1111111130ed8p-7 + 0x1.555555555104dp-5);
  sum = square * sum + (x * 0x1.55555555554dp-3 + 0x1.0000000000008p-1);
  return sum;
}

/* (exp(x) - 1 - x) / x^2, on [-0.3473, 0.3473]. Error: 2.8e-18. */
OD_INLINE od_vec OD_NAME(od_fine_exp_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.acfcbfd4634c4p-26 + 0x1.28ab8c368f556p-22) +
               (x * 0x1.71df7f8c7a8e6p-19 + 0x1.a0199ca5e4673p-16);
  sum = square * sum + (x * 0x1.a01a00fdcb066p-13 + 0x1.6c16c182ea90cp-10);
  sum = square * sum + (x * 0x1.1111111130ed8p-7 + 0x1.555555555104dp-5);
  sum = square * sum + (x * 0x1.55555555554dp-3 + 0x1.0000000000008p-1);
  return sum;
}

/* (2^x - 1) / x, on [-0.5, 0.5]. Error: 3.4e-18. */
OD_INLINE od_vec OD_NAME(od_exp2_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * 0x1.e79b8cce3e978p-32 + (x * 0x1.e61b4e559da9fp-28 + 0x1.b5267cfd9935dp-24);
  sum = square * sum + (x * 0x1.62bfc79e06b2dp-20 + 0x1.ffcbfba971c4cp-17);
  sum = square * sum + (x * 0x1.4309130ed8836p-13 + 0x1.5d87fe78cd706p-10);
  sum = square * sum + (x * 0x1.3b2ab6fba011bp-7 + 0x1.c6b08d7049fe8p-5);
  sum = square * sum + (x * 0x1.ebfbdff82c5a4p-3 + 0x1.62e42fefa39efp-1);
  return sum;
}

/* (log(1 + x) - x) / x^2, on [-0.2929, 0.4142]. Error: 7.9e-18. */
OD_INLINE od_vec OD_NAME(od_log_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.acd1d2572235ap-6 - 0x1.ec01a29aed0efp-5) +
               (x * 0x1.0b7259bfc0b9cp-4 - 0x1.d12759c05918fp-5);
  sum = square * sum + (x * 0x1.cf95dbc8740f8p-5 - 0x1.fb7142cb4eb72p-5);
  sum = square * sum + (x * 0x1.11db0fdb95d83p-4 - 0x1.24dc856674323p-4);
  sum = square * sum + (x * 0x1.3b0a8657baf0bp-4 - 0x1.555069f08c34cp-4);
  sum = square * sum + (x * 0x1.745d488389bebp-4 - 0x1.9999c9bdcb32p-4);
  sum = square * sum + (x * 0x1.c71c71bee2ce3p-4 - 0x1.fffffef04f527p-4);
  sum = square * sum + (x * 0x1.249249227a2c6p-3 - 0x1.55555556f1971p-3);
  sum = square * sum + (x * 0x1.99999999a1181p-3 - 0x1.fffffffffdcb9p-3);
  sum = square * sum + (x * 0x1.555555555551ep-2 - 0x1.0000000000003p-1);
  return sum;
}

/* (tanh(r) - r) / r^3 at x = r^2, on [0, 0.6602]. Error: 1.1e-17. */
OD_INLINE od_vec OD_NAME(od_tanh_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum =
      square * -0x1.3bcc39ee69d44p-20 + (x * 0x1.171792b674af3p-17 - 0x1.097086432756ep-15);
  sum = square * sum + (x * 0x1.7fd442295412ep-14 - 0x1.efc5d639105eep-13);
  sum = square * sum + (x * 0x1.34d3eb5bcef49p-11 - 0x1.7d925e6ffb51dp-10);
  sum = square * sum + (x * 0x1.d6d2479993597p-9 - 0x1.226e294e66d69p-7);
  sum = square * sum + (x * 0x1.664f4808765c7p-6 - 0x1.ba1ba1b73dabep-5);
  sum = square * sum + (x * 0x1.111111110cb86p-3 - 0x1.555555555550bp-2);
  return sum;
}

/* -2 / (1 + x), on [0, 0.1969]. Error: 1.2e-17. */
OD_INLINE od_vec OD_NAME(od_quotient_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.38bf6bc022f2bp-1 - 0x1.6318ff7ce38e3p+0) +
               (x * 0x1.d2b17e73e7a64p+0 - 0x1.f723362d4f319p+0);
  sum = square * sum + (x * 0x1.fecd424422aa4p+0 - 0x1.ffe330b15c17ep+0);
  sum = square * sum + (x * 0x1.fffe235fc81dcp+0 - 0x1.ffffeb59c15d6p+0);
  sum = square * sum + (x * 0x1.ffffff6daddb9p+0 - 0x1.fffffffd9efe1p+0);
  sum = square * sum + (x * 0x1.fffffffffb06ep+0 - 0x1.fffffffffffc6p+0);
  return sum;
}

/* (sin(r) - r) / r^3 at x = r^2, on [0, 0.6193]. Error: 3.7e-18. */
OD_INLINE od_vec OD_NAME(od_sin_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.5d8c28450ee79p-33 - 0x1.ae5e4e47381f5p-26) +
               (x * 0x1.71de3558975f6p-19 - 0x1.a01a019becf03p-13);
  sum = square * sum + (x * 0x1.111111110f74dp-7 - 0x1.5555555555548p-3);
  return sum;
}

/* (cos(r) - 1) / r^2 at x = r^2, on [0, 0.6193]. Error: 3.4e-20. */
OD_INLINE od_vec OD_NAME(od_cos_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum =
      square * -0x1.8f7c432df28bfp-37 + (x * 0x1.1ee97c67e4556p-29 - 0x1.27e4f746bb9c2p-22);
  sum = square * sum + (x * 0x1.a01a019b5c59p-16 - 0x1.6c16c16c13e31p-10);
  sum = square * sum + (x * 0x1.555555555553bp-5 - 0x1p-1);
  return sum;
}

/* (2 atanh(s / 2) - s - s^3 / 12) / s^5 at x = s^2, on [0, 0.03]. Error: 2.8e-23. */
OD_INLINE od_vec OD_NAME(od_atanh_series)(od_vec x) {
  const od_vec square = x * x;
  od_vec sum = square * (x * 0x1.18035fc7774bap-18 + 0x1.3aff712ea6acap-16) +
               (x * 0x1.745d3512f42ccp-14 + 0x1.c71c71b004745p-12);
  sum = square * sum + (x * 0x1.2492492496acep-9 + 0x1.999999999999p-7);
  return sum;
}

#endif
