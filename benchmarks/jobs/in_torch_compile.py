"""torch.compile, specialized for each shape, of the eager functions that it can take whole."""

from typing import Any

import torch
from examples.demo import TOP_BITS

from . import in_pytorch
from .in_numpy import BINS

_compile = torch.compile(dynamic=False, fullgraph=True)

motion = _compile(in_pytorch.motion)
ccd = _compile(in_pytorch.ccd)
gelu = _compile(in_pytorch.gelu)
swiglu = _compile(in_pytorch.swiglu)
extent = _compile(in_pytorch.extent)
squared_error = _compile(in_pytorch.squared_error)
blend = _compile(in_pytorch.blend)
ratio = _compile(in_pytorch.ratio)
energy = _compile(in_pytorch.energy)
gaussian = _compile(in_pytorch.gaussian)
calibrate = _compile(in_pytorch.calibrate)
quantize = _compile(in_pytorch.quantize)


@_compile
def _normalize(x: Any, scale: Any, offset: Any) -> Any:
    return (x.float() * scale + offset).half()


def normalize(x: Any) -> Any:
    return _normalize(x, *in_pytorch.channels(x.device))


@_compile
def histogram(x: Any) -> Any:
    bins = (x * BINS).clamp(0, BINS - 1).long().view(-1)
    counts = torch.zeros(BINS, dtype=torch.int32, device=x.device)
    return counts.index_add_(0, bins, torch.ones_like(bins, dtype=torch.int32))


@_compile
def count(a: Any, b: Any) -> Any:
    return ((a > 0.5) & (b < a)).sum(dtype=torch.int32)


@_compile
def detect(frame: Any, background: Any) -> Any:
    change = frame - background
    moving = change.abs() > 25
    learned = torch.where(moving, background, background + 0.05 * change)
    return moving.byte() * 255, learned, moving.sum(dtype=torch.int32)


@_compile
def _develop(image: Any, tiled_sky: Any, mask: Any) -> Any:
    poster = (torch.maximum(image, tiled_sky) - tiled_sky) & mask & TOP_BITS
    brightness = poster[..., 0].float() + poster[..., 1] + poster[..., 2]
    return poster, brightness, brightness.amax()


def demo(image: Any, sky: Any, mask: Any) -> Any:
    return in_pytorch.finish_demo(*_develop(image, sky.repeat(image.shape[1], 1), mask))
