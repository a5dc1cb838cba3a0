"""sub, floor and the bitwise operators: types, broadcasts and views."""

import math
import re
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from .. import data
from ..targets import SMALL
from .case import NUMPY, OPDOCK, OPENCV, PYTORCH, Case, Idiom, Scale

Shape = tuple[int, ...]


@attrs.frozen
class Row:
    """Written with `out=out`, from which the case without `out=` follows."""

    name: str
    dtype: str
    op: str
    peers: list[Idiom]
    inputs: str = "a, b"
    attributes: str = ""
    operand: str = "full"
    """The shape of `b`, as a key of `_shapes`."""
    view: str = ""
    own_setup: str = ""
    tags: tuple[str, ...] = ()
    tolerance: float = 0.0


def _alike(numpy: str, opencv: str | None, pytorch: str, inputs: str = "a, b") -> list[Idiom]:
    return [
        Idiom(NUMPY, f"np.{numpy}({inputs}, out=out)"),
        *([Idiom(OPENCV, f"cv2.{opencv}({inputs}, dst=out)")] if opencv else []),
        Idiom(PYTORCH, f"torch.{pytorch}({inputs}, out=out)"),
    ]


def _sub(name: str, dtype: str, peers: list[Idiom], **options: Any) -> Row:
    return Row(f"sub {name}", dtype, "sub", peers, **options)


def _bitwise(name: str, inputs: str = "a, b") -> Row:
    op = f"bitwise_{name}"
    return Row(f"{op} uint8", "uint8", op, _alike(op, op, op, inputs), inputs)


_SUB = _alike("subtract", "subtract", "sub")
_BROADCAST = _alike("subtract", None, "sub")
_SATURATING = [
    Idiom(NUMPY, "r = np.maximum(a, b, out=out); np.subtract(r, b, out=r)"),
    Idiom(PYTORCH, "torch.maximum(a, b, out=out).sub_(b)"),
]
_MEANS = Idiom(OPENCV, "cv2.subtract(a, means, dst=out)", "means = (*b.tolist(), 0)")
_TILED = "a2, out2 = a.reshape(len(a), -1), out.reshape(len(a), -1)"

_QUANTS = (
    "a, b = od.Tensor(a, od.Quant(0.0235, 131)), od.Tensor(b, od.Quant(0.0187, 119)); "
    "quant = od.Quant(0.041, 133); out = od.Tensor(out, quant)"
)
_RATIOS = (
    "ra, rb = (float(np.float32(s) / np.float32(0.041)) for s in (0.0235, 0.0187)); "
    "bias = 133 - 131 * ra + 119 * rb"
)
_QUANTIZED = [
    Idiom(
        NUMPY,
        "t = np.subtract(a, 131, dtype='f'); t *= ra; u = np.subtract(b, 119, dtype='f'); "
        "u *= rb; t -= u; np.rint(t, out=t); t.clip(-133, 122, out=t); "
        "np.add(t, 133, out=out, casting='unsafe')",
        _RATIOS,
    ),
    Idiom(OPENCV, "cv2.addWeighted(a, ra, b, -rb, bias, dst=out)", _RATIOS),
    Idiom(
        PYTORCH,
        "t = torch.add(half_up, a, alpha=ra).sub_(b, alpha=rb).clamp_(0, 255); out.copy_(t)",
        f"{_RATIOS}; half_up = torch.tensor(bias + 0.5, device=a.device)",
    ),
]

