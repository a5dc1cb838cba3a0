"""Find what moves in a video, against a background that slowly follows the scene.

python examples/motion.py [DEVICE]
"""

import sys

import numpy as np

import opdock as od
from opdock.plugin import Array


@od.fuse
def detect(
    frame: Array, background: Array, threshold: float = 25, rate: float = 0.05
) -> tuple[Array, Array, np.integer]:
    """A mask of what moves, the next background, and the number of moving pixels."""
    change = frame - background
    moving = np.abs(change) > threshold
    learned = np.where(moving, background, background + rate * change)
    return moving.astype(np.uint8) * 255, learned, np.sum(moving)


def make_inputs(rows: int, columns: int, time: int = 0) -> tuple[Array, Array]:
    """A noisy uint8 frame, which a bright square crosses, and the empty scene as float32."""
    down, across = np.ogrid[:rows, :columns]
    scene = (100 + 40 * np.sin(down / 37) * np.cos(across / 53)).astype(np.float32)
    frame = scene + np.random.default_rng(time).normal(0, 3, scene.shape)
    side = min(rows, columns) // 8
    frame[3 * side : 4 * side, time * side : (time + 1) * side] = 240
    return np.rint(frame).astype(np.uint8), scene


def main(device: str = "cpu", rows: int = 1080, columns: int = 1920) -> None:
    frame, scene = make_inputs(rows, columns)
    print(detect.explain(frame, scene, device=device))
    background = od.Tensor(scene).to(device)  # stays there, and is updated in place
    mask = od.Tensor.empty(scene.shape, "uint8", device)
    for time in range(4):
        frame, _ = make_inputs(rows, columns, time)
        *_, count = detect(frame, background, out=(mask, background, None))
        print(f"frame {time}: {int(count)} pixels move")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cpu")
