"""Seeded trials from an operator's samples, of the calls that one kernel serves."""

from __future__ import annotations

import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from opdock._declare.elementwise import Elementwise
from opdock._declare.samples import Sample
from opdock._declare.tolerance import tolerance_for
from opdock._values.dtypes import Array, kind_of
from opdock._values.info import Shape
from . import sampling as sampling
from .shapes import RANKS, Form, form_of
from .subjects import Subject
from .trials import Trial

# For a kernel that declines the shapes that a check asks for. From small to large.
_FALLBACK_SHAPES: Sequence[Shape] = [
    *[(67,), (5, 67), (2, 3, 19), (64,), (37, 3), (16, 64), (4, 4, 16), (2, 3, 4, 33), (1,), ()],
    *[(4096,), (64, 64), (1 << 16,), (256, 256), (1 << 20,), (1024, 1024), (2048, 2048)],
]
_MAX_ELEMENTS = 1 << 22


@attrs.define
class TrialMaker:
    subject: Subject
    refusal: str = "the operator gives no samples"
    """Why the latest sample that was left out was left out."""
    refused: int = 0
    """How many samples were left out."""
    _forms: dict[int, Form | None] = attrs.field(factory=dict)
    _served: dict[Shape, list[Sample]] = attrs.field(factory=dict)
    _rng: np.random.Generator = attrs.field(factory=np.random.default_rng)
    _turn: int = 0

    def restart(self, check: str) -> None:
        """Make what follows depend on the operator, the type and the check alone."""
        seed = zlib.crc32(f"{self.subject.kernel.op} {self.subject.dtype} {check}".encode())
        self._rng, self._turn = np.random.default_rng(seed), seed

    def declared(self, shape: Shape) -> list[Sample]:
        return list(self.subject.operator.sample_calls(self.subject.dtype, shape))

    def _obstacle(self, sample: Sample) -> str | None:
        inputs = sample._described(self.subject.dtype)
        return self.subject.validate(*inputs, **sample.attributes).reason

    def serves(self, sample: Sample) -> bool:
        if reason := self._obstacle(sample):
            self.refusal = reason
            self.refused += 1
        return not reason

    def accepted(self, samples: Iterable[Sample]) -> list[Sample]:
        """Those that the kernel serves. Being the kit's own guesses, none counts as refused."""
        return [each for each in samples if not self._obstacle(each)]

    def _is_served(self, shape: Shape) -> bool:
        return not all(map(self._obstacle, self.declared(shape)))

    def form(self, rank: int) -> Form | None:
        if rank not in self._forms:
            self._forms[rank] = form_of(rank, self._is_served)
        return self._forms[rank]

    def refitted(self, shape: Shape) -> Shape | None:
        """In place of a refused shape, one with its extents in the nearest rank that is served."""
        nearest = sorted(RANKS, key=lambda rank: (abs(rank - len(shape)), -rank))
        form = next(filter(None, map(self.form, nearest)), None) if shape else None
        fitted = form.holding(shape) if form else shape
        return None if fitted == shape else fitted

    def fitted(self, shape: Shape) -> Shape:
        return shape if self.served(shape) else self.refitted(shape) or shape

    def served(self, shape: Shape) -> list[Sample]:
        if shape not in self._served:
            self._served[shape] = list(filter(self.serves, self.declared(shape)))
        return self._served[shape]

    def any_shape(self) -> Shape | None:
        """A small shape at which the kernel serves a sample."""
        forms = (form.smallest for form in map(self.form, RANKS) if form)
        return next(filter(self.served, itertools.chain(_FALLBACK_SHAPES, forms)), None)

    def shapes(self, *wanted: Shape) -> list[Shape]:
        """Those, fitted, at which the kernel serves a sample, or else any at which it does."""
        found = list(filter(self.served, dict.fromkeys(map(self.fitted, wanted))))
        fallback = None if found else self.any_shape()
        return found if fallback is None else [fallback]

    def large_shapes(self) -> list[Shape]:
        """A row and a matrix that are enough for several threads, or for many work-groups."""
        size = 1 << 17
        if self.subject.kernel.backend == "native":
            call = self.configure(self.served(self.shapes()[0])[0])._engine.call
            implementation = self.subject.kernel._implementation
            workload = implementation.default_tuning(self.subject.operator, call) or 0
            size = max(min(7 * workload, 1 << 18), min(2 * workload, _MAX_ELEMENTS))
        awkward = [(size + 67,), (size // 331 + 1, 331)]
        found = list(filter(self.served, awkward))
        return found or self._fitted_or_even(awkward[1], size)

    def _fitted_or_even(self, matrix: Shape, size: int) -> list[Shape]:
        fitted = self.fitted(matrix)
        return [fitted] if self.served(fitted) else self.shapes((size,), (size // 256, 256))

    def configure(self, sample: Sample) -> Any:
        return self.subject.configure(*sample._described(self.subject.dtype), **sample.attributes)

    def in_turn(self, shape: Shape, count: int = 1) -> Iterator[Sample]:
        """Up to `count` of the samples that the kernel serves; the next ones each time."""
        samples = self._served.get(shape)
        samples = self.declared(shape) if samples is None else samples
        for _ in samples:
            self._turn += 1
            sample = samples[self._turn % len(samples)]
            if shape in self._served or self.serves(sample):
                yield sample
                if (count := count - 1) == 0:
                    return

    def trials(self, shapes: Iterable[Shape], count: int = 1, **options: Any) -> Iterator[Trial]:
        for shape in shapes:
            samples = list(self.in_turn(shape, count))
            if not samples and (fitted := self.refitted(shape)):
                samples = list(self.in_turn(fitted, count))
            for sample in samples:
                yield self.trial(sample, **options)

    def trial(self, sample: Sample, edit: sampling.Editor | None = None, **options: Any) -> Trial:
        """With `edit` the data is special, and an inexact kernel may give anything for it."""
        fair = edit and functools.partial(self._edit_fairly, edit)
        inputs = sampling.draw_edited(sample, self.subject.dtype, self._rng, fair)
        judged = self.subject.kernel.exact or edit is None
        return Trial(inputs, sample.attributes, judged=judged, **options)

    def _edit_fairly(self, edit: sampling.Editor, flat: Array, specials: Array) -> None:
        """Without the special values on which a right kernel may differ from the reference."""
        operator, device = self.subject.operator, self.subject.device
        if kind_of(specials.dtype) == "f":
            with np.errstate(invalid="ignore"):
                size = np.abs(specials.astype(np.float64))
            unfair = np.zeros(size.shape, bool)
            tolerance = tolerance_for(operator.tolerance, self.subject.dtype)
            if tolerance and not isinstance(operator, Elementwise):
                unfair |= (size > 1000) & (size < np.inf)  # they cancel by the order of a sum
            if not self.subject.on_host and "denormals" not in device.features:
                unfair |= (size > 0) & (size <= np.finfo(np.float32).tiny)
            specials = specials[~unfair]
        if specials.size:
            edit(flat, specials)

    def mixed(self, flat: Array, specials: Array) -> None:
        sampling.mix_in(self._rng, flat, specials)

    def mixed_finite(self, flat: Array, specials: Array) -> None:
        """NaN and infinities would decide a reduction, whatever became of the rest."""
        with np.errstate(invalid="ignore"):
            sampling.mix_in(self._rng, flat, specials[np.isfinite(specials)])

    def ties(self, flat: Array, specials: Array) -> None:
        flat[:] = flat[self._rng.integers(0, min(flat.size, 3), flat.size)]
