"""Mistakes get an od.Error whose advice is safe to follow."""

import re
from fractions import Fraction

import numpy as np
import pytest

import opdock as od
from _opdock_backends import limits

BYTES = np.arange(3, dtype="uint8")
HUGE = (1 << 22, 1 << 22)


@pytest.mark.parametrize(
    ("a", "b", "advice"),
    [
        ("float64", "uint8", 'one of them, e.g. od.ops.cast(b, "float64").'),
        ("uint8", "int16", 'one of them, e.g. od.ops.cast(a, "int16").'),
        ("uint8", "int8", 'both, e.g. od.ops.cast(a, "int16") and od.ops.cast(b, "int16").'),
    ],
)
def test_the_suggested_cast_loses_nothing(a, b, advice):
    assert od.validate("sub", BYTES.astype(a), BYTES.astype(b)).reason.endswith(advice)


def advised(call, **operands):
    """The result of a refused call, once the first cast that its message advises is made."""
    remedy = re.search(r"od\.ops\.cast\((\w+), .*?\)", refusal(call, operands))
    operands[remedy[1]] = eval(remedy[0], {"od": od, **operands})
    return eval(call, {"od": od, **operands})


def test_the_suggested_cast_keeps_negative_floats():
    assert advised("od.ops.shift_left(a, 1)", a=np.float32([-3, 4])).tolist() == [-6, 8]


def test_the_suggested_cast_keeps_a_16_bit_float_that_is_there():
    assert advised("od.ops.div(a, b)", a=BYTES, b=np.float16([2])).dtype == "float16"


def test_the_suggested_cast_of_numbers_names_an_operand():
    assert advised("od.ops.div(a, b)", a=1, b=2) == 0.5


def test_the_suggested_result_type_needs_nothing_else():
    dtype = re.search(r'dtype="(\w+)"', od.validate("cast", BYTES).reason)[1]
    assert od.ops.cast(BYTES, dtype).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "call",
    [
        "od.ops.where([1, 0, 2], x, 0)",
        "od.ops.gather(x, [2**70])",
        "od.Tensor.full(3, 300, 'U8')",
        "od.Tensor(x.copy()).copy_from(300)",
    ],
)
def test_no_cast_is_advised_for_a_number_whose_type_is_fixed(call):
    assert re.search(r"Use whole numbers from \S+ to \d+\.$", refusal(call, {"x": BYTES}))


def test_the_advice_for_a_view_of_no_axes_works():
    one = od.Tensor(np.array(0x0101, "uint16"))
    assert ".reshape(1)" in refusal("t.view('U8')", {"t": one})
    assert one.reshape(1).view("U8").numpy().tolist() == [1, 1]


def test_sum_is_not_taken_for_sub():
    assert "Did you mean" not in od.validate("scatter", BYTES, [0], 1, reduce="sum").reason
    assert "mean 'update'" in od.validate("scatter", BYTES, [0], 1, reduce="updat").reason


def test_round_is_not_taken_for_trunc():
    reason = od.validate("cast", [1.75], "int8", rounding="round").reason
    assert "'nearest'" in reason and "Did you mean" not in reason
    assert "mean 'trunc'" in od.validate("cast", [1.75], "int8", rounding="Truncate").reason


def test_literals_that_numpy_has_no_type_for():
    assert od.ops.floor([2**70, 0.5]).tolist() == [2**70, 0]
    assert od.ops.floor(Fraction(3, 2)) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: od.ops.sub(BYTES, list(np.ma.masked_array(BYTES, [0, 1, 0]))), "mask"),
        (lambda: od.ops.sub(BYTES, np.zeros((1,) * 40).tolist()), "32"),
        (lambda: od.ops.scatter(BYTES, np.zeros((1,) * 40).tolist(), 1), "32"),
        (lambda: od.configure("minmax", BYTES).window.contains((0, 3)), "Window"),
        (lambda: od.Tensor(np.broadcast_to(BYTES[0], HUGE), od.Quant(1)).dequantize(), "bytes"),
    ],
)
def test_no_raw_exception(call, words):
    with pytest.raises(od.Error, match=words):
        call()


def test_a_host_result_past_the_memory_limit(monkeypatch, opdock_registry):
    monkeypatch.setattr(limits, "usable_memory", lambda: 1 << 20)
    flat = np.zeros((300, 300), "uint8")
    with pytest.raises(od.DeviceError, match="out of memory"):
        opdock_registry.ops.minmax_location(flat)
    assert opdock_registry.ops.minmax_location(flat, limit=9).max_count == flat.size


def test_explain_names_the_type_before_the_device():
    assert all("floor takes" in each.reason for each in od.explain("floor", "U8").verdicts)


def test_a_palette_image_is_not_taken_for_its_indices():
    image = pytest.importorskip("PIL.Image").new("P", (2, 2))
    with pytest.raises(od.ValidationError, match="convert"):
        od.ops.minmax(image)


def test_a_lazy_result_as_an_operand():
    lazy = pytest.importorskip("dask.array").from_array(BYTES)
    with pytest.raises(od.ValidationError, match="from_delayed"):
        od.ops.sub(lazy, od.ops.minmax(lazy)[0])


