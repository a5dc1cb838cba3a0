"""Fused: a function under od.fuse. The extension serves its usual call, and this file the rest."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, errors_about
from opdock._base.locks import ForkSafeLock
from opdock._base.trees import CONTAINERS, find_within
from opdock._plans.describe import choose_device
from opdock._plans.operands import session_among
from opdock._values import providers
from opdock._values.info import TensorInfo
from opdock._values.overlap import clashes
from opdock._values.tensor import unwrap
from . import _tracer, gate, hooks, refusals, resident, results, writes
from .explanation import FusedExplanation
from .plan import FusedPlan
from .replacing import replace_within
from .steps import context_for
from .trace import Trace, is_array, is_lazy

# The arrays in a list or dict are replaced during a call. Another thread's call could then get a
# Tensor back in the middle, which unlike an array has no arithmetic.
_containers_of_tensors = ForkSafeLock()


class _Bound(functools.partial[Any]):
    """A fused method of one object."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.func, name)
        if name == "__wrapped__":
            return types.MethodType(found, *self.args)
        return functools.partial(found, *self.args) if name == "explain" else found

    def configure(self, /, *args: Any, **keywords: Any) -> FusedPlan:
        return FusedPlan(self.func, args, keywords, self.args)


class _Binding(_tracer.Fused):
    """Apart from Fused, whose methods pay for keeping torch.compile out."""

    _kind: type

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        instance = (owner or type(instance)) if self._kind is classmethod else instance
        return self if instance is None or self._kind is staticmethod else _Bound(self, instance)


