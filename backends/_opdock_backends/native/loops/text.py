"""The C text of a compiled pass: its sources, and the lists that <opdock/loop/loops.h> unfolds."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from opdock._values.chain import Chain, ChainStep, Lookup
from opdock._values.dtypes import INTEGERS, TABLE
from ... import sources
from ...joining import Part, each_macro, isolated, padded, section
from ...sources import format_of
from .. import compiler, isa, library
from ..kernels import NativeLink
from ..passes import arrays_of
from .narrowing import Typed, narrowed

# A turn takes so many registers of the widest value, whose instructions then overlap. A long pass
# has enough of those anyway, and would take long to compile.
_DEPTH, _MAX_DEEP_STEPS = 4, 32
# Up to so many steps of one width are written out for a whole batch, which then stays in registers.
_MAX_SHORT_STEPS = 8
_PARAM_BITS = struct.Struct("=QQI4x")  # od_param
# Any other might go on to change how later steps round.
_LASTING_PRAGMA = re.compile(
    r'(?:#\s*pragma\s++|_Pragma\s*\(\s*+"?+\s*+)'
    r"(?!(?:GCC\s+|clang\s+)?(?:unroll|nounroll|ivdep|loop|diagnostic)\b)"
)
_VECTORS = "#include <opdock/vector.h>\n"
_AROUND_STEP = _VECTORS, "#include <opdock/loop/step.h>\n"
_AROUND_TAIL = f"{_VECTORS}#include <opdock/state.h>\n", "#include <opdock/loop/tail.h>\n"


def links_of(chain: Chain) -> list[NativeLink]:
    """Of the steps and tails that have a source."""
    return [x.link for x in (*chain.steps, *chain.tails) if type(x.link) is not Lookup]


def identity(chain: Chain) -> tuple[object, ...]:
    """All that its loop depends on, but for the numbers that are built in. It prints alike in every
    process."""
    steps = (
        (*(x if type(x) is Lookup else (x.library.stem, x.signature.name, x.params)), operands)
        for x, operands, _ in (*chain.steps, *chain.tails)
    )
    types = (info.dtype for info in chain.values)
    return *types, len(chain.inputs), *steps, chain.stored


def level_of(chain: Chain) -> isa.Level:
    return max((link.kernel for link in links_of(chain)), key=lambda kernel: kernel.rank).level


def can_join(link: NativeLink, level: isa.Level) -> bool:
    """If not, the loop calls its row function."""
    own = link.kernel.level
    is_alike = (own.headers, own.vector_bytes) == (level.headers, level.vector_bytes)
    is_apart = link.kernel.linked or link.library.is_outdated
    return is_alike and not (is_apart or _LASTING_PRAGMA.search(link.library.text))


def _part(link: NativeLink, text: str) -> Part:
    names = tuple(sources.params_for(link.kernel.params, link.operator))
    defines = link.kernel.defines + library.level_macro(link.kernel.level)
    part = Part(text, link.signature, defines, names, len(link.operator.inputs))
    return isolated(part, compiler.INCLUDES[0])


def _section(part: Part, mask_size: int, name: str) -> str:
    macros = sources.type_macros(part.signature, opencl=False)
    macros |= {"OD_NARROWEST_SIZE": "OD_LOOP_NARROWEST", "OD_SECOND_FOLD": 0}
    if mask_size > 1:
        bits, wide = 8 * mask_size, format_of("bool") - 1 + mask_size
        macros |= {"OD_TYPE": f"uint{bits}_t", "OD_BITS": bits, "OD_FORMAT": wide}
    return section(part, name, macros, *(_AROUND_TAIL if part.signature.loop else _AROUND_STEP))


def _params(owner: object, source: str, packed: bytes) -> tuple[object, ...]:
    each = (f"OD_PARAM({a}u, {b}u, {c}u)" for a, b, c in _PARAM_BITS.iter_unpack(packed))
    return owner, source, *each


def _known_integers(chain: Chain, constants: Mapping[int, int]) -> dict[int, int]:
    known = {}
    for scalar, bits in constants.items():
        if (row := TABLE[chain.scalars[scalar].dtype]).name in INTEGERS:
            own = bits.to_bytes(row.size)
            known[len(chain.inputs) + scalar] = int.from_bytes(own, signed=row.kind == "i")
    return known


def _number(scalar: int, dtype: str, bits: int | None) -> str:
    """With -1, -0 or a NaN in sight, a compiler would rewrite a step and flip the sign of a NaN."""
    row = TABLE[dtype]
    if bits and row.kind == "f":
        value = float(np.array(bits, f"u{row.size}").view(row.storage))
        bits = None if value in (-1, 0) or value != value else bits
    return f"OD_GIVEN({scalar})" if bits is None else f"{bits}u"


class _Wiring(NamedTuple):
    """The rows of the lists, and the size of every format in which a value is held."""

    steps: list[tuple[object, ...]]
    params: list[tuple[object, ...]]
    lasts: list[tuple[int, str, int]]
    sizes: set[int]


def _operands(chain: Chain, step: ChainStep, wiring: _Wiring) -> Iterator[int]:
    """One that the step takes as another type gets a value of its own."""
    values = chain.values
    for place, operand in enumerate(step.operands):
        own, taken = format_of(values[operand].dtype), format_of(step.link.signature.input(place))
        if own != taken:
            view = len(values) + len(wiring.steps)
            wiring.steps.append(("VIEWED", view, taken, operand, own))
            wiring.sizes.add(values[operand].storage.itemsize)
            operand = view
        yield operand


def _wire(chain: Chain, typed: Mapping[int, Typed], names: Mapping[object, str]) -> _Wiring:
    wiring, first = _Wiring([], [], [], set()), len(chain.inputs) + len(chain.scalars)
    for value, step in enumerate(chain.steps, first):
        out = format_of(step.out.dtype)
        if type(step.link) is Lookup:
            indices = format_of(chain.values[step.operands[1]].dtype)
            wiring.steps.append(
                ("LOOKED_UP", value, out, *step.operands, indices, +step.link.skips)
            )
            wiring.sizes.update([step.out.storage.itemsize])
            continue
        operands = list(_operands(chain, step, wiring))
        if value in names and value not in typed:
            signature, count = step.link.signature, len(operands)
            folded = value - first, *padded(operands), format_of(signature.compute)
            wiring.steps.append(("UNROLLED", value, out, names[value], count, *folded))
            wiring.params.append(_params(value, names[value], step.link.params))
            wiring.sizes.update(signature.sizes)
            continue
        if value not in typed:
            signature, places = step.link.signature, padded(range(len(operands)))
            pairs = (x for n in places for x in (operands[n], format_of(signature.input(n))))
            wiring.steps.append(("CALLED", value, out, value - first, *pairs))
            wiring.sizes.update(signature.sizes)
            continue
        link, mask_size = typed[value]
        wiring.steps.append(("JOINED", value, names[value], *padded(operands)))
        wiring.params.append(_params(value, names[value], link.params))
        wiring.lasts.append((value, names[value], operands[-1]))
        wiring.sizes.update(TABLE[each].size for each in link.signature.types if each != "bool")
        wiring.sizes.update([mask_size] if link.signature.compute == "bool" else [])
    return wiring


def unit(chain: Chain, constants: Mapping[int, int], called: Collection[str] = ()) -> str:
    """`constants` has the bits of the scalars that are built in. The sources whose texts are in
    `called` are left out."""
    level, inputs = level_of(chain), len(chain.inputs)

    def joins(step: ChainStep) -> bool:
        link = step.link
        return (
            type(link) is not Lookup and can_join(link, level) and link.library.text not in called
        )

    steps = dict(enumerate(chain.steps, inputs + len(chain.scalars)))
    joined = {value for value, step in steps.items() if joins(step)}
    unrolled = {value: steps[value] for value in sorted(joined) if steps[value].link.signature.loop}
    typed = narrowed(chain, joined - unrolled.keys(), _known_integers(chain, constants))
    tails = chain.tails if all(map(joins, chain.tails)) else ()
    parts: dict[object, tuple[Part, int]] = {
        value: (_part(each.link, steps[value].link.library.text), each.mask_size)
        for value, each in typed.items()
    }
    folding = [*unrolled.items(), *((f"tail{n}", tail) for n, tail in enumerate(tails))]
    parts |= {owner: (_part(x.link, x.link.library.text), 1) for owner, x in folding}
    sections = {each: f"source{n}" for n, each in enumerate(dict.fromkeys(parts.values()))}
    names = {owner: sections[each] for owner, each in parts.items()}
    wiring, values = _wire(chain, typed, names), chain.values
    outputs, arrays = arrays_of(chain)
    sizes = wiring.sizes | {values[each].storage.itemsize for each in arrays}
    is_short = bool(tails) and len(steps) <= _MAX_SHORT_STEPS and len(sizes) == 1
    depth = 1 if is_short or len(steps) > _MAX_DEEP_STEPS else _DEPTH
    counts = {
        "OD_LOOP_NARROWEST": min(*sizes, max(max(sizes) // depth, 1)),
        "OD_IS_SHORT": is_short,
        "OD_ARRAY_COUNT": len(arrays),
        "OD_TAIL_COUNT": len(tails),
        "OD_APART_COUNT": len(links_of(chain)) - len(parts),
    }
    numbers = (
        (
            inputs + n,
            format_of("uint64" if x.shape else x.dtype),
            _number(n, x.dtype, constants.get(n)),
        )
        for n, x in enumerate(chain.scalars)
    )
    folds = [(n, names[f"tail{n}"], arrays[tail.operands[0]]) for n, tail in enumerate(tails)]
    params = (_params(f"tail{n}", source, tails[n].link.params) for n, source, _ in folds)
    stores = ((arrays[x], x, format_of(values[x].dtype), int(x in chain.stored)) for x in outputs)
    pieces = [
        sources.define_lines(counts),
        library.prelude(level),
        "#include <opdock/loop/values.h>\n",
        *(_section(*each, name) for each, name in sections.items()),
        '#line 1 "pass"\n',
        each_macro("INPUT", ((x, arrays[x], format_of(values[x].dtype)) for x in range(inputs))),
        each_macro("NUMBER", numbers),
        each_macro("PARAMS", [*wiring.params, *params]),
        each_macro("PREPARE", (x for x in wiring.lasts if 0 <= x[2] - inputs < len(chain.scalars))),
        each_macro("WATCH", ((*x, arrays[x[2]]) for x in wiring.lasts if x[2] < inputs)),
        each_macro("STEP", wiring.steps),
        each_macro("OUTPUT", stores),
        each_macro("TAIL", folds),
        "#include <opdock/loop/loops.h>\n",
    ]
    return "".join(pieces)
