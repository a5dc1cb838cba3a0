"""Window laws: which slices of the operands a part needs, and how parts make the whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from .._values.info import Shape
from .._values.window import Window
from .call import Call, flatten

Index: TypeAlias = tuple[slice, ...]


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
    """For each input that a part cuts, and for "out", a tuple of slices; for a tuple of indices,
    one such tuple each. Without this, every operand broadcasts against the window."""

    def window_shape(self, call: Call) -> Shape:
        return tuple(self.shape(call) if self.shape else self._default_shape(call))

    def _default_shape(self, call: Call) -> Shape:
        return ()

    def part_slices(self, call: Call, window: Window) -> list[Index]:
        """An index for each flattened input, and then for `out`."""
        operands = {**call.inputs, "out": call.out}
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


@attrs.frozen(kw_only=True)
class Independent(Law):
    """Parts write separate regions of `out`. The window is `out`'s shape, unless `shape` says."""

    def _default_shape(self, call: Call) -> Shape:
        return call.out.shape if call.out else ()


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
