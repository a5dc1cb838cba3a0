"""An operator's declared sample as work to time, on scratch data that belongs to nobody else."""

from __future__ import annotations

import contextlib
import functools
import math
import pickle
import timeit
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from _opdock_backends import limits
from opdock._api.registry import plan_of
from opdock._base.errors import OutOfMemoryError, ValidationError
from opdock._declare.call import Call, items_of
from opdock._declare.kernel import Kernel
from opdock._declare.samples import Sample
from opdock._plans.engine import Engine, Tuning
from opdock._plans.planner import Planner
from opdock._select.selector import Selection
from opdock._values import dtypes
from opdock._values.device import Device
from opdock._values.tensor import Tensor
from opdock._values.window import whole
from .kit import sampling as sampling
from .queries import sample_selection, with_attributes
from .timing import Batch, batch_of


def _check_memory(op: str, size: int, needed: int) -> None:
    if needed > limits.usable_memory():
        raise OutOfMemoryError(
            f"timing {op} on {size:,} elements needs at least {needed:,} bytes, but this process "
            f"has {limits.usable_memory():,}."
        )


class Workload:
    """It needs no data until an engine is run."""

    def __init__(self, sample: Sample, selection: Selection) -> None:
        assert selection.call
        self._sample, self.selection = sample, selection
        self.call: Call = selection.call
        self._infos = items_of(self.call._operands.values())

    @property
    def elements(self) -> int:
        """Of the largest operand that the window cuts: a position may stand for a whole row, and
        a table that is only looked into does not count."""
        parts = self.selection.operator.law.part_slices(self.call, whole(self.call.shape))
        cut = [info for info, part in zip(self._infos, parts, strict=True) if info and part]
        sizes = [info.size for info in cut or self._infos if info]
        return int(max(math.prod(self.call.shape), *sizes))

    def check_memory(self) -> None:
        needed = sum(info.nbytes for info in self._infos if info)
        _check_memory(self.call.op, self.elements, needed)

    def accepts(self, kernel: Kernel) -> bool:
        return not self.selection.obstacle(kernel)

    def suits(self, kernel: Kernel) -> bool:
        """Whether the kernel is meant for such a call, besides being able to run it."""
        return self.accepts(kernel) and not self.selection.deferral(kernel)

    def engine(self, kernel: Kernel, tuning: Tuning) -> Engine:
        return Engine(attrs.evolve(self.selection, forced=kernel.name), tuning)

    def _place(self, operand: Any) -> Any:
        if isinstance(operand, tuple):
            return tuple(map(self._place, operand))
        if self.call.device.name != "cpu" and isinstance(operand, np.ndarray | Tensor):
            return Tensor(operand).to(self.call.device)
        return operand

    @functools.cached_property
    def _inputs(self) -> tuple[Any, ...]:
        self.check_memory()
        drawn = sampling.draw(self._sample, self.call.dtype, np.random.default_rng(0))
        return tuple(map(self._place, drawn))

    def _new_out(self) -> dict[str, Any]:
        zeros = (Tensor(np.zeros(x.shape, x.storage), x.quant) for x in self.call._results)
        outs = self._place(tuple(each if each.quant else each.numpy() for each in zeros))
        return {"out": outs if self.call.outs else outs[0]} if outs else {}

    @functools.cached_property
    def _out(self) -> dict[str, Any]:
        return self._new_out()

    def batch(self, engine: Engine) -> Batch:
        """It has run once, so that whatever the first call builds is not timed."""
        timer = timeit.Timer(functools.partial(plan_of(engine).run, *self._inputs, **self._out))
        on_host = self.call.device.name == "cpu"
        batch = batch_of(timer, (lambda: None) if on_host else self.call.device.synchronize)
        batch(1)
        return batch

    def bits(self, engine: Engine) -> bytes:
        """The engine's result, in a form that is equal for equal bits."""
        result = plan_of(engine).run(*self._inputs, **self._new_out())
        if self.call.out:
            return b"".join(Tensor(each).numpy().tobytes() for each in items_of([result]))
        try:
            return pickle.dumps(result)
        except (pickle.PicklingError, AttributeError, TypeError):
            return repr(result).encode()


def workloads(
    planner: Planner,
    op: str,
    dtype: str,
    device: Device,
    size: int,
    attributes: Mapping[str, Any] | None = None,
) -> Iterator[Workload]:
    """Those of the operator's samples of about `size` elements that are valid on the device."""
    operator = planner.catalog.operator(op)
    _check_memory(op, size, size * dtypes.TABLE[dtype].size)  # a sample may hold real arrays
    rows = math.gcd(size, 1 << (size.bit_length() - 1) // 2)
    for sample in operator.sample_calls(dtype, (rows, size // rows)):
        with contextlib.suppress(ValidationError):
            asked = with_attributes(operator, dtype, sample, attributes) if attributes else sample
            selection = sample_selection(planner, op, dtype, device, asked)
            if not selection.notes:
                yield Workload(asked, selection)


def best_fit(kernel: Kernel, among: Iterable[Workload]) -> Workload | None:
    """The first that suits the kernel, or else the first that it can run."""
    able = None
    for workload in among:
        if workload.suits(kernel):
            return workload
        able = able or (workload if workload.accepts(kernel) else None)
    return able


def subjects(planner: Planner, op: str | None, dtype: str | None) -> dict[str, tuple[str, ...]]:
    """The types of each operator that a command's OP and --dtype leave."""
    catalog = planner.catalog
    operators = list(catalog.operators.values()) if op is None else [catalog.operator(op)]
    if dtype is None:
        return {operator.name: operator.dtypes for operator in operators}
    name = dtypes.canonical(dtype)
    if op is not None and name not in operators[0].dtypes:
        raise ValidationError(f"{op} takes {', '.join(operators[0].dtypes)}, but not {name}.")
    return {operator.name: (name,) for operator in operators if name in operator.dtypes}
