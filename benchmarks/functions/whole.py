"""Whole functions, as NumPy programmers write them."""

from typing import Any

import numpy as np

from opdock.plugin import Array

NODATA = -9999


def softmax(x: Array) -> Any:
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def log_softmax(x: Array) -> Any:
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def layer_norm(x: Array, gain: Array, bias: Array) -> Any:
    mean = x.mean(axis=-1, keepdims=True)
    variance = x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def rms_norm(x: Array, gain: Array) -> Any:
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-6) * gain


def standardize(x: Array) -> Any:
    return (x - x.mean(axis=0)) / x.std(axis=0)


def nearest_centre(points: Array, centres: Array) -> Any:
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=-1)
    return distances.argmin(axis=1)


def overlaps(a: Array, b: Array) -> Any:
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    high = np.minimum(a[:, None, 2:], b[None, :, 2:])
    sides = np.maximum(high - low, 0)
    shared = sides[:, :, 0] * sides[:, :, 1]
    area_a = (a[:, 2] - a[:, 0]) * (a[:, 3] - a[:, 1])
    area_b = (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])
    return shared / (area_a[:, None] + area_b[None, :] - shared)


def diffuse(u: Array) -> Any:
    new = u.copy()
    new[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.2 * (
        u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    )
    return new


def laplacian(u: Array) -> Any:
    result = np.zeros_like(u)
    result[1:-1, 1:-1, 1:-1] = (
        u[2:, 1:-1, 1:-1]
        + u[:-2, 1:-1, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 1:-1, 2:]
        + u[1:-1, 1:-1, :-2]
        - 6 * u[1:-1, 1:-1, 1:-1]
    )
    return result


def relax(u: Array) -> Any:
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def phase_field(u: Array) -> Any:
    around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
    return u + 0.1 * (around - 4 * u + u - u * u * u)


def edges(image: Array) -> Any:
    padded = np.pad(image, 1)
    across = padded[1:-1, 2:] - padded[1:-1, :-2]
    down = padded[2:, 1:-1] - padded[:-2, 1:-1]
    return np.sqrt(across**2 + down**2)


def leapfrog(position: Array, velocity: Array) -> Any:
    velocity -= 0.01 * position
    position += 0.01 * velocity
    return position, velocity


def linearize(srgb: Array) -> Any:
    linear = srgb / 12.92
    bright = srgb > 0.04045
    linear[bright] = ((srgb[bright] + 0.055) / 1.055) ** 2.4
    return linear


def vegetation(red: Array, infrared: Array) -> Any:
    index = (infrared - red) / (infrared + red)
    index[(red == NODATA) | (infrared == NODATA)] = np.nan
    index[index < 0] = 0
    return index


def composite(scenes: Array) -> Any:
    return np.nanmean(np.where(scenes == NODATA, np.nan, scenes * 1e-4), axis=0)


def tone_curve(image: Array, curve: Array) -> Any:
    mapped = curve[image]
    return mapped, np.bincount(mapped.ravel(), minlength=256)


def colour_map(x: Array, colours: Array) -> Any:
    return colours[np.clip(x * 255, 0, 255).astype(np.uint8)]


def speeds(u: Array, v: Array) -> Any:
    return np.histogram(np.sqrt(u * u + v * v), bins=64, range=(0, 6))[0]


def grey(rgb: Array) -> Any:
    return (0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]).astype(np.uint8)


def saturation(rgb: Array) -> Any:
    high, low = rgb.max(axis=-1), rgb.min(axis=-1)
    return np.where(high > 0, (high - low) / high, 0)


def haversine(latitude: Array, longitude: Array) -> Any:
    north, east = np.radians(latitude), np.radians(longitude)
    a = np.sin((north - 0.9) / 2) ** 2 + np.cos(north) * 0.6216 * np.sin((east - 0.2) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(a))


def dew_point(celsius: Array, humidity: Array) -> Any:
    gamma = np.log(humidity / 100) + 17.62 * celsius / (243.12 + celsius)
    return 243.12 * gamma / (17.62 - gamma)
