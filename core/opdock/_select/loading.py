"""Loading one plugin, whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import attrs
import pluggy

from .._base.errors import PluginError, describe_exception, suggest
from .._declare import hooks
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .._values import providers
from .discovery import Candidate

Item = TypeVar("Item")

_HOOKS = [name for name in vars(hooks) if name.startswith("opdock_")]


@attrs.frozen(eq=False)
class Contribution:
    """All that a plugin adds."""

    operators: tuple[Operator, ...]
    kernels: tuple[Kernel, ...]
    references: tuple[Kernel, ...]
    validate: Callable[..., list[Any]] | None
    claims: Mapping[Any, Any]


def load(candidate: Candidate) -> Contribution | str:
    """The plugin's contribution, or why it has none."""
    step = "cannot be imported: "
    try:
        plugin = candidate.load()
        step = ""
        _check_version(plugin)
        # A manager of its own, since one raising hook would lose a shared call for all plugins.
        manager = _manager_for(plugin, candidate.name)
        step = "opdock_operators failed: "
        operators = _collect(manager.hook.opdock_operators(), Operator)
        step = "opdock_kernels failed: "
        kernels = _collect(manager.hook.opdock_kernels(), Kernel)
        step = "opdock_numpy_functions failed: "
        claims = _claims(manager.hook.opdock_numpy_functions())
        step = ""
        return _bind(candidate, operators, kernels, _direct(manager.hook.opdock_validate), claims)
    except (Exception, SystemExit) as error:
        return step + describe_exception(error)


def _direct(hook: pluggy.HookCaller) -> Callable[..., list[Any]] | None:
    """Every new call meets every plugin's rule, and pluggy's loop would take most of that time."""
    implementations = hook.get_hookimpls()
    if len(implementations) != 1:
        return hook if implementations else None
    (only,) = implementations
    plain = only.argnames == ("call",) and not (only.wrapper or only.hookwrapper)
    return (lambda call: [only.function(call)]) if plain else hook


def _check_version(plugin: Any) -> None:
    if not hasattr(plugin, "OPDOCK_API"):
        raise PluginError(
            f"it declares no API version. Add OPDOCK_API = {hooks.API_VERSION} to it."
        )
    wanted, ours = plugin.OPDOCK_API, hooks.API_VERSION
    if type(wanted) is not int or wanted < 1:
        raise PluginError(f"OPDOCK_API is a version such as {ours}, but it has {wanted!r}.")
    if wanted > ours:
        raise PluginError(
            f"it needs version {wanted} of the plugin API, but this opdock has {ours}. "
            "Upgrade opdock."
        )


def _manager_for(plugin: Any, name: str) -> pluggy.PluginManager:
    manager = pluggy.PluginManager("opdock")
    manager.add_hookspecs(hooks)
    manager.register(plugin, name)
    implemented = {
        caller.name: caller
        for caller in manager.get_hookcallers(plugin) or ()
        if caller.get_hookimpls()
    }
    try:
        manager.check_pending()
    except pluggy.PluginValidationError:
        unknown = min(set(implemented) - set(_HOOKS))
        raise PluginError(f"{unknown} is not a hook. {suggest(unknown, _HOOKS)}") from None
    for hook in _HOOKS:
        if hasattr(plugin, hook) and hook not in implemented:
            raise PluginError(f"{hook} is not marked as a hook. Put @hookimpl above it.")
    for stray in sorted(set(dir(plugin)) - set(_HOOKS)):
        if stray.startswith("opdock_") and callable(getattr(plugin, stray)):
            raise PluginError(f"{stray} is not a hook. {suggest(stray, _HOOKS)}")
    if not implemented:
        raise PluginError(f"it implements none of the hooks {', '.join(_HOOKS)}.")
    return manager


def _collect(results: list[Any], kind: type[Item]) -> list[Item]:
    items = []
    for result in results:
        if isinstance(result, kind):
            items.append(result)
        elif isinstance(result, Iterable) and not isinstance(result, str):
            items += _collect(list(result), kind)
        else:
            raise PluginError(f"expected a list of {kind.__name__}, but got {result!r}.")
    return items


def _claims(results: list[Any]) -> dict[Any, Any]:
    claims: dict[Any, Any] = {}
    for result in results:
        if not isinstance(result, Mapping) or not all(
            isinstance(each, str) or callable(each) for pair in result.items() for each in pair
        ):
            raise PluginError(
                'expected a dict such as {np.hypot: "hypot"}, from functions to operators or '
                f"to functions, but got {result!r:.200}."
            )
        for name in (each for each in result if isinstance(each, str)):
            if "." not in name or not all(map(str.isidentifier, name.split("."))):
                raise PluginError(
                    f"it claims {name!r}, which names no function. Give the function's module in "
                    'full and then its name, as in "scipy.special.erf".'
                )
        claims.update(result)
    return claims


def _bind(
    candidate: Candidate,
    operators: list[Operator],
    kernels: list[Kernel],
    validate: Callable[..., list[Any]] | None,
    claims: Mapping[Any, Any],
) -> Contribution:
    def owned(kernel: Kernel) -> Kernel:
        return attrs.evolve(kernel, name=f"{candidate.name}.{kernel.name}", plugin=candidate.name)

    references = list(map(providers.reference_kernel, operators))
    _refuse_repeats([f"the operator {op.name}" for op in operators], "")
    _refuse_repeats(
        [f"the kernel {candidate.name}.{each.name} of {each.op}" for each in kernels + references],
        " Give one of them a name=.",
    )
    return Contribution(
        tuple(attrs.evolve(op, plugin=candidate.name) for op in operators),
        tuple(map(owned, kernels)),
        tuple(map(owned, references)),
        validate,
        claims,
    )


def _refuse_repeats(names: list[str], remedy: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise PluginError(f"it defines {name} twice.{remedy}")
