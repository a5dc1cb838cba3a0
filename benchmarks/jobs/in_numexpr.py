"""numexpr computes in 32 bits or more, and has no float16, no scatter and one result a call.

Its reductions run on one thread, so NumPy's are used.
"""

from typing import Any

import numexpr
import numpy as np

from .in_numpy import BINS, MEAN, STD


def _evaluate(expression: str, dtype: Any, **given: Any) -> Any:
    """A float in the text would make it all float64, so numbers are passed as float32."""
    named = {name: np.float32(x) if type(x) is float else x for name, x in given.items()}
    out = np.empty(next(iter(given.values())).shape, dtype)
    return numexpr.evaluate(expression, named, out=out, casting="unsafe")


def motion(a: Any, b: Any, m: Any) -> Any:
    return _evaluate("where(abs(a - b) > 25, m, 0)", np.uint8, a=a, b=b, m=m)


def ccd(r: Any, d: Any, f: Any) -> Any:
    level = "minimum(maximum(((r - d) / f - 100) * k, 0), 255) + half"
    return _evaluate(level, np.uint8, r=r, d=d, f=f, k=0.01, half=0.5)


def normalize(x: Any) -> Any:
    scale, offset = (np.tile(each, (x.shape[1], 1)) for each in (1 / (255 * STD), MEAN / STD))
    return _evaluate("x * scale - offset", np.float16, x=x, scale=scale, offset=offset)


def gelu(x: Any) -> Any:
    formula = "half * x * (1 + tanh(p * (x + q * x * x * x)))"
    return _evaluate(formula, np.float32, x=x, half=0.5, p=0.7978846, q=0.044715)


def swiglu(a: Any, b: Any) -> Any:
    return _evaluate("a / (1 + exp(-a)) * b", np.float16, a=a, b=b)


def extent(a: Any, b: Any) -> Any:
    difference = _evaluate("a - b", np.float32, a=a, b=b)
    return difference.min(), difference.max()


def squared_error(a: Any, b: Any) -> Any:
    return _evaluate("(a - b) ** 2", np.float32, a=a, b=b).sum()


def histogram(x: Any) -> Any:
    bins = _evaluate(f"minimum(maximum(x * {BINS}, 0), {BINS - 1})", np.uint8, x=x)
    return np.bincount(bins.ravel(), minlength=BINS)


def blend(a: Any, b: Any, m: Any) -> Any:
    return _evaluate("(a * m + b * (256 - m) + 128) >> 8", np.uint8, a=a, b=b, m=m)


def ratio(a: Any, b: Any) -> Any:
    formula = "where(abs(a + b) > least, (a - b) / (a + b), 0)"
    return _evaluate(formula, np.float32, a=a, b=b, least=0.01)


def count(a: Any, b: Any) -> Any:
    return np.count_nonzero(_evaluate("(a > half) & (b < a)", np.bool_, a=a, b=b, half=0.5))


def energy(m: Any, v: Any, h: Any) -> Any:
    return _evaluate("0.5 * m * v**2 + 9.81 * m * h", np.float64, m=m, v=v, h=h)


def gaussian(x: Any) -> Any:
    return _evaluate("0.266 * exp(-0.5 * ((x - 0.25) / 1.5) ** 2)", np.float64, x=x)


def detect(frame: Any, background: Any) -> Any:
    mask = _evaluate("where(abs(f - b) > 25, 255, 0)", np.uint8, f=frame, b=background)
    formula = "where(abs(f - b) > 25, b, b + rate * (f - b))"
    learned = _evaluate(formula, np.float32, f=frame, b=background, rate=0.05)
    return mask, learned, np.count_nonzero(mask)
