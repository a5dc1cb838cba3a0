"""Registry: a set of plugins, and every call that depends on them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from operator import methodcaller
from os import PathLike
from types import ModuleType
from typing import Any, Protocol, TypeAlias, TypeVar, overload

import attrs

from .._base import settings
from .._base.errors import Error, PluginError, UnknownOperatorError, errors_about
from .._base.locks import ForkSafeLock
from .._declare.call import items_of
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .._plans.engine import Engine
from .._plans.operands import Operands, adapter_for, bind_call
from .._plans.plan import Plan
from .._plans.planner import Planner
from .._plans.route import Dispatcher, Route, find_route, name_inputs, new_function
from .._select import choices
from .._select.catalog import Plugin
from .._select.explanation import Explanation
from .._select.plugin_set import PluginSet
from .._select.selector import BrokenHookError, Selection
from .._values import devices as device_names
from .._values import dtypes, providers
from .._values.device import HOST, Device, DeviceLike
from .._values.dtypes import DTypeLike

Result = TypeVar("Result")
ProfileLike: TypeAlias = str | PathLike[str]


@attrs.frozen
class Status:
    """True if a call is valid; otherwise `reason` says why not."""

    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


class FusedFunction(Protocol):
    """A function under `fuse`. Call it as the function, with `out=` and `device=` besides."""

    __wrapped__: Callable[..., Any]

    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def configure(self, /, *args: Any, **keywords: Any) -> Any:
        """A plan, for arrays or TensorInfos."""

    def explain(self, /, *args: Any, **keywords: Any) -> Any:
        """The passes of this call, and each step's type and kernel."""


def _find_device(device: DeviceLike, profile: ProfileLike | None) -> Device:
    return device_names.find(device, None if profile is None else providers.read_profile(profile))


def _typical(planner: Planner, *subject: Any) -> Selection:
    selection: Selection = providers.queries().typical_selection(planner, *subject)
    return selection


