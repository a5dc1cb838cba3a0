"""The rules that every operator gets: layouts, types, out=, results, devices and kernel=."""

import ctypes
import platform

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.linspace(-30, 30, 35, dtype="float32").reshape(5, 7)
BYTES = np.uint8([1, 2, 250])
QUANT = od.Quant(0.5, 3)


def test_memory_maps_and_subclasses(backend, tmp_path):
    np.save(tmp_path / "x.npy", X)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", X.dtype, X.shape)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert type(od.ops.floor(mapped, **backend("floor"))) is np.ndarray
    assert od.ops.floor(mapped, out=out, **backend("floor")) is out
    assert_same(np.load(tmp_path / "out.npy"), np.floor(X))


def test_32_axes_that_cannot_be_squashed(backend):
    shape = (2, 1, 1) * 10 + (2, 2)
    x = (np.arange(2**12, dtype="float32") / 3).reshape(shape)
    b = x.T[(slice(None), slice(1)) * 16].copy()
    assert_same(od.ops.sub(x.T, b, **backend("sub")), x.T - b)
    out = np.empty_like(x, order="F")
    od.ops.floor(x, out=out, **backend("floor"))
    assert_same(out, np.floor(x))
    with pytest.raises(od.ValidationError, match="at most 32 axes"):
        od.ops.floor(x[None])


def test_32_axes_on_a_device(opencl):
    x = (np.arange(3**10, dtype="float32") / 3).reshape((3,) * 10 + (1,) * 22)
    key = (slice(None, None, -2), slice(1, None)) * 5
    assert_same(od.ops.floor(od.Tensor(x).to(opencl)[key]).numpy(), np.floor(x[key]))


def test_masked_arrays_are_refused():
    masked = np.ma.masked_less(X, 0)
    od.ops.floor(X, out=X.copy())
    for x, out in [(masked, None), (X, masked), ([masked, masked], None), (np.ma.masked, None)]:
        with pytest.raises(od.ValidationError, match="mask"):
            od.ops.floor(x, out=out)


def test_different_types_are_refused_by_name():
    with pytest.raises(od.ValidationError, match="sub: a is uint8 but b is int16"):
        od.ops.sub(BYTES, BYTES.astype("int16"))
    with pytest.raises(od.ValidationError, match="float32 but b is float64"):
        od.ops.sub(X, np.array(1.0))
    with pytest.raises(od.ValidationError, match=r"floor: takes float16.* got uint8"):
        od.ops.floor(BYTES)


@pytest.mark.parametrize("one", [1, 1.0, True, np.int64(1), np.float64(1), [1], (1.0, 1, 1)])
def test_literals_take_the_type_beside_them(one):
    assert_same(od.ops.sub(BYTES, one), BYTES - 1)
    assert_same(od.ops.sub(one, BYTES), 1 - BYTES)


def test_literals_take_outs_type_and_else_numpys():
    assert_same(od.ops.sub([1, 2, 3], 2, out=BYTES.copy()), np.uint8([255, 0, 1]))
    assert_same(od.ops.sub([1, 2], 2), np.array([-1, 0]))
    assert_same(od.ops.sub([1, 2], 0.5), np.array([0.5, 1.5]))
    assert_same(od.ops.floor(np.float32(2.5)), np.array(2, "float32"))


def test_large_integers_stay_exact():
    top = np.uint64([2**64 - 1] * 2)
    assert od.ops.sub(top, [2**64 - 2, 1]).tolist() == [1, 2**64 - 2]
    assert od.ops.sub(top, [2**63 + 1, 1.0]).tolist() == [2**63 - 2, 2**64 - 2]
    assert od.ops.sub(np.int64([0]), -(2**63) + 1).tolist() == [2**63 - 1]


@pytest.mark.parametrize(
    "value", [300, 256, -1, 1.5, np.nan, np.inf, 2**64, 10**400, np.int16(300), [1, 2, 300]]
)
def test_what_an_integer_type_cannot_hold_is_refused(value):
    with pytest.raises(od.ValidationError, match="sub: b: uint8 cannot hold"):
        od.ops.sub(BYTES, value)


@pytest.mark.parametrize("value", ["1", None, 1j, [[1], [1, 2]], ["a"], {}, object(), [None]])
def test_what_is_no_array_is_refused(value):
    with pytest.raises(od.ValidationError, match="sub: b: "):
        od.ops.sub(X, value)


@pytest.mark.parametrize("plain", [1, [1, 2, 3], BYTES, od.Tensor(BYTES)])
def test_plain_values_beside_quantized_ones_are_refused(plain):
    with pytest.raises(od.ValidationError, match=r"Tensor\.quantize"):
        od.ops.sub(od.Tensor(BYTES, QUANT), plain, out_quant=QUANT)


def test_a_list_does_not_drop_a_quantization():
    with pytest.raises(od.ValidationError, match="quantiz"):
        od.ops.sub(BYTES, [od.Tensor(BYTES, QUANT)])


