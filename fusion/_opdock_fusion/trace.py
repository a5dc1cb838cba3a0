"""Trace: one call's lazy arrays, where their data lives, and computing what is pending."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._plans.describe import choose_device
from opdock._plans.operands import session_among, take
from opdock._select import choices
from opdock._select.catalog import Catalog
from opdock._values import arrays, devices, providers, watched
from opdock._values.backend import Resident, Session
from opdock._values.info import TensorInfo
from opdock._values.overlap import clashes
from opdock._values.tensor import Tensor
from . import _tracer, checks, refusals, running
from ._tracer import Value
from .checks import check as _check
from .graph import Graph, push_views
from .steps import Context, context_for, info_of_value

_KNOWN = {Tensor, TensorInfo, tuple, list, dict, int, float, bool, str, type(None)}


class Absent:
    """In place of the data of a TensorInfo, and of all that is computed from it."""


class Mapped(np.memmap[Any, Any]):
    """The base of a memory map's data in a trace, by which its views are known."""


def is_lazy(value: Any) -> bool:
    return issubclass(type(value), _tracer.Lazy)


def is_array(value: Any) -> bool:
    """Whether it is traced. Other kinds of array have a meaning of their own, and keep it."""
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return value.dtype.kind in "biufc" or value.dtype.isbuiltin == 2
    if kind in _KNOWN:
        return kind is Tensor or kind is TensorInfo
    if arrays.is_dask(value):
        return type(value._meta) is np.ndarray or not value.ndim
    return providers.is_instance(value, "torch", "Tensor") or bool(providers.adapter_for([value]))


def describe(lazy: Any) -> TensorInfo:
    return info_of_value(lazy._value)


def leaf(data: Any, quant: Any = None, what: Any = None) -> Value:
    if isinstance(data, Resident):
        order = 0 if data.dense else _tracer.order_of(data._addresses())
    else:
        order = _tracer.order_of(data) if isinstance(data, np.ndarray) else 0
    return Value(what, (), data.dtype, data.shape, quant, order, data)


