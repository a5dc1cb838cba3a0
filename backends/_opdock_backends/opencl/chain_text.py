"""The text of a program that runs a Chain, whose steps come from several sources."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from opdock._values.chain import Chain, ChainStep
from .. import sources
from ..joining import Part, each_macro, isolated, padded, section
from .program_text import INCLUDE, core_source, item_lanes, preamble


class OpenCLLink(NamedTuple):
    """What a pass needs of a kernel."""

    part: Part
    params: bytes
    label: str
    group_size: int


def _section(part: Part, name: str) -> str:
    before, after = core_source("element.cl"), core_source("step.cl")
    if part.signature.loop:
        before, after = before + core_source("state.cl"), core_source("tail.cl")
    return section(part, name, sources.type_macros(part.signature, opencl=True), before, after)


def with_sources_apart(chain: Chain) -> Chain:
    def apart(steps: tuple[ChainStep, ...]) -> tuple[ChainStep, ...]:
        return tuple(
            x._replace(link=x.link._replace(part=isolated(x.link.part, INCLUDE))) for x in steps
        )

    return chain._replace(steps=apart(chain.steps), tails=apart(chain.tails))


def _operands_text(inputs: Sequence[int], outputs: Sequence[int], scalars: int, tails: int) -> str:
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


class Form(NamedTuple):
    """All that the text depends on, which is no shape. Values are numbered as in the Chain."""

    sizes: tuple[int, ...]
    """Of each value's elements, and then of each tail's."""
    inputs: int
    scalars: int
    steps: tuple[tuple[Part, tuple[int, ...]], ...]
    tails: tuple[tuple[Part, tuple[int, ...]], ...]
    stored: tuple[int, ...]


def form_of(chain: Chain) -> Form:
    infos = [*chain.values, *(tail.out for tail in chain.tails)]
    return Form(
        tuple([info.storage.itemsize for info in infos]),
        len(chain.inputs),
        len(chain.scalars),
        tuple([(step.link.part, step.operands) for step in chain.steps]),
        tuple([(tail.link.part, tail.operands) for tail in chain.tails]),
        chain.stored,
    )


@functools.lru_cache(maxsize=512)
def chain_text(form: Form, macros: str) -> str:
    """No source may clash with another: each keeps its names in OD_NAME, and undoes its macros."""
    parts = dict.fromkeys(part for part, _ in (*form.steps, *form.tails))
    names = {part: f"source{number}" for number, part in enumerate(parts)}
    sizes, first = form.sizes, form.inputs + form.scalars
    values = first + len(form.steps)
    steps = (
        (value, names[part], *padded(operands))
        for value, (part, operands) in enumerate(form.steps, first)
    )
    tails = ((n, names[part], sizes[values + n]) for n, (part, _) in enumerate(form.tails))
    results = [*form.stored, *(operands[0] for _, operands in form.tails)]
    stored = [sizes[value] for value in form.stored]
    pieces = [
        macros,
        sources.define_lines({"OD_SEVERAL_SOURCES": 1, "OD_VALUE_COUNT": values}),
        preamble(),
        "#define od_params OD_NAME(od_params)\n",
        *(_section(part, name) for part, name in names.items()),
        _operands_text(sizes[: form.inputs], stored, form.scalars, len(form.tails)),
        each_macro("STEP", steps),
        each_macro("RESULT", enumerate(results)),
        each_macro("TAIL", tails),
        core_source("chain.cl"),
        core_source("operands.cl"),
        core_source("reduce.cl" if form.tails else "elementwise.cl"),
    ]
    return "".join(pieces)
