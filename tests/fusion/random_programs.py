"""Seeded random NumPy programs, fused and held bit for bit against NumPy.

They compute, take views, write, hand over, branch and raise. Where the manual says that opdock
differs, a program calls `table.NAME`: NumPy's function when it is fused, and else the operator
itself, called alone. As a script: random_programs.py DEVICE FIRST COUNT
"""

import itertools
import linecache
import sys
import warnings

import ml_dtypes
import numpy as np

import opdock as od
from opdock.testing import assert_same, lay_out

TYPES = ["?", "i1", "u1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f4", "f4", "f8"]
# The last three are past the size at which fusion lets NumPy move the data.
SHAPES = [(67,), (5, 67), (3, 4, 5), (6, 6), (1,), (0, 3), (9000,), (30, 300), (21, 20, 20)]
NUMBERS = """0 1 2 3 -1 7 100 255 300 -6 0.5 -0.0 1.5 1e-3 1e10 True np.float32(2.5) np.float64(0.1)
np.uint8(3) np.int64(-2) np.float16(4) np.True_"""
LAYOUTS = ["plain", "plain", "plain", "fortran", "strided", "reversed", "big-endian"]
CHOICES = {
    "n": NUMBERS.split(),
    "op": "+ - * + - * / // % << >> & | ^".split(),  # noqa: SIM905
    "cmp": ["<", "<=", "==", "!=", ">", ">="],
    "type": [repr(each) for each in TYPES],
    "cut": [":", "1:", ":-1", "::-1", "0:9:2", "0", "None", "...", "-1"],
    "axis": ["None", "0", "-1", "1", "(0, -1)"],
    "flag": ["True", "False"],
    "order": ["'C'", "'F'", "'K'", "'A'"],
    "unary": """negative positive invert abs sqrt square sign floor ceil trunc rint isnan isinf
    isfinite logical_not copy zeros_like ones_like""".split(),  # noqa: SIM905
    "ufunc": ["add", "multiply", "subtract", "less", "logical_and", "logical_xor"],
    "exact": ["argmax", "argmin", "any", "all", "count_nonzero"],
    "math": ["exp", "tanh", "arctan", "log1p"],
    "extreme": ["minimum", "maximum"],
    "fold": ["sum", "sum", "mean", "min", "max"],
    "at": ["[0, -1, 0]", "[[0], [-1]]", "np.array([1, 0])"],
}
# a is an array, b and c are arrays or scalars, v is a new name, and w is a captured array.
STEPS = """
v = {a} {op} {b}; v = {a} {op} {b}; v = {a} {op} {b}; v = {a} {cmp} {b}; v = {a} {op} {n}
v = {n} {op} {a}; v = {a} {cmp} {n}; v = np.{unary}({a}); v = np.{unary}({a}); v = {a} ** 2
v = np.{ufunc}({a}, {b}); v = np.where({a}, {b}, {c}); v = np.where({a}, {b}, {n})
v = np.full_like({a}, 3); v = {a} {op} w; v = w {op} {a}; v = safe({a}, {type}).astype({type})
v = np.{exact}({a}, axis={axis}, keepdims={flag})
"""
IN_THE_TABLE = """
v = table.{math}({a} + 0); v = table.{extreme}({a} + 0, {b}); v = table.clip({a} + 0, {b}, {c})
v = table.{fold}({a} + 0, axis={axis}, keepdims={flag}); v = table.astype({a} + 0, {type})
"""
VIEWS = """
v = {a}[{cut}]; v = {a}[{cut}, {cut}]; v = {a}[..., {cut}]; v = {a}.T; v = {a}.ravel({order})
v = {a}[1:] != {a}[:-1]; v = {a}.reshape(-1, {a}.shape[0]); v = np.moveaxis({a}, 0, -1)
v = np.broadcast_to({a}, (2, *{a}.shape)); v = {a}[..., {at}]; v = {a}[{at}]; v = {a}.copy({order})
v = np.stack([{a}, np.zeros_like({a}), {a}], -1); v = np.concatenate([{a}, {b}])
v = ({a} != 0).view('u1'); v = np.asarray({a}); v = np.array({a}); v = np.ascontiguousarray({a})
v = np.zeros({a}.shape, {type}); v = np.roll({a}, 1, 0); v = np.diff({a}); v = {a}[{a} {cmp} {n}]
v = np.squeeze({a}[None]); v = w.ravel()[({a} > 0) * 1]
"""
WRITES = """
{a} {op}= safe({b}, {a}.dtype); {a} {op}= {n}; {a}[{cut}] = safe({b}, {a}.dtype); {a}[{cut}] = {n}
{a}[1:] = {a}[:-1]; {a}[..., :-1] += {a}[..., 1:]; {a}[{cut}, {cut}] *= {n}; {a}[...] = {a}[::-1]
{a}[{b} {cmp} {n}] = {n}; {a}[{a} {cmp} {n}] {op}= {n}; {a}[{at}] = {n}; {a}[..., {at}] += {n}
m = {a} {cmp} {n}\\n{a}[m] = safe({b}, {a}.dtype)[m] * 2; {a}[{a}[..., 0] > 0] = {n}; {a}.fill(1)
np.{ufunc}({b}, {c}, out={a}); np.{ufunc}({a}, 1, out={a}, where={a} > 0); {a}[(0,) * {a}.ndim] = 5
w {op}= {n}; w[{cut}] = {n}; w[...] = safe({a}, w.dtype); w += safe({a}, w.dtype); w.fill(2)
np.copyto(w, w[::-1].copy()); {a}[{at}] = {a}[{at}][::-1]
"""
OTHERS = """
v = np.sort({a} != 0); v = np.cumsum({a} > 0, -1); v = ({a} * 1j).imag != 0; v = {a}.diagonal()
np.putmask({a}, {a} > 1, 1); {a}[...] = {a}.tolist(); v = np.lib.stride_tricks.as_strided({a})
v = {a} + 1 if ({b} {cmp} {n}).any() else {a}[::-1]; v = {a}[int(({a} > 0).argmax()) % len({a})]
for _ in range(3): {a} = {a} + {b}; v = np.repeat({a}[:2], 2, 0)
"""
KINDS = [STEPS] * 5 + [IN_THE_TABLE, VIEWS, VIEWS, WRITES, WRITES, WRITES, OTHERS]


