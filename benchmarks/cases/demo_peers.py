"""The demo's job as each peer does it best. Each returns what `job` there returns."""

import importlib
from typing import Any

import cv2
import numpy as np
import torch

from opdock.plugin import Array

demo = importlib.import_module("examples.demo")

_TOP = demo.BINS * demo.BIN_WIDTH


def _ring_brightest(poster: Array, places: Array) -> Array:
    """Draws on `poster`. `places` are flat; there are too few for the library to matter."""
    brightest = np.stack(np.divmod(places[: demo.MAX_MARKS], poster.shape[1]), 1)
    rings = (brightest[:, None] + demo.RING).reshape(-1, 2)
    rows, columns = rings[((rings >= 0) & (rings < poster.shape[:2])).all(axis=1)].T
    poster[rows, columns] = demo.GREEN
    return brightest


def in_numpy(image: Array, sky: Array, mask: Array) -> tuple[Any, ...]:
    tiled = np.tile(sky, (image.shape[1], 1))
    poster = np.maximum(image, tiled)
    poster -= tiled
    poster &= mask
    poster &= demo.TOP_BITS
    brightness = poster[..., 0].astype(np.float32)
    brightness += poster[..., 1]
    brightness += poster[..., 2]
    brightest = _ring_brightest(poster, np.flatnonzero(brightness == brightness.max()))
    brightness /= demo.BIN_WIDTH
    return poster, brightest, np.bincount(brightness.astype(np.intp).ravel(), minlength=demo.BINS)


def in_opencv(image: Any, sky: Array, mask: Array) -> tuple[Any, ...]:
    colour: Any = (*sky.tolist(), 0)
    poster = cv2.subtract(image, colour)
    cv2.bitwise_and(poster, mask, dst=poster)
    poster &= demo.TOP_BITS
    red, green, blue = cv2.split(poster)
    brightness = cv2.add(cv2.add(red, green, dtype=cv2.CV_32F), blue, dtype=cv2.CV_32F)
    brightest = _ring_brightest(poster, np.flatnonzero(brightness == cv2.minMaxLoc(brightness)[1]))
    return poster, brightest, cv2.calcHist([brightness], [0], None, [demo.BINS], [0, _TOP])


def in_pytorch(image: torch.Tensor, sky: torch.Tensor, mask: torch.Tensor) -> tuple[Any, ...]:
    tiled = sky.repeat(image.shape[1], 1)
    poster = torch.maximum(image, tiled).sub_(tiled).bitwise_and_(mask).bitwise_and_(demo.TOP_BITS)
    brightness = poster[..., 0].float().add_(poster[..., 1]).add_(poster[..., 2]).view(-1)
    places = (brightness == brightness.amax()).nonzero().view(-1)
    brightest = _ring_brightest(poster.numpy(), places.numpy())
    return poster, brightest, brightness.histc(demo.BINS, 0, _TOP)
