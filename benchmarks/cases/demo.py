"""The whole job of examples/demo.py, on its photograph tiled or cropped to the size."""

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import data
from .case import NUMPY, OPDOCK, OPENCV, PYTORCH, Case, Idiom, Scale

_IDIOMS = (
    Idiom(OPDOCK, "demo.job(image, sky, mask)"),
    Idiom(NUMPY, "demo.job_in_numpy(image, sky, mask)"),
    Idiom(NUMPY, "peers.in_numpy(image, sky, mask)"),
    Idiom(OPENCV, "peers.in_opencv(image, sky, mask)"),
    Idiom(PYTORCH, "peers.in_pytorch(image, sky, mask)"),
)


def _arrays(size: int) -> dict[str, Any]:
    from . import demo_peers

    demo = importlib.import_module("examples.demo")
    photograph, (rows, columns) = demo.load(None), data.image_shape(size // 3)
    tiles = -(-rows // photograph.shape[0]), -(-columns // photograph.shape[1]), 1
    image = data.aligned_copy(np.tile(photograph, tiles)[:rows, :columns])
    sky, mask = map(data.aligned_copy, demo.prepare(image))
    return {"image": image, "sky": sky, "mask": mask, "demo": demo, "peers": demo_peers}


def cases(scale: Scale) -> Iterator[Case]:
    if not scale.on_device:  # the job starts and ends on the host
        arrays = functools.partial(_arrays, scale.size)
        yield Case("the demo's job", scale.size, arrays, _IDIOMS, traffic=3 * scale.size)
