"""The text of a program that runs a Chain, whose steps come from several sources."""

from __future__ import annotations

import functools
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


def _section(part: Part, name: str, planes: int, is_second: bool) -> str:
    """`planes` are those of a reduction that is a step."""
    before, after = core_source("element.cl"), core_source("step.cl")
    macros = sources.type_macros(part.signature, opencl=True) | {"OD_SECOND_FOLD": is_second}
    if part.signature.loop:
        before, after = before + core_source("state.cl"), core_source("tail.cl")
    if not planes:
        return section(part, name, macros, before, after)
    after, macros = after + core_source("unrolled.cl"), macros | {"OD_PLANES": planes}
    folds = (f"{name}_again", {"OD_SECOND_FOLD": 1}), (name, {"OD_SECOND_FOLD": 0})
    return "".join(section(part, own, macros | fold, before, after) for own, fold in folds)


def with_sources_apart(chain: Chain) -> Chain:
    def apart(steps: tuple[ChainStep, ...]) -> tuple[ChainStep, ...]:
        return tuple(
            x._replace(link=x.link._replace(part=isolated(x.link.part, INCLUDE)))
            if type(x.link) is OpenCLLink
            else x
            for x in steps
        )

    return chain._replace(steps=apart(chain.steps), tails=apart(chain.tails))


class Ending(NamedTuple):
    """The kernels around a chain's arithmetic."""

    source: str
    macros: str = ""
    results: tuple[int, ...] = ()
    """The values that they take besides the stored and the folded ones."""
    stores_tails: bool = True
    max_group_size: int | None = None


class Form(NamedTuple):
    """All that the text depends on, which is no shape. Values are numbered as in the Chain."""

    sizes: tuple[int, ...]
    """Of each value's elements, and then of each tail's."""
    inputs: int
    scalars: tuple[bool, ...]
    """Whether each is an address."""
    steps: tuple[tuple[Part, tuple[int, ...]], ...]
    tails: tuple[tuple[Part, tuple[int, ...]], ...]
    stored: tuple[int, ...]
    ending: Ending


def form_of(chain: Chain, ending: Ending) -> Form:
    infos = [*chain.values, *(tail.out for tail in chain.tails)]
    return Form(
        tuple([info.storage.itemsize for info in infos]),
        len(chain.inputs),
        tuple([bool(info.shape) for info in chain.scalars]),
        tuple([(step.link.part, step.operands) for step in chain.steps]),
        tuple([(tail.link.part, tail.operands) for tail in chain.tails]),
        chain.stored,
        ending,
    )


def _operands_text(form: Form, results: int) -> str:
    """The macros that operands.cl needs."""
    inputs, outputs = form.sizes[: form.inputs], [form.sizes[value] for value in form.stored]
    counts = {
        "OD_INPUT_COUNT": len(inputs),
        "OD_OUTPUT_COUNT": len(outputs),
        "OD_SCALAR_COUNT": len(form.scalars),
        "OD_TAIL_COUNT": len(form.tails),
        "OD_RESULT_COUNT": results,
        "OD_VIEW_COUNT": len(inputs) + len(outputs) + len(form.tails) * form.ending.stores_tails,
        "OD_ITEM_LANES": item_lanes([*inputs, *outputs]),
    }
    types = ("global uchar *" if is_address else "const od_word" for is_address in form.scalars)
    return (
        sources.define_lines(counts)
        + each_macro("INPUT", enumerate(inputs))
        + each_macro("OUTPUT", enumerate(outputs))
        + each_macro("SCALAR", enumerate(types))
    )


@functools.lru_cache(maxsize=512)
def chain_text(form: Form, macros: str, is_second: bool) -> str:
    """No source may clash with another: each keeps its names in OD_NAME, and undoes its macros."""
    uses = [(part, len(operands) if part.signature.loop else 0) for part, operands in form.steps]
    folds = [(part, 0) for part, _ in form.tails]
    names = {use: f"source{number}" for number, use in enumerate(dict.fromkeys(uses + folds))}
    first = form.inputs + len(form.scalars)
    values = first + len(form.steps)
    steps = ((first + n, names[use], *padded(form.steps[n][1])) for n, use in enumerate(uses))
    tails = ((n, names[use], form.sizes[values + n]) for n, use in enumerate(folds))
    results = [*form.stored, *(operands[0] for _, operands in form.tails), *form.ending.results]
    pieces = [
        macros,
        sources.define_lines({"OD_SEVERAL_SOURCES": 1, "OD_VALUE_COUNT": values}),
        preamble(),
        core_source("slot.cl"),
        "#define od_params OD_NAME(od_params)\n",
        *(_section(part, name, planes, is_second) for (part, planes), name in names.items()),
        sources.define_lines({"OD_SECOND_FOLD": is_second}),
        _operands_text(form, len(results)),
        each_macro("STEP", steps),
        each_macro("RESULT", enumerate(results)),
        each_macro("TAIL", tails),
        core_source("chain.cl"),
        core_source("operands.cl"),
        form.ending.macros,
        core_source(form.ending.source),
    ]
    return "".join(pieces)
