"""Reductions over the whole array and along each kind of axis. Results stay on the device."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from opdock.plugin import Array
from .. import data
from .case import NUMPY, OPDOCK, OPENCV, PYTORCH, USUAL, Case, Idiom, Scale

_LONG, _SHORT = 768, 3
_PLANES = "p, q, r = x[:, 0], x[:, 1], x[:, 2]"
_OPENCV_SUM_TYPES = {"float32": "32F", "float64": "64F", "uint8": "32S"}
# The peers add in their own order, and NumPy some float16 in float16. No error leaves one out.
_SUM_TOLERANCES = {"float16": 0.25, "float32": 1e-3, "float64": 1e-9}
# A sum in float64, rounded, is at most one step from the exact one.
_EXACT_TOLERANCES = {"float16": 2**-10, "float32": 2**-23, "float64": 1e-9}


@attrs.frozen
class Layout:
    name: str
    shape: tuple[int, ...]
    axis: int | None

    @property
    def kept(self) -> tuple[int, ...]:
        return tuple(n for axis, n in enumerate(self.shape) if self.axis not in (None, axis))

    @property
    def arguments(self) -> str:
        return "x" if self.axis is None else f"x, {self.axis}, out=out"

    def call(self, op: str) -> str:
        return f"od.ops.{op}({'x' if self.axis is None else f'x, axis={self.axis}, out=out'})"

    @property
    def is_matrix(self) -> bool:
        return self.axis is not None and len(self.shape) == 2

    @property
    def is_short(self) -> bool:
        return self.axis == 1 and self.shape[1:] == (_SHORT,)

    @property
    def opencv_setup(self) -> str:
        return f"line = out.reshape({'1, -1' if self.axis == 0 else '-1, 1'})"


def _layouts(count: int) -> list[Layout]:
    matrix = (max(2, count // _LONG), _LONG)
    return [
        Layout("whole", data.image_shape(count), None),
        Layout("first axis", matrix, 0),
        Layout(f"last axis of {_LONG}", matrix, 1),
        Layout(f"last axis of {_SHORT}", (count // _SHORT, _SHORT), 1),
        Layout("middle axis", (max(2, count >> 14), 64, 256), 1),
    ]


def _by_planes(numpy: str, pytorch: str) -> list[Idiom]:
    """Along a short axis, elementwise calls on its planes beat a library's own reduction."""
    return [
        Idiom(library, f"{function}({function}(p, q, out=out), r, out=out)", _PLANES)
        for library, function in [(NUMPY, f"np.{numpy}"), (PYTORCH, f"torch.{pytorch}")]
    ]


def _float_sum(dtype: str, layout: Layout) -> Iterator[Idiom]:
    axis = layout.axis
    yield Idiom(NUMPY, f"x.sum({axis}, 'float64').astype(x.dtype)", timed=False)
    yield Idiom(PYTORCH, f"x.sum({axis}, dtype=torch.float64).to(x.dtype)", timed=False)
    yield Idiom(NUMPY, f"np.sum({layout.arguments})")
    yield Idiom(PYTORCH, f"torch.sum({layout.arguments})")
    if layout.is_short:
        yield from _by_planes("add", "add")
    if layout.is_matrix and dtype != "float16":
        ones = f"ones = x.new_ones(x.shape[{axis}])"
        yield Idiom(PYTORCH, f"torch.mv({'x' if axis else 'x.T'}, ones, out=out)", ones)


def _integer_sum(layout: Layout) -> Iterator[Idiom]:
    yield Idiom(NUMPY, f"np.sum({layout.arguments})")
    yield Idiom(PYTORCH, f"torch.sum({layout.arguments})", "out = out.view(torch.int64)")
    if layout.is_short:
        yield Idiom(NUMPY, "np.add(np.add(p, q, dtype='H'), r, out=out)", _PLANES)


def _sum(dtype: str, layout: Layout) -> Iterator[Idiom]:
    yield from _float_sum(dtype, layout) if "float" in dtype else _integer_sum(layout)
    if dtype in _OPENCV_SUM_TYPES and layout.axis is None:
        yield Idiom(OPENCV, "cv2.sumElems(x)[0]")
    elif dtype in _OPENCV_SUM_TYPES and layout.is_matrix:
        depth = f"cv2.CV_{_OPENCV_SUM_TYPES[dtype]}"
        setup = layout.opencv_setup + ".astype('int32')" * (dtype == "uint8")
        yield Idiom(OPENCV, f"cv2.reduce(x, {layout.axis}, cv2.REDUCE_SUM, line, {depth})", setup)


def _extreme(op: str) -> Callable[[str, Layout], Iterator[Idiom]]:
    def peers(dtype: str, layout: Layout) -> Iterator[Idiom]:
        yield Idiom(NUMPY, f"np.{op}({layout.arguments})")
        yield Idiom(PYTORCH, f"torch.a{op}({layout.arguments})")
        if layout.axis is None:
            yield Idiom(PYTORCH, f"x.{op}()")
            yield Idiom(OPENCV, f"cv2.minMaxLoc(x)[{int(op == 'max')}]")
        elif layout.is_matrix:
            code = f"cv2.reduce(x, {layout.axis}, cv2.REDUCE_{op.upper()}, line)"
            yield Idiom(OPENCV, code, layout.opencv_setup)
        if layout.is_short:
            yield from _by_planes(f"{op}imum", f"{op}imum")

    return peers


