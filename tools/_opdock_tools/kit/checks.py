"""The checks: each gives trials, small ones first, so that the first failure is a small one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from opdock._declare.call import items_of
from opdock._declare.elementwise import Elementwise
from opdock._declare.laws import Independent, Law, Merged, Ordered
from opdock._declare.reduction import Reduction
from opdock._declare.samples import Indices, Sample, Values
from opdock._values import dtypes
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from opdock._values.tensor import Tensor
from . import chains, statics, variants
from .memory import INPUT_ONLY, LAYOUTS
from .runs import long_runs
from .sampling import special_values
from .shapes import RANKS
from .subjects import Subject
from .trial_maker import TrialMaker
from .trials import Trial, is_array

_ROW, _MATRIX, _CUBE = (67,), (5, 67), (2, 3, 19)
# Odd, and past a row of a 4K image.
_LONG = 4099
_EMPTY: list[Shape] = [(0,), (3, 0), (0, 5)]
# Around the width of each register and work-group, and of their usual multiples.
_LENGTHS = sorted(
    {*range(1, 10), 67, 259, 1000, 4099, 16411}
    | {width + step for width in (16, 32, 64, 128, 256, 1024) for step in (-1, 0, 1)}
)
_BROADCASTS: list[tuple[Shape, Shape]] = [
    ((67,), ()),
    ((1,), (67,)),
    ((5, 67), (67,)),
    ((5, 1), (5, 67)),
    ((3, 1), (1, 64)),
    ((37, 3), (3,)),
    ((2, 1, 3), (4, 1)),
    ((1,), (0,)),
]


def _has_core_loops(maker: TrialMaker) -> bool:
    return isinstance(maker.subject.operator, Elementwise | Reduction)


def _on_each_axis(maker: TrialMaker, extent: int) -> Iterator[Shape]:
    """In the two lowest ranks above 1 that are served. One does for the core's own loops, and for
    indices, whose axes are only a batch."""
    indexed = any(each.role == "index" for each in maker.subject.operator.inputs)
    forms = filter(None, map(maker.form, RANKS[1:]))
    for form in itertools.islice(forms, 1 if indexed or _has_core_loops(maker) else 2):
        yield from (form.stretched(axis, extent) for axis in form.free)


def lengths(maker: TrialMaker) -> Iterator[Trial]:
    yield from maker.trials([(length,) for length in _LENGTHS])
    for shape in maker.shapes(_ROW, _MATRIX):
        yield from (maker.trial(sample, out=None) for sample in maker.served(shape))
    yield from maker.trials(
        [(), *_EMPTY, (1, 1), (67, 1), (37, 3), _CUBE, (2, 1, 2, 3, 1, 2, 5)], 2
    )
    yield from map(maker.trial, maker.served(maker.fitted((13, 331))))
    yield from maker.trials(_on_each_axis(maker, _LONG))
    yield from maker.trials(maker.large_shapes())


def _plant(which: int, where: slice, flat: Array, specials: Array) -> None:
    flat[where] = specials[which % specials.size : which % specials.size + 1]


def special(maker: TrialMaker) -> Iterator[Trial]:
    subject = maker.subject
    shape = maker.shapes(_ROW, _MATRIX)[0]
    for sample in maker.served(shape):
        yield maker.trial(sample, maker.mixed)
    if isinstance(subject.operator, Elementwise):
        # Long enough that nearly every pair of special values meets.
        for sample in maker.served(maker.shapes((8195,), (128, 64))[0]):
            yield maker.trial(sample, maker.mixed)
        return
    # One element can decide a reduction, so each value also comes alone, and as every element.
    places = itertools.cycle([slice(-1, None), slice(1), slice(33, 34)])
    for which in range(special_values(dtypes.TABLE[subject.dtype].storage).size):
        for where in (next(places), slice(None)):
            yield from maker.trials([shape], edit=functools.partial(_plant, which, where))
    for edit in (maker.mixed_finite, maker.ties):
        yield from maker.trials([shape, _MATRIX, (4099,)], 3, edit=edit)


def arguments(maker: TrialMaker) -> Iterator[Trial]:
    operator = maker.subject.operator
    wanted = [_CUBE] if _has_core_loops(maker) else [_MATRIX, _CUBE]
    for shape in maker.shapes(*wanted) if variants.axis_attributes(operator) else []:
        for sample in maker.accepted(variants.on_every_axis(operator, maker.served(shape))):
            yield maker.trial(sample)
            if isinstance(operator.law, Independent | Merged) and not _has_core_loops(maker):
                yield maker.trial(sample, parts=2)
    samples = maker.served(maker.shapes(_MATRIX)[0])
    others = itertools.chain(
        variants.with_flags_flipped(operator, samples),
        variants.in_pairs(operator, samples[0]),
        variants.without_optional_inputs(operator, samples),
        variants.with_other_index_types(samples),
    )
    yield from map(maker.trial, maker.accepted(others))


def shared_state(maker: TrialMaker) -> Iterator[Trial]:
    """Static variables are watched in every call. These calls reach the ones that only threads use,
    before a race can fail another check."""
    for count in (1, 2, 3, 2) if statics.variables_of(maker.subject) else ():
        for trial in maker.trials(maker.large_shapes()[:1], threads=(count,)):
            yield attrs.evolve(trial, judged=False)


def _repeat_first(value: Any) -> Any:
    """With the first row in every row, which leaves it a valid input."""
    array = np.asarray(value)
    array = np.broadcast_to(array[:1], array.shape).copy() if array.ndim else array
    return Tensor(array, value.quant) if isinstance(value, Tensor) else array


def _laid_out(trial: Trial, layout: str, only: int | None = None) -> Trial:
    """With every operand in `layout`, or `only` one: a turn among the inputs and `out`."""
    flat = trial.flat
    places = [place for place, each in enumerate(flat) if is_array(each)]
    places += [] if layout in INPUT_ONLY else [-1]
    if only is not None and places:
        places = [places[only % len(places)]]
    if layout == "broadcast":
        flat = [_repeat_first(each) if n in places else each for n, each in enumerate(flat)]
    return attrs.evolve(
        trial,
        inputs=trial.regroup(flat),
        layouts=dict.fromkeys(places, layout),
        out=layout if -1 in places else trial.out,
    )


def layouts(maker: TrialMaker) -> Iterator[Trial]:
    turns = itertools.count()
    # A micro-kernel that the core's loops call never sees the axes, so it needs fewer ranks.
    is_linked = maker.configure(maker.served(maker.shapes()[0])[0])._engine.executor.link
    shapes = maker.shapes(_ROW, _CUBE) if is_linked else maker.shapes(_ROW, _MATRIX, _CUBE)
    for shape, layout in itertools.product(shapes, LAYOUTS[1:]):
        for trial in maker.trials([shape]):
            yield _laid_out(trial, layout)
            yield _laid_out(trial, layout, next(turns))
    for layout in ("offset", "unaligned", "big-endian", "read-only"):
        yield from (_laid_out(trial, layout) for trial in maker.trials([()]))
    if not maker.subject.on_host:
        for layout in LAYOUTS:
            carried = maker.trials(maker.shapes(_MATRIX), resident=False)
            yield from (_laid_out(trial, layout) for trial in carried)
    # Past the blocks through which strided data is staged.
    for layout in ("strided", "fortran"):
        yield from (_laid_out(trial, layout) for trial in maker.trials([(67, 259)]))


def _reshaped(sample: Sample, shapes: dict[int, Shape]) -> Sample:
    inputs = [
        attrs.evolve(each, shape=shapes[place])
        if place in shapes and isinstance(each, Values | Indices)
        else each
        for place, each in enumerate(sample.inputs)
    ]
    return Sample(*inputs, **sample.attributes)


def broadcasting(maker: TrialMaker) -> Iterator[Trial]:
    operator = maker.subject.operator
    if isinstance(operator, Elementwise) and len(operator.inputs) > 1:
        for pair, odd in itertools.product(_BROADCASTS, range(len(operator.inputs))):
            shapes = {place: pair[place == odd] for place in range(len(operator.inputs))}
            for sample in maker.in_turn(maker.shapes()[0]):
                if maker.serves(reshaped := _reshaped(sample, shapes)):
                    yield maker.trial(reshaped)


def guard_pages(maker: TrialMaker) -> Iterator[Trial]:
    if maker.subject.kernel.backend == "native":
        for shape in maker.shapes((1,), (3,), (17,), _ROW, (259,), _MATRIX, (4099,)):
            yield from maker.trials([shape], 2, edge="end")
            yield from maker.trials([shape], edge="start")
        for layout, edge in itertools.product(("strided", "reversed"), ("end", "start")):
            yield from (_laid_out(trial, layout) for trial in maker.trials([_ROW], edge=edge))


def _in_place(maker: TrialMaker, trial: Trial) -> Iterator[Trial]:
    """With `out` as each input that could serve as it."""
    outs = items_of([maker.subject.reference().configure(*trial.inputs, **trial.attributes).out])
    for (result, out), (place, each) in itertools.product(enumerate(outs), enumerate(trial.flat)):
        if out and is_array(each):
            if out.quant and isinstance(each, Tensor) and each.info.dtype == out.dtype:
                flat = trial.flat
                flat[place] = each = Tensor(each, out.quant)
                trial = attrs.evolve(trial, inputs=trial.regroup(flat))
            if Tensor(each).info == out:
                yield attrs.evolve(trial, out=place, in_place_of=result)


def aliasing(maker: TrialMaker) -> Iterator[Trial]:
    if maker.subject.operator.infer:
        for trial in maker.trials(maker.shapes((3,), _ROW, _MATRIX, (4099,)), 2):
            for aliased in _in_place(maker, trial):
                yield aliased
                if isinstance(aliased.out, int) and aliased.flat[aliased.out].ndim:
                    yield attrs.evolve(aliased, flip_out=True)
                    yield attrs.evolve(aliased, layouts={aliased.out: "strided"})


def windows(maker: TrialMaker) -> Iterator[Trial]:
    operator = maker.subject.operator
    if type(operator.law) is Law:
        return
    shapes = maker.shapes((4,), _ROW, _MATRIX, _CUBE)
    trials = [trial for shape in shapes for trial in maker.trials([shape], 2)]
    if not isinstance(operator, Elementwise):
        trials += map(maker.trial, maker.served(shapes[len(shapes) // 2]))
        for edit in (maker.ties, maker.mixed, functools.partial(_plant, 9, slice(-1, None))):
            trials += maker.trials(shapes[1:] or shapes, edit=edit)
    for trial, parts in zip(trials, itertools.cycle((2, 3, 7))):
        if isinstance(operator.law, Ordered):
            names = trial.names(maker.subject)
            target = names.index(operator.law.target) if operator.law.target in names else None
            if target is None or not is_array(trial.flat[target]):
                continue
            trial = attrs.evolve(trial, out=target)
        yield attrs.evolve(trial, parts=parts)
    if isinstance(operator.law, Independent) and not _has_core_loops(maker):
        # `split` cuts the first axis, but a halo or slices can be wrong on any.
        for shape in maker.shapes((37, 41), (13, 11, 15)):
            for sample in maker.served(shape) if operator.law.halo else maker.in_turn(shape):
                yield maker.trial(sample, parts=2, tiled=True)


def repeatability(maker: TrialMaker) -> Iterator[Trial]:
    subject, large = maker.subject, maker.large_shapes()
    threads = (2, 7, 7) if subject.kernel.backend == "native" else (1, 1)
    yield from maker.trials(maker.shapes(_ROW), threads=(1, 1, 1))
    yield from maker.trials(large[:1], threads=threads)
    if not isinstance(subject.operator, Elementwise):
        yield from maker.trials(large[:1], edit=maker.ties, threads=threads[1:])
        for trial in maker.trials(large[-1:], threads=threads[1:2]):
            yield _laid_out(next(_in_place(maker, trial), trial), "cropped", 0)


def order(maker: TrialMaker) -> Iterator[Trial]:
    """The core cuts a reduction by layout and threads, and its bits must not show that."""
    if isinstance(maker.subject.operator, Reduction):
        for shape in [(3, 70, 5), (130, 200), (2, 700, 3)]:
            for sample in maker.served(shape):
                trial = maker.trial(sample, maker.ties if len(shape) == 2 else None)
                yield attrs.evolve(trial, relaid=("fortran", "reversed"))
        for trial in maker.trials(maker.large_shapes()[-1:], 3, threads=(1, 2, 7)):
            yield attrs.evolve(trial, relaid=("fortran",))


def fusion(maker: TrialMaker) -> Iterator[Trial]:
    """As a step between two others. On a device that costs a build, so one type stands for all."""
    subject, types = maker.subject, maker.subject.kernel.dtypes
    if not isinstance(subject.operator, Elementwise) or subject.kernel.backend == "numpy":
        return
    if subject.on_host or subject.dtype == ("float32" if "float32" in types else types[0]):
        yield from maker.trials(maker.shapes((1031,)), edit=maker.mixed, fused=True, out=None)


def compiled_pass(maker: TrialMaker) -> Iterator[Trial]:
    """A reduction gets whole batches of one run, and of rows side by side."""
    if chains.is_compiled(maker.subject):
        folds = isinstance(maker.subject.operator, Reduction)
        edit = maker.mixed_finite if folds else maker.mixed
        for shape in maker.shapes((4099,), (70, 128)) if folds else maker.shapes((4099,)):
            samples = maker.served(shape)
            sample = samples[min(len(shape), len(samples)) - 1 if folds else len(samples) // 2]
            yield maker.trial(sample, edit, compiled=True, out=None)


def validation(maker: TrialMaker) -> Iterator[Trial]:
    """Samples as they are, valid or not, and with one input's shape spoiled."""
    thin = [] if _has_core_loops(maker) else [*_on_each_axis(maker, 0), *_on_each_axis(maker, 1)]
    for shape in [(), (0,), (3,), *thin]:
        yield from (maker.trial(each, doubtful=True) for each in maker.declared(shape)[:4])
    for shape in maker.shapes((3,), (2, 3)):
        for sample in maker.in_turn(shape, 2):
            for stray in variants.past_the_axes(maker.subject.operator, sample):
                yield maker.trial(stray, doubtful=True)
            for place, each in enumerate(sample.inputs):
                if isinstance(each, Values | Indices):
                    longer = (*each.shape[:-1], sum(each.shape[-1:]) + 2)
                    for spoiled in (longer, (2, *each.shape), each.shape[1:]):
                        yield maker.trial(_reshaped(sample, {place: spoiled}), doubtful=True)


# From the plain to the elaborate, so that the first check to fail names the cause.
CHECKS: dict[str, Callable[[TrialMaker], Iterator[Trial]]] = {
    "lengths": lengths,
    statics.CHECK: shared_state,
    "special values": special,
    "arguments": arguments,
    "layouts": layouts,
    "broadcasting": broadcasting,
    "guard pages": guard_pages,
    "aliasing": aliasing,
    "windows": windows,
    "long runs": long_runs,
    "repeatability": repeatability,
    "order": order,
    "fusion": fusion,
    "compiled pass": compiled_pass,
    "validation": validation,
}
# The reference gives the expected results, so the other checks would compare it with itself.
_FOR_THE_REFERENCE = ("arguments", "layouts", "windows", "validation")


def checks_for(subject: Subject) -> Iterable[str]:
    return _FOR_THE_REFERENCE if subject.kernel == subject.reference().kernel else CHECKS


def trials_of(maker: TrialMaker, check: str) -> Iterator[Trial]:
    maker.restart(check)
    return CHECKS[check](maker)
