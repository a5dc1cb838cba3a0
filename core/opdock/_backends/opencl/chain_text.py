"""The text of a program that runs a Chain, whose steps come from several sources."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._declare.elementwise import MAX_INPUTS
from ..._declare.signature import Signature
from .. import sources
from ..chain import Chain
from .program_text import core_source, each_macro, operands_text, preamble


class Part(NamedTuple):
    """A source, as one call compiles it."""

    text: str
    signature: Signature
    defines: str
    params: tuple[str, ...]
    inputs: int


class Link(NamedTuple):
    """What a pass needs of a kernel."""

    part: Part
    params: bytes
    label: str
    group_size: int


def _section(part: Part, name: str) -> str:
    macros = sources.type_macros(part.signature, opencl=True)
    defined = sources.define_lines({**macros, "OD_DTYPE": name, "OD_INPUTS": part.inputs})
    defined += part.defines
    folds = bool(part.signature.loop)
    pieces = [
        defined,
        core_source("element.cl"),
        sources.params_struct(part.params),
        core_source("state.cl") if folds else "",
        part.text,
        core_source("tail.cl" if folds else "step.cl"),
        *(f"#undef {macro}\n" for macro in re.findall(r"^#define (\w+)", defined, re.MULTILINE)),
    ]
    return "".join(pieces)


def chain_text(chain: Chain) -> str:
    """No source may clash with another: each keeps its names in OD_NAME, and undoes its macros."""
    parts = dict.fromkeys(step.link.part for step in (*chain.steps, *chain.tails))
    names = {part: f"source{number}" for number, part in enumerate(parts)}
    sizes = [info.storage.itemsize for info in chain.values]
    first = len(chain.inputs) + len(chain.scalars)
    steps = (
        (value, names[step.link.part], *(step.operands * MAX_INPUTS)[:MAX_INPUTS])
        for value, step in enumerate(chain.steps, first)
    )
    tails = (
        (number, names[tail.link.part], tail.out.storage.itemsize)
        for number, tail in enumerate(chain.tails)
    )
    stored = [sizes[value] for value in chain.stored]
    pieces = [
        sources.define_lines({"OD_SEVERAL_SOURCES": 1, "OD_VALUE_COUNT": len(sizes)}),
        preamble(),
        "#define od_params OD_NAME(od_params)\n",
        *(_section(part, name) for part, name in names.items()),
        operands_text(sizes[: len(chain.inputs)], stored, len(chain.scalars), len(chain.tails)),
        each_macro("STEP", steps),
        each_macro("RESULT", enumerate([*chain.stored, *(t.operands[0] for t in chain.tails)])),
        each_macro("TAIL", tails),
        *map(
            core_source,
            ["chain.cl", "operands.cl", "reduce.cl" if chain.tails else "elementwise.cl"],
        ),
    ]
    return "".join(pieces)