def is_float(x):
    return np.result_type(x).kind not in "biu"


def safe(x, dtype):
    """Without floats that an integer type may not hold."""
    return x > 0 if x.dtype.kind not in "biu" and np.dtype(dtype).kind in "iu" else x


class Operators:
    """NumPy's result, with the operator's bits."""

    def __getattr__(self, name):
        def judge(*inputs, **options):
            result = getattr(np, name)(*inputs, **options)
            if name == "astype":
                bits = od.ops.cast(inputs[0], result.dtype)
            elif options:
                bits = getattr(od.ops, name)(*inputs, **options)
            elif is_float(result):
                bits = getattr(od.ops, name)(*(np.asarray(x).astype(result.dtype) for x in inputs))
            else:
                return result
            if np.isscalar(result):
                return bits
            result[...] = bits
            return result

        return judge


def pick(rng, items):
    return items[rng.integers(len(items))]


def array(rng, shape):
    dtype = np.dtype(ml_dtypes.bfloat16 if rng.random() < 0.03 else pick(rng, TYPES))
    if not is_float(dtype):
        wide = rng.integers(-(2**63), 2**63, shape) >> pick(rng, [0, 50, 60])
        return np.asarray(wide > 0 if dtype.kind == "b" else wide).astype(dtype)
    values = np.asarray(rng.normal(0, 20, shape))
    special = rng.choice([0.0, -0.0, np.inf, np.nan, 1e-40, 2.5], shape)
    return np.where(rng.random(shape) < pick(rng, [0, 0.05]), special, values).astype(dtype)


def inputs(seed, device, place):
    """Four arguments, of which the last is the first or overlaps it, and the captured array."""
    rng = np.random.default_rng([seed, 1])
    shape, layouts = pick(rng, SHAPES), LAYOUTS if device == "cpu" else LAYOUTS[:-1]
    shapes = shape, *(pick(rng, [shape, shape, shape[1:], (*shape[:-1], 1)]) for _ in range(2))
    arrays = [lay_out(array(rng, each), pick(rng, layouts), place) for each in shapes]
    return [*arrays, pick(rng, [arrays[0], arrays[0][::-1], arrays[0][...]])], array(rng, shape)