@pytest.fixture(params=["numpy", "device", "torch", "dask"])
def kind(request):
    """Makes an operand of a NumPy array."""
    if request.param == "device":
        device = request.getfixturevalue("opencl")
        return lambda array: od.Tensor(array).to(device)
    if request.param == "torch":
        return pytest.importorskip("torch").tensor
    return pytest.importorskip("dask.array").from_array if request.param == "dask" else np.array


def values_of(result):
    tensor = od.Tensor(result)
    return od.Tensor(tensor.dequantize() if tensor.quant else tensor).numpy().tolist()


def refusal(call, operands):
    with pytest.raises(od.Error) as caught:
        eval(call, {"od": od, **operands})
    return str(caught.value)


# A call, its operands' types, and its result once the advised casts are made. "q" is quantized.
MISTAKES = [
    ("od.ops.sub(a, b)", {"a": "uint8", "b": "float32"}, [0, 0, 0]),
    ("od.ops.sub(a, b)", {"a": "q", "b": "float32"}, [0, 0, 0]),
    ("od.ops.floor(x)", {"x": "uint8"}, [0, 1, 2]),
    ("od.ops.floor(x)", {"x": "q"}, [0, 1, 2]),
    ("od.ops.power(a, 20)", {"a": "uint8"}, [0, 1, 2**20]),
    ("od.ops.where(condition, 7.0, a)", {"condition": "uint8", "a": "float32"}, [0, 7, 7]),
    ("od.ops.where(condition, 7.0, a)", {"condition": "q", "a": "float32"}, [0, 7, 7]),
    ("od.ops.sub(x, 0.5)", {"x": "uint8"}, [-0.5, 0.5, 1.5]),
    ("od.ops.scatter(None, indices, 7.0, shape=3)", {"indices": "float32"}, [7, 7, 7]),
    ("od.Tensor.empty(3, 'F32').copy_from(x)", {"x": "uint8"}, [0, 1, 2]),
    ("od.Tensor.empty(3, 'F32').copy_from(x)", {"x": "q"}, [0, 1, 2]),
    ("od.Tensor.empty(3, 'QU8', quant=od.Quant(0.25, 3)).copy_from(x)", {"x": "q"}, [0, 1, 2]),
]


@pytest.mark.parametrize(("call", "types", "expected"), MISTAKES)
def test_each_advised_cast_works(kind, call, types, expected):
    operands = {
        name: od.Tensor(kind(BYTES * 2 + 9), od.Quant(0.5, 9))
        if dtype == "q"
        else kind(BYTES.astype(dtype))
        for name, dtype in types.items()
    }
    casts = re.findall(r"(od\.ops\.cast\((\w+), [^()]*(?:\([^()]*\))?\))", refusal(call, operands))
    assert casts
    for remedy, name in casts:
        operands[name] = eval(remedy, {"od": od, **operands})
    assert values_of(eval(call, {"od": od, **operands})) == expected


def test_the_advice_for_a_mask_keeps_the_image(kind):
    operands = {"a": kind(BYTES + 200), "b": kind(BYTES != 1)}
    remedy = re.search(r"od\.ops\.\w+\(.*?\)", refusal("od.ops.bitwise_and(a, b)", operands))[0]
    assert values_of(eval(remedy, {"od": od, **operands})) == [200, 0, 202]


def test_the_advice_for_a_mask_as_indices_works(kind):
    operands = {"x": kind(BYTES + 200), "mask": kind(BYTES != 1), "np": np}
    remedy = re.search(r"Use (.*)\.$", refusal("od.ops.gather(x, mask)", operands))[1]
    indices = eval(remedy, {"od": od, **operands})
    assert values_of(od.ops.gather(operands["x"], indices)) == [200, 202]


@pytest.mark.filterwarnings("ignore:Exporting an unversioned DLPack capsule")
@pytest.mark.parametrize(
    ("library", "make"),
    [
        ("numpy", lambda np: np.arange(3, dtype=object)),
        ("dask.array", lambda da: da.arange(3, dtype="longdouble")),
        ("pyarrow", lambda pa: pa.array(["0", "1", "2"])),
        ("torch", lambda torch: torch.arange(3).to(torch.float8_e5m2)),
        ("torch", lambda torch: torch.arange(3.0).to_sparse()),
    ],
)
def test_the_advice_for_a_foreign_type_works(library, make):
    operands = {"x": make(pytest.importorskip(library))}
    remedy = re.search(r"(?:e\.g\.|Pass) (\S+)\.$", refusal("od.ops.floor(x)", operands))[1]
    assert values_of(od.ops.floor(eval(remedy, {"np": np, **operands}))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("library", "make"),
    [("numpy", "array"), ("dask.array", "asarray"), ("pandas", "Series"), ("torch", "tensor")],
)
def test_the_advice_for_complex_numbers_keeps_both_parts(library, make):
    operands = {"x": getattr(pytest.importorskip(library), make)([1.5 + 2.5j, 3.5 - 4.5j])}
    parts = re.search(r"Pass (\S+) and (\S+) apart", refusal("od.ops.floor(x)", operands)).groups()
    floors = [values_of(od.ops.floor(eval(each, {"np": np, **operands}))) for each in parts]
    assert floors == [[1, 3], [2, -5]]
