"""Whole jobs: thirteen chains of steps, the three examples and the demo. The code is in ../jobs."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from opdock.plugin import Array
from .. import data
from .case import COMPILED, JAX, NUMBA, NUMEXPR, NUMPY, OPDOCK, OPENCV, PYTORCH, Case, Idiom, Scale

_MODULES = {
    OPDOCK: "in_opdock",
    NUMPY: "in_numpy",
    OPENCV: "in_opencv",
    PYTORCH: "in_pytorch",
    COMPILED: "in_torch_compile",
    JAX: "in_jax",
    NUMBA: "in_numba",
    NUMEXPR: "in_numexpr",
}
_ON_DEVICE = (OPDOCK, PYTORCH, COMPILED)
# The examples make their data slowly, so it repeats after so many rows.
_EXAMPLE_ROWS = 256

Maker = Callable[[int], tuple[Array, ...]]


def _uniform(*inputs: tuple[str, float, float], channels: int = 1) -> Maker:
    def make(size: int) -> tuple[Array, ...]:
        shape = data.image_shape(size // channels) + (channels,) * (channels > 1)
        return tuple(data.between(x[0], shape, *x[1:], seed) for seed, x in enumerate(inputs))

    return make


def _example(name: str) -> Maker:
    def make(size: int) -> tuple[Array, ...]:
        rows, columns = data.image_shape(size)
        example = importlib.import_module(f"examples.{name}")
        band = example.make_inputs(min(rows, _EXAMPLE_ROWS), columns)
        return tuple(data.aligned_copy(np.resize(each, (rows, columns))) for each in band)

    return make


def _photograph(size: int) -> tuple[Array, ...]:
    """The demo's, tiled or cropped."""
    demo = importlib.import_module("examples.demo")
    photograph, (rows, columns) = demo.load(None), data.image_shape(size // 3)
    tiles = -(-rows // photograph.shape[0]), -(-columns // photograph.shape[1]), 1
    image = np.tile(photograph, tiles)[:rows, :columns]
    return tuple(map(data.aligned_copy, (image, *demo.prepare(image))))


@attrs.frozen
class Job:
    name: str
    function: str
    make: Maker
    inputs: int
    traffic: int
    """In bytes for each element."""
    tolerance: tuple[float, ...]
    """Peers reorder and contract, so they get a step of an integer and a few digits of a float."""
    own_tolerance: float = 0
    tag: str = "chain"


_BYTES, _FLOATS, _HALVES = ("uint8", 0, 256), ("float32", -4, 4), ("float16", -4, 4)
_DOUBLES = ("float64", -4, 4)
_FRAMES = ("uint16", 1000, 30000), ("uint16", 900, 1100), ("float32", 0.8, 1.2)

JOBS = [
    Job("motion", "motion", _uniform(*[_BYTES] * 3), 3, 4, (0,)),
    Job("CCD", "ccd", _uniform(*_FRAMES), 3, 9, (1,)),
    Job("normalize", "normalize", _uniform(_BYTES, channels=3), 1, 3, (2e-3,)),
    Job("GELU", "gelu", _uniform(_FLOATS), 1, 8, (1e-5,), 1e-6),
    Job("SwiGLU", "swiglu", _uniform(_HALVES, _HALVES), 2, 6, (2e-3,), 1e-3),
    Job("range", "extent", _uniform(_FLOATS, _FLOATS), 2, 8, (0, 0)),
    Job("squared error", "squared_error", _uniform(_FLOATS, _FLOATS), 2, 8, (1e-2,), 1e-6),
    Job("histogram", "histogram", _uniform(("float32", 0, 0.9999)), 1, 4, (0,)),
    Job("blend", "blend", _uniform(*[_BYTES] * 3), 3, 4, (0,)),
    Job("guarded ratio", "ratio", _uniform(_FLOATS, ("float32", -3, 5)), 2, 12, (1e-5,)),
    Job("count", "count", _uniform(_FLOATS, _FLOATS), 2, 8, (0,)),
    Job("energy float64", "energy", _uniform(*[_DOUBLES] * 3), 3, 32, (1e-14,)),
    Job("Gaussian float64", "gaussian", _uniform(_DOUBLES), 1, 16, (1e-14,), 1e-15),
    Job("motion.py", "detect", _example("motion"), 2, 10, (0, 1e-6, 0), tag="example"),
    Job("ccd.py", "calibrate", _example("ccd"), 3, 21, (1, 1e-5, 1e-5), tag="example"),
    Job("quantize.py", "quantize", _example("quantize"), 1, 5, (1, 1e-6, 1e-3), tag="example"),
    Job("demo.py", "demo", _photograph, 3, 3, (0, 0, 0), tag="demo"),
]


def _idioms(job: Job, library: str, arguments: str) -> Iterator[Idiom]:
    module = _MODULES[library]
    for name in vars(importlib.import_module(f"benchmarks.jobs.{module}")):
        if name.partition("__")[0] == job.function:
            setup = f"from benchmarks.jobs import {module}"
            yield Idiom(library, f"{module}.{name}({arguments})", setup)


def _arrays(job: Job, names: str, size: int) -> dict[str, Any]:
    return dict(zip(names, job.make(size), strict=True))


def cases(scale: Scale) -> Iterator[Case]:
    libraries = _ON_DEVICE if scale.on_device else _MODULES
    for job in JOBS:
        if job.tag == "demo" and scale.on_device:  # it starts and ends on the host
            continue
        names = "abc"[: job.inputs]
        yield Case(
            job.name,
            scale.size,
            functools.partial(_arrays, job, names, scale.size),
            tuple(x for library in libraries for x in _idioms(job, library, ", ".join(names))),
            traffic=job.traffic * scale.size,
            tags=(job.tag,),
            tolerance=job.tolerance,
            own_tolerance=job.own_tolerance,
        )
