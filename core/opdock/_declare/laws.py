"""Window laws: which slices of the operands a part needs, and how parts make the whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from .._base.errors import PluginError, describe_exception
from .._values.info import Shape
from .._values.window import Window
from .call import Call, flatten

Index: TypeAlias = tuple[slice, ...]
Halo: TypeAlias = int | Sequence[int]


def ranges(shape: Shape, index: Index) -> tuple[range, ...]:
    """The positions that `index` takes on each axis."""
    padded = (*index, *[slice(None)] * (len(shape) - len(index)))
    return tuple(range(extent)[part] for extent, part in zip(shape, padded, strict=True))


def broadcast_slices(shape: Shape, window_slices: Index) -> Index:
    """The slices of an operand of `shape` that broadcasts against the sliced shape."""
    own = window_slices[len(window_slices) - len(shape) :]
    return tuple(slice(None) if n == 1 else part for n, part in zip(shape, own, strict=True))


@attrs.frozen(kw_only=True)
class Law:
    """The default law: the call cannot be split, so its window is a single point."""

    shape: Callable[[Call], Shape] | None = None
    """The shape of the whole window."""
    slices: Callable[[Call, Window], Mapping[str, Any]] | None = None
    """For each input that a part cuts, and for "out", a tuple of slices; for several indices or
    results, one such tuple each. Without this, every operand broadcasts against the window."""

    def window_shape(self, call: Call) -> Shape:
        return tuple(self.shape(call) if self.shape else self._default_shape(call))

    def _default_shape(self, call: Call) -> Shape:
        return ()

    def part_slices(self, call: Call, window: Window) -> list[Index]:
        """An index for each flattened input, and then for `out`."""
        operands = call._operands
        if not call.shape:
            return [() for _ in flatten(operands)]
        if self.slices is None:
            infos = (info for _, info in flatten(operands))
            return [broadcast_slices(info.shape, window.slices) if info else () for info in infos]
        chosen, found = self.slices(call, window), []
        for name, info in operands.items():
            if isinstance(info, tuple):
                found.extend(chosen.get(name, [()] * len(info)))
            else:
                found.append(chosen.get(name, ()))
        return found


def _as_widths(halo: Any) -> int | tuple[int, ...]:
    items = halo if isinstance(halo, tuple | list) else [halo]
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in items):
        raise PluginError(
            "a halo is a whole number from 0 up, one for each axis, or a function of the call that "
            f"returns either, but got {halo!r}."
        )
    return tuple(map(int, items)) if items is halo else int(halo)


def _as_halo(halo: Halo | Callable[[Call], Halo]) -> Halo | Callable[[Call], Halo]:
    return halo if callable(halo) else _as_widths(halo)


@attrs.frozen(kw_only=True)
class Independent(Law):
    """Parts write separate regions of `out`. The window is `out`'s shape, unless `shape` says."""

    halo: Halo | Callable[[Call], Halo] = attrs.field(default=0, converter=_as_halo)
    """A part is computed over a window that is this much wider on each side, and then trimmed."""

    def _default_shape(self, call: Call) -> Shape:
        return call.out.shape if call.out else ()

    def widened(self, call: Call, window: Window) -> Window:
        """With its halo, as far as the whole window reaches."""
        if self.halo == 0:
            return window
        try:
            halo = _as_widths(self.halo(call) if callable(self.halo) else self.halo)
        except Exception as error:
            raise PluginError(f"the halo of {call.op}: {describe_exception(error)}") from error
        widths = (halo,) * len(call.shape) if isinstance(halo, int) else halo
        if len(widths) != len(call.shape):
            raise PluginError(
                f"the halo of {call.op} is {halo}, but this call's window is {call.shape}. Give "
                "one width for each axis, or refuse other ranks in infer."
            )
        sides = list(zip(window.start, window.stop, widths, call.shape, strict=True))
        return Window(
            tuple(max(start - width, 0) for start, _, width, _ in sides),
            tuple(min(stop + width, extent) for _, stop, width, extent in sides),
        )

    def part_slices(self, call: Call, window: Window) -> list[Index]:
        """The inputs have their halo, and `out` has none."""
        own, wide = Law.part_slices(self, call, window), self.widened(call, window)
        split = -len(call._results)
        return own if wide is window else Law.part_slices(self, call, wide)[:split] + own[split:]

    def trim(self, call: Call, window: Window, result: int) -> tuple[Shape, Index]:
        """The shape of a part's result with its halo, and where the part's own region is in it.
        `result` counts from the end."""
        own, wide = (
            ranges(call._results[result].shape, Law.part_slices(self, call, each)[result])
            for each in (window, self.widened(call, window))
        )
        starts = [b.index(a[0]) if a and a[0] in b else 0 for a, b in zip(own, wide, strict=True)]
        index = tuple(slice(n, n + len(a)) for n, a in zip(starts, own, strict=True))
        if own != tuple(b[part] for b, part in zip(wide, index, strict=True)):
            raise PluginError(
                f"the slices of {call.op} do not fit its halo: a wider window's region of out "
                "must contain that of the window."
            )
        return tuple(map(len, wide)), index


@attrs.frozen
class Merged(Law):
    """Each part gives a partial result on the host. The window is the inputs' broadcast shape."""

    merge: Callable[[Call, Sequence[Any]], Any]
    """Combines partial results, in any order, into one that can itself be merged further."""
    shift: Callable[[Any, Window], Any] | None = None
    """Moves the coordinates in a part's result from the part's origin to the whole's."""

    def _default_shape(self, call: Call) -> Shape:
        return np.broadcast_shapes(*(info.shape for _, info in flatten(call.inputs) if info))


@attrs.frozen
class Ordered(Law):
    """Parts are row-major runs, applied in order and in place to the input named `target`.

    An absent target stands for zeros. Give `shape` and `slices` too.
    """

    target: str
    restrict: Callable[..., Mapping[str, Any]] | None = None
    """restrict(call, region, **inputs) gets a part's NumPy inputs other than the target, and
    returns the inputs and attributes of the call that has the same effect on the Window `region`
    of the target, as an array of its own. With it, Dask keeps a large target in chunks."""


def is_run(whole: Window, part: Window) -> bool:
    """Whether `part` is consecutive in the row-major order of `whole`."""
    wide = [axis for axis, extent in enumerate(part.shape) if extent > 1]
    return not wide or not part.size or part.shape[wide[0] + 1 :] == whole.shape[wide[0] + 1 :]
