"""The text of a program that runs a Chain, whose steps come from several sources."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opdock._declare.elementwise import MAX_INPUTS
from opdock._values.chain import Chain
from .. import sources
from .program_text import Part, core_source, item_lanes, preamble


class OpenCLLink(NamedTuple):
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


def _each_macro(name: str, rows: Iterable[Iterable[object]]) -> str:
    """OD_EACH_NAME(form), which applies `form` to each row."""
    forms = (f"form({', '.join(map(str, row))})" for row in rows)
    return f"#define OD_EACH_{name}(form) {' '.join(forms)}\n"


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
        + _each_macro("INPUT", enumerate(inputs))
        + _each_macro("OUTPUT", enumerate(outputs))
        + _each_macro("SCALAR", zip(range(scalars)))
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
        (value, names[part], *(operands * MAX_INPUTS)[:MAX_INPUTS])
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
        _each_macro("STEP", steps),
        _each_macro("RESULT", enumerate(results)),
        _each_macro("TAIL", tails),
        core_source("chain.cl"),
        core_source("operands.cl"),
        core_source("reduce.cl" if form.tails else "elementwise.cl"),
    ]
    return "".join(pieces)
