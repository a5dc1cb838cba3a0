"""The libraries under test: their threads, their form of an array, and waiting for them."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import cv2
import numpy as np
import torch
import torch.utils.deterministic
from checks.release import last

import opdock as od
from opdock.plugin import Array
from . import data, release
from .cases.case import COMPILED, JAX, NUMPY, OPDOCK, OPENCV, PYTORCH, RELEASE, USUAL
from .functions import decorated

Namespace = dict[str, Any]

_KEPT_UPLOADS = 24
_SAME_ARRAYS_AS = {USUAL: OPDOCK, COMPILED: PYTORCH}


def as_torch(array: Array) -> Any:
    """With no copy."""
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def set_threads(threads: int) -> None:
    """NumPy has none to set. JAX, Numba and numexpr read theirs once, as they are imported."""
    for name in ("PJRT_NPROC", "NUMBA_NUM_THREADS", "NUMEXPR_MAX_THREADS", "NUMEXPR_NUM_THREADS"):
        os.environ[name] = str(threads)
    os.environ["JAX_PLATFORMS"] = "cpu"
    od.set_num_threads(threads)
    cv2.setNumThreads(threads)
    torch.set_num_threads(threads)


def set_deterministic(wanted: bool) -> None:
    if torch.are_deterministic_algorithms_enabled() != wanted:
        # That mode would also fill every new tensor, which no result here depends on.
        vars(torch.utils)["deterministic"].fill_uninitialized_memory = False
        torch.use_deterministic_algorithms(wanted)


class Libraries:
    """On an OpenCL device that is no GPU, PyTorch stays on the CPU: that only tests the harness."""

    def __init__(self, device: str, commit: str = last.COMMIT) -> None:
        self.commit = commit
        self.device = od.Tensor.empty(1, "uint8", device).device
        self.on_device = self.device.name != "cpu"
        self.torch_device = "cuda" if self.device.kind == "gpu" else "cpu"
        if self.torch_device == "cuda" and not torch.cuda.is_available():
            raise od.DeviceError(
                f"PyTorch {torch.__version__} sees no CUDA device to compare with."
            )
        self._uploads: dict[tuple[Any, ...], tuple[Array, Any]] = {}

    def _opdock(self, library: str) -> Any:
        """The opdock that a library's idioms call. Nothing builds a release that none needs."""
        if library != RELEASE:
            return od
        earlier = release.load(self.commit)
        if earlier.get_num_threads() != od.get_num_threads():
            earlier.set_num_threads(od.get_num_threads())
        return earlier

    def waiter(self, library: str) -> Callable[[], object]:
        library = _SAME_ARRAYS_AS.get(library, library)
        if library == PYTORCH and self.torch_device == "cuda":
            return cast("Callable[[], object]", torch.cuda.synchronize)
        if library == PYTORCH or not self.on_device:
            return lambda: None
        device = self._opdock(library).Tensor.empty(1, "uint8", self.device.name).device
        return cast("Callable[[], object]", device.synchronize)

    def forget(self) -> None:
        self._uploads.clear()
        data.forget()

    def _upload(self, library: str, array: Array) -> Any:
        if library == PYTORCH:
            return as_torch(array).to(self.torch_device, copy=True)
        return self._opdock(library).Tensor(array).to(self.device.name)

    def _convert(self, library: str, array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            return array
        if library == JAX:
            return decorated.jax_module().device_put(array)
        library = _SAME_ARRAYS_AS.get(library, library)
        if not self.on_device:
            return as_torch(array) if library == PYTORCH else array
        key = (library, array.ctypes.data, array.shape, array.dtype)
        # An entry keeps its array, so that the address stays its own. The newest is the last.
        entry = self._uploads.pop(key, None) or (array, self._upload(library, array))
        self._uploads[key] = entry
        if len(self._uploads) > _KEPT_UPLOADS:
            del self._uploads[next(iter(self._uploads))]
        return entry[1]

    def namespaces(
        self, arrays: Mapping[str, Any], libraries: Iterable[str] = (OPDOCK, PYTORCH)
    ) -> dict[str, Namespace]:
        """By library. On the CPU all share the very same memory. `reset()` restores `out`."""
        spaces: dict[str, Namespace] = {
            library: {"od": self._opdock(library), "np": np, "cv2": cv2, "torch": torch}
            | {"reset": lambda: None}
            | {name: self._convert(library, array) for name, array in arrays.items()}
            for library in libraries
            if not (self.on_device and library in (NUMPY, OPENCV))
        }
        if "out" in arrays and self.on_device:
            for library, space in spaces.items():
                start = space["out"]
                if library == PYTORCH:
                    out = start.clone()
                    space.update(out=out, reset=functools.partial(out.copy_, start))
                else:
                    out = type(start).empty(start.shape, start.dtype, start.device)
                    space.update(out=out, reset=functools.partial(out.copy_from, start))
        elif "out" in arrays:
            shared = data.aligned_copy(arrays["out"])
            reset = functools.partial(np.copyto, shared, arrays["out"])
            for library, space in spaces.items():
                space.update(out=self._convert(library, shared), reset=reset)
        return spaces
