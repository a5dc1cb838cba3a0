"""Timing the registered kernels of an operator against each other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from opdock._base.errors import NoKernelError, describe_exception
from opdock._declare.call import flatten
from opdock._declare.kernel import Kernel
from opdock._plans.planner import Planner
from opdock._values.device import Device
from .timing import Race
from .workload import Workload, best_fit, workloads

_ROUNDS, _BATCH_SECONDS = 5, 0.002
_SLOW_SECONDS = 0.05  # a kernel that takes this long gets one round


@attrs.frozen
class Measurement:
    op: str
    dtype: str
    device: str
    call: str
    elements: int
    """Of the largest operand that the call goes through."""
    kernel: str
    chosen: bool
    """Whether this call gets this kernel unless another is forced."""
    seconds: float | None = None
    noise: float | None = None
    error: str | None = None


def _describe(workload: Workload) -> str:
    call, operator = workload.call, workload.selection.operator
    own_types = {each.name: f"{each.dtype} " for each in operator.inputs if each.dtype}
    inputs = [
        f"{name}={own_types.get(name, '')}{info.shape}" if info else f"{name}=None"
        for name, info in flatten(call.inputs)
    ]
    options = [f"{name}={value!r}" for name, value in call.attributes.items() if value is not None]
    return ", ".join(inputs + options)


def _race(workload: Workload, kernels: list[Kernel], planner: Planner) -> Iterator[Measurement]:
    batches, errors = {}, {}
    for kernel in kernels:
        try:
            batches[kernel] = workload.batch(workload.engine(kernel, planner.tuning))
        except Exception as error:  # anyone's kernel, which must not hide the others
            errors[kernel] = describe_exception(error)
    race = Race(batches, _BATCH_SECONDS)
    for kernel, timing in race.run(1).items():
        if timing.median > _SLOW_SECONDS:
            race.retire(kernel)
    timings, call = race.run(_ROUNDS - 1), workload.call
    try:
        chosen = workload.selection.answer()
    except NoKernelError:
        chosen = None
    subject = call.op, call.dtype, call.device.name, _describe(workload), workload.elements
    for kernel, timing in sorted(timings.items(), key=lambda item: item[1].median):
        yield Measurement(*subject, kernel.name, kernel is chosen, timing.median, timing.noise)
    for kernel, reason in errors.items():
        yield Measurement(*subject, kernel.name, kernel is chosen, error=reason)


def compare(
    planner: Planner, op: str, dtype: str, device: Device, size: int, attributes: Mapping[str, Any]
) -> Iterator[list[Measurement]]:
    """On each sample that is the best fit for some kernel, which the typical one is for most."""
    kernels = planner.catalog.kernels[planner.catalog.operator(op)]
    samples = list(workloads(planner, op, dtype, device, size, attributes))
    needed = {best_fit(kernel, samples) for kernel in kernels}
    while samples:
        workload = samples.pop(0)  # so that its data is freed when it has been timed
        if workload in needed:
            needed.remove(workload)
            workload.check_memory()
            yield list(_race(workload, list(filter(workload.accepts, kernels)), planner))