class Trace(_tracer.Trace):
    asked: Any = None
    """The call's `device=`."""
    session: Session | None = None
    """Where the arrays on a device live."""
    empty: Callable[..., Any] | None = None
    give: Callable[..., Any] | None = None
    lend: Any = staticmethod(lambda array: array)
    """An adapter sets these three: for new arrays, for results, and for the caller's arrays."""
    dask: Any = None
    log: list[Any] | None = None
    """For `explain`: the programs and hand-overs."""
    strict = has_whole_calls = as_tensors = has_read_numbers = False
    refusal: ValidationError | None = None
    borrowed = 0
    """How many arrays it has captured."""
    elements = 0
    """How many were read or written one by one."""
    _resident: Resident | None = None
    has_torch = has_maps = False
    """Whether PyTorch's tensors are among its arrays, and whether memory maps are."""
    visitors: tuple[Any, ...] = ()
    """The arrays of a device that are on the host for now; see handover.py."""
    checks: tuple[Any, ...] = ()
    check = _check

    def __init__(self, context: Context, **fields: Any) -> None:
        self.use(context)
        self.scope = choices.scope.get()
        for name, value in fields.items():
            setattr(self, name, value)

    def use(self, context: Context) -> None:
        self.context, self.programs = context, context.programs
        self.rules = context.dask_rules if self.dask else context.rules

    def follow_blocks(self) -> None:
        """The function has itself entered or left a block of od.using or od.record."""
        self.compute_all("a block of od.using or od.record starts or ends")
        self.scope, self.locates = choices.scope.get(), self.locates or bool(providers.logs)
        self.plain &= not self.locates
        self.use(context_for(self.registry._planner.catalog, self.context.device))

    def chooses_as(self, registry: Any, op: str | None = None) -> bool:
        """Whether that registry's calls, or those of one operator, can be this trace's own."""
        if registry is self.registry or self.registry is None:
            return True

        def traits(catalog: Catalog) -> Any:
            if op is None:
                return catalog.choices, list(catalog.outcomes.values())
            if (found := catalog.operators.get(op)) is None:
                return None
            rules = [str(each.candidate) for each in catalog.rules[found]]
            return catalog.choices, found.reference, catalog.kernels[found], rules

        return bool(traits(registry._planner.catalog) == traits(self.registry._planner.catalog))

    def attempt(self, action: Callable[[Context], Any]) -> Any:
        """Sets aside each plugin whose hook raises, and goes on without it."""

        def with_plugins(_: Any) -> Any:  # by its own choices, whichever thread asks
            planner = self.registry._usual_planner().under(self.context.catalog.choices)
            self.use(context_for(planner.catalog, self.context.device))
            return action(self.context)

        return self.registry._attempt(with_plugins) if self.registry else action(self.context)

    def value_for(self, array: Any) -> Value:
        """Of an array of any kind that is traced. One on a device draws the call there."""
        if type(array) is np.ndarray:
            return leaf(watched.unlocked(array))
        if type(array) is np.memmap:
            self.has_maps, array = True, array.view(Mapped)
        held = self.lend(array)
        data, quant = (held._data, held._quant) if type(held) is Tensor else (held, None)
        self.as_tensors |= type(array) is Tensor
        if type(data) is TensorInfo:
            self.plain = False
            return Value(None, (), data.storage, data.shape, data.quant, 0, Absent())
        if arrays.is_dask(data):
            self.plain, self.dask = False, providers.adapter_for([data])
            self.locates = True  # its tasks may run in a later block of od.record
            self.use(self.context)
            return leaf(data, take(held).info.quant)
        data = data if type(held) is Tensor else take(held).array
        if isinstance(data, Resident) and data._session is not self.session:
            self.session, self._resident = session_among([self._resident, data]), data
            self.use(context_for(self.context.catalog, choose_device(self.session, self.asked)))
        self.has_torch |= (unlocked := watched.unlocked(data)) is not data
        self.plain &= not (quant or self.session or self.has_torch)
        return leaf(unlocked, quant)

    def adopt(self, array: Any) -> Any:
        lazy = self.lazy(self.value_for(array))
        lazy._origin = array
        return lazy

    def borrow(self, array: Any) -> Any:
        """As `adopt`, for an array that the function captured. A kernel keeps a copy."""
        self.borrowed += 1
        return self.adopt(np.array(array) if self.pure else array)

    def note(self, event: Any) -> None:
        if self.log is not None:
            self.log.append(event)

    def refuse(self, error: ValidationError) -> ValidationError:
        """The call ends with it, even if the function catches it."""
        self.refusal = self.refusal or error
        return error

    def readers_of(self, data: Any) -> list[Value]:
        """The pending values that a write to `data` would change."""
        return [
            value
            for value in self.pending()
            if any(x is data or clashes(x, data, False) for x in _tracer.flatten([value])[-1])
        ]

    def is_on_dask(self, *values: Value) -> bool:
        return bool(self.dask) and any(map(arrays.is_dask, _tracer.flatten(list(values))[-1]))

    def compute(self, roots: list[Value], why: str, outs: Sequence[Any] = ()) -> None:
        """Fills the values with their data. The first ones go into `outs`, or None for new."""
        if self.pure:
            raise refusals.NoDataError(refusals.NO_DATA.format("this line"))
        if self.checks or self.has_whole_calls:
            checks.compute(self, roots, why, outs)
        else:
            self.run_program(roots, why, outs)

    def run_program(self, roots: list[Value], why: str, outs: Sequence[Any]) -> None:
        flat = running.Flat(*_tracer.flatten(roots))
        if self.dask and any(map(arrays.is_dask, flat.data)):
            nodes = Graph(self.context).read(flat.steps, roots, range(len(flat.data)))
            nodes = push_views(self.context, nodes)
            results = self.dask.run_fused_lazily(self.context, nodes, flat.data, self.asked)
        else:
            if providers.logs:  # a program has the lines of the call that it was built for
                lines: Any = tuple(value.line for value, _, _ in flat.steps)
                flat = flat._replace(form=(flat.form, lines), key=(flat.key, lines))
            session = self.session or devices.session_of(self.context.device)
            build = functools.partial(running.build, flat, roots, session, self.plain)
            if self.log is None:
                built = self.context.built.find((flat.key, session)) or self.attempt(build)
            else:  # in a context of its own, so that the steps have this call's lines
                built = self.attempt(
                    lambda context: build(Context(context.catalog, context.device))
                )
                self.log.append((built[0], why, len(outs)))
            if Absent in map(type, flat.data):
                results = [Absent() for _ in roots]
            else:
                results = running.run(built, roots, flat.data, outs, session, self.empty)
        for root, result in zip(roots, results, strict=True):
            root.fill(result)