ROWS = [
    _sub("float32", "float32", _SUB),
    _sub("float16", "float16", _SUB),
    _sub("float64", "float64", _SUB),
    _sub("int32 wrap", "int32", _alike("subtract", None, "sub")),  # OpenCV saturates
    _sub(
        "uint8 saturate",
        "uint8",
        [*_SATURATING, _SUB[1]],
        attributes="policy='saturate', ",
        tags=("saturating uint8",),
    ),
    _sub(
        "qasymm8",
        "uint8",
        _QUANTIZED,
        attributes="out_quant=quant, ",
        own_setup=_QUANTS,
        tolerance=1,
    ),
    Row("floor float32", "float32", "floor", _alike("floor", None, "floor", "a"), "a"),
    Row("floor float16", "float16", "floor", _alike("floor", None, "floor", "a"), "a"),
    _bitwise("and"),
    _bitwise("or"),
    _bitwise("xor"),
    _bitwise("not", "a"),
    _sub(
        "float32 scalar",
        "float32",
        _alike("subtract", "subtract", "sub", "a, 1.5"),
        inputs="a, 1.5",
    ),
    _sub("float32 row", "float32", _BROADCAST, operand="row"),
    _sub("float32 column", "float32", _BROADCAST, operand="column"),
    _sub(
        "float32 RGB means",
        "float32",
        [
            *_BROADCAST,
            _MEANS,
            Idiom(NUMPY, "np.subtract(a2, np.tile(b, a.shape[1]), out=out2)", _TILED),
            Idiom(PYTORCH, "torch.sub(a2, b.repeat(a.shape[1]), out=out2)", _TILED),
        ],
        operand="channels",
    ),
    _sub(
        "uint8 RGB means",
        "uint8",
        [*_SATURATING, _MEANS],
        attributes="policy='saturate', ",
        operand="channels",
    ),
    _sub("float32 cropped", "float32", _SUB, view="cropped"),
    _sub(
        "float32 transposed",
        "float32",
        [
            *_BROADCAST,
            Idiom(OPENCV, "r = cv2.transpose(a.T, dst=out); cv2.subtract(r, b, dst=r)"),
            Idiom(PYTORCH, "out.copy_(a).sub_(b)"),
        ],
        view="transposed",
    ),
]

_VIEWS = {"": "", "cropped": "a, b = a[1:-1, 3:-3], b[2:, 6:]", "transposed": "a = a.T"}

_WITHOUT_OUT = {
    r"np.add\(t, 133, out=out, casting='unsafe'\)": "t += 133; t.astype('B')",
    r"out\.copy_\(t\)": "t.byte()",
    r"out\.copy_\(a\)": "a.contiguous()",
    r", (out|dst)=out2?\b": "",
}


def _without_out(idiom: Idiom) -> Idiom:
    code = idiom.code
    for pattern, replacement in _WITHOUT_OUT.items():
        code = re.sub(pattern, replacement, code)
    return attrs.evolve(idiom, code=code)


def _shapes(row: Row, count: int) -> tuple[Shape, Shape, Shape]:
    """Of a, b and out, before any view is taken."""
    rows, columns = full = data.image_shape(count)
    if row.view:
        cropped = row.view == "cropped"
        return (full, full, (rows - 2, columns - 6)) if cropped else (full[::-1], full, full)
    pixels = (rows, columns // 3, 3)
    return {
        "full": (full, full, full),
        "row": (full, (columns,), full),
        "column": (full, (rows, 1), full),
        "channels": (pixels, (3,), pixels),
    }[row.operand]


def _cases_of(row: Row, scale: Scale) -> Iterator[Case]:
    count = scale.elements(row.dtype)
    a_shape, b_shape, out_shape = _shapes(row, count)

    def arrays() -> dict[str, Any]:
        return {
            "a": data.noise(row.dtype, a_shape),
            "b": data.noise(row.dtype, b_shape, seed=1),
            "out": data.zeros(row.dtype, out_shape),
        }

    arguments = f"{row.inputs}, {row.attributes}out=out"
    idioms = [Idiom(OPDOCK, f"od.ops.{row.op}({arguments})", row.own_setup), *row.peers]
    if scale.size <= SMALL:
        setup = f"{row.own_setup}\nplan = od.configure('{row.op}', {arguments})"
        idioms.append(Idiom(OPDOCK, f"plan.run({row.inputs}, out=out)", setup, aside="plan.run"))
    streams = 3 if row.inputs == "a, b" and row.operand == "full" else 2
    case = Case(
        row.name,
        count,
        arrays,
        tuple(idioms),
        traffic=streams * math.prod(out_shape) * np.dtype(row.dtype).itemsize,
        tags=("elementwise", *row.tags),
        out=True,
        setup=_VIEWS[row.view],
        tolerance=row.tolerance,
    )
    yield case
    yield attrs.evolve(case, out=False, idioms=tuple(map(_without_out, idioms)))


def cases(scale: Scale) -> Iterator[Case]:
    for row in ROWS:
        if not (scale.on_device and row.view == "transposed"):  # a Tensor has no such view
            yield from _cases_of(row, scale)