def statement(rng, scope, names, has_source):
    kind = pick(rng, [each for each in KINDS if has_source or each is not IN_THE_TABLE])
    arrays = [name for name in names if scope[name].ndim]
    chosen = {name: pick(rng, each) for name, each in CHOICES.items()}
    chosen |= {"a": pick(rng, arrays[-6:]), "b": pick(rng, names), "c": pick(rng, names[-5:])}
    text = pick(rng, kind.strip().replace("\n", "; ").split("; ")).replace("\\n", "\n")
    while "{cut}" in text:
        text = text.replace("{cut}", pick(rng, CHOICES["cut"]), 1)
    return text.format(**chosen).replace("v = ", f"v{len(names)} = ")


def source(seed, device, has_source):
    """Each line is tried as it is drawn. One that raises is mostly dropped."""
    rng, (arguments, captured) = np.random.default_rng(seed), inputs(seed, device, "cpu")
    names, lines, wanted = [f"v{n}" for n in range(4)], [], rng.integers(2, 16)
    scope = {**globals(), "table": Operators(), "w": captured, **dict(zip(names, arguments))}  # noqa: B905
    while len(lines) < wanted:
        line, new = statement(rng, scope, names, has_source), f"v{len(names)}"
        try:
            exec(line, scope)
        except od.Error:
            continue
        except (TypeError, ValueError, OverflowError, IndexError, AttributeError):
            if rng.random() < 0.1:
                caught = f"try:\n    {line.replace(chr(10), '; ')}\nexcept Exception as error:"
                lines.append(f"{caught}\n    caught.append(kind_of(error))")
            elif rng.random() < 0.01:
                lines, wanted = [*lines, line], 0
            continue
        if new not in scope:
            lines.append(line)
        elif np.size(made := scope[new]) < 30_000 and made.ndim < 6 and made.dtype.kind != "O":
            lines, names = [*lines, line], [*names, new]
        if new not in names:
            scope.pop(new, None)
    returned = ", ".join([names[-1], *(pick(rng, names) for _ in range(rng.integers(4)))])
    body = "\n".join(["global w", *lines, f"return {returned},"]).replace("\n", "\n    ")
    return f"def program(v0, v1, v2, v3):\n    {body}\n"


def kind_of(error):
    return next(each for each in type(error).__mro__ if each.__module__ == "builtins")


def run(text, name, table, decorate, arguments, captured):
    """The results, the arguments and the captured array; and the errors."""
    scope = {**globals(), "table": table, "w": captured, "caught": []}
    exec(compile(text, name, "exec"), scope)
    try:
        return [*decorate(scope["program"])(*arguments), *arguments, captured], scope["caught"]
    except (TypeError, ValueError, OverflowError, IndexError, AttributeError) as error:
        return [*arguments, captured], [*scope["caught"], kind_of(error), str(error)[:300]]


def compare_on_the_host(found, expected, has_source):
    def layout(x):
        return type(x), x.dtype, x.flags.c_contiguous, x.flags.f_contiguous, x.flags.writeable

    for one, other in zip(map(layout, found), map(layout, expected), strict=True):
        assert one == other, (one, other)
    sharing = [
        [
            (has_source and a is b and a.ndim > 0, np.shares_memory(a, b))
            for a, b in itertools.combinations(each, 2)
        ]
        for each in (found, expected)
    ]
    assert sharing[0] == sharing[1]


def compare_by_writing(found, expected):
    """Arrays on a device share memory where a write to one shows in another."""
    for number, (tensor, array) in enumerate(zip(found[:-1], expected, strict=False)):
        if array.ndim and array.flags.writeable and not np.shares_memory(array, expected[-1]):
            array[...] = number % 2
            tensor.copy_from(array)
    assert_same(found, expected)


def check(seed, device):
    has_source, name = seed % 4 != 3 or device != "cpu", f"<program {seed}>"
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        text = source(seed, device, has_source)
        linecache.cache[name] = 0, None, text.splitlines(True) * has_source, name
        try:
            plain = run(text, name, Operators(), lambda f: f, *inputs(seed, device, "cpu"))
            found, errors = run(text, name, np, od.fuse, *inputs(seed, device, device))
            assert errors == plain[1], (errors, plain[1])
            assert_same(found, plain[0])
            if device == "cpu":
                compare_on_the_host(found, plain[0], has_source)
            else:
                compare_by_writing(found, plain[0])
        except Exception as error:
            error.add_note(f"in the program of seed {seed}, on {device}:\n{text}")
            raise


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    for each in range(first, first + count):
        check(each, sys.argv[1])
