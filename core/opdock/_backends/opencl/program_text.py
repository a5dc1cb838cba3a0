"""The text of an OpenCL program. Sources are joined, since -I fails on some paths."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..._declare.signature import Signature
from ..._values import dtypes
from .. import sources

INCLUDE = Path(__file__).parent / "include"

# Five views of this many axes fit in the 1,024 bytes of arguments that every device takes.
VIEW_AXES = 6
CHUNK_BYTES = 16
DEFAULT_GROUP_SIZE = 256


@functools.cache
def core_source(name: str) -> str:
    return sources.expand(INCLUDE / name)


def preamble() -> str:
    return f"#define OD_VIEW_AXES {VIEW_AXES}\n{core_source('kernel.cl')}"


def item_lanes(sizes: Iterable[int]) -> int:
    """How many elements of operands of these sizes one work-item takes."""
    return CHUNK_BYTES // max(sizes)


def each_macro(name: str, rows: Iterable[Iterable[object]]) -> str:
    """OD_EACH_NAME(form), which applies `form` to each row."""
    forms = (f"form({', '.join(map(str, row))})" for row in rows)
    return f"#define OD_EACH_{name}(form) {' '.join(forms)}\n"


def operands_text(
    inputs: Sequence[int], outputs: Sequence[int], scalars: int = 0, tails: int = 0
) -> str:
    """The macros that operands.cl needs, for arrays of these item sizes."""
    counts = {
        "OD_INPUT_COUNT": len(inputs),
        "OD_OUTPUT_COUNT": len(outputs),
        "OD_SCALAR_COUNT": scalars,
        "OD_TAIL_COUNT": tails,
        "OD_RESULT_COUNT": len(outputs) + tails,
        "OD_VIEW_COUNT": len(inputs) + len(outputs) + tails,
        "OD_ITEM_LANES": item_lanes([*inputs, *outputs]),
    }
    return (
        sources.define_lines(counts)
        + each_macro("INPUT", enumerate(inputs))
        + each_macro("OUTPUT", enumerate(outputs))
        + each_macro("SCALAR", zip(range(scalars)))
    )


def program_text(
    source: str, signature: Signature, defines: str, params: Iterable[str], inputs: int = 0
) -> str:
    """With a number of `inputs`, the source is an OD_ELEMENTWISE and gets its kernels."""
    macros = {**sources.type_macros(signature, opencl=True), "OD_INPUTS": inputs}
    parts = [sources.define_lines(macros), defines, preamble(), core_source("element.cl")]
    parts += [sources.params_struct(params), source]
    if inputs:
        sizes = [dtypes.TABLE[signature.input(place)].size for place in range(inputs)]
        parts.append(operands_text(sizes, [dtypes.TABLE[signature.out].size]))
        parts += map(core_source, ["step.cl", "single.cl", "operands.cl", "elementwise.cl"])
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
    dtype = f"uint{item_size * 8}"
    return program_text(core_source("copy.cl"), Signature(dtype, dtype), "", {}, inputs=1)
