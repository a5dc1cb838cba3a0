"""Validating and configuring against one catalog, with a bounded cache of engines."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.errors import NoKernelError, ValidationError, errors_about, suggest
from .._base.locks import cached_property
from .._base.memo import Memo
from .._declare.call import Call
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .._declare.samples import TYPICAL_SHAPE, Sample
from .._select.catalog import Catalog
from .._select.selector import Selection
from .._values import devices, providers
from .._values.device import Device
from .._values.info import MAX_AXES
from . import describe
from .engine import Engine, Tuning
from .operands import Operands, bind_call, gather, typed

_CACHED_ENGINES = 256  # in each of the memo's two generations


def _forced_name(op: str, kernel: Any) -> str | None:
    if isinstance(kernel, Kernel):
        if kernel.op != op:
            raise NoKernelError(
                f"{op}: the kernel {kernel.name} that was passed is for {kernel.op}."
            )
        return kernel.name
    if kernel is not None and not isinstance(kernel, str):
        raise ValidationError(f"kernel is a Kernel or its name, but got {kernel!r}.")
    return kernel


class Planner:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._engines: Memo[Engine] = Memo(_CACHED_ENGINES)

    @cached_property
    def tuning(self) -> Tuning:
        return providers.read_tuning()

    def _read(
        self, operator: Operator, bound: Mapping[str, Any], device: Device | None = None
    ) -> tuple[Call, Operands]:
        operands = gather(operator, bound)
        out = operands.out.info if operands.out else None
        attributes = describe.read_attributes(operator, bound, out)
        device = device or describe.choose_device(operands.session(), bound.get("device"))
        return Call(
            operator.name, operands.dtype, operands.infos(), attributes, device, out
        ), operands

    def _selection(
        self, operator: Operator, call: Call, forced: str | None, probe: bool = True
    ) -> Selection:
        call = describe.infer(self.catalog, operator, call)
        describe.apply_rules(self.catalog, operator, call)
        return Selection(self.catalog, operator, call.dtype, call.device, call, forced, probe)

    def validate(self, operator: Operator, bound: Mapping[str, Any]) -> None:
        with errors_about(operator.name):
            call, _ = self._read(operator, bound)
            # Unless a kernel is forced, the reference serves whether or not the compiler works.
            forced = _forced_name(call.op, bound.get("kernel"))
            kernel = self._selection(operator, call, forced, probe=bool(forced)).answer()
            devices.backend_named(kernel.backend).check_settings()

    def configure(self, operator: Operator, bound: Mapping[str, Any]) -> tuple[Engine, Operands]:
        with errors_about(operator.name):
            call, operands = self._read(operator, bound)
            forced = _forced_name(call.op, bound.get("kernel"))

            def make() -> Engine:
                return Engine(self._selection(operator, call, forced), self.tuning)

            try:
                attributes = typed(tuple(call.attributes.values()))
                key = (operator, *call.inputs.values(), call.out, attributes, call.device, forced)
                hash(key)
            except (TypeError, ValueError):
                return make(), operands
            return self._engines.get(key, make), operands

    def configure_on(self, operator: Operator, bound: Mapping[str, Any], device: Device) -> Engine:
        """For descriptions, on a device that may come from a profile. Nothing is remembered."""
        call, _ = self._read(operator, bound, device)
        return Engine(
            self._selection(operator, call, _forced_name(call.op, bound.get("kernel"))), self.tuning
        )

    def sample_selection(self, op: str, dtype: str, device: Device, sample: Sample) -> Selection:
        """About a sample's call, or a ValidationError. What plugins' rules say is in its notes."""
        operator = self.catalog.operator(op)
        bound = bind_call(operator, sample._described(dtype), sample.attributes)
        call = describe.infer(self.catalog, operator, self._read(operator, bound, device)[0])
        return Selection(
            self.catalog, operator, dtype, device, call, notes=self._refusals(operator, call)
        )

    def typical_selection(
        self, op: str, dtype: str, device: Device, attributes: Mapping[str, Any] | None = None
    ) -> Selection:
        """About the operator's first sample; if that is refused, about no call in particular.

        With `attributes`, about the first sample that is valid with them. Failing that, the first
        gains axes until it is, since an attribute may name one that no sample has.
        """
        operator = self.catalog.operator(op)
        samples = operator.sample_calls(dtype, TYPICAL_SHAPE) if dtype in operator.dtypes else ()
        if attributes is not None and not isinstance(attributes, Mapping):
            raise ValidationError(f"attributes is a dict by name, but got {attributes!r}.")
        if attributes:
            return self._with_attributes(operator, dtype, device, samples, attributes)
        if sample := next(iter(samples), None):
            with contextlib.suppress(ValidationError):
                return self.sample_selection(op, dtype, device, sample)
        return Selection(self.catalog, operator, dtype, device)

    def _with_attributes(
        self,
        operator: Operator,
        dtype: str,
        device: Device,
        samples: Iterable[Sample],
        attributes: Mapping[str, Any],
    ) -> Selection:
        known = [each.name for each in operator.attributes]
        if unknown := [name for name in attributes if name not in known]:
            hint = suggest(unknown[0], known)
            raise ValidationError(f"{operator.name} has no attribute {unknown[0]!r}. {hint}")
        refusals = []
        samples = list(samples)
        deeper = [(first, count) for first in samples[:1] for count in range(1, MAX_AXES)]
        for sample, count in [*((each, 0) for each in samples), *deeper]:
            # The sample's own quantization may be for another output type.
            kept = {name: each for name, each in sample.attributes.items() if name != "out_quant"}
            try:
                with errors_about(operator.name):
                    changed = Sample(*sample.inputs, **{**kept, **attributes})
                    changed = operator.completed(changed._with_leading_axes(count), dtype)
                    selection = self.sample_selection(operator.name, dtype, device, changed)
                    if selection.notes and selection.call:
                        describe.apply_rules(self.catalog, operator, selection.call)  # it raises
                    return selection
            except ValidationError as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        return Selection(self.catalog, operator, dtype, device)

    def _refusals(self, operator: Operator, call: Call) -> tuple[str, ...]:
        try:
            describe.apply_rules(self.catalog, operator, call)
        except ValidationError as error:
            return (f"The typical call is refused: {error}",)
        return ()
