"""The text of an OpenCL program. Sources are joined, since -I fails on some paths."""

from __future__ import annotations

import functools
import re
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
    source: str, dtype: str, defines: str, params: sources.Params, inputs: int = 0
) -> str:
    """With a number of `inputs`, the source is an OD_ELEMENTWISE and gets its kernels."""
    row = dtypes.TABLE[dtype]
    core = {"OD_VIEW_AXES": VIEW_AXES, "OD_INPUTS": inputs}
    parts = [
        sources.define_lines({**sources.type_macros(row, row.opencl_type), **core}),
        defines,
        _core_source("kernel.cl"),
        sources.params_struct(params),
        source,
        _core_source("elementwise.cl") if inputs else "",
    ]
    return "".join(parts)


def restore_lines(log: str, text: str) -> str:
    """NVIDIA's compiler ignores #line. Turn the lines in its log into those of the sources."""

    def place(match: re.Match[str]) -> str:
        for distance, line in enumerate(reversed(text.split("\n")[: int(match[1]) - 1])):
            if mark := re.fullmatch(r'#line (\d+) "(.*)"', line):
                return f"{mark[2]}:{int(mark[1]) + distance}"
        return match[0]

    return re.sub(r"<kernel>:(\d+)", place, log)


@functools.cache
def copy_text(item_size: int) -> str:
    return program_text(_core_source("copy.cl"), f"uint{item_size * 8}", "", {}, inputs=1)