class Registry:
    """The installed plugins, loaded at first use, apart from every other registry's.

    The functions of `opdock` are the methods of one default registry. `lock` is a file from
    `opdock lock`, which is checked at once; the default is OPDOCK_LOCK, at first use.
    """

    def __init__(self, lock: PathLike[str] | str | None = None) -> None:
        self._lock = ForkSafeLock(delays_fork=True)
        self._plugins = None if lock is None else PluginSet(providers.read_lock(lock))
        self._current: Planner | None = None
        self._loading = False
        self._functions: dict[str, Dispatcher] = {}
        self.ops: Any = ModuleType("opdock.ops", "The operators, each as a function.")
        self._serve(self.ops)
        if self._plugins:
            self._usual_planner()

    def _serve(self, module: ModuleType) -> None:
        """Make `module` this registry's `ops`."""
        self.ops = module
        vars(module).update(
            __getattr__=self._function, __dir__=lambda: list(self._planner.catalog.operators)
        )

    def _function(self, name: str) -> Any:
        if name == "__all__":
            return dir(self.ops)
        if name.startswith("_"):  # tools probe modules for such names, which must load no plugin
            raise UnknownOperatorError(f"opdock.ops has no attribute {name!r}.")
        with self._lock:
            operator = self._usual_planner().catalog.operator(name)
            if name not in self._functions:
                self._functions[name] = new_function(name, self._call)
            providers.document(self._functions[name], operator)
            name_inputs(self._functions[name], operator)
            setattr(self.ops, name, self._functions[name])
            return self._functions[name]

    def _usual_planner(self) -> Planner:
        return self._current or self._change(lambda plugins: None, only_first=True)

    @property
    def _planner(self) -> Planner:
        planner = self._current or self._usual_planner()
        return planner.under(choices.in_force(self)) if choices.scope.get() else planner

    def _change(self, edit: Callable[[PluginSet], None], only_first: bool = False) -> Planner:
        """Edit the set of plugins, and drop every plan and route that the old set gave."""
        with self._lock:
            if only_first and self._current:
                return self._current
            if self._loading:
                raise PluginError("a plugin cannot use the registry while the registry loads it.")
            try:
                self._loading = True
                path = None if self._plugins else settings.text("OPDOCK_LOCK")
                lock = providers.read_lock(path) if path else None
                plugins = self._plugins.draft() if self._plugins else PluginSet(lock)
                edit(plugins)
                planner = Planner(plugins.catalog())
            finally:
                self._loading = False
            self._current = None  # after Ctrl-C in what follows, the next use starts over
            for name, function in self._functions.items():
                if operator := planner.catalog.operators.get(name):
                    providers.document(function, operator)  # a caller may hold on to it
                    name_inputs(function, operator)
                function._forget()
                vars(self.ops).pop(name, None)
            self._plugins, self._current = plugins, planner
        plugins.report(planner.catalog)
        return planner

    def _attempt(self, action: Callable[[Planner], Result]) -> Result:
        """Set aside each plugin whose hook raises, and go on without it."""
        broken = None
        while True:
            try:
                return providers.in_default_float_mode(action, self._planner)
            except BrokenHookError as error:
                broken = error
                self._change(methodcaller("set_aside", error.candidate, error.reason))
            except UnknownOperatorError:
                if broken:
                    raise PluginError(str(broken)) from broken.__cause__
                raise

    def _call(self, op: str, /, *args: Any, **keywords: Any) -> tuple[Any, Route | None]:
        for value in items_of((*args, *keywords.values())):
            first = value[0] if type(value) is list and value else value
            if isinstance(first, providers.TracedBase):
                return first._call_operator(self, op, args, keywords), None
        bound = bind_call(self._planner.catalog.operator(op), args, keywords)
        if adapter := adapter_for(bound):
            with errors_about(op):
                return adapter.run(lambda arguments: self._engine(op, arguments)[0], bound), None
        engine, operands = self._engine(op, bound)
        result, catalog = engine.run(operands, bound), self._usual_planner().catalog
        if engine.operator is not catalog.operators.get(op):  # a key goes by the usual one's inputs
            return result, None
        return result, find_route(engine, operands, bound, resizes=True)

    def _engine(self, op: str, bound: Mapping[str, Any]) -> tuple[Engine, Operands]:
        return self._attempt(lambda planner: planner.configure(planner.catalog.operator(op), bound))

    def validate(self, op: str, /, *inputs: Any, **options: Any) -> Status:
        """Whether `configure` would accept these arguments. Needs no data, and builds nothing."""

        def check(planner: Planner) -> None:
            operator = planner.catalog.operator(op)
            planner.validate(operator, bind_call(operator, inputs, options))

        try:
            self._attempt(check)
        except Error as error:
            return Status(str(error))
        return Status()

    def configure(self, op: str, /, *inputs: Any, **options: Any) -> Plan:
        """Validate, infer the output, select a kernel and build it, once.

        Takes arrays or TensorInfos, the operator's attributes, `out`, `device` and `kernel`.
        """
        bound = bind_call(self._planner.catalog.operator(op), inputs, options)
        engine, _ = self._engine(op, bound)
        providers.in_default_float_mode(lambda: engine.executor.prepare())
        return plan_of(engine)

    @overload
    def fuse(self, function: Callable[..., Any], *, strict: bool = False) -> FusedFunction: ...
    @overload
    def fuse(self, *, strict: bool = False) -> Callable[[Callable[..., Any]], FusedFunction]: ...
    def fuse(self, function: Any = ..., *, strict: bool = False) -> Any:
        """A decorator: the NumPy function runs on opdock's kernels, in as few passes as it can.

        What has no kernel is handed over to NumPy, or with `strict` refused. The result takes
        `out=` and `device=` too, and has `.explain(...)` and `.configure(...)`.
        """
        if function is ...:
            return functools.partial(self.fuse, strict=strict)
        return providers.fuse(function, strict, self, _fuse_by_default)

    def devices(self, profile: ProfileLike | None = None) -> list[Device]:
        """The CPU and every other device; or those in a file from `opdock devices --json`."""
        return device_names.local_devices() if profile is None else providers.read_profile(profile)

    def plugins(self) -> list[Plugin]:
        """Every plugin that was found, and what became of it."""
        return sorted(self._planner.catalog.outcomes.values(), key=lambda plugin: plugin.name)

    def _rehearse(self) -> None:
        """Plan each operator's typical call, which sets aside the plugins whose hooks raise."""
        for operator in self.operators():
            with contextlib.suppress(Error):
                self.which(operator.name, operator.dtypes[0])

    def operators(self) -> list[Operator]:
        """The operators of the loaded plugins, by name."""
        return list(self._planner.catalog.operators.values())

    def kernels(
        self,
        op: str | None = None,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> list[Kernel]:
        """The registered kernels, best first. With a device, only those that it can run."""
        catalog = self._planner.catalog
        name = None if dtype is None else dtypes.canonical(dtype)
        target = None if device is None else device_names.find(device)
        found = []
        for operator in catalog.operators.values() if op is None else [catalog.operator(op)]:
            selection = target and Selection(catalog, operator, name, target)
            for kernel in catalog.by_preference(operator):
                serves = name is None or (name in kernel.dtypes and name in operator.dtypes)
                if serves and not (selection and selection.obstacle(kernel)):
                    found.append(self._described(kernel, name, target))
        return found

    def _described(self, kernel: Kernel, dtype: str | None, device: Device | None) -> Kernel:
        if not (device and kernel._composer):
            return kernel
        subject = kernel.op, dtype or kernel.dtypes[0], device
        return self._attempt(lambda planner: _typical(planner, *subject).described(kernel))

    def which(
        self,
        op: str,
        dtype: DTypeLike,
        device: DeviceLike = HOST,
        *,
        profile: ProfileLike | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> Kernel:
        """The kernel for the operator's typical call: large, with default or given attributes."""
        subject = op, dtypes.canonical(dtype), _find_device(device, profile), attributes
        return self._attempt(lambda planner: _typical(planner, *subject).answer())

    def explain(
        self,
        op: str,
        dtype: DTypeLike,
        device: DeviceLike = HOST,
        *,
        profile: ProfileLike | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> Explanation:
        """Why each kernel wins or loses the operator's typical call. Prints as a table."""
        subject = op, dtypes.canonical(dtype), _find_device(device, profile), attributes
        return self._attempt(lambda planner: _typical(planner, *subject).explain())

    def using(
        self, prefer: Iterable[str | Kernel] = (), ban: Iterable[str | Kernel] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """A block in which these plugins or kernels come first, or never run.

        It holds in this thread or task alone. An inner block's preferences lead, and bans add up.
        """
        catalog = self._usual_planner().catalog
        return choices.Block(self, providers.queries().choices_of(catalog, prefer, ban), True)

    def register(self, plugin: Any, name: str | None = None) -> None:
        """Add a module or an object with hooks. A broken or clashing one raises PluginError."""
        self._change(lambda plugins: plugins.add(plugin, name))

    def unregister(self, name: str) -> None:
        """Remove a plugin, and bring back what it shadowed or outranked."""
        self._change(lambda plugins: plugins.remove(name))


default = Registry()


def plan_of(engine: Engine) -> Plan:
    return Plan(engine, _configure_by_names)


def _configure_by_names(op: str, keywords: Mapping[str, Any], *chosen: Any) -> Plan:
    """Unpickles a plan, with the choices that it was made under."""
    with choices.Block(default, choices.Choices(*chosen)):
        return default.configure(op, **keywords)


def _fuse_by_default(function: Callable[..., Any], strict: bool = False) -> FusedFunction:
    """Unpickles a fused function."""
    return default.fuse(function, strict=strict)