def _argmax(dtype: str, layout: Layout) -> Iterator[Idiom]:
    yield Idiom(NUMPY, f"np.argmax({layout.arguments})")
    yield Idiom(PYTORCH, f"torch.argmax({layout.arguments})")
    if layout.axis is None:
        yield Idiom(OPENCV, "column, row = cv2.minMaxLoc(x)[3]; row * x.shape[1] + column")
        return
    both = f"torch.max(x, {layout.axis}, out=(values, out))[1]"
    yield Idiom(PYTORCH, both, "values = x.new_empty(out.shape)")
    if layout.is_matrix:
        setup = f"{layout.opencv_setup}.astype('int32')"
        yield Idiom(OPENCV, f"cv2.reduceArgMax(x, {layout.axis}, line)", setup)


def _any(dtype: str, layout: Layout) -> Iterator[Idiom]:
    yield Idiom(NUMPY, f"np.any({layout.arguments})")
    yield Idiom(PYTORCH, f"torch.any({layout.arguments})")
    as_bytes = "x, out = x.view(torch.uint8), out.view(torch.uint8)"
    yield Idiom(PYTORCH, f"torch.amax({layout.arguments})", as_bytes)
    if layout.axis is None:
        yield Idiom(OPENCV, "cv2.hasNonZero(x)", "x = x.view('B')")
    if layout.is_short:
        yield from _by_planes("logical_or", "logical_or")


def _count_nonzero(dtype: str, layout: Layout) -> Iterator[Idiom]:
    yield Idiom(NUMPY, f"np.count_nonzero(x, {layout.axis})")
    yield Idiom(PYTORCH, f"torch.count_nonzero(x, {layout.axis})")
    if layout.axis is None:
        yield Idiom(OPENCV, "cv2.countNonZero(x)")


ROWS: list[tuple[str, str, str, Callable[[str, Layout], Iterator[Idiom]]]] = [
    ("sum", "float32", "float32", _sum),
    ("sum", "float64", "float64", _sum),
    ("sum", "float16", "float16", _sum),
    ("sum", "uint8", "uint64", _sum),
    ("max", "float32", "float32", _extreme("max")),
    ("min", "uint8", "uint8", _extreme("min")),
    ("argmax", "float32", "int64", _argmax),
    ("any", "bool", "bool", _any),
    ("count_nonzero", "uint8", "int64", _count_nonzero),
]
"""The operator, the types of its input and its result, and its peers."""


def _input(dtype: str, shape: tuple[int, ...]) -> Array:
    if dtype == "bool":  # only the last is true, so that nobody can stop early
        x = data.aligned_copy(data.zeros(dtype, shape))
        x.flat[-1] = True
        return x
    if dtype in ("float16", "float64"):  # sums that fit the one, and all the digits of the other
        return data.between(dtype, shape, -1, 1)
    return data.noise(dtype, shape)


def _case(op: str, dtype: str, out_dtype: str, peers: Iterator[Idiom], layout: Layout) -> Case:
    def arrays() -> dict[str, Any]:
        return {"x": _input(dtype, layout.shape), "out": data.zeros(out_dtype, layout.kept)}

    count, inexact = math.prod(layout.shape), op == "sum" and "float" in dtype
    return Case(
        f"{op} {dtype}, {layout.name}",
        count,
        arrays,
        (Idiom(OPDOCK, layout.call(op)), *peers),
        traffic=count * data.item_size(dtype) + math.prod(layout.kept) * data.item_size(out_dtype),
        tags=("float sum" if inexact else "other reduction",),
        out=layout.axis is not None,
        tolerance=_SUM_TOLERANCES[dtype] if inexact else 0,
        own_tolerance=_EXACT_TOLERANCES[dtype] if inexact else 0,
    )


def cancelling(dtype: str, layout: Layout) -> tuple[Array, Array]:
    """Data on which no rounded sum can be proved right, and its exact sums.

    Values of every exponent, in no order, cancel in pairs that lie half the axis apart. What is
    left of each sum is one tiny value in the middle.
    """
    length = math.prod(layout.shape) // math.prod(layout.kept)
    pairs, unsigned = (length - 1) // 2, f"uint{8 * data.item_size(dtype)}"
    bits = data.noise(unsigned, (*layout.kept, pairs)).view(dtype)
    values = np.where(np.isfinite(bits), bits, 1)
    exact = (data.between(dtype, layout.kept or (1,), 1, 2) * 2**-100).reshape(layout.kept)
    lines = np.zeros((*layout.kept, length), dtype)
    lines[..., :pairs], lines[..., pairs], lines[..., -pairs:] = values, exact, -values
    x = lines.reshape(layout.shape) if layout.axis is None else np.moveaxis(lines, -1, layout.axis)
    return data.aligned_copy(x), exact


def _worst_sum(dtype: str, layout: Layout) -> Case:
    def arrays() -> dict[str, Any]:
        x, exact = cancelling(dtype, layout)
        usual, out = _input(dtype, layout.shape), data.zeros(dtype, layout.kept)
        return {"x": x, "exact": exact, "usual": usual, "out": out}

    code, count = layout.call("sum"), math.prod(layout.shape)
    return Case(
        f"sum {dtype} of the worst data, {layout.name}",
        count,
        arrays,
        (
            Idiom(OPDOCK, code),
            Idiom(PYTORCH, "exact", timed=False),
            Idiom(USUAL, code, "x = usual", repeatable=False),
        ),
        traffic=count * data.item_size(dtype),
        tags=("worst sum",),
        out=layout.axis is not None,
    )


def cases(scale: Scale) -> Iterator[Case]:
    for op, dtype, out_dtype, peers in ROWS:
        for layout in _layouts(scale.size):
            yield _case(op, dtype, out_dtype, peers(dtype, layout), layout)
    layouts = _layouts(scale.size)
    yield from (_worst_sum("float32", layout) for layout in layouts)
    yield _worst_sum("float64", layouts[0])
