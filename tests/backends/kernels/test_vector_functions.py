"""What an OD_ELEMENTWISE can use gives equal bits on every ISA level and device."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import FLOATS, Attribute, Elementwise, native_kernels, opencl_kernel
from opdock.testing import assert_same

INTEGERS = ("int8", "uint16", "int32", "uint64")


def ordered(pick):
    """NumPy leaves the order of zeros open."""

    def one(a, b):
        if np.isnan(a) or np.isnan(b):
            return np.nan
        return pick(a, b, key=lambda value: (value, not np.signbit(value)))

    return lambda a, b: np.array(list(map(one, a, b)), a.dtype)


def saturated(exact):
    def function(a, b):
        limits = np.iinfo(a.dtype)
        return (
            exact(a.astype(object), b.astype(object)).clip(limits.min, limits.max).astype(a.dtype)
        )

    return function


def upper_half(a, b):
    unsigned = f"u{a.itemsize}"
    product = a.view(unsigned).astype(object) * b.view(unsigned).astype(object)
    return (product >> 8 * a.itemsize).astype(unsigned).view(a.dtype)


SHARED = {
    "od_min": ordered(min),
    "od_max": ordered(max),
    "od_abs": lambda a, b: np.abs(a),
    "od_select": lambda a, b: np.where(a < b, 3, b),
}
OF_FLOATS = SHARED | {
    "od_sqrt": lambda a, b: np.sqrt(a),
    "od_round_even": lambda a, b: np.rint(a),
    "od_round_down": lambda a, b: np.floor(a),
    "od_round_up": lambda a, b: np.ceil(a),
    "od_round_to_zero": lambda a, b: np.trunc(a),
}
OF_INTEGERS = SHARED | {
    "od_add_sat": saturated(np.add),
    "od_sub_sat": saturated(np.subtract),
    "od_add_wrap": np.add,
    "od_sub_wrap": np.subtract,
    "od_mul_wrap": np.multiply,
    "od_mul_high": upper_half,
}
FUNCTIONS = dict.fromkeys(FLOATS, OF_FLOATS) | dict.fromkeys(INTEGERS, OF_INTEGERS)


def awkward_values(dtype):
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [base + step for base in (low, 0, high // 2, high) for step in (-2, -1, 0, 1, 2)]
        return np.array([value for value in near if low <= value <= high], dtype)
    limits = np.finfo(dtype)
    whole = 2.0**limits.nmant
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.25, 0.5, 1, 1.5, 2, 2.5, 7.3]
    sizes += [whole - 0.5, whole, whole + 1, limits.max, np.inf, np.nan]
    return np.array([*sizes, *(-size for size in sizes)], dtype)


@pytest.fixture(scope="module")
def registry(plugin):
    probe = Elementwise(
        "probe",
        inputs=["a", "b"],
        dtypes=FUNCTIONS,
        attributes=[Attribute("function")],
        reference=lambda a, b, function: FUNCTIONS[a.dtype.name][function](a, b),
    )
    params = {"function": lambda call: list(FUNCTIONS[call.dtype]).index(call["function"])}
    kernels = [
        *native_kernels(probe, "sources/functions.c", params=params),
        opencl_kernel(probe, "sources/functions.c", params=params),
    ]
    registry = od.Registry()
    registry.register(plugin([probe], kernels), "probe")
    return registry


@pytest.mark.parametrize("dtype", FUNCTIONS)
def test_each_function_on_every_pair_of_awkward_values(registry, every_kernel, dtype):
    values = awkward_values(dtype)
    a, b = np.repeat(values, len(values)), np.tile(values, len(values))
    for name, reference in FUNCTIONS[dtype].items():
        with np.errstate(all="ignore"):
            expected = reference(a, b)
        for options in every_kernel(registry, "probe", dtype):
            print(name, options["kernel"])
            assert_same(registry.ops.probe(a, b, function=name, **options), expected)


@pytest.mark.parametrize(
    ("inputs", "reference"),
    [("abc", lambda a, b, c: a * b - c), ("abcd", lambda a, b, c, d: a * b - c * d)],
)
def test_three_and_four_inputs_broadcast_and_are_not_fused(plugin, every_kernel, inputs, reference):
    many = Elementwise("many", inputs=list(inputs), dtypes="float32", reference=reference)
    source = {"source": "sources/many.c", "defines": {"INPUTS": len(inputs)}}
    registry = od.Registry()
    kernels = [*native_kernels(many, **source), opencl_kernel(many, **source)]
    registry.register(plugin([many], kernels), "many")
    rng = np.random.default_rng(0)
    for shapes in ([(67,)] * 4, [(5, 67), (67,), (5, 1), ()], [(), (3, 1, 2), (4, 2), (3, 4, 1)]):
        arrays = [rng.standard_normal(shape, np.float32) for shape in shapes[: len(inputs)]]
        for options in every_kernel(registry, "many", "float32"):
            assert_same(registry.ops.many(*arrays, **options), reference(*arrays))


def test_five_inputs_are_refused():
    with pytest.raises(od.PluginError, match="at most 4"):
        Elementwise("five", inputs=list("abcde"), dtypes="float32", reference=max)
