"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math
import operator

from opdock.testing import assert_elementwise, on_every_kernel


def ordered(pick):
    def oracle(a, b):
        if math.isnan(a) or math.isnan(b):
            return math.nan
        return pick(a, b, key=lambda value: (value, math.copysign(1, value)))

    return oracle


def divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def floor_divide(a, b):
    return a // b if b else 0 if isinstance(a, int) else divide(a, b)


OF_NUMBERS = {
    "add": operator.add,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "floor_divide": floor_divide,
    "remainder": lambda a, b: a % b if b else 0 if isinstance(a, int) else math.nan,
    "minimum": ordered(min),
    "maximum": ordered(max),
    "clip": lambda x, low, high: ordered(min)(ordered(max)(x, low), high),
}
OF_FLOATS = OF_NUMBERS | {"div": divide, "sqrt": lambda x: math.nan if x < 0 else math.sqrt(x)}


@on_every_kernel(OF_NUMBERS, "int16", device_dtypes=[])
def test_integers_equal_a_python_loop(run):
    assert_elementwise(run, OF_NUMBERS[run.kernel.op])


@on_every_kernel(OF_FLOATS, "float64", device_dtypes=[])
def test_floats_equal_a_python_loop(run):
    assert_elementwise(run, OF_FLOATS[run.kernel.op])


@on_every_kernel("clip", "int8", "float32")
def test_three_inputs_on_every_device(run):
    assert_elementwise(run, OF_NUMBERS["clip"])
