"""The text of an OpenCL program. Sources are joined, since -I fails on some paths."""

from __future__ import annotations

import functools
from pathlib import Path

from ..._values import dtypes
from .. import sources

INCLUDE = Path(__file__).parent / "include"

# Five views of this many axes fit in the 1,024 bytes of arguments that every device takes.
VIEW_AXES = 6
DEFAULT_GROUP_SIZE = 256


@functools.cache
def _core_source(name: str) -> str:
    return sources.expand(INCLUDE / name)


def program_text(
    source: str, dtype: str, defines: sources.Defines, params: sources.Params, inputs: int = 0
) -> str:
    """With a number of `inputs`, the source is an OD_ELEMENTWISE and gets its kernels."""
    row = dtypes.TABLE[dtype]
    core = {"OD_VIEW_AXES": VIEW_AXES, "OD_INPUTS": inputs}
    parts = [
        sources.define_lines({**sources.type_macros(row, row.opencl_type), **core, **defines}),
        _core_source("kernel.cl"),
        sources.params_struct(params),
        source,
        _core_source("elementwise.cl") if inputs else "",
    ]
    return "".join(parts)


@functools.cache
def copy_text(item_size: int) -> str:
    return program_text(_core_source("copy.cl"), f"uint{item_size * 8}", {}, {}, inputs=1)
