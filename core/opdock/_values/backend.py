"""The protocol of a back end: its devices, and a session on each.

A kernel reaches its back end through its `Implementation`; see _declare/kernel.py.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, Self

import numpy as np

from .._base.errors import DeviceError, ValidationError
from .chain import Chain, Sweep
from .device import Device
from .dtypes import Array
from .info import Shape


class Backend:
    """The defaults suit one that has no devices of its own."""

    name: str
    """As `Kernel.backend` gives it."""
    device_family: str | None = None
    """Its devices are named FAMILY:N, and FAMILY alone means the best of them."""
    compiles = True
    """If not, its kernels are slow enough to warn of."""
    tuned: str | None = None
    """The name of the number that the tuner finds for its kernels."""

    def devices(self) -> Sequence[Device]:
        return ()

    def session_of(self, device: Device) -> Session:
        raise DeviceError(f"{device} is no device of the back end {self.name}.")

    def synchronize(self, device: Device) -> None:
        """Wait for every session on the device."""

    def fault_of(self, device: Device) -> str | None:
        """Why one of its devices cannot run kernels."""
        return None

    def remedy(self) -> str:
        """For a caller who asked for a device that is not there. It may raise the cause instead."""
        return ""

    def check_settings(self) -> None:
        """Refuse an environment variable that would stop its kernels."""


class Session(Protocol):
    """Memory and one queue of work on one device. Its commands run in order.

    The host's arrays are NumPy's, and any other device's are Residents.
    """

    device: Device

    def __hash__(self) -> int: ...
    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any: ...
    def upload(self, array: Array) -> Any: ...
    def constant(self, array: Array) -> Any:
        """As `upload`, for an array that nobody will write to."""

    def download(self, array: Any, out: Array | None = None) -> Array: ...
    def copy(self, source: Any, target: Any) -> None:
        """With broadcasting. The two are the same view or do not overlap."""

    def fill(self, target: Any, value: float | Array) -> None: ...
    def clone(self, array: Any) -> Any:
        """A copy that every kernel can read."""

    def build_pass(self, chain: Chain | Sweep) -> Callable[..., Sequence[Any]]:
        """As one function. A DeviceError may mean that its steps only build apart."""

    def state_of(self, function: Any) -> tuple[bool, str | None]:
        """Whether such a function runs as one compiled loop just now, and what to say of that."""


class Resident:
    """An array in a device's own memory. A back end's subclass has the members listed here."""

    __slots__ = ()
    _session: Session
    _writable: bool

    if TYPE_CHECKING:

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> np.dtype[Any]: ...
        @property
        def dense(self) -> bool:
            """Whether a kernel may take it as a plain pointer to row-major elements."""

        def __getitem__(self, key: Any) -> Self: ...
        def reshape(self, shape: Any) -> Self: ...
        def view(self, dtype: np.dtype[Any]) -> Self: ...
        def _dlpack_device(self) -> tuple[int, int]: ...
        def _clashes(self, out: Self, may_be_out: bool) -> bool: ...
        def _view_like(self, view: Array, copy: Array) -> Self | None:
            """What `view` is of `copy`, which has this array's strides, if it can be had."""

        def _addresses(self) -> Array:
            """An array with its layout, for NumPy's overlap solver. Reading it would crash."""

    def numpy(self) -> Array:
        """A copy on the host, once the work queued so far has finished."""
        return self._session.download(self)

    def _why_it_stays(self) -> str:
        return (
            f"this tensor lives on {self._session.device}, and data never leaves a device "
            "unasked. Call .numpy() to copy it to the host."
        )

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValidationError(self._why_it_stays())

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} on {self._session.device}>"
