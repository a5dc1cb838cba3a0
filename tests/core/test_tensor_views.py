"""Tensor's views and numbers, wherever its data lives."""

import pickle
import re
import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import opdock as od
from opdock.testing import assert_same

X = np.arange(48, dtype="float32").reshape(2, 4, 6) - 20.5
QUANT = od.Quant(0.5, 10)
BF16 = np.dtype(ml_dtypes.bfloat16)


@pytest.fixture(params=["cpu", "opencl", "pyopencl", "dask"])
def tensor_of(request):
    """Makes a Tensor over a copy of an array."""
    if request.param == "dask":
        da = pytest.importorskip("dask.array")
        return lambda x, quant=None: od.Tensor(da.from_array(x, chunks=3), quant)
    if request.param == "pyopencl":
        queue = request.getfixturevalue("queue")
        return lambda x, quant=None: od.Tensor(request.getfixturevalue("send")(queue, x), quant)
    device = "cpu" if request.param == "cpu" else request.getfixturevalue("opencl")
    return lambda x, quant=None: od.Tensor(x.copy(), quant).to(device)


@pytest.fixture
def queue(opencl):
    import pyopencl as cl

    return cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))


@pytest.fixture
def send():
    import pyopencl.array

    def bits(queue, x):  # PyOpenCL cannot copy bfloat16 itself
        return pyopencl.array.to_device(queue, x.view(f"u{x.itemsize}")).view(x.dtype)

    return bits


def test_transpose(tensor_of):
    tensor = tensor_of(X)
    assert_same(tensor.T.numpy(), X.T)
    for axes in [(), (None,), (1, -1, 0), ((2, 0, 1),), ([0, 2, 1],)]:
        assert_same(tensor.transpose(*axes).numpy(), X.transpose(*axes))
    assert tensor[0, 0].transpose(0).shape == (6,) and tensor[0, 0, 0].T.shape == ()
    for axes in [(0, 1), (0, 1, 1), (0, 1, 3), (0, 1, 2.0), ("abc",)]:
        with pytest.raises(od.ValidationError, match="each of the 3 axes once"):
            tensor.transpose(*axes)


def test_reshape(tensor_of):
    tensor = tensor_of(X)
    for shape in [-1, 48, (6, -1), [3, 16], (1, 4, 1, 3, 4)]:
        assert_same(tensor.T.reshape(shape).numpy(), X.T.reshape(shape))
    assert tensor.reshape(8, 6).shape == (8, 6) and tensor.size == 48
    assert tensor[:0].reshape((5, 0)).numpy().shape == (5, 0)
    assert tensor[1:, 1, 1].reshape(()).item() == X[1, 1, 1]
    for shape in [47, (-1, -1), (5, -1), 48.0, None, "ab", [[48], [1, 1]], (48, *[1] * 32)]:
        with pytest.raises(od.ValidationError, match=r"reshape|32 axes"):
            tensor.reshape(shape)


@settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=60)
@given(data=st.data())
def test_reshape_is_a_view_where_numpy_s_is(device, data):
    expected, tensor = X.copy(), od.Tensor(X.copy()).to(device)
    key = data.draw(basic_indices(X.shape, min_dims=1, allow_newaxis=True))
    order = data.draw(st.permutations(range(X[key].ndim)))
    shape, left = [], X[key].size
    for _ in range(data.draw(st.integers(0, 3)) if left else 0):
        shape.append(data.draw(st.sampled_from([n for n in range(1, 49) if left % n == 0])))
        left //= shape[-1]
    theirs = expected[key].transpose(order).reshape((*shape, left))
    ours = tensor[key].transpose(order).reshape((*shape, left))
    assert_same(ours.numpy(), theirs)
    theirs[...] = 99
    ours.copy_from(99)
    assert_same(tensor.numpy(), expected)


def test_view(tensor_of):
    tensor = tensor_of(X)
    assert_same(tensor.T[::-1].view("I32").numpy(), X.T[::-1].view("int32"))
    assert tensor[0, 0, 0].view("uint32").item() == X[0, 0, 0].view("uint32")
    for dtype in ["uint8", "uint64", BF16]:
        assert_same(tensor[::-1, 1:, 2:].view(dtype).numpy(), X[::-1, 1:, 2:].view(dtype))
    assert tensor[:, :0].view("uint8").numpy().shape == (2, 0, 24)
    for part in (tensor[..., :3], tensor[0, 0, 0]):
        with pytest.raises(od.ValidationError, match="multiple of 8"):
            part.view("uint64")


def test_a_view_shares_memory_or_is_refused(device):
    tensor = od.Tensor(X.copy()).to(device)
    tensor[1].view("uint8").copy_from(0)
    assert_same(tensor.numpy(), np.stack([X[0], np.zeros_like(X[0])]))
    t = tensor[0].T
    with pytest.raises(od.ValidationError, match="contiguous") as refusal:
        t.view("uint8")
    copy = eval(str(refusal.value).partition("e.g. ")[2][:-1])
    assert_same(copy.view("uint8").numpy(), X[0].T.copy().view("uint8"))


def test_a_view_does_not_depend_on_byte_order():
    swapped = od.Tensor(X.astype(">f4"))
    assert swapped.view("uint32").numpy().tolist() == X.view("uint32").tolist()
    with pytest.raises(od.ValidationError, match="byte order"):
        swapped.view("uint8")


