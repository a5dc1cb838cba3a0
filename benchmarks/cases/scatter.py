"""scatter, with int64 indices. With `out=` it works in place; without, on a copy of `src`."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from _opdock_tools.quantities import show_count
from .. import data
from .case import NUMPY, OPDOCK, PYTORCH, Case, Idiom, Scale

_ROW_LENGTH = 64
_SUM_TOLERANCE = 3e-4
_WIDE = "wide = i[:, None].expand_as(u)"
_ONES = "ones = u.expand(len(i))"


def _numpy(*statements: str) -> list[Idiom]:
    return [Idiom(NUMPY, f"{statement}; out") for statement in statements]


def _pytorch(*calls: str, setup: str = "", **options: Any) -> list[Idiom]:
    return [Idiom(PYTORCH, f"out.{call}", setup, **options) for call in calls]


def _racing(*calls: str, setup: str = "") -> list[Idiom]:
    """These give a repeatable result only in deterministic mode, so that mode is the peer."""
    return [
        *_pytorch(*calls, setup=setup, deterministic=True),
        *_pytorch(*calls[:2], setup=setup, aside="not repeatable", repeatable=False),
    ]


def _peers(kind: str, on_device: bool) -> list[Idiom]:
    # On the CPU PyTorch's sums keep their order in any mode.
    sums = _racing if on_device else _pytorch
    accumulate = ["index_put_((i,), u, accumulate=True)"] if on_device else []
    bincount = "np.add(out, np.bincount(i, {}minlength=len(out)), out=out, casting='unsafe')"
    return {
        "add": _numpy("np.add.at(out, i, u)", bincount.format("u, "))
        + sums("scatter_add_(0, i, u)", "index_add_(0, i, u)", *accumulate),
        "update": _numpy("out[i] = u", "out.put(i, u)")
        + _racing("index_put_((i,), u)", "scatter_(0, i, u)"),
        "max": _numpy("np.maximum.at(out, i, u)") + _pytorch("scatter_reduce_(0, i, u, 'amax')"),
        "histogram": _numpy("np.add.at(out, i, u)", bincount.format(""))
        + _pytorch("scatter_add_(0, i, ones)", "index_add_(0, i, ones)", setup=_ONES)
        + _pytorch("add_(torch.bincount(i, minlength=len(out)))"),
        "add rows": _numpy("np.add.at(out, i, u)")
        + sums("index_add_(0, i, u)", "scatter_add_(0, wide, u)", *accumulate, setup=_WIDE),
        "update rows": _numpy("out[i] = u")
        + _racing("index_copy_(0, i, u)", "index_put_((i,), u)"),
    }[kind]


def _on_a_copy(idiom: Idiom) -> Idiom:
    if idiom.library == OPDOCK:
        code = idiom.code.replace("(out, ", "(src, ").replace(", out=out", "")
    else:
        code = f"out = src.{'copy' if idiom.library == NUMPY else 'clone'}(); {idiom.code}"
    return attrs.evolve(idiom, code=code)


def _case(kind: str, count: int, shape: tuple[int, ...], skewed: bool, on_device: bool) -> Case:
    counts = kind == "histogram"
    dtype, reduce = ("int32", "add") if counts else ("float32", kind.split()[0])
    updates = (count, *shape[1:])

    def arrays() -> dict[str, Any]:
        src = data.zeros(dtype, shape)
        u = np.ones((), dtype) if counts else data.noise(dtype, updates)
        return {"src": src, "i": data.indices(count, shape[0], skewed), "u": u, "out": src}

    own = Idiom(OPDOCK, f"od.ops.scatter(out, i, u, reduce='{reduce}', out=out)")
    touched = min(math.prod(shape), math.prod(updates))
    spread = "skewed" if skewed else "uniform"
    return Case(
        f"scatter {kind} {dtype} into {show_count(shape[0])}{' skewed' * skewed}",
        math.prod(updates),
        arrays,
        (own, *_peers(kind, on_device)),
        traffic=8 * count + (0 if counts else 4 * math.prod(updates)) + 4 * touched,
        tags=("scatter rows" if shape[1:] else f"scatter {kind} {spread}",),
        out=True,
        tolerance=_SUM_TOLERANCE if reduce == "add" and not counts else 0,
    )


def _and_on_a_copy(case: Case) -> list[Case]:
    return [case, attrs.evolve(case, out=False, idioms=tuple(map(_on_a_copy, case.idioms)))]


def cases(scale: Scale) -> Iterator[Case]:
    on_device = scale.on_device
    count = scale.size // 4 if on_device else min(scale.size, 4 << 20)
    few, many, huge = min(1 << 10, count // 16), min(1 << 20, count // 4), 4 * count
    for kind in ("add", "update", "max", "histogram"):
        for size, skewed in [(few, False), (many, False), (many, True)]:
            yield from _and_on_a_copy(_case(kind, count, (size,), skewed, on_device))
        yield _case(kind, count, (huge,), False, on_device)
    if count == 256 << 10:  # sparse: most of the destination's cache lines are touched once
        yield _case("add", 86_000, (900_000,), False, on_device)
    rows = scale.size // _ROW_LENGTH
    shape = (max(1, min(100_000, rows * 50_000 >> 18)), _ROW_LENGTH)
    for kind in ("add rows", "update rows"):
        yield from _and_on_a_copy(_case(kind, rows, shape, False, on_device))
