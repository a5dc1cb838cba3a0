"""Questions about kernels: the call or the names that one is about, and its answer as a table."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opdock._base.errors import ValidationError, errors_about, suggest
from opdock._declare.operator import Operator
from opdock._declare.samples import TYPICAL_SHAPE, Sample
from opdock._plans import describe
from opdock._plans.operands import bind_call
from opdock._plans.planner import Planner
from opdock._select.catalog import Catalog
from opdock._select.choices import Choices
from opdock._select.explanation import Explanation
from opdock._select.selector import Selection
from opdock._values.device import Device
from opdock._values.info import MAX_AXES
from .tables import Table

_HEADINGS = ("", "kernel", "priority", "reason")
_FOOTNOTE = "* serves only some calls; plan.explain() answers for an exact one"


def sample_selection(
    planner: Planner, op: str, dtype: str, device: Device, sample: Sample
) -> Selection:
    """About a sample's call, or a ValidationError. What plugins' rules say is in its notes."""
    catalog, notes = planner.catalog, []
    operator = catalog.operator(op)
    bound = bind_call(operator, sample._described(dtype), sample.attributes)
    call = describe.infer(catalog, operator, planner.read(operator, bound, device)[0])
    try:
        describe.apply_rules(catalog, operator, call)
    except ValidationError as error:
        notes.append(f"The typical call is refused: {error}")
    return Selection(catalog, operator, dtype, device, call, notes=tuple(notes))


def with_attributes(
    operator: Operator, dtype: str, sample: Sample, attributes: Mapping[str, Any]
) -> Sample:
    """The sample's own quantization may be for another output type."""
    kept = {name: each for name, each in sample.attributes.items() if name != "out_quant"}
    return operator.completed(Sample(*sample.inputs, **{**kept, **attributes}), dtype)


def typical_selection(
    planner: Planner,
    op: str,
    dtype: str,
    device: Device,
    attributes: Mapping[str, Any] | None = None,
) -> Selection:
    """About the operator's first sample; if that is refused, about no call in particular."""
    operator = planner.catalog.operator(op)
    if attributes is not None and not isinstance(attributes, Mapping):
        raise ValidationError(f"attributes is a dict by name, but got {attributes!r}.")
    known = [each.name for each in operator.attributes]
    if unknown := [name for name in attributes or () if name not in known]:
        raise ValidationError(f"{op} has no attribute {unknown[0]!r}. {suggest(unknown[0], known)}")
    samples = operator.sample_calls(dtype, TYPICAL_SHAPE) if dtype in operator.dtypes else iter(())
    if attributes and (listed := list(samples)):
        return _first_valid(planner, operator, dtype, device, listed, attributes)
    if sample := next(samples, None):
        with contextlib.suppress(ValidationError):
            return sample_selection(planner, op, dtype, device, sample)
    return Selection(planner.catalog, operator, dtype, device)


def _first_valid(
    planner: Planner,
    operator: Operator,
    dtype: str,
    device: Device,
    samples: Sequence[Sample],
    attributes: Mapping[str, Any],
) -> Selection:
    """Failing that, the first gains axes, since an attribute may name one that no sample has."""
    refusals = []
    deeper = [(samples[0], count) for count in range(1, MAX_AXES)]
    for sample, count in [*((each, 0) for each in samples), *deeper]:
        try:
            with errors_about(operator.name):
                changed = with_attributes(
                    operator, dtype, sample._with_leading_axes(count), attributes
                )
                selection = sample_selection(planner, operator.name, dtype, device, changed)
                if selection.notes and selection.call:
                    describe.apply_rules(planner.catalog, operator, selection.call)  # it raises
                return selection
        except ValidationError as refusal:
            refusals.append(refusal)
    raise refusals[0]


@functools.lru_cache(maxsize=8)
def _names(catalog: Catalog) -> dict[str, str]:
    """Of the plugins and the kernels, by their lower case."""
    kernels = (kernel.name for group in catalog.kernels.values() for kernel in group)
    return {name.lower(): name for name in (*(each.name for each in catalog.outcomes), *kernels)}


def choices_of(catalog: Catalog, prefer: Any, ban: Any) -> Choices:
    """The arguments of od.using. A name that means nothing would otherwise go unnoticed."""
    known = _names(catalog)

    def names(given: Any) -> tuple[str, ...]:
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        items = [] if given is None else [str(given)] if is_one else list(map(str, given))
        for name in (each for each in items if each.lower() not in known):
            alike = (each for each in known.values() if "." in name or "." not in each)
            raise ValidationError(f"using: unknown name {name!r}. {suggest(name, alike)}")
        return tuple(map(str.lower, items))

    choices = Choices(names(prefer), names(ban))
    for name in set(choices.prefer) & set(choices.ban):
        raise ValidationError(f"using: {known[name]} is both preferred and banned. Drop one.")
    return choices


def table_of(explanation: Explanation) -> Table:
    device, verdicts = explanation.device, explanation.verdicts
    model, winner = device.model and f" ({device.model})", explanation.kernel or "no usable kernel"
    rows = (
        (
            "chosen" if each.chosen else "usable" if each.usable else "no",
            each.kernel.name + " *" * each.conditional,
            each.kernel.priority,
            each.reason,
        )
        for each in verdicts
    )
    footnotes = [_FOOTNOTE] if any(each.conditional for each in verdicts) else []
    title = f"{explanation.op} of {explanation.dtype} on {device}{model}: {winner}"
    return Table(title, [_HEADINGS, *rows], [*footnotes, *explanation.notes])
