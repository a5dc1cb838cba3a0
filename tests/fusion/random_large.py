"""Seeded programs on arrays that are large enough for sweeps, regions, lookups and counts.

Elements stay small whole numbers, so NumPy's own sums are exact, and it is the reference.
As a script: random_large.py DEVICE FIRST COUNT
"""

import linecache
import sys

import numpy as np

import opdock as od
from opdock.testing import lay_out

SHAPES = [(300, 257), (9, 40, 128), (70, 1031), (1100, 64), (20000, 3), (90, 200, 4), (2, 9, 2100)]
SHAPES += [(66000,), (400, 400), (17000, 2, 2), (1, 330, 130), (4, 140, 129)]
TYPES = ["f4", "f4", "f4", "f8", "u1", "i2", "i4", "i8"]
CHOICES = {
    "op": ["+", "-", "*"],
    "end": ["sum", "sum", "max", "min", "any", "argmax", "count_nonzero"],
    "axis": ["-1", "-1", "-1", "0", "1", "(-2, -1)"],
    "n": ["1", "1", "2", "-1", "3"],
    "mode": ["'constant'", "'edge'", "'wrap'", "'reflect'", "'symmetric'"],
    "type": [repr(each) for each in TYPES],
    "index": ["'u1'", "'i1'", "'i4'", "'i8'", "'u2'"],
    "cut": ["1:-1", "1:-1", ":", "2:", ":-1", "::-1"],
}
ROWS = """
v = ({a} {op} np.{end}({b}, axis={axis}, keepdims=True)) % 13; v = np.{end}({a}, axis={axis})
v = ({a} {op} np.{end}({a}, axis=-1)[..., None]) % 11; v = np.{end}({a}, axis=-1, keepdims=True) % 7
v = ({a} {op} {b}) % 17; v = np.where({a} > {b}, {a}, {n})
v = ({a} % 99).astype({type}); v = np.{end}({a})
"""
REGIONS = """
v = (np.roll({a}, {n}, -1) {op} np.roll({b}, {n}, 0)) % 13
v = np.roll({a}, ({n}, 2), (0, -1)) + {b}
v = np.pad({a}, 1, {mode})[(slice(2, None),) * {a}.ndim] + {b}; v = np.roll({a}, {n})
v = np.diff(np.pad({a}, (2, 1), {mode}), axis={axis}) % 9; v = np.stack([{a}, {b}, {a} + 1]).sum(0)
v = np.concatenate([{a}, {b} + 1], {axis}) % 5; v = np.pad({a}, 1, constant_values=3)[1:-1]
v = {a}.copy()\\nv[{cut}] = {b}[{cut}] + 1
v = np.zeros_like({a})\\nv[{cut}, {cut}] = {n}\\nv[0] = 2
v = {a} + 1\\nv[..., {cut}] += v[..., {cut}]; {a}[{cut}] = {b}[{cut}] % 3
{a} %= 7; {a} += {b}\\n{b} -= {a}\\n{a} %= 9\\n{b} %= 5
"""
TABLES = """
v = table[({a} % 16).astype({index})]; v = table[:20][({a} % 20).astype({index})] {op} {b}
v = np.take(table[::-3], ({a} % 19).astype('i2') - 9); v = (table > 5)[({a} % 9).astype('u1')]
v = np.bincount(({a} % 50).astype({index}).ravel(), minlength=256); v = table[:12][{a}.astype(int)]
v = np.bincount(table[({a} % 9).astype('u1')].astype('i4').ravel()); v = np.histogram({a} + 0, 7)[0]
v = np.histogram({a} + 0 {op} {b}, 10, (-3, 9))[0]
"""
KINDS = [[ROWS], [ROWS], [REGIONS], [ROWS, REGIONS], [TABLES, ROWS], [ROWS, REGIONS, TABLES]]


def pick(rng, items):
    return items[rng.integers(len(items))]


def inputs(seed):
    rng = np.random.default_rng([seed, 1])
    shape = pick(rng, SHAPES)
    shapes = shape, pick(rng, [shape, shape, shape[-1:], (*shape[:-1], 1)]), (256,)
    layouts = ["plain"] * 9 + ["strided", "big-endian", "reversed", "fortran", "cropped"]
    arrays = (rng.integers(0, 12, each).astype(pick(rng, TYPES)) for each in shapes)
    return [lay_out(each, pick(rng, layouts)) for each in arrays]


def source(seed):
    """A line that raises is dropped, but sometimes a bad index ends the program."""
    rng, names, lines = np.random.default_rng(seed), ["v0", "v1"], []
    scope = {"np": np, **dict(zip([*names, "table"], inputs(seed), strict=True))}
    kinds, wanted = pick(rng, KINDS), rng.integers(1, 7)
    while len(lines) < wanted:
        chosen = {name: pick(rng, each) for name, each in CHOICES.items()}
        wide = [name for name in names if scope[name].size > 30_000]
        chosen |= {"a": pick(rng, wide[-2:]), "b": pick(rng, names[-3:])}
        text = pick(rng, pick(rng, kinds).strip().replace("\n", "; ").split("; "))
        line, new = text.replace("\\n", "\n").format(**chosen), f"v{len(names)}"
        line = line.replace("v = ", f"{new} = ").replace("v[", f"{new}[")
        try:
            exec(line, scope)
        except (TypeError, ValueError, IndexError, OverflowError):
            if "table[:12]" in line:
                lines, wanted = [*lines, line], 0
            scope.pop(new, None)
            continue
        if new in scope and scope[new].size < 10**6:
            names.append(new)
        lines += [line] if new in names or new not in scope else []
        scope.pop(f"v{len(names)}", None)
    returned = ", ".join([names[-1], *(pick(rng, names) for _ in range(rng.integers(3)))])
    body = "\n".join([*lines, f"return {returned},"]).replace("\n", "\n    ")
    return f"def program(v0, v1, table):\n    {body}\n"


def run(function, seed, **options):
    arguments = inputs(seed)
    try:
        return [*function(*arguments, **options), *arguments]
    except IndexError:
        return arguments


def native(array):
    return array.astype(array.dtype.newbyteorder("="))


def check(seed, device):
    text, name, scope = source(seed), f"<large program {seed}>", {"np": np, "__name__": "program"}
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    exec(compile(text, name, "exec"), scope)
    expected, fused = run(scope["program"], seed), od.fuse(scope["program"])
    try:
        for _ in range(2):  # the second goes by what the extension remembers
            found = run(fused, seed, **{"device": device} if device != "cpu" else {})
            for own, wanted in zip(found, expected, strict=True):
                # NumPy may reuse a large temporary, and so keep its byte order.
                np.testing.assert_array_equal(*map(native, (own, wanted)), strict=True)
    except Exception as error:
        error.add_note(f"in the program of seed {seed}:\n{text}")
        raise


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    for each in range(first, first + count):
        check(each, sys.argv[1])
    print(f"{count} large programs")
