"""Tensor, on the host and on a device."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import opdock as od
from opdock.testing import assert_same

X = np.arange(60, dtype="float32").reshape(3, 4, 5) - 20.5
QUANT = od.Quant(0.5, 10)


def test_wraps_without_a_copy():
    data = X[::-1]
    tensor = od.Tensor(data)
    assert tensor.numpy() is data and tensor.to("cpu") is tensor
    assert (tensor.shape, tensor.dtype, tensor.quant) == (X.shape, X.dtype, None)
    assert tensor.device == od.devices()[0] and tensor.info == od.TensorInfo(X.shape, "F32")


@pytest.mark.parametrize("shape", [(), 0, (2, 0, 3), (2, 3)])
def test_empty(device, shape):
    tensor = od.Tensor.empty(shape, "qasymm8", device, QUANT)
    assert tensor.info == od.TensorInfo(shape, "qasymm8", QUANT)
    assert tensor.device.name.startswith(device)
    assert (tensor.numpy().shape, tensor.numpy().dtype) == (tensor.shape, "uint8")


def test_what_cannot_fit_is_a_quick_error(device):
    with pytest.raises(od.DeviceError, match="bytes"):
        od.Tensor.empty(2**50, "F32", device)


def test_to_copies_unless_it_is_there(opencl):
    data = X.copy()
    there = od.Tensor(data).to(opencl)
    data[...] = 0
    assert there.to(opencl) is there and there.to(there.device) is there
    there.numpy()[...] = 0
    assert_same(there.to("cpu").numpy(), X)


def test_a_broadcast_array_becomes_a_writable_copy(opencl):
    there = od.Tensor(np.broadcast_to(X[0, 0], (2, 5))).to(opencl)
    there[0].copy_from(0)
    assert_same(there.numpy(), np.stack([np.zeros(5, "float32"), X[0, 0]]))


@settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=40)
@given(data=st.data())
def test_basic_slices_are_views(device, data):
    expected, tensor = X.copy(), od.Tensor(X.copy()).to(device)
    places, view = np.arange(X.size).reshape(X.shape), tensor
    for _ in range(2):
        key = data.draw(basic_indices(places.shape, allow_newaxis=True))
        places, view = np.asarray(places[key]), view[key]
    assert_same(view.numpy(), np.asarray(X.reshape(-1)[places]))
    view.copy_from(places.astype("float32"))
    expected.reshape(-1)[places] = places
    assert_same(tensor.numpy(), expected)


@pytest.mark.parametrize(
    "key", [[0, 1], X > 0, True, 1.0, 3, -4, (0, 0, 0, 0), (..., ...), np.s_[::0], np.s_[:1.5]]
)
def test_other_indices_are_refused(device, key):
    with pytest.raises(od.ValidationError):
        od.Tensor(X).to(device)[key]


def test_iteration_ends(device):
    assert [row.shape for row in od.Tensor(X).to(device)] == [(4, 5)] * 3


def test_copy_from_reads_before_it_writes(device):
    tensor = od.Tensor(X.copy()).to(device)
    tensor.copy_from(tensor[::-1, ::-1])
    assert_same(tensor.numpy(), X[::-1, ::-1])


def test_copy_from_crosses_devices(opencl):
    there, here = od.Tensor.empty(X.shape, "F32", opencl), od.Tensor.empty(X.shape, "F32")
    there.copy_from(X.astype(">f4"))
    here.copy_from(there)
    assert_same(here.numpy(), X)


@pytest.mark.parametrize("source", [X[0], X.astype("float64"), "text"])
def test_copy_from_refuses_another_shape_or_type(device, source):
    tensor = od.Tensor(X.copy()).to(device)
    with pytest.raises(od.ValidationError):
        tensor.copy_from(source)
    assert_same(tensor.numpy(), X)


def test_device_data_never_leaves_unasked(opencl):
    there = od.Tensor(X).to(opencl)
    for convert in (np.asarray, np.array, np.from_dlpack, lambda t: od.ops.floor([t, t])):
        with pytest.raises(od.ValidationError, match=r"\.numpy\(\)"):
            convert(there)


def test_quantize_rounds_to_even_and_clamps():
    real = [-np.inf, -1e30, -5.25, -0.25, 0.25, 0.75, 1.25, 122.5, 200, np.inf]
    tensor = od.Tensor.quantize(real, QUANT, "qasymm8")
    assert tensor.numpy().tolist() == [0, 0, 0, 10, 10, 12, 12, 255, 255, 255]
    assert od.Tensor.quantize(-1e9, od.Quant(1), "qsymm16").numpy() == -32768


def test_quantize_works_in_float32():
    assert od.Tensor.quantize(0.5 + 1e-12, od.Quant(1), "qasymm8").numpy() == 0


def test_quantize_refuses_nan_and_plain_types():
    with pytest.raises(od.ValidationError, match="NaN"):
        od.Tensor.quantize([1, np.nan], QUANT, "qasymm8")
    with pytest.raises(od.ValidationError, match="float32"):
        od.Tensor.quantize([1], QUANT, "F32")


def test_dequantize(device):
    tensor = od.Tensor(np.uint8([0, 10, 255]), QUANT).to(device)
    assert_same(tensor[::-1].dequantize(), np.float32([122.5, 0, -5]))
    with pytest.raises(od.ValidationError, match="not quantized"):
        od.Tensor(X).dequantize()


def test_copy_from_a_view_that_starts_at_the_same_element(device):
    tensor = od.Tensor(np.arange(10.0, dtype="float32")).to(device)
    assert tensor[::2].copy_from(tensor[:5]).numpy().tolist() == [0, 1, 2, 3, 4]


def test_dlpack_of_a_device_tensor_is_a_buffer_error(opencl):
    with pytest.raises(BufferError, match=r"\.numpy\(\)") as caught:
        np.from_dlpack(od.Tensor(X).to(opencl))
    assert isinstance(caught.value, od.ValidationError)


@pytest.mark.parametrize("data", [X[::-1], X.astype(">f4")])
def test_dlpack_copies_what_it_cannot_share(data):
    assert np.array_equal(np.from_dlpack(od.Tensor(data)), data)
    with pytest.raises(BufferError, match="only a copy"):
        od.Tensor(data).__dlpack__(copy=False)
