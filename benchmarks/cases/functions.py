"""Whole functions, given unchanged to each library, and functions of scikit-image and SciPy."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from opdock.plugin import Array
from .. import data
from ..functions.whole import NODATA
from .case import COMPILED, JAX, NUMBA, NUMPY, OPDOCK, PYTORCH, Case, Idiom, Scale

_UNDECORATED = {OPDOCK: "od.fuse", NUMPY: ""}
_ON_HOST = _UNDECORATED | {
    COMPILED: "decorated.by_torch_compile",
    JAX: "decorated.by_jax",
    NUMBA: "decorated.by_numba",
}
_ON_DEVICE = {
    OPDOCK: "od.fuse",
    PYTORCH: "decorated.by_pytorch",
    COMPILED: "decorated.by_torch_compile_on_tensors",
}
_ROW, _CENTRES, _SCENES = 768, 32, 16

Maker = Callable[[int], Array]


def _values(
    shape: Callable[[int], tuple[int, ...]],
    low: float = -4,
    high: float = 4,
    dtype: str = "float32",
    seed: int = 0,
) -> Maker:
    return lambda size: data.between(dtype, shape(size), low, high, seed)


def _rows(size: int) -> tuple[int, ...]:
    return size // _ROW, _ROW


def _pixels(size: int) -> tuple[int, ...]:
    return *data.image_shape(size // 3), 3


def _volume(size: int) -> tuple[int, ...]:
    side = 1 << (size.bit_length() - 1) // 3
    return side, side, size // side**2


def _boxes(seed: int) -> Maker:
    def make(size: int) -> Array:
        corner, sides = (
            data.between("float32", (math.isqrt(size), 2), 1, 100, seed + n) for n in range(2)
        )
        return data.aligned_copy(np.hstack([corner, corner + sides]))

    return make


def _centres(size: int) -> Array:
    """With so few digits that no way of adding rounds a distance."""
    return np.rint(data.between("float32", (_CENTRES, 3), 0, 512, 1)) / 16


def _points(size: int) -> Array:
    """None has two nearest centres."""
    grid = np.indices((32, 32, 32), "float32").reshape(3, -1).T
    distances = np.sort(((grid[:, None] - _centres(size)) ** 2).sum(-1))
    clear = grid[distances[:, 0] < distances[:, 1]]
    return data.aligned_copy(clear[data.indices(size // _CENTRES // 3, len(clear))])


def _with_gaps(make: Maker, seed: int) -> Maker:
    def gapped(size: int) -> Array:
        values = make(size)
        is_gap = data.between("uint8", values.shape, 0, 20, seed) == 0
        return data.aligned_copy(np.where(is_gap, NODATA, values))

    return gapped


_image = functools.partial(_values, data.image_shape)
_table, _line = _values(_rows), functools.partial(_values, lambda size: (_ROW,))
_bands = [_with_gaps(_image(1, 1e4, seed=n), n + 2) for n in range(2)]
_scenes = _with_gaps(_values(lambda n: (_SCENES, *data.image_shape(n // _SCENES)), 1, 1e4), 2)
_colours = functools.partial(_values, _pixels, 0, 1, "float64")
_doubles = functools.partial(_image, dtype="float64")


@attrs.frozen
class Function:
    name: str
    """In `functions/whole.py`, or with its module."""
    inputs: tuple[Maker, ...]
    """Each gets the size, which is that of the function's largest array."""
    tolerance: float = 1e-5
    options: str = ""
    writes: bool = False
    has_gpu_peer: bool = True
    """False if PyTorch cannot run it on a GPU, with or without compiling."""


