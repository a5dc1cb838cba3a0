"""Measures each function's largest error against a wider type, and hashes every kernel's results.

One input of up to 32 bits takes every value; float64 and two inputs take 2**26 seeded samples. The
inputs are the same on every machine, so hashes from runs with the same stride can be compared.
Exits with 1 if an error is over its bound, or if two kernels differ in more than a NaN's bits.
"""

import argparse
import hashlib
import itertools
import math
import multiprocessing
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import opdock as od
from opdock.testing import input_grid

Array: TypeAlias = NDArray[Any]
Target: TypeAlias = tuple[str, str]  # a kernel and a device


def power(a: Array, b: Array) -> Array:
    """On x86, glibc's long double power of -inf to -2**63 is inf."""
    result: Array = np.float_power(a, b)
    at = np.isinf(a)
    result[at] = np.float_power(a[at].astype(np.float64), b[at].astype(np.float64))
    return result


def erf(x: Array) -> Array:
    """NumPy has none. In long double it is a series of positive terms, which loses little."""
    if x.dtype == np.float64:
        return np.fromiter(map(math.erf, x.tolist()), np.float64)
    x = x.clip(-7, 7)
    total, doubled = np.ones_like(x), 2 * x * x
    for odd in range(281, 1, -2):
        total = 1 + total * doubled / odd
    return np.asarray(x * total * np.exp(-doubled / 2) / np.sqrt(np.arctan(x.dtype.type(1))))


_IN_NUMPY = """exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan arctan2
sinh cosh tanh hypot cbrt"""
FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    "power": power,
    "erf": erf,
}
BINARY = ("power", "arctan2", "hypot")
SAMPLES = 1 << 26
# A chunk is worth a trip to a GPU, and a block's temporaries stay in the cache.
CHUNK, BLOCK = 1 << 21, 1 << 13


class Format(NamedTuple):
    precision: int
    max_exponent: int  # finite values are below 2 to this power


FORMATS = {
    "float16": Format(11, 16),
    "bfloat16": Format(8, 128),
    "float32": Format(24, 128),
    "float64": Format(53, 1024),
}


class Chunk(NamedTuple):
    """Some inputs of a function: their bits, or for samples a seed and a count."""

    op: str
    dtype: str
    positions: range


class Worst(NamedTuple):
    error: float
    inputs: tuple[float, ...]


def bound_of(op: str, dtype: str) -> int:
    """In ULP."""
    return 1 if dtype.endswith("16") or (op in ("exp", "log") and dtype == "float64") else 3


def is_sampled(op: str, dtype: str) -> bool:
    return op in BINARY or dtype == "float64"


def draw(op: str, storage: np.dtype[Any], seed: int, count: int) -> list[Array]:
    """A mixture of random bits and hard cases. No step depends on the machine's math library."""
    bits = np.random.PCG64(seed)
    precision, max_exponent = FORMATS[storage.name]

    def uniform(low: float, high: float) -> Array:
        return low + (bits.random_raw(count) >> 11) * 2.0**-53 * (high - low)

    def scaled(low: int, high: int) -> Array:
        return np.asarray(np.ldexp(uniform(-1, 1), np.floor(uniform(low, high)).astype(np.int32)))

    def mixture(*kinds: Array) -> Array:
        anything = bits.random_raw(count).astype(f"u{storage.itemsize}").view(storage)
        choices = [anything, *(kind.astype(storage) for kind in kinds)]
        return np.stack(choices)[bits.random_raw(count) % len(choices), np.arange(count)]

    reach = (max_exponent + precision) * 0.7  # where exp has overflowed or vanished
    near_one = 1 + scaled(-precision, 0)
    if op not in BINARY:
        right_angles = np.rint(scaled(0, 42)) * (np.pi / 2)
        usual = uniform(-1, 1), uniform(-6, 6), uniform(-reach, reach), scaled(-30, 30)
        return [mixture(*usual, near_one, -near_one, right_angles)]
    if op != "power":
        a = mixture(uniform(-2, 2), scaled(-30, 30))
        alike = a.astype(np.float64)
        return [a, mixture(alike * uniform(-2, 2), alike * near_one, alike * scaled(-30, 30))]
    a = mixture(uniform(0, 2), uniform(0.5, 2), uniform(-10, 10), near_one)
    fraction, exponent = np.frexp(np.abs(a.astype(np.float64)) * 2**0.5)
    rough_log = (exponent - 1) * 0.693 + 2 * (fraction - 0.5**0.5) / (fraction + 0.5**0.5)
    in_range = uniform(-reach, reach) / rough_log
    return [a, mixture(in_range, in_range, np.rint(in_range), uniform(-4, 4))]


def inputs_of(chunk: Chunk) -> list[Array]:
    storage, span = input_grid(chunk.dtype, 2)[0].dtype, chunk.positions
    if is_sampled(chunk.op, chunk.dtype):
        return draw(chunk.op, storage, span.start, len(span))
    patterns = np.arange(span.start, span.stop, span.step, dtype=np.int64)
    return [patterns.astype(f"u{storage.itemsize}").view(storage)]


