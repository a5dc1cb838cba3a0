"""Quantize a layer's weights to int8, with a scale for each output channel.

python examples/quantize.py [DEVICE]
"""

import sys

import numpy as np

import opdock as od
from opdock.plugin import Array


@od.fuse
def quantize(weights: Array) -> tuple[Array, Array, np.floating]:
    """The int8 codes, each row's scale, and the largest error of `codes * scale`."""
    peak = np.abs(weights).max(axis=1, keepdims=True)
    scale = np.where(peak > 0, peak / 127, 1)
    codes = np.clip(np.rint(weights / scale), -127, 127)
    return codes.astype(np.int8), scale, np.abs(codes * scale - weights).max()


def make_inputs(rows: int, columns: int) -> tuple[Array]:
    """float32 weights with heavy tails, whose rows differ in size. Some rows are pruned."""
    random = np.random.default_rng(0)
    weights = random.standard_t(5, (rows, columns)) * random.lognormal(-4, 1, (rows, 1))
    weights[7::50] = 0
    return (weights.astype(np.float32),)


def main(device: str = "cpu", rows: int = 1024, columns: int = 4096) -> None:
    (weights,) = make_inputs(rows, columns)
    print(quantize.explain(weights, device=device))
    codes, scale, error = quantize(weights, device=device)
    print(f"{weights.nbytes:,} bytes became {codes.nbytes + scale.nbytes:,}")
    print(f"The largest error is {error:.3g}, and the largest weight {np.abs(weights).max():.3g}")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cpu")
