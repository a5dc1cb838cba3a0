"""od_fma rounds once on every kernel, with an instruction for it or without."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, native_kernels, portable_kernels
from opdock.testing import assert_same

TYPES = ["float32", "float64"]
SOURCE = """\
#if defined(OP_FUSED)
OD_ELEMENTWISE(a, b, c) { return od_fma(a, b, c); }
#else
OD_ELEMENTWISE(a, b, c) {
  const od_value one = od_fma(0.25, 2, 0.5f);
  return a * b + od_fma(c, one, -0.0);
}
#endif
"""
COMPLEX_PRODUCT = """\
OD_KERNEL(call) {
  const od_type *x = (od_type *)call->inputs[0].data, *y = (od_type *)call->inputs[1].data;
  od_type *out = (od_type *)call->out->data;
  for (int64_t at = 0, count = call->out->size / 2; at < count; at++) {
    const od_type a = x[2 * at], b = x[2 * at + 1], c = y[2 * at], d = y[2 * at + 1];
    out[2 * at] = a * c - b * d;
    out[2 * at + 1] = a * d + b * c;
  }
  return OD_OK;
}
"""


@pytest.fixture(scope="module")
def registry(plugin, tmp_path_factory):
    source = tmp_path_factory.mktemp("fma") / "fma.c"
    source.write_text(SOURCE)
    operators = [
        Elementwise(name, inputs=["a", "b", "c"], dtypes=TYPES, reference=lambda a, b, c: a * b + c)
        for name in ("fused", "apart")
    ]
    kernels = [kernel for each in operators for kernel in portable_kernels(each, source)]
    registry = od.Registry()
    registry.register(plugin(operators, kernels), "stranger")
    return registry


def rounded_once(a, b, c, limits):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if not exact:
        return a * b + c  # which is exact too, and has the right sign
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    place = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    size = abs(round(exact / place) * place)
    return (float(size) if size <= float(limits.max) else math.inf) * (1 if exact > 0 else -1)


@functools.cache
def hard_cases(dtype):
    rng, limits, count = np.random.default_rng(0), np.finfo(dtype), 1500
    least, eps = float(limits.smallest_subnormal), float(limits.eps)
    edges = [0.0, least, float(limits.tiny), 1 + eps, 1.5, float(limits.max), math.inf]
    groups = [
        np.transpose(list(itertools.product([*edges, *np.negative(edges), np.nan], repeat=3)))
    ]
    groups.append(np.frombuffer(rng.bytes(3 * count * limits.bits // 8), dtype).reshape(3, -1))

    def signs():
        return rng.choice([-1.0, 1.0], count)

    with np.errstate(all="ignore"):
        for scale in (1, 2.0 ** (limits.minexp // 2 + 9), 2.0 ** (limits.maxexp // 2 - 1)):
            a, b = (rng.uniform(-2, 2, (2, count)) * scale).astype(dtype)
            groups.append([a, b, -a * b])  # leaves the product's own error
            groups.append([a, b, a * b * np.ldexp(signs(), rng.integers(-60, 60, count))])
            # A product that is all but half a place of c, which two roundings take for a tie.
            hair, c = rng.integers(0, 9, count) * eps, rng.uniform(1, 2, count) * scale * scale
            groups.append([(1 + hair) * scale, (1 - hair) * scale * signs() * eps / 2, c])
            # A product that is a tie, which the least of addends decides.
            odd = 1 + (2 * rng.integers(0, 99, count) + 1) * eps
            groups.append([odd * scale, signs() * 1.5 * scale, signs() * least])
        inputs = np.concatenate([np.asarray(each, dtype) for each in groups], axis=1)
    return inputs, np.array([rounded_once(*each, limits) for each in inputs.T.tolist()], dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_it_rounds_once(registry, every_kernel, dtype):
    inputs, expected = hard_cases(dtype)
    for options in every_kernel(registry, "fused", dtype):
        assert_same(registry.ops.fused(*inputs, **options), expected)


@pytest.mark.parametrize("dtype", TYPES)
def test_nothing_else_is_contracted(registry, every_kernel, dtype):
    (a, b, c), once = hard_cases(dtype)
    with np.errstate(all="ignore"):
        twice = a * b + c
    assert (twice != once).mean() > 0.25
    for options in every_kernel(registry, "apart", dtype):
        assert_same(registry.ops.apart(a, b, c, **options), twice)


def test_a_complex_product_in_a_loop_is_not_contracted(plugin, every_kernel, tmp_path):
    """GCC 12 would, whatever its flags say."""
    (source := tmp_path / "product.c").write_text(COMPLEX_PRODUCT)
    product = Elementwise("product", inputs=["x", "y"], dtypes=TYPES, reference=np.add)
    registry = od.Registry()
    registry.register(plugin([product], native_kernels(product, source)), "stranger")
    for dtype in TYPES:
        x, y = np.random.default_rng(0).normal(size=(2, 500, 2)).astype(dtype)
        (a, b), (c, d) = x.T, y.T
        expected = np.stack([a * c - b * d, a * d + b * c], -1)
        for options in every_kernel(registry, "product", dtype):
            assert_same(registry.ops.product(x, y, **options), expected)