def errors(op: str, inputs: list[Array], result: Array) -> Array:
    """In units of the true value's last place. A wrong sign or a wrong NaN is infinitely far."""
    precision, max_exponent = FORMATS[result.dtype.name]
    wider = np.longdouble if result.itemsize == 8 else np.float64
    # The product quiets a signaling NaN. Infinity counts as the value after the largest.
    top = np.ldexp(wider(1), max_exponent)
    true = FUNCTIONS[op](*(each.astype(wider) * 1 for each in inputs)).clip(-top, top)
    ours = result.astype(wider).clip(-top, top)
    size = np.abs(true).clip(np.ldexp(wider(1), 2 - max_exponent), top / 2)
    found = np.abs(ours - true) * (np.frexp(size)[0] / size * 2.0**precision)
    found[np.isnan(found) | (np.signbit(ours) != np.signbit(true))] = np.inf
    found[np.isnan(ours) & np.isnan(true)] = 0
    return np.asarray(found)


def worst_of(op: str, inputs: list[Array], result: Array) -> Worst:
    def of_block(start: int) -> Worst:
        block = slice(start, start + BLOCK)
        found = errors(op, [each[block] for each in inputs], result[block])
        at = int(found.argmax())
        return Worst(float(found[at]), tuple(float(each[start + at]) for each in inputs))

    return max(map(of_block, range(0, result.size, BLOCK)))


def compute(op: str, inputs: list[Array], target: Target) -> Array:
    """With one NaN for all, since devices differ in which they give."""
    kernel, device = target
    tensors = [od.Tensor(each).to(device) for each in inputs]
    result: Array = getattr(od.ops, op)(*tensors, kernel=kernel).numpy()
    np.copyto(result, np.array(np.nan, result.dtype), where=np.isnan(result))
    return result


def measure(chunk: Chunk, targets: list[Target]) -> tuple[Worst, list[bytes]]:
    """The worst result of any target, and each one's digest."""
    with np.errstate(all="ignore"):
        inputs = inputs_of(chunk)
        worst, digests = [], list[bytes]()
        previous = None
        for target in targets:
            result = compute(chunk.op, inputs, target)
            bits = result.view(f"u{result.itemsize}")
            if previous is not None and np.array_equal(bits, previous):
                digests.append(digests[-1])
            else:
                worst.append(worst_of(chunk.op, inputs, result))
                digests.append(hashlib.sha256(bits.data).digest())
            previous = bits
    return max(worst), digests


def chunks_of(op: str, dtype: str, stride: int) -> Iterator[Chunk]:
    if is_sampled(op, dtype):
        positions, size = range(0, SAMPLES, stride), CHUNK // 8
    else:
        positions, size = range(0, 1 << 32, stride) if dtype == "float32" else range(1 << 16), CHUNK
    for start in range(0, len(positions), size):
        yield Chunk(op, dtype, positions[start : start + size])


def targets_of(op: str, dtype: str, pattern: str) -> list[Target]:
    return [
        (kernel.name, device.name)
        for device in od.devices()
        for kernel in od.kernels(op, dtype, device)
        if kernel.backend != "numpy" and re.search(pattern, f"{kernel.name}@{device.name}")
    ]


def report(pool: ProcessPoolExecutor, op: str, dtype: str, stride: int, pattern: str) -> bool:
    """Prints one function's figures for one type, and returns whether they are as promised."""
    chunks, targets = list(chunks_of(op, dtype, stride)), targets_of(op, dtype, pattern)
    worsts, digests = zip(*pool.map(measure, chunks, itertools.repeat(targets)), strict=True)
    worst, count = max(worsts), sum(len(chunk.positions) for chunk in chunks)
    hashes = [
        hashlib.sha256(b"".join(each)).hexdigest()[:16] for each in zip(*digests, strict=True)
    ]
    place = ", ".join(map(float.hex, worst.inputs))
    print(f"{op} {dtype}: {worst.error:.3f} ULP at {place}, over {count:,} inputs")
    for found in dict.fromkeys(hashes):
        names = [
            f"{kernel}@{device}"
            for (kernel, device), own in zip(targets, hashes, strict=True)
            if own == found
        ]
        print(f"  {found}  {' '.join(names)}", flush=True)
    return bool(worst.error <= bound_of(op, dtype)) and len(set(hashes)) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", nargs="+", choices=FUNCTIONS, default=FUNCTIONS)
    parser.add_argument("--dtypes", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--kernels", default="", metavar="REGEX", help="of KERNEL@DEVICE")
    parser.add_argument("--stride", type=int, default=1, help="take every Nth input; best odd")
    parser.add_argument("--jobs", type=int, default=od.get_num_threads(), help="processes")
    options = parser.parse_args()
    if min(options.stride, options.jobs) < 1:
        parser.error("--stride and --jobs are at least 1")
    if "float64" in options.dtypes and np.finfo(np.longdouble).nmant <= 52:
        parser.error("no type here is wider than float64: leave it out of --dtypes")
    cases = list(itertools.product(options.ops, options.dtypes))
    if not all(targets_of(*case, options.kernels) for case in cases):
        parser.error("no compiled kernel matches --kernels")
    for device in od.devices():
        print(f"{device.name}: {device.model}")

    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, context, od.set_num_threads, (1,)) as pool:
        # Each kernel is built by one process here, rather than by all of them later.
        builds = [
            pool.submit(measure, Chunk(op, dtype, range(64)), [target])
            for dtype in options.dtypes
            for op in options.ops
            for target in targets_of(op, dtype, options.kernels)
        ]
        for build in builds:
            build.result()
        passed = [report(pool, op, dtype, options.stride, options.kernels) for op, dtype in cases]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
