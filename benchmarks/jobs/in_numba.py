"""Parallel loops with fast-math. Numba has no float16 on the CPU.

NumPy allocates the results, since it asks for huge pages and Numba does not.
"""

from typing import Any

import numba
import numpy as np
from examples.demo import BIN_WIDTH, TOP_BITS
from examples.demo import BINS as DEMO_BINS
from numba import float32, int32, prange, uint8, uint16

from .in_numpy import BINS, ring_brightest

_parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
_HUGE = np.finfo(np.float32).max


def _elementwise(loop: Any, dtype: Any) -> Any:
    def run(*arrays: Any) -> Any:
        out = np.empty(arrays[0].shape, dtype)
        loop(*[each.ravel() for each in arrays], out.ravel())
        return out

    return run


@_parallel
def _motion(a: Any, b: Any, m: Any, out: Any) -> None:
    for i in prange(len(out)):
        change, kept = uint8(max(a[i], b[i]) - min(a[i], b[i])), m[i]
        out[i] = kept if change > uint8(25) else uint8(0)


@_parallel
def _ccd(r: Any, d: Any, f: Any, out: Any) -> None:
    for i in prange(len(out)):
        level = ((float32(r[i]) - float32(d[i])) / f[i] - float32(100)) * float32(0.01)
        out[i] = int32(np.rint(min(max(level, float32(0)), float32(255))))


@_parallel
def _gelu(x: Any, out: Any) -> None:
    for i in prange(len(out)):
        inner = float32(0.7978846) * (x[i] + float32(0.044715) * x[i] * x[i] * x[i])
        out[i] = x[i] / (float32(1) + np.exp(float32(-2) * inner))


@_parallel
def _blend(a: Any, b: Any, m: Any, out: Any) -> None:
    for i in prange(len(out)):
        alpha = uint16(m[i])
        out[i] = uint16(a[i] * alpha + b[i] * uint16(256 - alpha) + 128) >> 8


@_parallel
def _ratio(a: Any, b: Any, out: Any) -> None:
    for i in prange(len(out)):
        total = a[i] + b[i]
        out[i] = (a[i] - b[i]) / total if abs(total) > float32(0.01) else float32(0)


@_parallel
def _energy(m: Any, v: Any, h: Any, out: Any) -> None:
    for i in prange(len(out)):
        out[i] = m[i] * (0.5 * v[i] * v[i] + 9.81 * h[i])


@_parallel
def _gaussian(x: Any, out: Any) -> None:
    for i in prange(len(out)):
        out[i] = 0.266 * np.exp(-0.5 * ((x[i] - 0.25) / 1.5) ** 2)


motion = _elementwise(_motion, np.uint8)
ccd = _elementwise(_ccd, np.uint8)
gelu = _elementwise(_gelu, np.float32)
blend = _elementwise(_blend, np.uint8)
ratio = _elementwise(_ratio, np.float32)
energy = _elementwise(_energy, np.float64)
gaussian = _elementwise(_gaussian, np.float64)


@_parallel
def count(a: Any, b: Any) -> Any:
    total, a, b = int32(0), a.ravel(), b.ravel()
    for i in prange(len(a)):
        total += (a[i] > float32(0.5)) & (b[i] < a[i])
    return total


@_parallel
def extent(a: Any, b: Any) -> Any:
    low, high, a, b = _HUGE, -_HUGE, a.ravel(), b.ravel()
    for i in prange(len(a)):
        low = min(low, a[i] - b[i])
        high = max(high, a[i] - b[i])
    return low, high


