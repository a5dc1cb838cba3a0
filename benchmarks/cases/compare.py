"""The comparisons and where."""

from collections.abc import Iterator

from .case import NUMPY, OPENCV, PYTORCH, Case, Idiom, Scale
from .formula import Formula, Input, alike, cases_of

_SHORT_NAMES = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}


def _comparison(op: str, dtype: str, other: str = "b") -> Formula:
    short = _SHORT_NAMES[op]
    peers = alike(f"a, {other}", op, short)
    if dtype != "float16":  # OpenCV's true is 255, which costs it nothing here
        code = f"cv2.compare(a, {other}, cv2.CMP_{short.upper()}, dst=mask)"
        peers.append(Idiom(OPENCV, code, "mask = out.view('B')", read="result != 0"))
    # Few levels, so that there are ties to get right.
    values = Input(dtype, (0, 50)) if "int" in dtype else Input(dtype)
    return Formula(
        f"{op} {dtype}{' scalar' * (other != 'b')}",
        f"od.ops.{op}(a, {other}, out=out)",
        dict.fromkeys("ab" if other == "b" else "a", values),
        "bool",
        peers,
        ("compare",),
    )


def _where(dtype: str) -> Formula:
    mask = "mask = c.view('B')"
    return Formula(
        f"where {dtype}",
        "od.ops.where(c, a, b, out=out)",
        {"a": Input(dtype), "b": Input(dtype), "c": Input("bool")},
        dtype,
        [
            Idiom(NUMPY, "np.where(c, a, b)"),
            Idiom(NUMPY, "np.copyto(out, b); np.putmask(out, c, a); out"),
            Idiom(OPENCV, "np.copyto(out, b); cv2.copyTo(a, mask, out)", mask),
            Idiom(PYTORCH, "torch.where(c, a, b, out=out)"),
        ],
        ("where",),
        peers_without_out=[Idiom(OPENCV, "cv2.copyTo(a, mask, b.copy())", mask)],
    )


FORMULAS = [
    *(_comparison(op, "float32") for op in ("greater", "less_equal", "not_equal")),
    _comparison("greater", "float32", "1.5"),
    _comparison("less", "float16"),
    _comparison("equal", "int32"),
    _comparison("greater_equal", "int16"),
    _comparison("greater", "uint8"),
    _comparison("greater", "uint8", "25"),
    *map(_where, ("float32", "int16", "uint8")),
]


def cases(scale: Scale) -> Iterator[Case]:
    for formula in FORMULAS:
        yield from cases_of(formula, scale)
