"""The jobs as plain NumPy. opdock runs these very functions, under od.fuse."""

import importlib
from typing import Any

import numpy as np

from opdock.plugin import Array

_motion, _ccd, _quantize, _demo = (
    importlib.import_module(f"examples.{name}") for name in ("motion", "ccd", "quantize", "demo")
)

MEAN, STD = (np.array(each, np.float32) for each in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
BINS = 256


def motion(a: Array, b: Array, m: Array) -> Any:
    return np.where(np.maximum(a, b) - np.minimum(a, b) > 25, m, 0)


def ccd(r: Array, d: Array, f: Array) -> Any:
    return np.rint(np.clip(((r.astype(np.float32) - d) / f - 100) * 0.01, 0, 255)).astype(np.uint8)


def normalize(x: Array) -> Any:
    return ((x.astype(np.float32) * (1 / 255) - MEAN) / STD).astype(np.float16)


def gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))


def swiglu(a: Array, b: Array) -> Any:
    wide = a.astype(np.float32)
    return (wide / (1 + np.exp(-wide)) * b.astype(np.float32)).astype(np.float16)


def extent(a: Array, b: Array) -> Any:
    difference = a - b
    return difference.min(), difference.max()


def squared_error(a: Array, b: Array) -> Any:
    return np.sum((a - b) ** 2)


def bins_of(x: Array) -> Any:
    return np.clip(np.floor(x * BINS), 0, BINS - 1).astype(np.uint8)


def histogram(x: Array) -> Any:
    return np.bincount(bins_of(x).ravel(), minlength=BINS)


def blend(a: Array, b: Array, m: Array) -> Any:
    alpha: Any = m.astype(np.int32)
    return ((a * alpha + b * (256 - alpha) + 128) >> 8).astype(np.uint8)


def ratio(a: Array, b: Array) -> Any:
    total = a + b
    return np.where(np.abs(total) > 0.01, (a - b) / total, 0)


def count(a: Array, b: Array) -> Any:
    return np.count_nonzero((a > 0.5) & (b < a))


def energy(m: Array, v: Array, h: Array) -> Any:
    return 0.5 * m * v**2 + 9.81 * m * h


def gaussian(x: Array) -> Any:
    return 0.266 * np.exp(-0.5 * ((x - 0.25) / 1.5) ** 2)


detect = _motion.detect.__wrapped__
calibrate = _ccd.calibrate.__wrapped__
quantize = _quantize.quantize.__wrapped__
demo = _demo.job_in_numpy


def demo__in_place(image: Array, sky: Array, mask: Array) -> Any:
    tiled = np.tile(sky, (image.shape[1], 1))
    poster = np.maximum(image, tiled)
    poster -= tiled
    poster &= mask
    poster &= _demo.TOP_BITS
    brightness = poster[..., 0].astype(np.float32)
    brightness += poster[..., 1]
    brightness += poster[..., 2]
    brightest = ring_brightest(poster, np.flatnonzero(brightness == brightness.max()))
    brightness /= _demo.BIN_WIDTH
    return poster, brightest, np.bincount(brightness.astype(np.intp).ravel(), minlength=_demo.BINS)


def ring_brightest(poster: Array, places: Array) -> Array:
    """Draws on `poster`. `places` are flat; there are too few for the library to matter."""
    brightest = np.stack(np.divmod(places[: _demo.MAX_MARKS], poster.shape[1]), 1)
    rings = (brightest[:, None] + _demo.RING).reshape(-1, 2)
    rows, columns = rings[((rings >= 0) & (rings < poster.shape[:2])).all(axis=1)].T
    poster[rows, columns] = _demo.GREEN
    return brightest