@_parallel
def squared_error(a: Any, b: Any) -> Any:
    total, a, b = float32(0), a.ravel(), b.ravel()
    for i in prange(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


@_parallel
def histogram(x: Any) -> Any:
    parts = numba.get_num_threads()
    counts = np.zeros((parts, BINS), np.int64)
    for part in prange(parts):
        bins = np.empty(x.shape[1], np.uint8)  # apart from the counting, so that it vectorizes
        for row in range(len(x) * part // parts, len(x) * (part + 1) // parts):
            for i in range(len(bins)):
                bins[i] = int32(min(max(x[row, i] * float32(BINS), float32(0)), float32(BINS - 1)))
            for i in range(len(bins)):
                counts[part, bins[i]] += 1
    return counts.sum(0)


@_parallel
def _detect(frame: Any, background: Any, mask: Any, learned: Any) -> Any:
    count = int32(0)
    for i in prange(len(mask)):
        change = float32(frame[i]) - background[i]
        moving = abs(change) > float32(25)
        learned[i] = background[i] + (float32(0) if moving else float32(0.05) * change)
        mask[i] = 255 if moving else 0
        count += moving
    return count


def detect(frame: Any, background: Any) -> Any:
    mask, learned = np.empty_like(frame), np.empty_like(background)
    return mask, learned, _detect(frame.ravel(), background.ravel(), mask.ravel(), learned.ravel())


@_parallel
def _calibrate(raw: Any, dark: Any, flat: Any, picture: Any) -> Any:
    black, white = _HUGE, -_HUGE
    for i in prange(len(raw)):
        good, science = (raw[i] < 65535) & (flat[i] > 0.5), (float32(raw[i]) - dark[i]) / flat[i]
        black = min(black, science if good else _HUGE)
        white = max(white, science if good else -_HUGE)
    span = max(white - black, float32(1))
    for i in prange(len(raw)):
        good, science = (raw[i] < 65535) & (flat[i] > 0.5), (float32(raw[i]) - dark[i]) / flat[i]
        level = max(science - black, float32(0)) if good else float32(0)
        picture[i] = int32(np.rint(np.sqrt(level / span) * float32(255)))
    return black, white


def calibrate(raw: Any, dark: Any, flat: Any) -> Any:
    picture = np.empty(raw.shape, np.uint8)
    return picture, *_calibrate(raw.ravel(), dark.ravel(), flat.ravel(), picture.ravel())


@_parallel
def _quantize(weights: Any, codes: Any, scales: Any) -> Any:
    worst = float32(0)
    for row in prange(len(weights)):
        peak = error = float32(0)
        for i in range(weights.shape[1]):
            peak = max(peak, abs(weights[row, i]))
        scale = scales[row, 0] = peak / float32(127) if peak > 0 else float32(1)
        for i in range(weights.shape[1]):
            code = min(max(np.rint(weights[row, i] / scale), float32(-127)), float32(127))
            codes[row, i] = int32(code)
            error = max(error, abs(code * scale - weights[row, i]))
        worst = max(worst, error)
    return worst


def quantize(weights: Any) -> Any:
    codes, scales = np.empty(weights.shape, np.int8), np.empty((len(weights), 1), np.float32)
    return codes, scales, _quantize(weights, codes, scales)


@_parallel
def _develop(image: Any, sky: Any, mask: Any, poster: Any, brightness: Any) -> Any:
    """On rows of interleaved channels."""
    counts, peak = np.zeros((len(image), DEMO_BINS), np.int64), uint16(0)
    for row in prange(len(image)):
        pixels, levels, highest = poster[row], brightness[row], uint16(0)
        for i in range(len(pixels)):
            pixels[i] = (max(image[row, i], sky[i]) - sky[i]) & mask[row, i] & TOP_BITS
        for i in range(len(levels)):
            levels[i] = uint16(pixels[3 * i]) + pixels[3 * i + 1] + pixels[3 * i + 2]
            highest = max(highest, levels[i])
        for i in range(len(levels)):
            counts[row, levels[i] // BIN_WIDTH] += 1
        peak = max(peak, highest)
    return counts.sum(0), peak


def demo(image: Any, sky: Any, mask: Any) -> Any:
    poster, brightness = np.empty_like(image), np.empty(image.shape[:2], np.uint16)
    pixels, kept, out = (each.reshape(len(image), -1) for each in (image, mask, poster))
    counts, peak = _develop(pixels, np.tile(sky, image.shape[1]), kept, out, brightness)
    return poster, ring_brightest(poster, np.flatnonzero(brightness == peak)), counts
