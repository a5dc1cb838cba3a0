"""minmax and minmax_location. Every library brings its results to the host."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from opdock.plugin import Array
from .. import data
from .case import NUMPY, OPDOCK, OPENCV, PYTORCH, Case, Idiom, Scale

_VALUES = (
    Idiom(OPDOCK, "od.ops.minmax(x)"),
    Idiom(NUMPY, "x.min(), x.max()"),
    Idiom(OPENCV, "cv2.minMaxLoc(x)[:2]"),
    Idiom(PYTORCH, "torch.stack(torch.aminmax(x)).tolist()"),
    Idiom(PYTORCH, "low, high = torch.aminmax(x); low.item(), high.item()"),
    Idiom(PYTORCH, "torch.stack((x.amin(), x.amax())).tolist()"),
)
_WITHOUT_OPENCV = tuple(idiom for idiom in _VALUES if idiom.library != OPENCV)  # it has no float16

_EACH = "(low, high, *[{} for value in (low, high)])"
_FLAT = _EACH.format("np.stack(np.divmod(np.flatnonzero(x == value), x.shape[1]), 1)")
_NONZERO = _EACH.format("cv2.findNonZero(cv2.inRange(x, value, value)).reshape(-1, 2)[:, ::-1]")
_LOCATIONS = (
    Idiom(OPDOCK, "od.ops.minmax_location(x)"),
    Idiom(NUMPY, f"low, high = x.min(), x.max(); {_FLAT}"),
    Idiom(NUMPY, f"low, high = x.min(), x.max(); {_EACH.format('np.argwhere(x == value)')}"),
    Idiom(OPENCV, f"low, high = map(x.dtype.type, cv2.minMaxLoc(x)[:2]); {_FLAT}"),
    Idiom(OPENCV, f"low, high = cv2.minMaxLoc(x)[:2]; {_NONZERO}"),
    Idiom(
        PYTORCH,
        "low, high = torch.stack(torch.aminmax(x)).tolist(); "
        + _EACH.format("(x == value).nonzero().cpu()"),
    ),
)


def _two_extremes(dtype: str, shape: tuple[int, int]) -> Array:
    x = data.aligned_copy(data.noise(dtype, shape).clip(1, 254))
    x[shape[0] // 3, 1], x[shape[0] // 2, 2] = 0, 255
    return x


def _few_levels(dtype: str, shape: tuple[int, int]) -> Array:
    return data.aligned_copy((data.noise("uint8", shape) >> 3).astype(dtype))


Maker = Callable[[str, tuple[int, int]], Array]

ROWS: list[tuple[str, str, Maker, tuple[Idiom, ...]]] = [
    ("minmax float32", "float32", data.noise, _VALUES),
    ("minmax float16", "float16", data.noise, _WITHOUT_OPENCV),
    ("minmax int16", "int16", data.noise, _VALUES),
    ("minmax uint8", "uint8", data.noise, _VALUES),
    ("locations float32", "float32", data.noise, _LOCATIONS),
    ("locations uint8", "uint8", _two_extremes, _LOCATIONS),
    ("locations float32, 1 in 16 ties", "float32", _few_levels, _LOCATIONS),
    ("locations uint8, 1 in 128 ties", "uint8", data.noise, _LOCATIONS),
]


def _arrays(make: Maker, dtype: str, count: int) -> dict[str, Array]:
    return {"x": make(dtype, data.image_shape(count))}


def cases(scale: Scale) -> Iterator[Case]:
    for name, dtype, make, idioms in ROWS:
        count = scale.elements(dtype)
        arrays = functools.partial(_arrays, make, dtype, count)
        yield Case(name, count, arrays, idioms, count * np.dtype(dtype).itemsize, tags=(name,))
