"""Tensor: an array with a device and maybe a quantization."""

from __future__ import annotations

import functools
import numbers
import operator
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from . import arrays, devices, dtypes, literals, providers, watched
from .backend import Resident, Session
from .device import HOST, Device, DeviceLike
from .dtypes import Array, DTypeLike
from .info import Quant, Shape, ShapeLike, TensorInfo, refuse_unknown_extents
from .overlap import clashes, why_unwritable
from .views import basic_index, permutation

_DLPACK_HOST = (1, 0)


@functools.lru_cache(maxsize=4096)
def info_of(shape: Shape, storage: np.dtype[Any], quant: Quant | None) -> TensorInfo:
    return TensorInfo(shape, dtypes.name_of(storage), quant)


class _NotANumberError(ValidationError, TypeError):
    """A TypeError too, as float() and int() raise for other objects."""


class Tensor:
    """Wraps an array without a copy. `quant` makes uint8, int8 or int16 data quantized.

    The array is anything on the host that operators take, a PyOpenCL array or a Dask array.
    """

    __slots__ = ("__weakref__", "_data", "_quant")  # the extension reads these
    _data: Any
    _quant: Quant | None

    def __init__(self, data: Any, quant: Quant | None = None) -> None:
        if isinstance(data, Tensor):
            data, quant = data._data, data._quant if quant is None else quant
        elif literals.is_literal(data):
            data = literals.exact_array(data)
        elif adapter := providers.adapter_for([data]):
            data = adapter.hold(data)
        elif not isinstance(data, Resident):
            data = arrays.host_array(data)
        TensorInfo(() if arrays.is_dask(data) else data.shape, data.dtype, quant)
        self._data, self._quant = data, quant

    @classmethod
    def empty(
        cls,
        shape: ShapeLike,
        dtype: DTypeLike,
        device: DeviceLike = HOST,
        quant: Quant | None = None,
    ) -> Tensor:
        """A new tensor whose elements are not initialized."""
        info = TensorInfo(shape, dtype, quant)
        return cls(_session_on(device).empty(info.shape, info.storage), quant)

    @classmethod
    def full(
        cls, shape: ShapeLike, value: float, dtype: DTypeLike, device: DeviceLike = HOST
    ) -> Tensor:
        """A new tensor with `value` in every element."""
        storage = _plain_storage(dtype, "od.Tensor(od.Tensor.full(shape, q, {!r}), quant)")
        if not literals.is_literal(value) or literals.natural_array(value).ndim:
            raise ValidationError(f"full takes one number, but got {type(value).__name__}.")
        element = providers.in_default_float_mode(
            lambda: literals.literal_array(value, storage, fixed=True)
        )
        tensor = cls.empty(shape, storage, device)
        tensor._session.fill(tensor._data, element)
        return tensor

    @classmethod
    def quantize(cls, x: Any, quant: Quant, dtype: DTypeLike) -> Tensor:
        """clamp(rint(x / scale) + zero_point) in float32, on the host. NaN is refused."""
        if quant is None:
            raise ValidationError("quantize needs quant=od.Quant(scale, zero_point).")
        storage, source = TensorInfo((), dtype, quant).storage, Tensor(x)
        if source._quant:
            raise ValidationError("x is quantized already. Pass its .dequantize().")
        return cls(_map(source._data, _quantize, storage, quant), quant)

    @property
    def shape(self) -> Shape:
        return tuple(self._data.shape)

    @property
    def ndim(self) -> int:
        return len(self._data.shape)

    @property
    def size(self) -> int:
        size: int = self._data.size
        return size

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's type of the stored elements. `info.dtype` names a quantized type."""
        dtype: np.dtype[Any] = self._data.dtype
        return dtype

    @property
    def quant(self) -> Quant | None:
        return self._quant

    @property
    def info(self) -> TensorInfo:
        return info_of(self.shape, self.dtype, self._quant)

    @property
    def device(self) -> Device:
        return self._data._session.device if isinstance(self._data, Resident) else devices.host()

    @property
    def _session(self) -> Session:
        data = self._data
        return data._session if isinstance(data, Resident) else devices.session_of(devices.host())

    def numpy(self) -> Array:
        """The stored elements: the wrapped array itself, or a copy from the device or from Dask."""
        return self._data.numpy() if isinstance(self._data, Resident) else self.__array__()

    def item(self) -> Any:
        """The only element as a Python number; of a quantized tensor, its real value."""
        if self.size != 1:
            raise ValidationError(
                f"only a tensor of one element has an item, but this has shape {self.shape}. "
                "Index it first, or use its .numpy()."
            )
        return providers.in_default_float_mode(self._real_values().item)

    def _real_values(self) -> Array:
        return np.asarray(arrays.computed(self.dequantize())) if self._quant else self.numpy()

    def dequantize(self) -> Array:
        """The real values as float32 on the host; of a Dask array, lazily."""
        if self._quant is None:
            raise ValidationError(f"this {self.dtype} tensor is not quantized. Use its .numpy().")
        data = self.numpy() if isinstance(self._data, Resident) else self._data
        real: Array = _map(data, _dequantize, np.dtype("float32"), self._quant)
        return real

    def compute(self, **options: Any) -> Tensor:
        """A tensor over a Dask array, in memory; any other as it is."""
        if arrays.is_dask(self._data):
            return Tensor(self._data.compute(**options), self._quant)
        return self

    def to(self, device: DeviceLike) -> Tensor:
        """A copy on `device`, or this tensor if it is there already."""
        session = _session_on(device)
        if self.device.name == session.device.name:
            return self
        moved = session.upload(self.numpy())
        is_broadcast = isinstance(moved, Resident) and not moved.dense
        return Tensor(session.clone(moved) if is_broadcast else moved, self._quant)

    def copy_from(self, x: Any) -> Tensor:
        """Overwrite the elements with those of `x`, which has this shape and type. Returns self."""
        if literals.is_literal(x) and self._quant is None:
            values = providers.in_default_float_mode(
                lambda: literals.literal_array(x, self.dtype, fixed=True)
            )
            x = values if values.ndim else np.broadcast_to(values, self.shape)
        source, target = Tensor(x), self._data
        if source.info != self.info:
            remedy = _cast_like(self) if source.shape == self.shape else ""
            raise ValidationError(
                f"copy_from: x is {source.info}, but expected {self.info}.{remedy}"
            )
        if fault := "is read-only" if arrays.is_dask(target) else why_unwritable(target):
            raise ValidationError(f"copy_from: this tensor {fault}.")
        session, data = self._session, source._data
        if not (isinstance(data, Resident) and data._session is session):
            data = session.upload(source.numpy())
        # NumPy's own guard misses 1-d views that start together and differ in their steps.
        data = session.clone(data) if clashes(data, target, may_be_out=False) else data
        session.copy(data, watched.for_writing(target))
        return self

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def transpose(self, *axes: Any) -> Tensor:
        """A view with its axes in this order, or else reversed."""
        order = axes[0] if len(axes) == 1 else axes or None
        return wrap(self._quant, self._data.transpose(permutation(order, self.ndim)))

    def reshape(self, shape: ShapeLike, *extents: int) -> Tensor:
        """A view where NumPy's would be, else a copy. One extent may be -1."""
        data, wanted = self._data, (shape, *extents) if extents else shape
        if isinstance(data, Resident):
            return wrap(self._quant, data.reshape(wanted))
        return wrap(self._quant, (providers.adapter_for([data]) or arrays).reshape(data, wanted))

    def view(self, dtype: DTypeLike) -> Tensor:
        """The stored bits as `dtype`, with no quantization. Another width changes the last axis."""
        data, storage = self._data, _plain_storage(dtype, "od.Tensor(t.view({!r}), quant)")
        if isinstance(data, Resident):
            return wrap(None, data.view(storage))
        return wrap(None, (providers.adapter_for([data]) or arrays).view(data, storage))

    def __getitem__(self, key: Any) -> Tensor:
        """A view, by integers, slices, None and `...`."""
        refuse_unknown_extents(self.shape)
        return Tensor(self._data[(*basic_index(key, self.shape), ...)], self._quant)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        if self.size != 1:
            values = 'od.ops.cast(t, "float32")' if self._quant else "t"
            raise ValidationError(
                f"a tensor of shape {self.shape} is neither true nor false. "
                f"Use od.ops.any({values}) or od.ops.all({values}), or test `t is not None`."
            )
        return bool(self.item())

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def _number(self) -> Any:
        if self.shape:
            raise _NotANumberError(
                f"only a 0-d tensor is a number, but this has shape {self.shape}. Index it first."
            )
        return self.item()

    def __eq__(self, other: object) -> Any:
        return self._compare(operator.eq, "==", "equal", other)

    def __ne__(self, other: object) -> Any:
        return self._compare(operator.ne, "!=", "not_equal", other)

    __hash__ = object.__hash__

    def _compare(self, compare: Callable[[Any, Any], Any], symbol: str, op: str, other: Any) -> Any:
        """Beside another Tensor, identity counts. NumPy's own types compare by elements."""
        if isinstance(other, np.generic) or not literals.is_literal(other):
            return NotImplemented
        if self.size != 1 or not isinstance(other, numbers.Number):
            values = "t.dequantize()" if self._quant else "t.numpy()"
            raise ValidationError(
                "a Tensor has no arithmetic, and compares only one element with one number. "
                f"Use {values} {symbol} {reprlib.repr(other)}, or on its device od.ops.{op}."
            )
        return bool(compare(self._real_values(), other))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(watched.unlocked(arrays.computed(self._data)), dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return providers.foreign().export(self._data, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data._dlpack_device() if isinstance(self._data, Resident) else _DLPACK_HOST

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._data, Resident):
            return _restore, (self.numpy(), self._quant, self.device.name)
        return Tensor, (watched.unlocked(self._data), self._quant)

    def __repr__(self) -> str:
        data, quant = self._data, f", quant={self._quant}" if self._quant else ""
        name = dtypes.name_of(self.dtype, quantized=bool(self._quant))
        fields = f"shape={self.shape}, dtype={name}{quant}"
        if isinstance(data, np.ndarray):
            return f"Tensor({np.array2string(data, separator=', ', prefix='Tensor(')}, {fields})"
        place = f"device={self.device}" if isinstance(data, Resident) else "lazy"
        return f"Tensor({fields}, {place})"


def wrap(quant: Quant | None, data: Any) -> Tensor:
    """A Tensor around data that is known to be fit for one."""
    tensor = object.__new__(Tensor)
    tensor._data, tensor._quant = data, quant
    return tensor


def unwrap(value: Any) -> Any:
    """The array inside a Tensor; anything else as it is."""
    return value._data if isinstance(value, Tensor) else value


def _session_on(device: DeviceLike) -> Session:
    return devices.session_of(devices.find_local(device))


def _cast_like(tensor: Tensor) -> str:
    if tensor.quant is None:
        return f' Use od.ops.cast(x, "{tensor.info.dtype}").'
    return (
        f' For real values use od.ops.cast(x, "{tensor.info.dtype}", out_quant=od.{tensor.quant}); '
        "wrap stored ones as od.Tensor(x, quant)."
    )


def _plain_storage(dtype: DTypeLike, remedy: str) -> np.dtype[Any]:
    row = dtypes.TABLE[dtypes.canonical(dtype)]
    if row.quantized:
        raise ValidationError(
            f"{row.name} needs a quantization. Use {remedy.format(row.storage.name)}."
        )
    return row.storage


def _restore(data: Array, quant: Quant | None, device: str) -> Tensor:
    return Tensor(data, quant).to(device)


def _map(data: Any, function: Any, dtype: np.dtype[Any], quant: Quant) -> Any:
    convert = functools.partial(_in_float32, function, dtype, quant)
    if arrays.is_dask(data):
        return data.map_blocks(convert, meta=np.empty((0,) * data.ndim, dtype))
    return convert(data)


def _in_float32(function: Any, dtype: np.dtype[Any], quant: Quant, data: Any) -> Array:
    def convert() -> Any:
        real = np.asarray(data, np.float32)
        return function(real, np.float32(quant.scale), np.float32(quant.zero_point), dtype)

    arrays.require_memory(4 * np.size(data))
    with arrays.computing():
        return np.asarray(providers.in_default_float_mode(convert), dtype)


def _quantize(real: Array, scale: np.float32, zero_point: np.float32, dtype: np.dtype[Any]) -> Any:
    if np.isnan(real).any():
        raise ValidationError("NaN cannot be quantized. Replace it, e.g. with np.nan_to_num(x).")
    return np.clip(np.rint(real / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)


def _dequantize(stored: Array, scale: np.float32, zero_point: np.float32, _: np.dtype[Any]) -> Any:
    return (stored - zero_point) * scale
