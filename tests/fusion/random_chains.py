"""Seeded long chains, as compiled passes and as rows, held against each other bit for bit.

They mix what a compiled pass holds in a way of its own: small integers in wide types, masks of
every width, views of bits, built-in numbers, and reductions at the end. random_programs.py holds
the rows against NumPy. As a script: random_chains.py FIRST COUNT
"""

import os
import sys
import warnings
from unittest import mock

import ml_dtypes  # noqa: F401  (so that NumPy knows bfloat16)
import numpy as np

import opdock as od
from opdock.testing import assert_same, lay_out

WHOLE = ["u1", "u1", "i1", "u2", "i2", "i4", "i4", "u4", "i8", "u8"]
REAL = ["f2", "bfloat16", "f4", "f4", "f8"]
SHAPES = [(4133,), (4133,), (70, 192), (40, 131), (9, 1100), (1500, 3), (37,)]
MATH = ["exp", "tanh", "log1p"]
CHOICES = {
    "n": ["0", "1", "2", "3", "7", "8", "77", "100", "127"],
    "count": ["0", "1", "4", "7", "8", "9", "15", "31"],
    "real": ["0.0", "-0.0", "0.5", "-1.0", "255.0", "1e-3", "np.inf", "np.nan"],
    "op": ["+", "-", "*", "+", "-", "*", "&", "|", "^", "//", "%"],
    "arithmetic": ["+", "-", "*", "/"],
    "cmp": ["<", "<=", "==", "!=", ">", ">="],
    "logic": ["&", "|", "^", "==", "<"],
    "extreme": ["minimum", "maximum"],
    "math": [*MATH, "sqrt", "abs", "floor", "rint", "negative"],
    "whole": [repr(each) for each in WHOLE],
    "float": [repr(each) for each in REAL],
}
# i and j are integers, x and y floats, and m and k masks.
STEPS = """
{i} {op} {j}; {i} {op} {j}; {i} {op} {n}; {n} {op} {i}; {i} >> {count}; {i} << {count}; -{i}; ~{i}
({i} << (np.clip({j}, 0, 3) - 100 + ({i} & 3) + 100)).astype('u1')
{i} >> ({j} & 7); {i} << ({j} & 3); abs({i}); np.{extreme}({i}, {j}); np.clip({i}, 3, {n})
{i}.astype({whole}); {i}.astype('i4'); {i}.astype('i4') * {j}; {i}.astype('i8') {op} {j}
({i}.astype('i4') * {n} + {j} >> {count}).astype('u1'); ({i} {op} {j}).astype('i2')
od.ops.cast({i}, {whole}, policy='saturate'); od.ops.add({i}, {i}, policy='saturate')
od.ops.sub({i}, {n}, policy='saturate'); np.where({m}, {i}, {j}); np.where({m}, {n}, {i})
{i} {cmp} {j}; {i} {cmp} {n}; {i}.astype(bool); {i}.view('u%d' % {i}.itemsize); {m}.view('u1')
{i}.astype('u1').view(bool) & {m}; {m} {logic} {k}; ~{m}; np.where({m}, {k}, ~{m}); {m} * {i}
{m}.astype({whole}); {m}.astype({float}); {i}.astype({float}); {x}.astype({whole}); {x} * {m}
{x} {arithmetic} {y}; {x} {arithmetic} {real}; np.{math}({x}); np.{extreme}({x}, {real})
np.{extreme}({real}, {x}); np.{extreme}({x}, {y}); np.clip({x}, 0.0, {real}); {x} {cmp} {y}
{x} {cmp} {real}; np.where({m}, {x}, {real}); {x}.astype({float}); {x}.astype(bool); np.isnan({x})
"""
ENDS = ["sum", "max", "min", "argmax", "any", "count_nonzero"]


def pick(rng, items):
    return items[rng.integers(len(items))]


def inputs(rng):
    shape = pick(rng, SHAPES)
    for dtype in "u1", pick(rng, WHOLE), pick(rng, WHOLE[:5]), "?", "f4", pick(rng, REAL):
        own = pick(rng, [shape] * 5 + [shape[-1:], (*shape[:-1], 1)]) if dtype != "u1" else shape
        values = rng.integers(-(2**63), 2**63, own) >> rng.choice([0, 48, 56, 60], own)
        if dtype in REAL:
            special = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 255.5], own)
            values = np.where(
                rng.random(own) < pick(rng, [0, 0.1]), special, rng.normal(0, 90, own)
            )
        layout = pick(rng, ["plain"] * 8 + ["strided", "big-endian"])
        yield lay_out((values > 0 if dtype == "?" else values).astype(dtype), layout)


def source(rng, arguments, steps):
    """A line that raises is dropped. Most values are read once, so that they may be narrowed."""
    scope = {"np": np, "od": od, **{f"v{n}": each for n, each in enumerate(arguments)}}
    names, lines = [f"v{n}" for n in range(len(arguments))], []
    forms = STEPS.strip().replace("\n", "; ").split("; ")
    forms = [each for each in forms if "{x}" not in each] if rng.random() < 0.5 else forms
    while len(lines) < steps:
        chosen = {name: pick(rng, each) for name, each in CHOICES.items()}
        for letters, kinds in ("ij", "iu"), ("xy", "fV"), ("mk", "b"):
            fitting = [name for name in names if scope[name].dtype.kind in kinds]
            chosen |= {letters[0]: pick(rng, fitting[-2:]), letters[1]: pick(rng, fitting)}
        line = f"v{len(names)} = {pick(rng, forms).format(**chosen)}"
        try:
            exec(line, scope)
        except (TypeError, ValueError, OverflowError):
            continue
        lines, names = [*lines, line], [*names, f"v{len(names)}"]
    unread = [name for name in names[6:] if sum(f"{name}" in line for line in lines) == 1]
    results, axis = unread[-6:], pick(rng, [None, None, 0, -1])
    results += [f"np.{pick(rng, ENDS)}({name}, axis={axis})" for name in unread[-9:-6]]
    body = "\n    ".join([*lines, f"return {', '.join(results)},"])
    return f"def chain({', '.join(names[:6])}):\n    {body}\n"


def run(text, mode, arguments):
    with mock.patch.dict(os.environ, OPDOCK_COMPILE=mode):
        scope = {"np": np, "od": (registry := od.Registry())}
        exec(text, scope)
        function = registry.fuse(scope["chain"])
        function(*map(np.zeros_like, arguments))  # so that a wrong loop passes its own check
        return function(*arguments), function.explain(*arguments)


def check(seed, steps=24):
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        arguments = list(inputs(rng))
        text = source(rng, arguments, steps)
        (chained, before), (compiled, after) = (run(text, x, arguments) for x in ("off", "wait"))
    try:
        assert not any(each.compiled for each in before.passes)
        assert str(after).count("It is compiled into one loop.") == len(after.passes) > 0, after
        assert_same(compiled, chained)
        if not any(name in text for name in MATH):  # whose NaNs may have either sign
            assert [x.tobytes() for x in compiled] == [x.tobytes() for x in chained]
    except AssertionError as error:
        error.add_note(f"in the chain of seed {seed}:\n{text}")
        raise


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for each in range(first, first + count):
        check(each)
    print(f"{count} compiled chains")
