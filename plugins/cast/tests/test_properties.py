"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math

from opdock.testing import assert_elementwise, on_every_kernel


def to_byte(x):
    return 0 if math.isnan(x) else math.trunc(min(max(x, 0), 255))


# Wider and narrower, by each factor.
PAIRS = {
    "uint8": {"float32": float, "int16": int, "int64": int},
    "float32": {"uint8": to_byte, "bfloat16": float},
    "float64": {"bool": bool},
}


@on_every_kernel("cast", *PAIRS, device_dtypes=["uint8", "float32"])
def test_equals_a_python_loop(run):
    for target, oracle in PAIRS[run.dtype].items():
        assert_elementwise(run, oracle, attributes={"dtype": target}, out_dtype=target)
