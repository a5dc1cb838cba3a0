"""Every public function of scikit-image and SciPy that takes one or two arrays, under od.fuse.

Its results and its arguments must be those of the undecorated call. Where the bits differ, they
must agree again once the functions in the manual's table of differences are left to NumPy.
"""

import collections
import copy
import dataclasses
import functools
import importlib
import signal
import time
import types
import warnings

import numpy as np
import pytest
import scipy.sparse

import opdock as od
from opdock.plugin import hookimpl

SKIMAGE = """color draw exposure feature filters filters.rank graph measure metrics morphology
registration restoration segmentation transform util"""
SCIPY = """cluster.hierarchy cluster.vq constants fft fftpack integrate interpolate linalg ndimage
optimize signal sparse.csgraph sparse.linalg spatial spatial.distance special stats stats.mstats"""
MODULES = [f"skimage.{x}" for x in SKIMAGE.split()] + [f"scipy.{x}" for x in SCIPY.split()]
TABLE = """sum mean var std minimum maximum clip min max amin amax astype exp exp2 expm1 log log2
log10 log1p power logaddexp sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh hypot cbrt
nansum nanmean nanvar nanstd average linalg.norm add.reduce fmin fmax minimum.reduce maximum.reduce
fmin.reduce fmax.reduce"""
# The last is past the size at which fusion lets NumPy move the data. A function gets it only if it
# is quick on the second, since C code cannot be interrupted.
SIDES, QUICK = (12, 36, 91), 0.01
# On the large sample NumPy swaps the operands of a complex product, as the manual's table says.
SWAPPING = {"czt", "zoom_fft"}
# One breaks ties at random, one reads past a 1-d image, and two only print.
LEFT_OUT = {"medial_axis", "denoise_tv_bregman", "lookfor", "try_all_threshold"}


def leave_to_numpy(*args, **keywords):
    raise od.ValidationError("NumPy has it.")


@functools.cache
def without_the_table():
    names = [
        *(f"numpy.{name}" for name in TABLE.split()),
        "scipy.special.erf",
        "scipy.special.expit",
    ]
    claims = dict.fromkeys(names, leave_to_numpy)
    registry = od.Registry()
    plugin = types.SimpleNamespace(OPDOCK_API=1, opdock_numpy_functions=hookimpl(lambda: claims))
    registry.register(plugin, "numpy")
    return registry


@functools.cache
def samples(side):
    rng = np.random.default_rng(side)
    image, other = rng.random((2, side, side))
    line, weights = rng.random((2, side * side))
    labels, mask = (image * 4).astype(int), other > 0.5
    grey, colour = (image * 255).astype("u1"), rng.random((side, side, 3), "f4")
    singles = [image, line, grey, colour, mask, labels, image @ image.T + np.eye(side)]
    pairs = [
        (image, other),
        (line, weights),
        (labels, image),
        (image, labels),
        (grey, mask[:3, :3]),
    ]
    return [*((each,) for each in singles), *pairs, (np.sort(line), weights), (mask, ~mask.T)]


def describe(value, arguments, depth=0):
    """All that can be compared of a result, as plain data."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "O":
        if value.size > 1_000_000:
            raise TooSlow
        bits = np.where(value != value, np.nan, value) if value.dtype.kind == "f" else value
        shared = [np.shares_memory(value, each) for each in arguments]
        data = repr(bits.tolist()) if value.dtype.char in "gG" else bits.tobytes()
        return type(value), value.dtype, value.shape, data, shared
    if scipy.sparse.issparse(value):
        value = value.toarray()
    elif isinstance(value, np.ndarray):
        value = value.tolist()
    elif dataclasses.is_dataclass(value) or (hasattr(value, "__dict__") and not callable(value)):
        fields = {k: x for k, x in vars(value).items() if not k.startswith("_")}
        value = [
            type(value).__name__,
            fields,
            list(value) if isinstance(value, tuple | dict) else 0,
        ]
    if isinstance(value, dict | list | tuple) and depth < 4:
        items = value.items() if isinstance(value, dict) else value
        return type(value), [describe(each, arguments, depth + 1) for each in items]
    return type(value), repr(value) if isinstance(value, int | float | str) else None


class TooSlow(BaseException):
    pass


def outcome(function, sample, seconds):
    def stop(*details):
        raise TooSlow

    arguments = copy.deepcopy(sample)
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return describe((result, arguments), arguments)


def expected_of(function, sample):
    """None unless it takes the sample, and gives the same twice."""
    try:
        first, second = (outcome(function, sample, 0.1) for _ in range(2))
    except (Exception, TooSlow):
        return None
    return first if first == second else None


def is_repeatable(function, sample, expected):
    """Some draw random numbers, or give back memory that they never wrote."""
    for turn in range(20):
        for size in range(1, 200):
            np.full(size * 8, turn + 0.5)
        if outcome(function, sample, 120) != expected:
            return False
    return True


def agrees(fuse, function, sample, expected):
    return outcome(fuse(function), sample, 120) == expected


def cases_for(function, may_be_large):
    for small, middle, large in zip(*map(samples, SIDES), strict=True):
        started = time.perf_counter()
        if expected := expected_of(function, small):
            is_quick = may_be_large and time.perf_counter() - started < QUICK
            yield small, expected
            started = time.perf_counter()
            is_quick = (
                is_quick and expected_of(function, middle) and time.perf_counter() - started < QUICK
            )
            if expected := is_quick and expected_of(function, large):
                yield large, expected


@pytest.mark.parametrize("name", MODULES)
def test_decorated_functions_mean_the_same(name):
    module, counts, wrong = importlib.import_module(name), collections.Counter(), []
    for member in sorted(set(getattr(module, "__all__", dir(module))) - LEFT_OUT):
        function, verdicts = getattr(module, member, None), set()
        if member.startswith(("_", "test")) or isinstance(function, type) or not callable(function):
            continue
        for sample, expected in cases_for(function, member not in SWAPPING):
            if agrees(od.fuse, function, sample, expected):
                verdicts.add("exact")
            elif agrees(without_the_table().fuse, function, sample, expected):
                verdicts.add("by the table")
            elif is_repeatable(function, sample, expected):
                wrong.append((member, [(x.dtype.name, x.shape) for x in sample]))
        counts.update(sorted(verdicts)[:1])
    print(f"{name}: {counts['exact']} exact, {counts['by the table']} by the table")
    if wrong:
        pytest.fail(f"these differ under od.fuse: {wrong}")
    assert counts
