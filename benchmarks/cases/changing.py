"""Small calls that differ each time, in a scalar or in their length."""

from collections.abc import Iterator
from typing import Any

from .. import data
from ..targets import SMALL
from .case import NUMPY, OPDOCK, RELEASE, Case, Idiom, Scale

_FLOATS = "import itertools; values = itertools.count(0.5, 0.001)"
_BYTES = "import itertools; values = itertools.cycle(range(1, 256))"
# Every length up to twice the size, in a fixed disorder: more than a cache of plans holds. The
# views are taken beforehand, so that slicing is not timed.
_VIEWS = (
    "import itertools; lengths = np.random.default_rng(0).permutation(len(a)) + 1; "
    "views = itertools.cycle([(a[:n], b[:n], out[:n]) for n in lengths])"
)

_SCALARS = [
    ("sub", "subtract", "float32", "float32"),
    ("mul", "multiply", "float32", "float32"),
    ("greater", "greater", "float32", "bool"),
    ("greater", "greater", "uint8", "bool"),
]
_LENGTHS = [
    ("sub float32", "od.ops.sub(x, y, out=z)", True),
    ("sub float32", "od.ops.sub(x, y)", False),
    ("floor float32", "od.ops.floor(x)", False),
    ("minmax float32", "od.ops.minmax(x)", False),
]


def _new_scalar(op: str, numpy: str, dtype: str, out_dtype: str, size: int, out: bool) -> Case:
    def arrays() -> dict[str, Any]:
        return {"a": data.noise(dtype, (size,)), "out": data.zeros(out_dtype, (size,))}

    arguments, setup = f"a, next(values){', out=out' * out}", _BYTES if "int" in dtype else _FLOATS
    return Case(
        f"{op} {dtype}, a new scalar each call",
        size,
        arrays,
        (
            Idiom(OPDOCK, f"od.ops.{op}({arguments})", setup),
            Idiom(NUMPY, f"np.{numpy}({arguments})", setup),
        ),
        traffic=size * (data.item_size(dtype) + data.item_size(out_dtype)),
        tags=("new scalar",),
        out=out,
    )


def _new_length(name: str, call: str, out: bool, size: int) -> Case:
    def arrays() -> dict[str, Any]:
        shape = (2 * size,)
        inputs = {name: data.noise("float32", shape, seed) for seed, name in enumerate("ab")}
        return inputs | {"out": data.zeros("float32", shape)}

    code = f"x, y, z = next(views); {call}"
    return Case(
        f"{name}, a new length each call",
        size,
        arrays,
        (Idiom(OPDOCK, code, _VIEWS), Idiom(RELEASE, code, _VIEWS)),
        traffic=4 * size * {"sub": 3, "floor": 2, "minmax": 1}[name.split()[0]],
        tags=("new length",),
        out=out,
    )


def cases(scale: Scale) -> Iterator[Case]:
    if scale.size <= SMALL and not scale.on_device:
        yield from (_new_scalar(*row, scale.size, out) for row in _SCALARS for out in (True, False))
        yield from (_new_length(*row, scale.size) for row in _LENGTHS)
