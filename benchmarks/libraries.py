"""The libraries under test: their threads, their form of an array, and waiting for them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, cast

import cv2
import numpy as np
import torch
import torch.utils.deterministic

import opdock as od
from opdock.plugin import Array

from . import data
from .cases.case import NUMPY, OPDOCK, OPENCV, PYTORCH

Namespace = dict[str, Any]


def set_threads(threads: int) -> None:
    """NumPy has none to set."""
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

    def __init__(self, device: str) -> None:
        self.device = od.Tensor.empty(1, "uint8", device).device
        self.on_device = self.device.name != "cpu"
        self.torch_device = "cuda" if self.device.kind == "gpu" else "cpu"
        if self.torch_device == "cuda" and not torch.cuda.is_available():
            raise od.DeviceError(
                f"PyTorch {torch.__version__} sees no CUDA device to compare with."
            )
        self.names = [OPDOCK, PYTORCH] if self.on_device else [OPDOCK, NUMPY, OPENCV, PYTORCH]
        self._uploads: dict[tuple[Any, ...], tuple[Array, Any]] = {}

    def waiter(self, library: str) -> Callable[[], object]:
        if library == PYTORCH and self.torch_device == "cuda":
            return cast("Callable[[], object]", torch.cuda.synchronize)
        return self.device.synchronize if library == OPDOCK and self.on_device else lambda: None

    def forget(self) -> None:
        self._uploads.clear()
        data.forget()

    def _convert(self, library: str, array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            return array
        if not self.on_device:
            return torch.from_numpy(array) if library == PYTORCH else array
        key = (library, array.ctypes.data, array.shape, array.dtype)
        if key not in self._uploads:  # which keeps the array, so that its address stays its own
            if library == PYTORCH:
                self._uploads[key] = array, torch.from_numpy(array).to(self.torch_device)
            else:
                self._uploads[key] = array, od.Tensor(array).to(self.device)
        return self._uploads[key][1]

    def namespaces(self, arrays: Mapping[str, Any]) -> dict[str, Namespace]:
        """By library. On the CPU all share the very same memory. `reset()` restores `out`."""
        spaces: dict[str, Namespace] = {
            library: {"od": od, "np": np, "cv2": cv2, "torch": torch, "reset": lambda: None}
            | {name: self._convert(library, array) for name, array in arrays.items()}
            for library in self.names
        }
        if "out" in arrays and self.on_device:
            own, peer = spaces[OPDOCK]["out"], spaces[PYTORCH]["out"]
            out, peer_out = od.Tensor.empty(own.shape, own.dtype, self.device), peer.clone()
            spaces[OPDOCK].update(out=out, reset=functools.partial(out.copy_from, own))
            spaces[PYTORCH].update(out=peer_out, reset=functools.partial(peer_out.copy_, peer))
        elif "out" in arrays:
            shared = data.aligned_copy(arrays["out"])
            reset = functools.partial(np.copyto, shared, arrays["out"])
            for library, space in spaces.items():
                space.update(out=self._convert(library, shared), reset=reset)
        return spaces
