"""OpenCV has no tanh, and its arithmetic rounds once where it scales and converts in one call."""

from typing import Any

import cv2
import numpy as np
from examples import demo as _demo

from .in_numpy import BINS, MEAN, STD, ring_brightest

_cv2: Any = cv2
_AFFINE = np.column_stack([np.diag(1 / (255 * STD)), -MEAN / STD])


def motion(a: Any, b: Any, m: Any) -> Any:
    change = _cv2.absdiff(a, b)
    _cv2.threshold(change, 25, 255, cv2.THRESH_BINARY, dst=change)
    return _cv2.bitwise_and(change, m, dst=change)


def ccd(r: Any, d: Any, f: Any) -> Any:
    science = _cv2.subtract(r, d, dtype=cv2.CV_32F)
    _cv2.divide(science, f, dst=science)
    return _cv2.addWeighted(science, 0.01, science, 0, -1, dtype=cv2.CV_8U)


def normalize(x: Any) -> Any:
    wide = _cv2.transform(x.astype(np.float32), _AFFINE)
    return _cv2.add(wide, (0, 0, 0, 0), dtype=cv2.CV_16F)


def swiglu(a: Any, b: Any) -> Any:
    wide = _cv2.multiply(a, -1.0, dtype=cv2.CV_32F)
    below = _cv2.exp(wide)
    _cv2.subtract(-1.0, below, dst=below)
    _cv2.divide(wide, below, dst=wide)
    return _cv2.multiply(wide, b, dtype=cv2.CV_16F)


def extent(a: Any, b: Any) -> Any:
    return _cv2.minMaxLoc(_cv2.subtract(a, b))[:2]


def squared_error(a: Any, b: Any) -> Any:
    return _cv2.norm(a, b, cv2.NORM_L2SQR)


def histogram(x: Any) -> Any:
    return _cv2.calcHist([x], [0], None, [BINS], [0, 1])


def detect(frame: Any, background: Any) -> Any:
    change = _cv2.subtract(frame, background, dtype=cv2.CV_32F)
    still = _cv2.inRange(change, -25, 25)
    learned = _cv2.accumulateWeighted(frame, background.copy(), 0.05, still)
    moving = _cv2.bitwise_not(still, dst=still)
    return moving, learned, _cv2.countNonZero(moving)


def calibrate(raw: Any, dark: Any, flat: Any) -> Any:
    good = _cv2.compare(raw, 65535, cv2.CMP_LT) & _cv2.compare(flat, 0.5, cv2.CMP_GT)
    science = _cv2.subtract(raw, dark, dtype=cv2.CV_32F)
    _cv2.divide(science, flat, dst=science)
    black, white = _cv2.minMaxLoc(science, good)[:2]
    _cv2.sqrt(_cv2.subtract(science, black, dst=science), dst=science)
    picture = _cv2.convertScaleAbs(science, alpha=255 / max(white - black, 1) ** 0.5)
    return _cv2.bitwise_and(picture, good, dst=picture), black, white


def _posterize(image: Any, sky: Any, mask: Any) -> Any:
    poster = _cv2.subtract(image, (*sky.tolist(), 0))
    _cv2.bitwise_and(poster, mask, dst=poster)
    poster &= _demo.TOP_BITS
    return poster


def _finish_demo(poster: Any, brightness: Any, bin_width: int) -> Any:
    peak = brightness.dtype.type(_cv2.minMaxLoc(brightness)[1])
    brightest = ring_brightest(poster, np.flatnonzero(brightness == peak))
    top = _demo.BINS * bin_width
    return poster, brightest, _cv2.calcHist([brightness], [0], None, [_demo.BINS], [0, top])


def demo(image: Any, sky: Any, mask: Any, depth: int = cv2.CV_32F) -> Any:
    poster = _posterize(image, sky, mask)
    red, green, blue = _cv2.split(poster)
    brightness = _cv2.add(_cv2.add(red, green, dtype=depth), blue, dtype=depth)
    return _finish_demo(poster, brightness, _demo.BIN_WIDTH)


def demo__uint16(image: Any, sky: Any, mask: Any) -> Any:
    return demo(image, sky, mask, cv2.CV_16U)


def demo__uint8(image: Any, sky: Any, mask: Any) -> Any:
    """The low four bits are zero, so a sixteenth of the brightness is exact and fits a byte."""
    poster = _posterize(image, sky, mask)
    brightness = _cv2.transform(poster, np.full((1, 3), 1 / 16, np.float32))
    return _finish_demo(poster, brightness, _demo.BIN_WIDTH // 16)
