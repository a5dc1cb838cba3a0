"""Fused: a function under od.fuse."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable
from typing import Any

from opdock._base.errors import Error, ValidationError, errors_about, warn
from opdock._base.trees import find_within, map_within
from opdock._plans.planner import Planner
from opdock._values import arrays
from opdock._values.device import DeviceLike
from opdock._values.tensor import Tensor, unwrap, wrap
from . import arguments, eager, refusals, running
from .arguments import is_array
from .context import context_for
from .dispatch import assign
from .explanation import FusedExplanation
from .plan import FusedPlan, Recording
from .trace import Trace, Value, is_traced
from .traced import Traced

Attempt = Callable[[Callable[[Planner], Any]], Any]


class Fused:
    """Call it as the function, with `out=` and `device=` besides."""

    def __init__(self, function: Callable[..., Any], attempt: Attempt, fuse: Any) -> None:
        if not callable(function):
            raise ValidationError(
                f"fuse takes a function, but got {function!r}. Write @od.fuse above one."
            )
        functools.update_wrapper(self, function, updated=())
        self._function, self._attempt, self._fuse = function, attempt, fuse
        self._name = getattr(function, "__name__", type(function).__name__)
        try:
            self._signature: inspect.Signature | None = inspect.signature(function)
        except ValueError:  # a ufunc, for one
            self._signature = None
        own = self._signature.parameters if self._signature else {}
        self._takes_out, self._takes_device = ("out" not in own), ("device" not in own)

    def options(self, keywords: dict[str, Any]) -> tuple[Any, DeviceLike | None]:
        """Takes `out` and `device` out of `keywords`, unless they are the function's own."""
        out = keywords.pop("out", None) if self._takes_out else None
        return out, keywords.pop("device", None) if self._takes_device else None

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        out, device = self.options(keywords) if keywords else (None, None)
        found = find_within((args, keywords) if keywords else args, is_array)
        if traced := [x for x in found if isinstance(x, Value)]:
            return self._inline(traced[0]._trace, args, keywords, out, device)
        return self._attempt(functools.partial(self._run, args, keywords, found, out, device))

    def _inline(self, trace: Trace, args: Any, keywords: Any, out: Any, device: Any) -> Any:
        """Called from another fused function, whose trace it joins."""
        if device is not None:
            raise ValidationError(
                f"{self._name}: all steps run on one device. Give device= to the outer call."
            )
        copies = arguments.Copies()
        args, keywords = map_within(
            (args, keywords),
            is_array,
            lambda x: trace.copy(trace.lift(x), refusals.WRITE_TO_ARGUMENT),
            copies.note,
        )
        returned = self._function(*args, **keywords)
        with errors_about(self._name):
            arguments.require_unchanged(copies)
        results = find_within(returned, is_traced)
        outs = iter(
            [None] * len(results) if out is None else arguments.listed_outs(out, len(results))
        )
        return map_within(
            returned,
            is_traced,
            lambda x: (
                trace.new_handle(x) if (target := next(outs)) is None else assign(target, x, "no")
            ),
        )

    def _record(
        self,
        planner: Planner,
        args: Any,
        keywords: Any,
        found: list[Any],
        out: Any,
        device: Any,
        plans: bool,
    ) -> Recording:
        outs = () if out is None else out if isinstance(out, tuple) else (out,)
        with errors_about(self._name):
            pairs = list(map(arguments.described, found))
            place = arguments.placement([*[each[1] for each in pairs], *outs], device)
        context = context_for(planner.catalog, place.device)
        compute = _FOR_PLANS if plans else functools.partial(eager.compute, device)
        trace = Trace(context, Traced, compute, plans)
        leaves = itertools.starmap(trace.leaf, pairs)
        copies = arguments.Copies()
        args = map_within(args, is_array, lambda array: next(leaves), copies.note)
        keywords = keywords and map_within(
            keywords, is_array, lambda array: next(leaves), copies.note
        )
        try:
            returned = self._function(*args, **keywords)
            numbers = list(map(trace.number_of, find_within(returned, is_traced)))
        except Error as error:
            refusals.locate(error)
            raise
        finally:
            trace.is_open = False
        if copies or not isinstance(returned, Value):
            with errors_about(self._name):
                arguments.require_unchanged(copies)
                arguments.require_no_hidden_result(returned, trace)
        data, listed = list(trace.data.values()), None
        if trace.captured or out is not None:
            with errors_about(self._name):
                place = arguments.placement([*data, *outs], device) if trace.captured else place
                listed = None if out is None else arguments.listed_outs(out, len(numbers))
            context = context_for(planner.catalog, place.device)
        return Recording(trace, context, place, data, numbers, returned, listed)

    def _run(
        self, args: Any, keywords: Any, found: list[Any], out: Any, device: Any, planner: Planner
    ) -> Any:
        if not found:
            warn(f"{self._name} got no array argument, so nothing is fused. Pass its arrays in.")
        trace, context, place, data, numbers, returned, outs = self._record(
            planner, args, keywords, found, out, device, False
        )
        as_tensors = Tensor in map(type, found)
        with errors_about(self._name):
            if place.adapter and any(
                arrays.is_dask(unwrap(each)) for each in [*data, *(outs or ())]
            ):
                place.adapter.refuse_out(out)
                nodes = running.nodes_of(context, trace.steps, numbers)
                made = place.adapter.run_fused_lazily(context, nodes, data, device)
                results = [
                    wrap(x.kind.quant, array) if as_tensors or x.kind.quant else array
                    for x, array in zip(nodes, made, strict=True)
                ]
            else:
                program = running.remembered_program(context, trace.steps, numbers)
                results = running.run(program, data, outs, place, as_tensors)
        trace.data.clear()  # a traced value that is kept must not keep the arrays
        rest = iter(results)
        return map_within(returned, is_traced, lambda value: next(rest))

    def configure(self, /, *args: Any, **keywords: Any) -> FusedPlan:
        """Trace once and build, for arrays or TensorInfos. The plan runs none of the Python."""
        out, device = self.options(keywords)
        found = find_within((args, keywords), is_array)

        def plan(planner: Planner) -> FusedPlan:
            recording = self._record(planner, args, keywords, found, out, device, True)
            return FusedPlan(self._name, self._signature, self.options, (args, keywords), recording)

        made: FusedPlan = self._attempt(plan)
        return made

    def explain(self, /, *args: Any, **keywords: Any) -> FusedExplanation:
        """The passes of this call, and each step's type and kernel. Prints as tables."""
        return self.configure(*args, **keywords).explain()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        return Fused(types.MethodType(self._function, instance), self._attempt, self._fuse)

    def __reduce__(self) -> Any:
        """By name, as a function. In __main__, which workers cannot import, by what it wraps."""
        module, name = getattr(self, "__module__", None), getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(str(module))
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self and module != "__main__":
            return name
        if found is self and isinstance(self._function, types.FunctionType):
            # Plain pickle looks a function up by its name, which now is this object's.
            self._function.__qualname__ = f"{name}.__wrapped__"
        return self._fuse, (self._function,)

    def __repr__(self) -> str:
        return f"<fused function {self._name}>"


_FOR_PLANS = eager.refuser("configure and explain have none")