def test_only_view_drops_the_quantization(tensor_of):
    tensor = tensor_of(np.uint8([[0, 10, 255]]), QUANT)
    assert tensor.T.quant == tensor.reshape(3).quant == QUANT
    assert tensor.view("int8").info == od.TensorInfo((1, 3), "int8")
    assert (tensor[0, 0].item(), float(tensor[0, 2]), bool(tensor[0, 1])) == (-5, 122.5, False)
    with pytest.raises(od.ValidationError, match=r"od.Tensor\(t.view\('int8'\), quant\)"):
        tensor.view("qasymm8_signed")


def test_numbers(tensor_of):
    tensor = tensor_of(np.float32([0, -2.5]))
    assert (float(tensor[1]), int(tensor[1]), tensor[1:].item()) == (-2.5, -2, -2.5)
    assert tensor[1] and not tensor[0] and not tensor[:1]
    assert int(tensor_of(np.uint64([2**64 - 1]))[0]) == 2**64 - 1
    assert tensor_of(np.array([True])).item() is True
    with pytest.raises(od.ValidationError, match="one element"):
        tensor.item()
    for convert in (float, int):
        with pytest.raises(TypeError, match="0-d"):
            convert(tensor[:1])


@pytest.mark.parametrize(
    ("value", "dtype"), [(-0.0, "float32"), (2**63 + 1, "uint64"), (True, "bool"), (1.5, BF16)]
)
def test_full(device, value, dtype):
    for shape in [(), 0, (2, 3)]:
        tensor = od.Tensor.full(shape, value, dtype, device)
        assert tensor.device.name.startswith(device)
        assert_same(tensor.numpy(), np.full(shape, value, dtype))


@pytest.mark.parametrize(
    ("value", "dtype"), [(300, "U8"), (1.5, "I32"), ([1, 2], "F32"), ("1", "F32"), (1, "qasymm8")]
)
def test_full_refuses_what_the_type_cannot_hold(value, dtype):
    with pytest.raises(od.ValidationError):
        od.Tensor.full(2, value, dtype)


def test_equality_is_identity():
    one, two = od.Tensor(X), od.Tensor(X)
    with warnings.catch_warnings(action="error"):
        assert (one == one, one != one, one == two, one != two) == (True, False, False, True)
        assert {one: 1, two: 2}[two] == 2 and one not in (None, "text")
        assert (one == X).all()


@pytest.mark.parametrize("comparison", ["t == 2", "t != 2", "0.5 == t", "t == [2, 4]"])
@pytest.mark.parametrize("quant", [None, od.Quant(1)])
def test_comparing_several_elements_is_refused_with_a_remedy(comparison, quant):
    data = np.uint8([2, 3])
    t = od.Tensor(data, quant)
    with pytest.raises(od.ValidationError, match="no arithmetic") as caught:
        eval(comparison, {"t": t})
    remedy = re.search("Use (.*), or", str(caught.value))[1]
    assert np.array_equal(eval(remedy), eval(comparison, {"t": data}))


@pytest.mark.parametrize("data", [[0, 3], [[0, 0]], []])
@pytest.mark.parametrize("quant", [None, od.Quant(1)])
def test_the_truth_of_several_elements_is_refused_with_a_remedy(data, quant):
    t = od.Tensor(np.uint8(data), quant)
    with pytest.raises(od.ValidationError, match="neither true nor false") as caught:
        bool(t)
    some, every = re.search(r"Use (.*) or (.*), or", str(caught.value)).groups()
    assert (bool(eval(some)), bool(eval(every))) == (np.any(data), np.all(data))


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
def test_one_element_compares_by_value(tensor_of, shape):
    zero, tenth = (tensor_of(np.full(shape, value, "f4")) for value in (0, 0.1))
    assert (zero == 0, zero != 0, bool(zero)) == (True, False, False)
    assert (tenth == 0.1, tenth == 0, bool(tenth)) == (True, False, True)
    assert od.Tensor(np.full(shape, 14, "u1"), od.Quant(0.5, 10)) == 2


def test_bfloat16(tensor_of):
    data = X.astype(BF16)
    tensor = tensor_of(data)
    assert "dtype=bfloat16" in repr(tensor) and tensor.info == od.TensorInfo(X.shape, "BF16")
    assert_same(pickle.loads(pickle.dumps(tensor)).numpy(), data)
    assert_same(od.Tensor.empty(X.T.shape, "bf16").copy_from(tensor.T).numpy(), data.T)
    assert type(tensor[0, 0, 0].item()) is float and float(tensor[0, 0, 0]) == -20.5
    result = od.ops.where(od.ops.greater(tensor, 0), tensor, 1.5)
    assert_same(result.numpy(), np.where(X > 0, X, 1.5).astype(BF16))
    assert_same(od.ops.cast(od.ops.cast(tensor, "F32"), "BF16").numpy(), data)


def test_bfloat16_is_written_and_moved(device):
    tensor = od.Tensor.empty((2, 2), "bfloat16", device).copy_from(0.5)
    tensor[:, 0].copy_from([1, 2.5])
    tensor[0].copy_from(tensor[0, ::-1])
    assert_same(tensor.to("cpu").numpy(), np.array([[0.5, 1], [2.5, 0.5]], BF16))
    assert "[2.5, 0.5]" in repr(tensor.to("cpu"))


def test_ml_dtypes_is_imported_only_for_bfloat16(python):
    script = """
        import sys, numpy as np, opdock as od
        t = od.Tensor.full((2, 2), 1.5, "F32").T.reshape(-1).view("I32")
        od.ops.where(od.ops.greater(t, 0), od.ops.cast(t, "F16"), 0), repr(t), od.ops.floor([1.5])
        print("ml_dtypes" in sys.modules, od.Tensor.empty(1, "BF16").dtype)
    """
    assert python(script) == "False bfloat16"
