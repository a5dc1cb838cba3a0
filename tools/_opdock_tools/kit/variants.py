"""Calls that an operator's declaration allows, and that its samples tend to leave out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from opdock._base.trees import find_within, map_within
from opdock._declare.operator import Attribute, Operator
from opdock._declare.samples import Indices, Sample, Values

_AXIS_NAME = re.compile(r"(\w+_)?(axis|axes|dim|dims)\d?")
_INDEX_TYPES = ("int64", "int32", "uint8")
_MAX_PAIRS = 24


def _with(sample: Sample, **attributes: Any) -> Sample:
    return Sample(*sample.inputs, **sample.attributes | attributes)


def _rank(sample: Sample) -> int:
    return next((len(each.shape) for each in sample.inputs if hasattr(each, "shape")), 0)


def axis_attributes(operator: Operator) -> list[Attribute]:
    """Known by their names. One with `choices` has had them all."""
    return [x for x in operator.attributes if _AXIS_NAME.fullmatch(x.name) and not x.choices]


def _as_axis(attribute: Attribute, sample: Sample, axis: int) -> Sample:
    is_many = isinstance(sample.attributes.get(attribute.name, attribute.default), tuple)
    return _with(sample, **{attribute.name: (axis,) if is_many else axis})


def along(operator: Operator, sample: Sample, axis: int) -> Iterator[Sample]:
    return (_as_axis(each, sample, axis) for each in axis_attributes(operator))


def on_every_axis(operator: Operator, samples: Sequence[Sample]) -> Iterator[Sample]:
    """The typical sample on each axis, counted from either end; and the axes that the other
    samples name, counted from the other end."""
    for axis in range(-_rank(samples[0]), _rank(samples[0])):
        yield from along(operator, samples[0], axis)
    for sample, attribute in itertools.product(samples, axis_attributes(operator)):
        given, rank = sample.attributes.get(attribute.name), _rank(sample)
        if isinstance(given, tuple) or (operator.samples and type(given) is int):
            mirrored = np.where(np.less(given, 0), np.add(given, rank), np.subtract(given, rank))
            value = tuple(mirrored.tolist()) if mirrored.ndim else mirrored.item()
            yield _with(sample, **{attribute.name: value})


def past_the_axes(operator: Operator, sample: Sample) -> Iterator[Sample]:
    for axis in (_rank(sample), -_rank(sample) - 1):
        yield from along(operator, sample, axis)


def with_flags_flipped(operator: Operator, samples: Sequence[Sample]) -> Iterator[Sample]:
    """Those that no sample sets."""
    for each in operator.attributes:
        if isinstance(each.default, bool) and not any(each.name in x.attributes for x in samples):
            yield _with(samples[0], **{each.name: not each.default})


def _changes(operator: Operator, attribute: Attribute) -> list[dict[str, Any]]:
    values = [*attribute.choices, *attribute.examples]
    if not values and isinstance(attribute.default, bool):
        values = [not attribute.default]
    if attribute in axis_attributes(operator):
        values = [(-1,) if isinstance(attribute.default, tuple) else -1]
    return [{attribute.name: each} for each in values if each != attribute.default]


def in_pairs(operator: Operator, sample: Sample) -> Iterator[Sample]:
    """The default samples change one attribute at a time, and these two."""
    changes = [] if operator.samples else [_changes(operator, x) for x in operator.attributes]
    pairs = [
        first | second
        for ours, theirs in itertools.combinations(changes, 2)
        for first, second in itertools.product(ours, theirs)
    ]
    return (_with(sample, **each) for each in pairs[:: len(pairs) // _MAX_PAIRS + 1])


def without_optional_inputs(operator: Operator, samples: Sequence[Sample]) -> Iterator[Sample]:
    """Those that every sample gives."""
    for place, operand in enumerate(operator.inputs):
        given = (place < len(x.inputs) and x.inputs[place] is not None for x in samples)
        if operand.optional and all(given):
            inputs = samples[0].inputs
            yield Sample(*inputs[:place], None, *inputs[place + 1 :], **samples[0].attributes)


def _is_index(item: Any) -> bool:
    return isinstance(item, Indices)


def with_other_index_types(samples: Sequence[Sample]) -> Iterator[Sample]:
    """If all have one type, though an index may have any."""
    used = {each.dtype for sample in samples for each in find_within(sample.inputs, _is_index)}
    for dtype in _INDEX_TYPES if len(used) == 1 else ():
        if dtype not in used:
            yield _retyped(samples[0], dtype)


def _retyped(sample: Sample, dtype: str) -> Sample:
    inputs = map_within(sample.inputs, _is_index, lambda each: attrs.evolve(each, dtype=dtype))
    return Sample(*inputs, **sample.attributes)


def size_of(sample: Sample) -> int:
    """The elements of its largest input."""
    placeholders = find_within(sample.inputs, lambda each: isinstance(each, Values | Indices))
    return max((int(np.prod(each.shape)) for each in placeholders), default=0)
