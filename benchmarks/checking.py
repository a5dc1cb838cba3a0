"""Comparing the results of different libraries, on the peer's device, where it costs least."""

from typing import Any

import numpy as np
import torch

import opdock as od

_LOCATION_FIELDS = ("min", "max", "min_locations", "max_locations")


def parts_of(result: Any, device: str) -> list[torch.Tensor]:
    """Any library's result as flat tensors, which may share its memory."""
    if hasattr(result, "min_locations"):
        result = [getattr(result, field) for field in _LOCATION_FIELDS]
    if isinstance(result, tuple | list):
        return [part for each in result for part in parts_of(each, device)]
    if isinstance(result, od.Tensor):
        result = result.numpy()
    if not isinstance(result, torch.Tensor):
        result = torch.from_numpy(np.require(np.ravel(result), requirements=["C", "W"]))
    return [result.to(device).reshape(-1)]


def difference(
    actual: list[torch.Tensor], expected: list[torch.Tensor], tolerance: float
) -> str | None:
    """How the two differ beyond the tolerance, which is as `Case.tolerance`."""
    sizes = [[len(part) for part in parts] for parts in (actual, expected)]
    if sizes[0] != sizes[1]:
        return f"its result has the sizes {sizes[0]}, not {sizes[1]}"
    for got, wanted in zip(actual, expected, strict=True):
        if got.dtype == wanted.dtype and torch.equal(got, wanted):
            continue
        wide = torch.float32 if got.dtype == wanted.dtype == torch.uint8 else torch.float64
        error = float((got.to(wide) - wanted.to(wide)).abs_().max())
        allowed = tolerance * (float(wanted.abs().max()) if wanted.is_floating_point() else 1)
        if not error <= allowed:
            return f"its result is off by up to {error:g}"
    return None
