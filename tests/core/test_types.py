"""Types and their spellings, Quant, TensorInfo and Window."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opdock as od

SPELLINGS = {
    "bool": ["BOOL", bool, np.bool_],
    "uint8": ["U8", "u8", " UInt8 ", np.uint8],
    "int8": ["S8", "i8", "I8"],
    "int16": ["S16", "i16"],
    "uint16": ["U16", np.dtype(">u2")],
    "int32": ["S32", "i32"],
    "uint32": ["u32"],
    "int64": ["s64", "I64", np.longlong, int],
    "uint64": ["U64", np.dtype("u8")],
    "float16": ["F16", "fp16", "half", "HALF", np.half],
    "float32": ["f32", "FP32", np.dtype("f4")],
    "float64": ["F64", "fp64", "double", float],
}


@pytest.mark.parametrize(("name", "spellings"), SPELLINGS.items())
def test_spellings(name, spellings):
    for spelling in [name, *spellings]:
        assert od.TensorInfo(3, spelling).dtype == name
        assert od.Tensor.empty(3, spelling).dtype == np.dtype(name)


@pytest.mark.parametrize(
    ("name", "storage"), [("qasymm8", "uint8"), ("qasymm8_signed", "int8"), ("qsymm16", "int16")]
)
def test_quantized_types(name, storage):
    quant = od.Quant(0.5)
    assert od.TensorInfo(3, name.upper(), quant) == od.TensorInfo(3, storage, quant)
    tensor = od.Tensor(np.zeros(3, storage), quant)
    assert (tensor.dtype, tensor.info.dtype, tensor.quant) == (storage, name, quant)
    with pytest.raises(od.ValidationError, match="needs a quantization"):
        od.TensorInfo(3, name)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("f4", "byte code.*'float32'"),
        ("u1", "byte code.*'uint8'"),
        ("<i2", "byte code.*'int16'"),
        ("f8", "byte code.*'float64'"),
        ("flaot32", "Did you mean 'float32'"),
        ("float", "width"),
        ("", "unknown type"),
        (np.complex64, "no type for complex64"),
        (np.dtype("M8[s]"), "no type for datetime64"),
        (np.floating, "not a type"),
        (None, "not a type"),
        (32, "not a type"),
    ],
)
def test_bad_types_get_a_hint(spelling, message):
    with pytest.raises(od.ValidationError, match=message):
        od.TensorInfo(3, spelling)


def test_quant_is_a_value_with_a_float32_scale():
    assert od.Quant(0.1).scale == float(np.float32(0.1))
    assert {od.Quant(0.1), od.Quant(np.float32(0.1), np.uint8(0))} == {od.Quant(0.1, 0)}
    assert od.Quant(1e-45).scale > 0
    with pytest.raises(AttributeError):
        od.Quant(1).scale = 2


@pytest.mark.parametrize("scale", [0, -1, math.nan, math.inf, 1e-60, 1e39, 10**400, "1", None])
def test_bad_scales(scale):
    with pytest.raises(od.ValidationError, match="finite and above 0"):
        od.Quant(scale)


@pytest.mark.parametrize("zero_point", [0.5, math.nan, math.inf, np.float32("inf"), "0", None])
def test_a_zero_point_is_an_integer(zero_point):
    with pytest.raises(od.ValidationError, match="zero point"):
        od.Quant(1, zero_point)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("qasymm8", 0, 255), ("qasymm8_signed", -128, 127), ("qsymm16", 0, 0)],
)
def test_a_zero_point_fits_the_type(dtype, low, high):
    for inside, outside in [(low, low - 1), (high, high + 1)]:
        assert od.TensorInfo(1, dtype, od.Quant(1, inside)).quant.zero_point == inside
        with pytest.raises(od.ValidationError, match=f"zero point of {dtype}"):
            od.TensorInfo(1, dtype, od.Quant(1, outside))


def test_only_three_types_are_quantized():
    with pytest.raises(od.ValidationError, match="uint8, int8 or int16"):
        od.Tensor(np.zeros(3, "float32"), od.Quant(1))
    with pytest.raises(od.ValidationError, match=r"od\.Quant"):
        od.Tensor(np.zeros(3, "uint8"), (1.0, 0))


def test_tensor_info_is_a_value_without_layout():
    infos = {od.TensorInfo([2, np.int8(3)], "F32"), od.Tensor(np.zeros((3, 2), ">f4").T).info}
    assert infos == {od.TensorInfo((2, 3), "float32")}


@pytest.mark.parametrize("shape", [(-1,), (1.5,), "ab", None, (1,) * 33, (2**40, 2**40)])
def test_bad_shapes(shape):
    with pytest.raises(od.ValidationError):
        od.TensorInfo(shape, "U8")


@settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), max_size=4), st.integers(1, 40))
def test_a_split_is_consecutive_runs_and_none_is_empty(sides, count):
    window = od.Window([start for start, _ in sides], [start + n for start, n in sides])
    positions = np.arange(math.prod(window.stop)).reshape(window.stop)
    parts = window.split(count)
    assert len(parts) <= count and all(part.size and window.contains(part) for part in parts)
    assert len(parts) > 1 or count == 1 or window.size <= 1
    joined = [position for part in parts for position in positions[part.slices].flat]
    assert joined == list(positions[window.slices].flat)


def test_bad_windows():
    for start, stop in [((2,), (1,)), ((0,), (1, 1)), ((-1,), (1,))]:
        with pytest.raises(od.ValidationError):
            od.Window(start, stop)
    for count in (0, -1, 1.5, None):
        with pytest.raises(od.ValidationError, match="1 or more parts"):
            od.Window((0,), (9,)).split(count)
