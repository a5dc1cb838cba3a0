"""Other libraries' arrays on the host, without copies."""

import array

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.linspace(-9, 9, 24, dtype="float32").reshape(4, 6)


class DLPack:
    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class Converts:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.data, dtype, copy=copy)


class Interface:
    def __init__(self, data):
        self.data, self.__array_interface__ = data, data.__array_interface__


def from_torch(data):
    return pytest.importorskip("torch").from_numpy(data)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("kind", [DLPack, Converts, Interface, memoryview, from_torch])
def test_as_input_and_as_out(kind):
    for _ in range(2):
        result = od.ops.floor(kind(X[::2].T))
        assert type(result) is np.ndarray
        assert_same(result, np.floor(X[::2].T))
        memory = X.copy()
        out = kind(memory[:, 1::2])
        assert od.ops.floor(out, out=out) is out
        assert_same(memory, np.where(np.arange(6) % 2, np.floor(X), X))
    assert np.shares_memory(od.Tensor(kind(memory)).numpy(), memory)


def test_plain_buffers():
    out = bytearray(3)
    od.ops.sub(b"\x05\x06\x07", array.array("B", [1, 2, 3]), out=out)
    assert out == b"\x04\x04\x04"
    with pytest.raises(od.ValidationError, match="read-only"):
        od.ops.sub(out, 1, out=b"abc")


def test_out_that_only_gives_copies_is_refused():
    with pytest.raises(od.ValidationError, match="does not share its memory"):
        od.ops.sub([1.0, 2.0], 1, out=Converts([0.0, 0.0]))


def test_pillow_images():
    Image = pytest.importorskip("PIL.Image")
    pixels = np.arange(36, dtype="uint8").reshape(3, 4, 3)
    image = Image.fromarray(pixels)
    expected = np.maximum(pixels, [9, 8, 7]) - [9, 8, 7]
    assert_same(od.ops.sub(image, [9, 8, 7], policy="saturate"), expected.astype("uint8"))
    with pytest.raises(od.ValidationError, match=r"out: .*Image.fromarray"):
        od.ops.sub(pixels, 1, out=image)
    assert_same(np.asarray(image), pixels)


def test_tensor_exports_its_memory():
    tensor = od.Tensor(X.copy())[:, ::2]
    assert np.shares_memory(np.from_dlpack(tensor), tensor.numpy())
    assert np.shares_memory(np.asarray(tensor), tensor.numpy())
    assert not np.shares_memory(np.array(tensor), tensor.numpy())
    assert np.asarray(tensor, "float64").dtype == "float64"


def test_torch_takes_a_tensor(torch):
    tensor = od.Tensor(X.copy())
    torch.from_dlpack(tensor).zero_()
    assert not tensor.numpy().any()


def test_torch_tensors_that_cannot_be_used_say_what_to_do(torch):
    remedies = {
        r"requires gradients.*\.detach\(\)": torch.ones(2, requires_grad=True),
        r"lives on meta.*\.cpu\(\)": torch.ones(2, device="meta"),
        "no type for complex64": torch.ones(2, dtype=torch.complex64),
        "dense tensors": torch.ones(2).to_sparse(),
        "resolve_neg": torch.tensor([1j]).conj().imag,
    }
    for message, tensor in remedies.items():
        with pytest.raises(od.ValidationError, match=message):
            od.ops.floor(tensor)
    with pytest.raises(od.ValidationError, match="overlaps itself"):
        od.ops.floor(X, out=torch.zeros(6).expand(4, 6))


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_a_parameter_is_taken_where_no_gradient_is_tracked(torch, mode):
    weights = torch.nn.Parameter(torch.tensor(X))
    loss = (weights * weights).sum()
    with getattr(torch, mode)():
        assert np.array_equal(od.fuse(lambda x: x + 1)(weights), X + 1)
        assert od.ops.floor(weights, out=weights) is weights
    assert np.array_equal(weights.detach(), np.floor(X))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(od.ValidationError, match="requires gradients"):
        od.ops.floor(weights)


class Model:
    @od.fuse
    def step(self, x):
        return np.floor(x)


STEP, MODEL = od.fuse(lambda x: np.floor(x)), Model()
UNDER_COMPILE = {
    "an operator": lambda t: od.ops.floor(t),
    "out": lambda t: od.ops.floor(t, out=t),
    "a reference": lambda t: od.ops.floor(t.numpy(), kernel="floor.numpy"),
    "a plan": lambda t: od.configure("floor", t).run(t),
    "a fused function": lambda t: STEP(t),
    "a fused method": lambda t: MODEL.step(t),
    "a fused plan": lambda t: STEP.configure(t).run(t),
    "a tensor": lambda t: od.ops.floor(od.Tensor(t).T[...]).T.numpy(),
    "a host result": lambda t: od.ops.minmax_location(t).min * 0 + od.ops.floor(t),
    "an export": lambda t: np.from_dlpack(od.Tensor(t)) // 1,
    "a conversion": lambda t: np.asarray(od.Tensor(t)) // 1,
}


