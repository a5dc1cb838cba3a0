"""Eager PyTorch: in place where it can be, and by its own fused functions where it has them."""

import functools
from typing import Any

import torch
from examples import demo as _demo

from .in_numpy import BINS, MEAN, STD, ring_brightest


@functools.cache
def channels(device: Any) -> tuple[Any, Any]:
    """The scale and the offset of `normalize`."""
    return torch.tensor(1 / (255 * STD), device=device), torch.tensor(-MEAN / STD, device=device)


def motion(a: Any, b: Any, m: Any) -> Any:
    return torch.maximum(a, b).sub_(torch.minimum(a, b)).gt_(25).mul_(m)


def ccd(r: Any, d: Any, f: Any) -> Any:
    return r.float().sub_(d.float()).div_(f).sub_(100).mul_(0.01).clamp_(0, 255).round_().byte()


def normalize(x: Any) -> Any:
    scale, offset = (each.repeat(x.shape[1], 1) for each in channels(x.device))
    return x.float().mul_(scale).add_(offset).half()


def normalize__addcmul(x: Any) -> Any:
    scale, offset = channels(x.device)
    return torch.addcmul(offset, x, scale, out=torch.empty_like(x, dtype=torch.float16))


def gelu(x: Any) -> Any:
    return torch.nn.functional.gelu(x, approximate="tanh")


def swiglu(a: Any, b: Any) -> Any:
    return torch.nn.functional.silu(a).mul_(b)


def extent(a: Any, b: Any) -> Any:
    return tuple(torch.aminmax(a - b))


def squared_error(a: Any, b: Any) -> Any:
    return torch.nn.functional.mse_loss(a, b, reduction="sum")


def squared_error__dot(a: Any, b: Any) -> Any:
    difference = (a - b).view(-1)
    return difference.dot(difference)


def histogram(x: Any) -> Any:
    return x.histc(BINS, 0, 1)


def histogram__bincount(x: Any) -> Any:
    return (x * BINS).clamp_(0, BINS - 1).byte().view(-1).bincount(minlength=BINS)


def blend(a: Any, b: Any, m: Any) -> Any:
    alpha = m.int()
    mixed = (a * alpha).add_(alpha.neg_().add_(256).mul_(b))
    return mixed.add_(128).bitwise_right_shift_(8).byte()


def ratio(a: Any, b: Any) -> Any:
    total = a + b
    return torch.where(total.abs() > 0.01, (a - b).div_(total), 0)


def count(a: Any, b: Any) -> Any:
    return (a > 0.5).logical_and_(b < a).count_nonzero()


def energy(m: Any, v: Any, h: Any) -> Any:
    return (h * 9.81).addcmul_(v, v, value=0.5).mul_(m)


def gaussian(x: Any) -> Any:
    return (x - 0.25).square_().mul_(-0.5 / 1.5**2).exp_().mul_(0.266)


def detect(frame: Any, background: Any) -> Any:
    change = frame - background
    moving = change.abs() > 25
    learned = torch.add(background, change.masked_fill_(moving, 0), alpha=0.05, out=change)
    return moving.view(torch.uint8) * 255, learned, moving.count_nonzero()


def calibrate(raw: Any, dark: Any, flat: Any) -> Any:
    science = raw.float()
    bad = (science >= 65535).logical_or_(flat <= 0.5)
    science.sub_(dark).div_(flat)
    white = science.masked_fill_(bad, -torch.inf).amax()
    black = science.masked_fill_(bad, torch.inf).amin()
    science.sub_(black).masked_fill_(bad, 0).div_((white - black).clamp_(min=1))
    return science.sqrt_().mul_(255).round_().byte(), black, white


def quantize(weights: Any) -> Any:
    peak = weights.abs().amax(1, keepdim=True)
    scale = torch.where(peak > 0, peak / 127, 1)
    codes = (weights / scale).round_().clamp_(-127, 127)
    return codes.char(), scale, codes.mul_(scale).sub_(weights).abs_().amax()


def _posterize(image: Any, sky: Any, mask: Any) -> Any:
    tiled = sky.repeat(image.shape[1], 1)
    return torch.maximum(image, tiled).sub_(tiled).bitwise_and_(mask).bitwise_and_(_demo.TOP_BITS)


def _ring_peak(poster: Any, brightness: Any, peak: Any) -> Any:
    places = (brightness.view(-1) == peak).nonzero().view(-1)
    return ring_brightest(poster.numpy(), places.numpy())


def demo(image: Any, sky: Any, mask: Any) -> Any:
    poster = _posterize(image, sky, mask)
    brightness = poster[..., 0].float().add_(poster[..., 1]).add_(poster[..., 2])
    return finish_demo(poster, brightness, brightness.amax())


def demo__int16(image: Any, sky: Any, mask: Any) -> Any:
    poster = _posterize(image, sky, mask)
    brightness = poster[..., 0].short().add_(poster[..., 1]).add_(poster[..., 2]).view(-1)
    brightest = _ring_peak(poster, brightness, brightness.amax())
    counts = brightness.bincount(minlength=_demo.BINS * _demo.BIN_WIDTH)
    return poster, brightest, counts.view(_demo.BINS, -1).sum(1)


def finish_demo(poster: Any, brightness: Any, peak: Any) -> Any:
    brightest = _ring_peak(poster, brightness, peak)
    return poster, brightest, brightness.histc(_demo.BINS, 0, _demo.BINS * _demo.BIN_WIDTH)
