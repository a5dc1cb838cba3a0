"""Comparing the results of different libraries, on the peer's device, where it costs least."""

from typing import Any

import numpy as np
import torch

from .libraries import as_torch

_LOCATION_FIELDS = ("min", "max", "min_locations", "max_locations")
# PyTorch stores these types, but hardly computes in them.
_WIDER = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}


def parts_of(result: Any, device: str) -> list[torch.Tensor]:
    """Any library's result as flat tensors, which may share its memory."""
    if hasattr(result, "min_locations"):
        result = [getattr(result, field) for field in _LOCATION_FIELDS]
    if isinstance(result, tuple | list):
        return [part for each in result for part in parts_of(each, device)]
    if hasattr(result, "quant"):  # a Tensor, of this opdock or an earlier one
        result = result.numpy()
    if not isinstance(result, torch.Tensor):
        result = as_torch(np.require(np.ravel(result), requirements=["C", "W"]))
    if result.is_quantized:
        result = result.int_repr()
    return [result.to(device).to(_WIDER.get(result.dtype, result.dtype)).reshape(-1)]


def difference(
    actual: list[torch.Tensor], expected: list[torch.Tensor], tolerance: float | tuple[float, ...]
) -> str | None:
    """How the two differ beyond the tolerance, which is as `Case.tolerance`."""
    sizes = [[len(part) for part in parts] for parts in (actual, expected)]
    if sizes[0] != sizes[1]:
        return f"its result has the sizes {sizes[0]}, not {sizes[1]}"
    tolerances = tolerance if isinstance(tolerance, tuple) else [tolerance] * len(actual)
    for got, wanted, share in zip(actual, expected, tolerances, strict=True):
        if got.dtype == wanted.dtype and torch.equal(got, wanted):
            continue
        if got.is_floating_point() and torch.equal(got.isnan(), wanted.isnan()):
            got, wanted = (each.masked_fill(each.isnan(), 0) for each in (got, wanted))
        narrow = got.dtype == wanted.dtype and got.dtype in (torch.uint8, torch.float32)
        wide = torch.float32 if narrow else torch.float64
        error = float((got.to(wide) - wanted.to(wide)).abs_().max())
        allowed = share * (float(wanted.abs().max()) if wanted.is_floating_point() else 1)
        if not error <= allowed:
            return f"its result is off by up to {error:g}"
    return None