@pytest.mark.filterwarnings("error:Dynamo")
@pytest.mark.parametrize("call", UNDER_COMPILE.values(), ids=UNDER_COMPILE)
def test_torch_compile_steps_around_a_call(torch, call):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def model(t):
        return torch.as_tensor(call(t * 2)) + 1

    torch.compiler.reset()
    compiled = torch.compile(model, backend=backend)
    for _ in range(2):
        assert np.array_equal(compiled(torch.tensor(X)), np.floor(X * 2) + 1)
    assert "mul" in graphs[0].code and "add" in graphs[-1].code


def test_a_tensor_on_cuda_says_what_to_do():
    class OnCuda(DLPack):
        device = "cuda:0"

        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(od.ValidationError, match=r"floor: x: .*cuda:0.*\.cpu\(\)"):
        od.ops.floor(OnCuda(X))


def test_torch_s_bfloat16_goes_in_and_out_without_a_copy(torch):
    x = torch.from_numpy(X).to(torch.bfloat16)
    assert od.Tensor(x).numpy().ctypes.data == x.data_ptr()
    assert_same(od.ops.cast(x.T[::2], "float32"), x.T[::2].float().numpy())
    assert od.Tensor(x[1, 1]).item() == x[1, 1].item()
    out = torch.zeros(6, 4, dtype=torch.bfloat16).T
    assert od.ops.cast(X, out=out) is out and torch.equal(out, x)


def test_torch_takes_a_reversed_tensor(torch):
    assert_same(torch.from_dlpack(od.Tensor(X)[::-1]).numpy(), X[::-1])
    x = od.ops.cast(od.Tensor(X), "bfloat16")
    with pytest.raises(BufferError) as refusal:
        torch.from_dlpack(x)
    exported = eval(str(refusal.value).partition("as in ")[2][:-1])
    assert torch.equal(exported, torch.from_numpy(X).bfloat16())


WRITERS = {
    "out": lambda x, tensor: od.ops.floor(x, out=x),
    "tensor": lambda x, tensor: od.ops.floor(tensor, out=tensor),
    "view": lambda x, tensor: od.ops.floor(tensor.T[1:], out=tensor.T[1:]),
    "plan": lambda x, tensor: od.configure("floor", x).run(tensor, out=tensor),
    "scatter": lambda x, tensor: od.ops.scatter(x, ([0],), 1, out=x),
    "copy_from": lambda x, tensor: tensor.reshape(-1).copy_from(1),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_autograd_notices_a_write(torch, write):
    plain = X.copy()
    write(plain, od.Tensor(plain))  # leaves a route for the calls below to find
    for _ in range(2):
        w, x = torch.ones(4, 6, requires_grad=True), torch.tensor(X)
        tensor = od.Tensor(x)
        y = (w * x).sum()
        write(x, tensor)
        assert_same(x.numpy(), plain)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.backward()


def test_autograd_is_not_disturbed_without_a_write(torch):
    x = torch.tensor(X)
    od.ops.floor(x), od.validate("floor", x, out=x), od.configure("floor", x, out=x)
    with pytest.raises(od.ValidationError):
        od.ops.floor(X[0], out=x)
    assert x._version == 0 and od.Tensor(x).numpy().flags.writeable
    with torch.inference_mode():
        x = torch.tensor(X)
    assert_same(od.ops.floor(x, out=x).numpy(), np.floor(X))


def test_a_torch_subclass_without_storage_is_refused(torch):
    class Wrapper(torch.Tensor):
        @staticmethod
        def __new__(cls, inner):
            wrapper = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
            wrapper.inner = inner
            return wrapper

        @classmethod
        def __torch_dispatch__(cls, function, types, args=(), keywords=None):
            return function(*(getattr(each, "inner", each) for each in args), **keywords or {})

    wrapper = Wrapper(torch.tensor(X))
    for call in (lambda: od.ops.floor(wrapper), lambda: od.ops.floor(X, out=wrapper)):
        with pytest.raises(od.ValidationError, match="Wrapper has no storage of its own"):
            call()
    assert_same(od.ops.floor(torch.nn.Parameter(torch.tensor(X), False)), np.floor(X))
