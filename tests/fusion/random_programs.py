"""Seeded random NumPy programs, fused and held bit for bit against NumPy.

Each step has a second form for the cases in which the manual says that opdock differs: there the
operator itself, called alone, is the judge. As a script: random_programs.py DEVICE FIRST COUNT
"""

import operator
import sys
import warnings

import ml_dtypes
import numpy as np

import opdock as od
from opdock.testing import assert_same, lay_out

TYPES = ["?", "i1", "u1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f4", "f4", "f8"]
SHAPES = [(67,), (5, 67), (3, 4, 5), (130, 3), (2, 1100), (6, 6), (1,), (0, 3), (70, 300)]
NUMBERS = [0, 1, 2, 3, -1, 7, 100, 255, 300, -6, 0.5, -0.0, 1.5, 1e-3, 1e10, True]
SCALARS = [np.float32(2.5), np.float64(0.1), np.uint8(3), np.int64(-2), np.float16(4), np.True_]
LAYOUTS = ["plain", "plain", "plain", "fortran", "strided", "reversed", "big-endian"]
BINARY = [
    *(operator.add, operator.sub, operator.mul) * 2,
    *(operator.truediv, operator.floordiv, operator.mod, operator.lshift, operator.rshift),
    *(operator.and_, operator.or_, operator.xor, operator.lt, operator.le, operator.eq),
    *(operator.ne, operator.gt, operator.ge, np.logical_and, np.logical_or, np.logical_xor),
]
UNARY = [
    *(operator.neg, operator.pos, operator.invert, abs, np.sqrt, np.square, np.sign, np.floor),
    *(np.ceil, np.trunc, np.rint, np.isnan, np.isinf, np.isfinite, np.logical_not, np.copy),
    *(np.zeros_like, np.ones_like, lambda x: x**2, lambda x: np.full_like(x, 3)),
]


def is_float(x):
    return np.result_type(x).kind not in "biu"


def pick(rng, items):
    return items[rng.integers(len(items))]


def array(rng, shape):
    dtype = np.dtype(ml_dtypes.bfloat16 if rng.random() < 0.04 else pick(rng, TYPES))
    if not is_float(dtype):
        wide = rng.integers(-(2**63), 2**63, shape) >> pick(rng, [0, 50, 60])
        return np.asarray(wide > 0 if dtype.kind == "b" else wide).astype(dtype)
    values = np.asarray(rng.normal(0, 20, shape))
    special = rng.choice([0.0, -0.0, np.inf, np.nan, 1e-40, 2.5], shape)
    return np.where(rng.random(shape) < pick(rng, [0, 0.05]), special, values).astype(dtype)


def with_floats(function, op):
    """The operator judges floats, in the type that NumPy would compute in."""

    def judge(*inputs):
        expected = function(*inputs)
        if not is_float(expected):
            return expected
        return op(*(np.asarray(each).astype(expected.dtype) for each in inputs))

    return function, judge


def elementwise(rng, values):
    x, y, z = (int(rng.integers(max(len(values) - 5, 0), len(values))) for _ in range(3))
    number, choice = pick(rng, NUMBERS + SCALARS), rng.random()
    if choice < 0.3:
        return pick(rng, BINARY), None, [x, y]
    if choice < 0.5:
        function = pick(rng, BINARY)
        flipped = rng.random() < 0.3
        return lambda a: function(number, a) if flipped else function(a, number), None, [x]
    if choice < 0.65:
        return pick(rng, UNARY), None, [x]
    if choice < 0.77:
        dtype = np.dtype(pick(rng, TYPES))
        judge = (lambda a: od.ops.cast(np.asarray(a), dtype)) if dtype.kind in "iu" else None
        return lambda a: a.astype(dtype), judge, [x]
    if choice < 0.85:
        if rng.random() < 0.5:
            return np.where, None, [x, y, z]
        return lambda c, a: np.where(c, a, 1), None, [x, y]
    if choice < 0.95:
        name = pick(rng, ["minimum", "maximum", "clip"])
        return *with_floats(getattr(np, name), getattr(od.ops, name)), [x, y, z][
            : 2 + (name == "clip")
        ]
    name = pick(rng, ["exp", "tanh", "sin", "log"])
    return *with_floats(getattr(np, name), getattr(od.ops, name)), [x]


