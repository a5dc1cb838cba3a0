"""Let heat spread through a plate, in place, until it has settled.

python examples/heat.py [DEVICE]
"""

import sys

import numpy as np

import opdock as od
from opdock.plugin import Array

TURNS_FOR_EACH_TEST = 10


@od.fuse(strict=True)
def relax(plate: Array, heater: Array, tolerance: float, max_tests: int = 200) -> int:
    """Updates `plate`, whose edge is held cold and whose `heater` hot. Gives the turns it took."""
    inner = plate[1:-1, 1:-1]
    for test in range(1, max_tests + 1):
        before = inner.copy()
        for _ in range(TURNS_FOR_EACH_TEST):
            inner[...] = (
                plate[2:, 1:-1] + plate[:-2, 1:-1] + plate[1:-1, 2:] + plate[1:-1, :-2]
            ) / 4
            plate[heater] = 100
        if np.abs(inner - before).max() < tolerance:
            return test * TURNS_FOR_EACH_TEST
    return max_tests * TURNS_FOR_EACH_TEST


def make_inputs(rows: int, columns: int) -> tuple[Array, Array]:
    """A cold plate, and where its round heater is."""
    down, across = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    return np.zeros((rows, columns), np.float32), down**2 + (across - 0.3) ** 2 < 0.05


def main(device: str = "cpu", rows: int = 512, columns: int = 512) -> None:
    plate, heater = (od.Tensor(each).to(device) for each in make_inputs(rows, columns))
    turns = relax(plate, heater, 0.1)  # the arrays stay on the device throughout
    print(f"after {turns} turns the plate is at {plate.numpy().mean():.1f} degrees")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cpu")
