"""Dask arrays as operands. The operator's window law alone says how its work splits into tasks."""

from .arrays import hold, reshape, view
from .calls import device_of, refuse_out, run
from .fused import lending, run_fused_lazily

__all__ = [
    "device_of",
    "hold",
    "lending",
    "refuse_out",
    "reshape",
    "run",
    "run_fused_lazily",
    "view",
]
