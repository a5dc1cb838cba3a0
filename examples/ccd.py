"""Calibrate a CCD exposure, and stretch it for display between the extremes of its good pixels.

python examples/ccd.py [DEVICE]
"""

import sys

import numpy as np

import opdock as od
from opdock.plugin import Array

SATURATED = 65535


@od.fuse
def calibrate(raw: Array, dark: Array, flat: Array) -> tuple[Array, np.floating, np.floating]:
    """An 8-bit picture with the bad pixels black, and the levels of black and white."""
    good = (raw < SATURATED) & (flat > 0.5)
    science = (raw - dark) / np.where(good, flat, 1)
    black = np.min(science, where=good, initial=np.inf)
    white = np.max(science, where=good, initial=-np.inf)
    level = np.where(good, science - black, 0) / np.maximum(white - black, 1)
    return np.rint(np.sqrt(level) * 255).astype(np.uint8), black, white


def make_inputs(rows: int, columns: int) -> tuple[Array, Array, Array]:
    """A uint16 exposure of stars, and the sensor's dark and flat frames as float32."""
    random, shape = np.random.default_rng(0), (rows, columns)
    down, across = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    flat = (1 - 0.15 * (down**2 + across**2)) * random.normal(1, 0.01, shape)  # vignetting
    flat[:, columns // 3] = 0  # a dead column
    dark = random.normal(1000, 10, shape)
    stars = np.where(random.random(shape) < 0.002, 10 ** random.uniform(2, 5, shape), 0)
    raw = np.minimum(dark + random.poisson((200 + stars) * flat), SATURATED)
    return raw.astype(np.uint16), dark.astype(np.float32), flat.astype(np.float32)


def main(device: str = "cpu", rows: int = 2048, columns: int = 2048) -> None:
    inputs = make_inputs(rows, columns)
    print(calibrate.explain(*inputs, device=device))
    picture, black, white = calibrate(*inputs, device=device)
    print(f"{black:.0f} to {white:.0f} counts became {picture.min()} to {picture.max()}")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cpu")
