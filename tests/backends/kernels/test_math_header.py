"""<opdock/math.h> in a stranger's plugin."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import ALL_FLOATS, Elementwise, native_kernels, portable_kernels
from opdock.testing import assert_same, input_grid

GELU = """\
#include <opdock/math.h>
OD_ELEMENTWISE(x) { return 0.5f * x * (1 + od_tanh(od_constant(0.7978845608028654) * (x + od_constant(0.044715) * x * x * x))); }
"""  # noqa: E501

ANY_TYPE = """\
#include <opdock/math.h>
#if OD_VALUE_IS_FLOAT
OD_ELEMENTWISE(x) { return od_sin(x); }
#else
OD_ELEMENTWISE(x) { return od_from_bits(od_to_bits(x) + 1); }
#endif
"""


def gelu(x):
    wide = x.astype(np.float64)
    return wide / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3)))


@pytest.fixture(scope="module")
def stranger(plugin, tmp_path_factory):
    """Makes a registry with the operator `strange`."""

    def make(text, dtypes, declare=portable_kernels, out_dtype=None, **options):
        source = tmp_path_factory.mktemp("stranger") / "strange.c"
        source.write_text(text)
        operator = Elementwise(
            "strange", inputs=["x"], dtypes=dtypes, reference=np.copy, out_dtype=out_dtype
        )
        registry = od.Registry()
        registry.register(plugin([operator], declare(operator, source, **options)), "stranger")
        return registry

    return make


@pytest.fixture(scope="module")
def with_gelu(stranger):
    return stranger(GELU, ALL_FLOATS)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float16", 1e-3), ("bfloat16", 1e-2), ("float32", 1e-6), ("float64", 2e-15)],
)
def test_a_gelu_of_one_line_has_the_same_bits_everywhere(with_gelu, every_kernel, dtype, tolerance):
    (grid,) = input_grid(dtype)
    smooth = np.linspace(-12, 12, 5001).astype(grid.dtype)
    x = np.concatenate([smooth, grid])
    first, *others = (
        with_gelu.ops.strange(x, **options) for options in every_kernel(with_gelu, "strange", dtype)
    )
    assert_same(first[: smooth.size].astype(np.float64), gelu(smooth), tolerance)
    for other in others:
        assert_same(other, first)


def test_one_source_serves_integers_and_floats(stranger, every_kernel):
    types = ["int8", "float32", "uint64", "float64"]
    registry = stranger(ANY_TYPE, types, isas=["baseline"])
    for dtype in types:
        x = np.arange(67).astype(dtype)
        expected = x + 1 if x.dtype.kind in "iu" else np.sin(x)
        for options in every_kernel(registry, "strange", dtype):
            assert_same(registry.ops.strange(x, **options), expected, 1e-6)


def test_the_output_may_have_another_type(stranger, every_kernel):
    registry = stranger(ANY_TYPE, ["float64"], out_dtype="float16", isas=["baseline"])
    x = np.linspace(-1e8, 1e8, 67)
    for options in every_kernel(registry, "strange", "float64"):
        assert_same(registry.ops.strange(x, **options), np.sin(x).astype("float16"))


def test_native_half_arithmetic_is_refused_with_a_remedy(stranger):
    defines = {"OD_NATIVE_HALF": 1}
    registry = stranger(ANY_TYPE, ["float16"], native_kernels, isas=["baseline"], defines=defines)
    with pytest.raises(od.Error, match="remove OD_NATIVE_HALF"):
        registry.ops.strange(np.ones(3, "float16"), kernel="stranger.baseline")
