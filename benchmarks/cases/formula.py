"""An elementwise case over whole arrays, whose types may differ."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from .. import data
from .case import NUMPY, OPDOCK, OPENCV, PYTORCH, Case, Idiom, Scale


@attrs.frozen
class Input:
    dtype: str
    between: tuple[float, float] | None = None
    """By default, as `data.noise`."""


@attrs.frozen
class Formula:
    """Written with `out=out`, from which the case without `out=` follows."""

    name: str
    own: str
    inputs: Mapping[str, Input]
    out_dtype: str
    peers: Sequence[Idiom]
    tags: tuple[str, ...]
    peers_without_out: Sequence[Idiom] = ()
    """For that case, in place of the peers that cannot simply leave `out` away."""
    own_setup: str = ""
    tolerance: float = 0.0
    own_tolerance: float = 0.0


def alike(arguments: str, numpy: str, pytorch: str, opencv: str = "") -> list[Idiom]:
    return [
        Idiom(NUMPY, f"np.{numpy}({arguments}, out=out)"),
        *([Idiom(OPENCV, f"cv2.{opencv}({arguments}, dst=out)")] if opencv else []),
        Idiom(PYTORCH, f"torch.{pytorch}({arguments}, out=out)"),
    ]


def _without_out(idioms: Sequence[Idiom]) -> list[Idiom]:
    bare = [
        attrs.evolve(each, code=re.sub(r", (out|dst|magnitude)=(out|mask)\b", "", each.code))
        for each in idioms
    ]
    return [each for each in bare if not re.search(r"\bout\b", each.code)]


def cases_of(formula: Formula, scale: Scale) -> Iterator[Case]:
    dtypes = [*(each.dtype for each in formula.inputs.values()), formula.out_dtype]
    count = min(map(scale.elements, dtypes))
    shape = data.image_shape(count)

    def arrays() -> dict[str, Any]:
        return {
            name: data.between(each.dtype, shape, *each.between, seed)
            if each.between
            else data.noise(each.dtype, shape, seed)
            for seed, (name, each) in enumerate(formula.inputs.items())
        } | {"out": data.zeros(formula.out_dtype, shape)}

    own = Idiom(OPDOCK, formula.own, formula.own_setup)
    case = Case(
        formula.name,
        count,
        arrays,
        (own, *formula.peers),
        traffic=count * sum(map(data.item_size, dtypes)),
        tags=formula.tags,
        out=True,
        tolerance=formula.tolerance,
        own_tolerance=formula.own_tolerance,
    )
    yield case
    idioms = (*_without_out([own]), *formula.peers_without_out, *_without_out(formula.peers))
    yield attrs.evolve(case, out=False, idioms=idioms)