class Fused(_Binding):
    """Call it as the function, with `out=` and `device=` besides."""

    _usual: tuple[Any, ...] | None = None
    _is_followed = False

    def __init__(self, function: Any, strict: bool, registry: Any, fuse: Any) -> None:
        self._kind = type(function)
        function = function.__func__ if self._kind in (staticmethod, classmethod) else function
        if not callable(function):
            raise ValidationError(
                f"fuse takes a function, but got {function!r}. Write @od.fuse above one."
            )
        functools.update_wrapper(self, function, updated=())
        self._function, self._strict, self._registry, self._fuse = function, strict, registry, fuse
        self._name = getattr(function, "__name__", type(function).__name__)
        try:
            self._signature: inspect.Signature | None = inspect.signature(function)
        except ValueError:  # a builtin, for one
            self._signature = None
        own = (
            self._signature.parameters if self._signature and type(function) is not np.ufunc else {}
        )
        self._options = [None if name in own else name for name in ("out", "device")]

    def __serve__(self, /, *args: Any, **keywords: Any) -> Any:
        """For the extension. torch.compile steps around special methods, but not private ones."""
        is_usual = self._is_followed and not (keywords or providers.logs or _tracer.current())
        if not (is_usual and (session := resident.session_of(args))):
            return self._call(args, keywords)
        trace, lazies = resident.traced(self._registry, session, args)
        trace.strict = self._strict
        try:
            box = [trace.run(self._function, *lazies)]
            del lazies
            if resident.finish(trace, box):
                return box[0]
        except BaseException as error:
            self._finish(trace, [], None, args, error)
            raise
        return self._finish(trace, box, None, args, None)

    def _call(self, args: Any, keywords: dict[str, Any], log: list[Any] | None = None) -> Any:
        """With a `log`, for a plan: it gets the device, and then all that happens."""
        out, device = (keywords.pop(name or "", None) for name in self._options)
        if outer := _tracer.current():
            if find_within((args, keywords, out), is_lazy) and log is None:
                if outer.chooses_as(self._registry):
                    return self._inline(outer, args, keywords, out, device)
                named = zip(self._options, (out, device), strict=True)
                keywords |= {name: each for name, each in named if name and each is not None}
                reason = refusals.OTHER_REGISTRY.format(self._name)
                return _tracer.hand_over(self, reason, *args, **keywords)
            outer.compute_all(f"{self._name} may write to its inputs")
        containers = [x for x in (*args, *keywords.values()) if isinstance(x, CONTAINERS)]
        inner = (x._origin if is_lazy(x) else x for x in find_within(containers, results.is_result))
        is_shared = not all(isinstance(x, np.ndarray | np.generic | None) for x in inner)
        with _containers_of_tensors if is_shared else contextlib.nullcontext():
            given = args, keywords
            if find_within(given, is_lazy):  # of a call that has ended, or of another thread's
                given = replace_within(given, is_lazy, results.export)
            found = find_within((*given, out), is_array)
            adapter = providers.adapter_for(map(unwrap, found))
            with errors_about(self._name):
                trace = self._new_trace(found, adapter, device, log)
            with adapter.lending(found, trace) if adapter else contextlib.nullcontext():
                return self._run(trace, given, found, out)

    def _new_trace(self, found: list[Any], adapter: Any, asked: Any, log: Any) -> Trace:
        if log is None and TensorInfo in map(type, found):
            raise ValidationError(
                "a TensorInfo has no data to run on. Pass arrays, or use .configure."
            )
        if adapter:
            device = adapter.device_of(found, asked)
        else:
            device = choose_device(session_among(map(unwrap, found)), asked)
        context = context_for(self._registry._planner.catalog, device)
        trace = Trace(context, registry=self._registry, asked=asked, strict=self._strict, log=log)
        trace.locates = log is not None or bool(providers.logs)
        trace.plain = device.is_host and not (self._strict or trace.locates)
        trace.note(device)
        return trace

    def _leave_to_the_extension(self, trace: Trace, arguments: list[Any]) -> None:
        """It then serves the calls that have NumPy arrays, and arguments of these other classes."""
        for each in () if providers.adapter_for(arguments) else arguments:
            if not (is_array(each) or isinstance(each, (*CONTAINERS, np.ndarray))):
                hooks.PLAIN_CLASSES.add(type(each))
        plugins = self._registry, self._registry._current
        tables = trace.context, trace.rules, trace.programs
        self._usual = self._function, *plugins, *tables, *self._options, trace.scope

    def _run(self, trace: Trace, given: Any, found: list[Any], out: Any) -> Any:
        reached = _unseen_arrays(self._function, given[0])
        trace.eager = any(clashes(x, y, False) for x in reached or () for y in found)
        self._is_followed = reached is None
        if trace.plain and reached is None:
            self._leave_to_the_extension(trace, [*given[0], *given[1].values()])
        try:
            with errors_about(self._name):
                list(map(trace.value_for, find_within(out, is_array)))
                args, keywords = replace_within(given, is_array, trace.adopt)
            box = [trace.run(self._function, *args, **keywords)]
        except BaseException as error:
            self._finish(trace, [], None, given, error)
            raise
        del args, keywords
        return self._finish(trace, box, out, given, None)

    def _finish(self, trace: Trace, box: list[Any], out: Any, given: Any, error: Any) -> Any:
        with errors_about(self._name) if not trace.refusal else contextlib.nullcontext():
            return results.finish(trace, box, out, (given, self._function), error)

    def _inline(self, trace: Trace, args: Any, keywords: Any, out: Any, device: Any) -> Any:
        """Called from another fused function, whose trace it joins."""
        if device is not None:
            raise ValidationError(
                f"{self._name}: all steps run on one device. Give device= to the outer call."
            )
        args, was_strict = [trace.borrow(x) if is_array(x) else x for x in args], trace.strict
        trace.strict, trace.plain = was_strict or self._strict, trace.plain and not self._strict
        try:
            returned = trace.run(self._function, *args, **keywords)
        finally:
            trace.strict = was_strict
        returned, outs = (returned, []) if out is None else results.for_outs(trace, returned, out)
        for to, result in [(to, trace.lazy(value)) for to, value in outs]:
            writes.store(to if is_lazy(to) else trace.adopt(to), result)
        return returned

    def configure(self, /, *args: Any, **keywords: Any) -> FusedPlan:
        """A plan for arrays or TensorInfos of these shapes and types. It changes no argument."""
        return FusedPlan(self, args, keywords)

    def explain(self, /, *args: Any, **keywords: Any) -> FusedExplanation:
        """The passes of this call, each step's kernel, and what is handed over. It prints."""
        return FusedPlan(self, args, keywords).explain()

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
        return self._fuse, (self._function, self._strict)

    def __repr__(self) -> str:
        return f"<fused function {self._name}>"


def _unseen_arrays(function: Any, args: Any) -> list[Any] | None:
    """Those that a function with no source reaches by other ways than its arguments, and could
    write to unnoticed. None if there can be none."""
    function = getattr(function, "__func__", function)
    if _tracer.verdict_on(function)[0] != gate.NO_SOURCE:
        return None
    named = map(function.__globals__.get, function.__code__.co_names)
    others = [x for x in args if not (is_array(x) or np.isscalar(x) or type(x) in CONTAINERS)]
    if not (others or function.__closure__ or {*map(type, named)} - {type(None), types.ModuleType}):
        return None
    found: dict[int, Any] = {}
    replace_within((function, others), is_array, lambda x: found.setdefault(id(x), x), True)
    return list(found.values())
