"""The math functions, in float32 and float64."""

from collections.abc import Iterator

import numpy as np

from .case import NUMPY, OPENCV, PYTORCH, Case, Idiom, Scale
from .formula import Formula, Input, cases_of

_POSITIVE, _EXPONENT, _ANGLE, _SINE, _LENGTH = (
    (0.001, 1000),
    (-10, 10),
    (-100, 100),
    (-1, 1),
    (-9, 9),
)
# The range of each input.
_FUNCTIONS: dict[str, list[tuple[float, float]]] = {
    **{name: [_EXPONENT] for name in ("exp", "exp2", "expm1", "sinh", "cosh")},
    **{name: [_POSITIVE] for name in ("log", "log2", "log10", "log1p")},
    **{name: [_ANGLE] for name in ("sin", "cos", "tan")},
    "arcsin": [_SINE],
    "arccos": [_SINE],
    "arctan": [_LENGTH],
    "arctan2": [_LENGTH, _LENGTH],
    "tanh": [(-5, 5)],
    "erf": [(-4, 4)],
    "cbrt": [(-1000, 1000)],
    "hypot": [_LENGTH, _LENGTH],
    "power": [(0.1, 10), (-3, 3)],
}
# Where a library has another name, or none. OpenCV's `phase` is off by up to 0.3 degrees.
_IN_NUMPY = {"erf": ""}
_IN_PYTORCH = {"power": "pow", "cbrt": ""}
_IN_OPENCV = {
    "exp": "exp({}, dst=out)",
    "log": "log({}, dst=out)",
    "hypot": "magnitude({}, magnitude=out)",
}


def _formula(op: str, dtype: str) -> Formula:
    inputs = {name: Input(dtype, each) for name, each in zip("ab", _FUNCTIONS[op], strict=False)}
    arguments, ulp = ", ".join(inputs), float(np.finfo(dtype).eps)
    named = (NUMPY, "np", _IN_NUMPY.get(op, op)), (PYTORCH, "torch", _IN_PYTORCH.get(op, op))
    peers = [
        Idiom(x, f"{module}.{name}({arguments}, out=out)") for x, module, name in named if name
    ]
    if op in _IN_OPENCV:
        peers.append(Idiom(OPENCV, f"cv2.{_IN_OPENCV[op].format(arguments)}"))
    own = f"od.ops.{op}({arguments}, out=out)"
    # Ours is within 3 ULP of the truth, and NumPy's within 4.
    tolerances = {"tolerance": 16 * ulp, "own_tolerance": 7 * ulp}
    return Formula(
        f"{op} {dtype}", own, inputs, dtype, peers, (f"math {dtype}",), (), "", **tolerances
    )


def cases(scale: Scale) -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for op in _FUNCTIONS:
            if not scale.on_device or _IN_PYTORCH.get(op, op):
                yield from cases_of(_formula(op, dtype), scale)