WHOLE = [
    Function("softmax", (_table,)),
    Function("log_softmax", (_table,)),
    Function("layer_norm", (_table, _line(seed=1), _line(seed=2))),
    Function("rms_norm", (_table, _line(seed=1))),
    Function("standardize", (_table,), 1e-4),
    Function("nearest_centre", (_points, _centres)),
    Function("overlaps", (_boxes(0), _boxes(2))),
    Function("diffuse", (_image(),)),
    Function("laplacian", (_values(_volume),)),
    Function("relax", (_image(1, 2),), writes=True),
    Function("phase_field", (_image(-1, 1),)),
    Function("edges", (_image(),)),
    Function("leapfrog", (_image(), _image(seed=1)), writes=True),
    Function("linearize", (_values(_pixels, 0, 1),)),
    Function("vegetation", tuple(_bands)),
    Function("composite", (_scenes,), has_gpu_peer=False),
    Function("tone_curve", (_image(0, 256, "uint8"), _values(lambda n: (256,), 0, 256, "uint8"))),
    Function("colour_map", (_image(-0.1, 1.1), _values(lambda n: (256,), 0, 2**31, "int32"))),
    # A speed on a bin's edge may round either way.
    Function("speeds", (_image(), _image(seed=1)), 16, has_gpu_peer=False),
    Function("grey", (_values(_pixels, 0, 256, "uint8"),), 1),
    Function("saturation", (_values(_pixels, 0, 1),)),
    Function("haversine", (_doubles(-80, 80), _doubles(-180, 180, seed=1)), 1e-11),
    Function("dew_point", (_doubles(-20, 40), _doubles(5, 100, seed=1)), 1e-13),
]
LIBRARY = [
    Function("skimage.color.rgb2lab", (_colours(),)),
    Function("skimage.color.rgb2hsv", (_colours(),)),
    Function("skimage.color.deltaE_ciede94", (_colours(), _colours(seed=1))),
    Function("skimage.exposure.adjust_sigmoid", (_image(0, 1),)),
    Function("skimage.exposure.rescale_intensity", (_image(0, 1),)),
    Function("skimage.metrics.normalized_root_mse", (_image(0, 1), _image(0, 1, seed=1))),
    Function("skimage.restoration.denoise_tv_chambolle", (_image(0, 1),), options="max_num_iter=5"),
    Function("scipy.special.softmax", (_table,), options="axis=-1"),
    Function("scipy.special.logsumexp", (_table,), options="axis=-1"),
    Function("scipy.stats.zscore", (_table,), options="axis=-1"),
    Function("scipy.integrate.trapezoid", (_table,)),
    Function("scipy.optimize.rosen_der", (_values(lambda n: (n,), dtype="float64"),)),
]


def _arrays(function: Function, size: int) -> dict[str, Any]:
    return {name: make(size) for name, make in zip("abc", function.inputs, strict=False)}


def _case(function: Function, size: int, decorators: dict[str, str], tag: str) -> Case:
    module, _, name = function.name.rpartition(".")
    names = list("abc"[: len(function.inputs)])

    def idiom(library: str) -> Idiom:
        takes_arrays = library == COMPILED and NUMPY in decorators
        setup = [
            f"from {module or 'benchmarks.functions.whole'} import {name}",
            "from benchmarks.functions import decorated",
            f"{name} = {decorators[library]}({name})",
            *(f"{each} = {each}.numpy()" for each in names if takes_arrays),
            *(f"{each} = decorated.copied({each})" for each in names if function.writes),
        ]
        code = f"{name}({', '.join(filter(None, [*names, function.options]))})"
        aside = "undecorated" if library == NUMPY and COMPILED in decorators else ""
        return Idiom(library, code, "; ".join(setup), aside=aside)

    return Case(
        name if tag == "whole" else f"{module.partition('.')[0]} {name}",
        size,
        functools.partial(_arrays, function, size),
        tuple(map(idiom, decorators)),
        traffic=0,
        tags=(tag,),
        tolerance=function.tolerance,
        own_tolerance=function.tolerance if function.tolerance < 1 else 0,
    )


def whole(scale: Scale) -> Iterator[Case]:
    for function in WHOLE:
        if function.has_gpu_peer or not scale.on_device:
            yield _case(function, scale.size, _ON_DEVICE if scale.on_device else _ON_HOST, "whole")


def of_libraries(scale: Scale) -> Iterator[Case]:
    for function in () if scale.on_device else LIBRARY:
        yield _case(function, scale.size, _UNDECORATED, "library")
