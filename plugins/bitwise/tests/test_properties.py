"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import operator

from opdock.testing import assert_elementwise, on_every_kernel

ORACLES = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": lambda x: not x if isinstance(x, bool) else -1 - x,
}


@on_every_kernel(ORACLES, "bool", "uint8", "int16", "int64", device_dtypes=["bool", "uint8"])
def test_equals_a_python_loop(run):
    assert_elementwise(run, ORACLES[run.kernel.op])


SHIFTS = {"shift_left": operator.lshift, "shift_right": operator.rshift}


@on_every_kernel(SHIFTS, "int32")
def test_shifts_equal_a_python_loop(run):
    assert_elementwise(run, lambda a, b: SHIFTS[run.kernel.op](a, b if 0 <= b < 32 else 32))
