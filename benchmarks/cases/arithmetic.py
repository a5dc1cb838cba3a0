"""Arithmetic, shifts and rounding."""

from collections.abc import Iterator, Sequence

import attrs

from .case import NUMPY, OPENCV, PYTORCH, Case, Idiom, Scale
from .formula import Formula, Input, alike, cases_of

Range = tuple[float, float] | None

_ULP = 2**-23
_POSITIVE = (1, 1000)


def _row(
    op: str,
    dtype: str,
    arguments: str,
    peers: Sequence[Idiom],
    note: str = "",
    a: Range = None,
    b: Range = None,
) -> Formula:
    ranges = {"a": a, "b": b} if "b" in arguments.split(", ") else {"a": a}
    inputs = {name: Input(dtype, between) for name, between in ranges.items()}
    own = f"od.ops.{op}({arguments}, out=out)"
    return Formula(f"{op} {dtype} {note}".strip(), own, inputs, dtype, peers, ("arithmetic",))


def _same(
    op: str, dtype: str, arguments: str, names: str, a: Range = None, b: Range = None
) -> Formula:
    """`names` are the function's in NumPy, in PyTorch and, if it has one, in OpenCV."""
    note = "" if arguments in ("a", "a, b") else "scalar"
    return _row(op, dtype, arguments, alike(arguments, *names.split()), note, a, b)


def _division(op: str, dtype: str, arguments: str = "a, b") -> Formula:
    row = _same(op, dtype, arguments, f"{op} {op}", b=_POSITIVE)
    return attrs.evolve(row, tags=("division with remainder",))


def _clip(dtype: str, low: int, high: int) -> Formula:
    opencv = f"r = cv2.max(a, {low}.0, dst=out); cv2.min(r, {high}.0, r)"
    peers = [*alike(f"a, {low}, {high}", "clip", "clamp"), Idiom(OPENCV, opencv)]
    return _row("clip", dtype, f"a, {low}, {high}", peers)


_SATURATING = [
    Idiom(NUMPY, "r = np.invert(b, out=out); np.minimum(r, a, out=r); np.add(r, b, out=r)"),
    Idiom(OPENCV, "cv2.add(a, b, dst=out)"),
    Idiom(PYTORCH, "torch.bitwise_not(b, out=out).clamp_(max=a).add_(b)"),
]
_ABS = [*alike("a", "abs", "abs"), Idiom(OPENCV, "cv2.absdiff(a, 0.0, dst=out)")]

FORMULAS = [
    _same("add", "float32", "a, b", "add add add"),
    _same("add", "float16", "a, b", "add add add"),
    _same("add", "bfloat16", "a, b", "add add"),
    _same("add", "int32", "a, b", "add add"),  # OpenCV saturates
    _row("add", "uint8", "a, b, policy='saturate'", _SATURATING, "saturate"),
    _same("mul", "float32", "a, b", "multiply mul multiply"),
    _same("mul", "float32", "a, 1.5", "multiply mul multiply"),
    _same("mul", "float16", "a, b", "multiply mul multiply", (-200, 200), (-200, 200)),
    _same("mul", "int32", "a, b", "multiply mul"),
    _same("div", "float32", "a, b", "divide div divide", b=_POSITIVE),
    attrs.evolve(_same("sqrt", "float32", "a", "sqrt sqrt sqrt", _POSITIVE), tolerance=_ULP),
    _same("neg", "float32", "a", "negative neg"),
    _row("abs", "float32", "a", _ABS),
    _same("minimum", "float32", "a, b", "minimum minimum min"),
    _same("maximum", "uint8", "a, b", "maximum maximum max"),
    _clip("float32", -100, 300),
    _clip("uint8", 16, 235),
    _same("shift_left", "int32", "a, b", "left_shift bitwise_left_shift", b=(0, 32)),
    _same("shift_right", "uint8", "a, 4", "right_shift bitwise_right_shift"),
    _same("ceil", "float32", "a", "ceil ceil"),
    _same("trunc", "float32", "a", "trunc trunc"),
    _same("round", "float32", "a", "rint round"),
    _division("floor_divide", "int32"),
    _division("floor_divide", "int32", "a, 7"),
    _division("remainder", "int32"),
    _division("floor_divide", "float32"),
    _division("remainder", "float32"),
]


def cases(scale: Scale) -> Iterator[Case]:
    for formula in FORMULAS:
        yield from cases_of(formula, scale)
