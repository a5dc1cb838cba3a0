"""Long runs of equal elements. Random data has none, so it fills no narrow counter, and takes no
shortcut for a block of zeros."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from opdock._declare.elementwise import Elementwise
from opdock._declare.reduction import Reduction
from opdock._declare.samples import Sample
from opdock._values import dtypes
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from . import variants
from .compare import count_elements
from .trial_maker import TrialMaker
from .trials import Trial

# Past a counter of 16 bits, and past one of 8 bits in each lane of four 64-byte registers.
_LONG = (1 << 16) + 4099
# Past a counter of 16 bits in each lane of a 64-byte register.
_LONGEST_BYTES = (1 << 22) + (1 << 16)


def _nearest(flat: Array, specials: Array, wanted: int) -> Array:
    """As an array of one element. A sample's bounds may rule it out."""
    with np.errstate(invalid="ignore"):
        found = specials[specials == wanted]
    return found[:1] if found.size else flat[:1].copy()


def zeros(flat: Array, specials: Array) -> None:
    flat[:] = _nearest(flat, specials, 0)


def full(flat: Array, specials: Array) -> None:
    """The highest integer, or a float whose sums are exact in any order."""
    flat[:] = specials[-1:] if flat.dtype.kind in "iu" else _nearest(flat, specials, 1)


def sparse(flat: Array, specials: Array) -> None:
    """Zeros, but for a few elements near the end."""
    places = np.array([-1, -70, -300]) % flat.size
    kept = flat[places]
    zeros(flat, specials)
    flat[places] = kept


def rising(flat: Array, specials: Array) -> None:
    flat[:] = flat[np.argsort(flat.astype(np.float32), kind="stable")]


def _typical(maker: TrialMaker, size: int) -> list[Sample]:
    """A row, or else an image, of about that size; nothing if the kernel serves neither."""
    shapes: list[Shape] = [(size,), (size // 331 + 1, 331), (size // 256 + 1, 256)]
    found = (maker.accepted(maker.declared(shape)[:1]) for shape in shapes)
    return next(filter(None, found), None) or maker.served(maker.fitted(shapes[1]))[:1]


def _condenses(maker: TrialMaker) -> bool:
    """Whether many equal elements give a small result, as they do where something is counted."""
    for sample in _typical(maker, 16411):
        trial = maker.trial(sample, zeros)
        with contextlib.suppress(Exception):  # the trials themselves report that
            result = maker.subject.reference().call(*trial.inputs, **trial.attributes)
            return count_elements(result) * 8 < variants.size_of(sample)
    return False


def long_runs(maker: TrialMaker) -> Iterator[Trial]:
    subject, operator = maker.subject, maker.subject.operator
    if isinstance(operator, Elementwise):
        yield from maker.trials(maker.shapes((1031,)), edit=sparse)
        return
    for sample in _typical(maker, 4099):
        yield maker.trial(sample, rising)
    for sample in _typical(maker, _LONG):
        yield from (maker.trial(sample, edit) for edit in (sparse, full))
    # The core joins a reduction's lanes in states of the kernel's own, so those have now been full.
    if isinstance(operator, Reduction) and subject.kernel.backend != "numpy":
        return
    for axis, shape in enumerate([(_LONG, 2), (2, _LONG)]):
        for typical in maker.declared(shape)[:1]:
            for sample in maker.accepted(variants.along(operator, typical, axis)):
                if variants.size_of(sample) <= 4 * _LONG:
                    yield from (maker.trial(sample, edit) for edit in (sparse, full))
    if subject.kernel.backend != "numpy" and _condenses(maker):
        for sample in _typical(maker, _LONGEST_BYTES // dtypes.TABLE[subject.dtype].size):
            yield from (maker.trial(sample, edit) for edit in (sparse, full))
