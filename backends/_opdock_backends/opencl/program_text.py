"""The text of an OpenCL program. Sources are joined, since -I fails on some paths."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from .. import sources
from ..joining import Part

INCLUDE = Path(__file__).parent / "include"

# Five views of this many axes fit in the 1,024 bytes of arguments that every device takes.
VIEW_AXES = 6
CHUNK_BYTES = 16
# The most axes that the kernels for long rows take, and a work-item's elements if they lie apart.
LINE_AXES, LINE_LANES = 4, 4
DEFAULT_GROUP_SIZE = 256


@functools.cache
def core_source(name: str) -> str:
    return sources.expand(INCLUDE / name)


def preamble() -> str:
    counts = {"OD_VIEW_AXES": VIEW_AXES, "OD_LINE_AXES": LINE_AXES, "OD_LINE_LANES": LINE_LANES}
    return sources.define_lines(counts) + core_source("kernel.cl")


def item_lanes(sizes: Iterable[int]) -> int:
    """How many elements of operands of these sizes one work-item takes."""
    return CHUNK_BYTES // max(sizes)


@functools.lru_cache(maxsize=512)
def program_text(part: Part) -> str:
    """For a source that has OD_KERNELs of its own."""
    macros = {**sources.type_macros(part.signature, opencl=True), "OD_INPUTS": 0}
    pieces = [sources.define_lines(macros), part.defines, preamble(), core_source("element.cl")]
    return "".join([*pieces, sources.params_struct(part.params), part.text])


def restore_lines(log: str, text: str) -> str:
    """NVIDIA's compiler ignores #line. Turn the lines in its log into those of the sources."""

    def place(match: re.Match[str]) -> str:
        for distance, line in enumerate(reversed(text.split("\n")[: int(match[1]) - 1])):
            if mark := re.fullmatch(r'#line (\d+) "(.*)"', line):
                return f"{mark[2]}:{int(mark[1]) + distance}"
        return match[0]

    return re.sub(r"<kernel>:(\d+)", place, log)