def read_only(array):
    array.flags.writeable = False
    return array


UNFIT = {
    "shape": lambda: np.zeros((1, 5, 7), "float32"),
    "type": lambda: np.zeros((5, 7), "float64"),
    "read-only": lambda: read_only(np.zeros_like(X)),
    "broadcast": lambda: np.lib.stride_tricks.as_strided(np.zeros_like(X), strides=(0, 4)),
    "sliding": lambda: np.lib.stride_tricks.as_strided(np.zeros_like(X), strides=(8, 4)),
    "half elements": lambda: np.lib.stride_tricks.as_strided(np.zeros_like(X), strides=(28, 2)),
    "list": lambda: np.zeros_like(X).tolist(),
}


@pytest.mark.parametrize("make", UNFIT.values(), ids=UNFIT)
def test_an_unfit_out_is_refused_and_left_alone(backend, make):
    od.ops.floor(X, out=np.zeros_like(X), **backend("floor"))
    out = make()
    with pytest.raises(od.ValidationError, match="floor: out"):
        od.ops.floor(X, out=out, **backend("floor"))
    assert not np.any(out)


def test_an_interleaved_out_does_not_overlap_itself(backend):
    out = np.lib.stride_tricks.as_strided(np.zeros(99, "float32"), (3, 2), (8, 12))
    assert_same(od.ops.floor(X[:3, :2], out=out, **backend("floor")), np.floor(X[:3, :2]))


@pytest.mark.parametrize("pick", [np.s_[:-1], np.s_[:0:-1], np.s_[1:2], np.s_[1:, :1], np.s_[1:]])
def test_inputs_are_read_as_they_were(device, pick):
    data = np.arange(200 * 300, dtype="float32").reshape(200, 300)
    expected, tensor = data[1:] - data[pick], od.Tensor(data.copy()).to(device)
    od.ops.sub(tensor[1:], tensor[pick], out=tensor[1:])
    assert_same(tensor.numpy(), np.concatenate([data[:1], expected]))


def test_indices_are_read_as_they_were(device):
    data = od.Tensor(np.int32([3, 2, 1, 0])).to(device)
    od.ops.scatter(data, data, np.int32([0, 0, 3, 3]), out=data)
    assert data.numpy().tolist() == [3, 3, 0, 0]


def test_the_callers_rounding_mode_changes_nothing(backend):
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]
    c_library, x, options = ctypes.CDLL(None), X / 7, backend("sub")
    expected = x - np.float32(0.7)
    assert c_library.fesetround(upward) == 0
    try:
        results = [od.ops.sub(x, 0.7, **options) for _ in range(2)]
        scale, mode = od.Quant(0.7).scale, c_library.fegetround()
    finally:
        c_library.fesetround(0)
    assert (scale, mode) == (np.float32(0.7), upward)
    assert_same(np.stack(results), np.stack([expected] * 2))


def test_the_kind_of_a_result(backend):
    tensor, options = od.Tensor(X), backend("sub")
    for _ in range(2):
        assert type(od.ops.sub(X, X, **options)) is np.ndarray
        assert type(od.ops.sub(X[0, 0, ...], 1, **options)) is np.ndarray
        for a, b in [(tensor, X), (X, tensor), (1, tensor)]:
            result = od.ops.sub(a, b, **options)
            assert type(result) is od.Tensor and result.device.name == "cpu"
        for out in (X.copy(), od.Tensor(X.copy())):
            assert od.ops.sub(tensor, X, out=out, **options) is out


def test_a_result_is_new_and_writable(backend):
    first, second = (od.ops.sub([1.0], np.float32([0]), **backend("sub")) for _ in range(2))
    first[0] = 5
    assert second[0] == 1


def test_where_a_result_goes(opencl):
    there = od.Tensor(X).to(opencl)
    for _ in range(2):
        result = od.ops.sub(X[0], there)
        assert result.device == there.device
        assert_same(result.numpy(), X[0] - X)
        assert_same(od.ops.sub(there, 1, out=np.empty_like(X)), X - 1)
        assert od.ops.sub(X, 2, out=result) is result
        assert_same(result.numpy(), X - 2)


def test_ways_to_name_a_device(opencl):
    there = od.Tensor(X).to(opencl)
    for name in ("opencl", " OpenCL ", there.device.name, there.device):
        assert od.configure("floor", X, device=name).device == there.device
        assert_same(od.ops.floor(there, device=name).numpy(), np.floor(X))


def test_a_device_from_another_machine_means_this_one():
    """As when a client pickles an item of its od.devices() for a worker with another processor."""
    theirs = od.Device("cpu", "cpu", "Other", "Other", ["baseline", "avx512", "neon_fp16"])
    plan = od.configure("floor", X, device=theirs)
    assert (plan.device, plan.kernel) == (od.devices()[0], od.which("floor", "F32"))