def reduction(rng, values):
    x = int(rng.integers(len(values)))
    rank = values[x].ndim
    axis = pick(rng, [None, *range(-rank, rank), *[(0, -1)] * (rank > 1)])
    options = {"axis": axis, "keepdims": rng.random() < 0.6}
    name = pick(
        rng, ["sum", "sum", "mean", "min", "max", "argmax", "argmin", "any", "all", "count_nonzero"]
    )

    def function(a):
        return getattr(np, name)(a, **options)

    def judge(a):
        differs = name == "mean" or (is_float(a) and name in ("sum", "min", "max"))
        return getattr(od.ops, name)(np.asarray(a), **options) if differs else function(a)

    return function, judge, [x]


def view(rng, values):
    x, y = int(rng.integers(len(values))), len(values) - 1
    shape = values[x].shape
    cuts = [
        slice(None),
        slice(1, None),
        slice(None, -1),
        slice(None, None, -1),
        slice(0, 9, 2),
        0,
        None,
    ]
    key = tuple(pick(rng, cuts) for _ in shape)
    positions = rng.integers(-1, 2, pick(rng, [(3,), (2, 2)]))
    return pick(
        rng,
        [
            (lambda a: a[key], None, [x]),
            (lambda a: a[key], None, [y]),
            (lambda a: a[1:] != a[:-1], None, [y]),
            (lambda a: a.T, None, [y]),
            (np.ravel, None, [y]),
            (lambda a: a.reshape(-1, shape[0]), None, [x]),
            (lambda a: np.moveaxis(a, 0, -1), None, [x]),
            (lambda a: np.broadcast_to(a, (2, *shape)), None, [x]),
            (lambda a: a[..., positions], None, [y]),
            (lambda a: np.stack([a, np.zeros_like(a), a], -1), None, [y]),
            (lambda a, b: np.concatenate([a, b]), None, [x, y]),
            (lambda a: a if is_float(a) else a.view(f"i{a.dtype.itemsize}"), None, [y]),
        ],
    )


def evaluate(function, judge, inputs):
    """None where NumPy refuses, or the result is of no use here."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = function(*inputs)
            result = judge(*inputs) if judge else result
    except (TypeError, ValueError, OverflowError, IndexError):
        return None
    result = np.asarray(result)  # older NumPy counts into a Python int
    return result if result.size < 200_000 and result.ndim < 6 else None


def program(seed):
    """A function, its arguments and its results."""
    rng = np.random.default_rng(seed)
    shape = pick(rng, SHAPES)
    shapes = [
        shape,
        *(pick(rng, [shape, shape, shape[1:], (*shape[:-1], 1), ()]) for _ in range(2)),
    ]
    values = [array(rng, each) for each in shapes]
    arguments, steps, wanted = list(values), [], rng.integers(2, 16)
    while len(steps) < wanted:
        kind = pick(rng, [elementwise] * 7 + [reduction, view, view])
        function, judge, operands = kind(rng, values)
        if (result := evaluate(function, judge, [values[each] for each in operands])) is not None:
            steps.append((function, operands))
            values.append(result)
    returned = [len(values) - 1, *rng.integers(len(values), size=rng.integers(4))]

    def run(*inputs):
        known = list(inputs)
        for function, operands in steps:
            known.append(function(*(known[each] for each in operands)))
        return tuple(known[each] for each in returned)

    return run, arguments, [values[each] for each in returned]


def check(seed, device):
    function, arguments, expected = program(seed)
    rng, fused = np.random.default_rng(seed), od.fuse(function)
    layouts = LAYOUTS if device == "cpu" else LAYOUTS[:-1]
    placed = [lay_out(each, pick(rng, layouts), device) for each in arguments]
    try:
        assert_same(fused(*placed), tuple(expected))
        # Now over whichever arguments have a result's shape and type.
        free, outs = list(range(len(placed))), []
        for result in expected:
            fits = [
                n
                for n in free
                if (arguments[n].shape, arguments[n].dtype) == (result.shape, result.dtype)
            ]
            free = [n for n in free if n not in fits[:1]]
            outs.append(
                placed[fits[0]]
                if fits
                else lay_out(np.zeros_like(result), pick(rng, layouts), device)
            )
        fused.configure(*placed).run(*placed, out=tuple(outs))
        assert_same(outs, expected)
    except Exception as error:
        error.add_note(f"in the program of seed {seed}, on {device}")
        raise


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    for each in range(first, first + count):
        check(each, sys.argv[1])
