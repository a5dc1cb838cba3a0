"""What stands for NumPy's functions under od.fuse."""

import functools
import operator
from typing import Any

import numpy as np

import opdock as od

# A count tries this many bins before it looks for the largest element.
_GUESSED_BINS = 1024
_MAX_FUSED_BINS = 4096
_ADVICE = (
    'Compute each bin as an integer, and write od.ops.scatter(None, (bins,), 1, reduce="add", '
    "shape=(n,)), with any weights in place of 1."
)


def _counted(bins: Any, length: int, weights: Any = None) -> Any:
    """Without those that are negative or too large."""
    updates = np.int64(1) if weights is None else weights
    return od.ops.scatter(
        None, (bins,), updates, reduce="add", out_of_range="skip", shape=(length,)
    )


def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """Its length depends on the data, unless `minlength` covers the type."""
    minlength, arrays = operator.index(minlength), [x] if weights is None else [x, weights]
    fits = all(
        hasattr(each, "dtype") and each.ndim == 1 and each.shape == x.shape for each in arrays
    )
    if not (fits and np.can_cast(x.dtype, np.intp) and x.size and minlength >= 0):
        raise od.ValidationError(f"np.bincount cannot be fused with these arguments. {_ADVICE}")
    x = x.astype(np.uint8) if x.dtype.kind == "b" else x
    weights = None if weights is None else weights.astype(np.float64, casting="safe", copy=False)
    if x.dtype.kind == "u" and minlength > np.iinfo(x.dtype).max:
        return _counted(x, minlength, weights)
    if weights is None and minlength <= _MAX_FUSED_BINS:
        counts = _counted(x, max(minlength, _GUESSED_BINS))
        ends = np.where(counts > 0, np.arange(1, counts.size + 1), minlength)
        total, end = np.stack([counts.sum(), ends.max()])
        if int(total) == x.size:
            return counts[: max(int(end), minlength)].copy()
    lowest, highest = map(int, np.stack([x.min(), x.max()]))
    if lowest < 0:
        raise od.ValidationError("np.bincount takes no negative elements.")
    return _counted(x, max(highest + 1, minlength), weights)


def _bins_of(a: Any, edges: Any, bins: int, low: Any, scale: Any) -> Any:
    """The nearest edge is estimated, and a comparison with it is exact. Outside, -1 or `bins`."""
    nearest = np.fmin(np.fmax((a - low) * scale + 0.5, 0), bins).astype(np.int32)
    return nearest - ~(a >= od.ops.gather(edges, (nearest,), out_of_range="skip"))


@functools.lru_cache(maxsize=64)
def _even_bins(
    dtype: np.dtype[Any], bins: int, ends: tuple[Any, ...], spelling: str
) -> tuple[Any, ...]:
    """NumPy's edges, and what _bins_of takes. Equal ends of other types give other edges, so
    the cache needs their `spelling` too.

    A bin never falls as the element rises. So if it is right on both sides of each edge, it is
    everywhere.
    """
    edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, ends)
    with np.errstate(all="ignore"):
        open_ended = np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
        options = open_ended, bins, edges[0], bins / (edges[-1] - edges[0])
        probes = np.append(open_ended, np.nextafter(open_ended, -np.inf))
        found = np.bincount(_bins_of(probes, *options) + 1, minlength=bins + 2)
        inside = np.histogram(probes, bins, ends)[0]
    if edges.dtype.itemsize < 4 or found.tolist() != [1, *inside, 1] or (inside != 2).any():
        raise od.ValidationError(f"np.histogram cannot be fused with bins so fine. {_ADVICE}")
    return edges, *options


def _histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    is_plain = hasattr(a, "dtype") and a.dtype.kind in "iuf" and a.size
    if not (is_plain and isinstance(bins, int | np.integer) and 0 < bins <= _MAX_FUSED_BINS):
        raise od.ValidationError(
            f"np.histogram is fused for up to {_MAX_FUSED_BINS:,} equal bins. {_ADVICE}"
        )
    ends = np.stack([a.min(), a.max()]) if range is None else range
    if not all(type(x) in (int, float) or (hasattr(x, "dtype") and not x.ndim) for x in ends):
        raise od.ValidationError("np.histogram is fused for a range of two numbers.")
    ends = tuple(x if type(x) in (int, float) else x.dtype.type(x.item()) for x in ends)
    edges, *options = _even_bins(a.dtype, int(bins), ends, repr(ends))
    if a.dtype.kind != "f" and a.dtype.itemsize == 8 and max(map(abs, edges[[0, -1]])) >= 2**53:
        raise od.ValidationError(f"np.histogram cannot be fused with such large ends. {_ADVICE}")
    return _counted(_bins_of(a.astype(edges.dtype, copy=False), *options), int(bins)), edges.copy()


def _setitem(x: Any, key: tuple[Any, ...], updates: Any) -> Any:
    """The array after the write. The key is whole slices, and then an array for some axes each."""
    indices = tuple(each for each in key if not isinstance(each, slice))
    if x.dtype.kind == "b":
        return _setitem(x.astype(np.uint8), key, updates.astype(np.uint8)).astype(bool)
    return od.ops.scatter(x, indices, updates, axis=len(key) - len(indices))


CLAIMS = {operator.setitem: _setitem, np.bincount: _bincount, np.histogram: _histogram}