def test_gpu_means_a_gpu():
    gpus = [each for each in od.devices() if each.kind == "gpu"]
    if gpus:
        assert od.configure("floor", X, device="gpu").device in gpus
        assert od.configure("floor", X, device="opencl").device in gpus
    else:
        with pytest.raises(od.DeviceError, match="no device 'gpu'"):
            od.ops.floor(X, device="gpu")


def test_bad_devices():
    for name in ("cuda", "opencl:", "opencl:-1", "", 0):
        with pytest.raises(od.ValidationError, match="unknown device"):
            od.ops.floor(X, device=name)
    with pytest.raises(od.DeviceError, match="no device 'opencl:99'"):
        od.ops.floor(X, device="opencl:99")


def test_data_never_moves_unasked(opencl):
    there = od.Tensor(X).to(opencl)
    for call in (
        lambda: od.ops.floor(there, device="cpu"),
        lambda: od.ops.floor(X, out=there, device="cpu"),
        lambda: od.configure("floor", X).run(there),
    ):
        with pytest.raises(od.ValidationError, match="never moves unasked"):
            call()


def test_two_devices_are_refused(python, opencl):
    script = """
        import opdock as od
        tensors = [od.Tensor.empty(3, "F32", each) for each in od.devices()[1:3]]
        print(od.validate("sub", *tensors).reason if len(tensors) == 2 else "one device")
    """
    printed = python(script, POCL_DEVICES="pthread pthread")
    if printed == "one device":
        pytest.skip("needs two OpenCL devices")
    assert "opencl:0 and opencl:1" in printed


def test_device_calls_run_in_order_and_have_read_their_host_inputs(opencl):
    total, step = od.Tensor(np.zeros(50_000, "float32")).to(opencl), np.zeros(50_000, "float32")
    for value in range(20):
        step[:] = value
        od.ops.sub(total, step, out=total)
    total.device.synchronize()
    assert (total.numpy() == -sum(range(20))).all()


def test_a_forced_kernel_is_used(device):
    for kernel in od.kernels("floor", "F32", device):
        for given in (kernel, kernel.name):
            assert od.configure("floor", X, device=device, kernel=given).kernel == kernel


def test_a_kernel_that_cannot_serve_is_an_error():
    by_backend = {kernel.backend: kernel for kernel in od.kernels("floor")}
    foreign = next(
        k for k in od.kernels("floor") if k.isa and k.isa not in od.devices()[0].features
    )
    refusals = {
        "runs on OpenCL": by_backend["opencl"],
        foreign.isa: foreign,
        "is for sub": od.which("sub", "F32"),
        "Did you mean 'floor.numpy'": "floor.numpi",
    }
    for message, kernel in refusals.items():
        with pytest.raises(od.NoKernelError, match=message):
            od.ops.floor(X, kernel=kernel)


def test_arguments_by_name_and_wrong_ones():
    assert_same(od.ops.sub(b=1, a=X), X - 1)
    mistakes = {
        "b is missing": lambda: od.ops.sub(X),
        "given twice": lambda: od.ops.sub(X, X, a=X),
        "by name": lambda: od.ops.sub(X, X, X),
        "Did you mean 'policy'": lambda: od.ops.sub(X, X, polcy="wrap"),
        "Did you mean 'saturate'": lambda: od.ops.sub(X, X, policy="saturated"),
        "policy is one of": lambda: od.ops.sub(X, X, policy=X),
        "no data": lambda: od.ops.floor(od.TensorInfo(3, "F32")),
    }
    for message, call in mistakes.items():
        with pytest.raises(od.ValidationError, match=message):
            call()


def test_large_integers_keep_their_digits():
    odd = 2**63 + 1
    assert int(od.ops.max([odd, 1])) == odd
    assert int(od.ops.max([np.uint64(2**60 + 1), -3])) == 2**60 + 1
    assert od.ops.sub([odd + 1, 2], 1).tolist() == [odd, 1]
    assert od.ops.sub(odd + 1, 1).item() == odd
    assert od.ops.equal([odd], [odd - 2]).tolist() == [False]
    assert od.ops.cast([odd, 1], "uint64").tolist() == [odd, 1]
    assert od.Tensor([odd, 1]).numpy().tolist() == [odd, 1]
    assert od.Tensor([2**63, -1]).numpy().tolist() == [2**63, -1]
    for first in (2, odd + 1, 2**53 + 2):  # no call may leave a route that rounds the next
        assert od.ops.sub(first, 1).item() == od.ops.sub(first, [1]).item() == first - 1


@pytest.mark.parametrize("numbers", [[2**63 + 1, -1], [2**64 + 1, 3]])
def test_integers_that_no_type_holds_are_rounded_only_as_floats(numbers):
    for call in (od.ops.max, od.Tensor, lambda x: od.ops.sub(*x)):
        with pytest.raises(od.ValidationError, match="no integer type holds"):
            call(numbers)
    floats = list(map(float, numbers))
    assert od.ops.max(floats) == floats[0]
    assert od.ops.floor(numbers).tolist() == floats
    assert od.ops.sub(numbers, np.zeros(2)).tolist() == floats
