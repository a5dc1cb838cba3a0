"""Validating and configuring against one catalog, with a bounded cache of engines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.errors import NoKernelError, ValidationError, errors_about
from .._base.locks import cached_property
from .._base.memo import Memo
from .._declare.call import Call
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .._select.catalog import Catalog, catalog_of
from .._select.choices import Choices
from .._select.selector import Selection
from .._values import devices, providers
from .._values.device import Device
from . import describe
from .engine import Engine, Tuning
from .operands import Operands, gather, typed

_CACHED_ENGINES, _CACHED_CHOICES = 256, 16  # in each of a memo's two generations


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
        self._variants: Memo[Planner] = Memo(_CACHED_CHOICES)

    def under(self, choices: Choices) -> Planner:
        if choices == self.catalog.choices:
            return self
        known = self.catalog.outcomes, self.catalog.admitted
        return self._variants.get(choices, lambda: Planner(catalog_of(*known, choices)))

    @cached_property
    def tuning(self) -> Tuning:
        return providers.read_tuning()

    def read(
        self, operator: Operator, bound: Mapping[str, Any], device: Device | None = None
    ) -> tuple[Call, Operands]:
        operands = gather(operator, bound)
        out = operands.out.info if operands.out else None
        outs: Any = tuple([each and each.info for each in operands.outs])
        attributes = describe.read_attributes(operator, bound, out)
        device = device or describe.choose_device(operands.session(), bound.get("device"))
        fields = operator.name, operands.dtype, operands.infos(), attributes, device
        return Call(*fields, out, (), outs), operands

    def _selection(
        self, operator: Operator, call: Call, forced: str | None, probe: bool = True
    ) -> Selection:
        call = describe.infer(self.catalog, operator, call)
        describe.apply_rules(self.catalog, operator, call)
        return Selection(self.catalog, operator, call.dtype, call.device, call, forced, probe)

    def validate(self, operator: Operator, bound: Mapping[str, Any]) -> None:
        with errors_about(operator.name):
            call, _ = self.read(operator, bound)
            # Unless a kernel is forced, the reference serves whether or not the compiler works.
            forced = _forced_name(call.op, bound.get("kernel"))
            kernel = self._selection(operator, call, forced, probe=bool(forced)).answer()
            devices.backend_named(kernel.backend).check_settings()

    def configure(self, operator: Operator, bound: Mapping[str, Any]) -> tuple[Engine, Operands]:
        with errors_about(operator.name):
            call, operands = self.read(operator, bound)
            forced = _forced_name(call.op, bound.get("kernel"))

            def make() -> Engine:
                return Engine(self._selection(operator, call, forced), self.tuning)

            try:
                attributes = typed(tuple(call.attributes.values()))
                operand_infos = *call.inputs.values(), call.out, call.outs
                key = operator, operand_infos, attributes, call.device, forced
                hash(key)
            except (TypeError, ValueError):
                return make(), operands
            return self._engines.get(key, make), operands

    def configure_on(self, operator: Operator, bound: Mapping[str, Any], device: Device) -> Engine:
        """For descriptions, on a device that may come from a profile. Nothing is remembered."""
        call, _ = self.read(operator, bound, device)
        return Engine(
            self._selection(operator, call, _forced_name(call.op, bound.get("kernel"))), self.tuning
        )
