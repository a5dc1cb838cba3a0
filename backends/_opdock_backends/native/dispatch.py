"""The ways into opdock from a caller's code; see dispatcher.c and untraced.c in extension/."""

from __future__ import annotations

import copyreg
import functools
import types
from collections.abc import Callable
from typing import Any

from opdock._declare.kernel import Kernel
from opdock._select.choices import scope_in_use
from opdock._values import providers
from opdock._values.device import Device
from opdock._values.info import Quant
from opdock._values.tensor import Tensor
from . import _runtime

_runtime.declare_classes(Tensor, (Quant, Device, Kernel), scope_in_use, providers.logs)
copyreg.pickle(_runtime.Dispatcher, lambda function: function.__dict__["_restore"])


def new_dispatcher(resolve: Callable[..., Any], sets: int) -> _runtime.Dispatcher:
    return _runtime.Dispatcher(functools.partial(_runtime.in_default_float_mode, resolve), sets)


def _untraced(function: Callable[..., Any]) -> Any:
    """A plain function still, for pickle, inspect and mock."""

    @functools.wraps(function)
    def entry(*args: Any, **keywords: Any) -> Any:
        return _call_untraced(function, *args, **keywords)

    vars(entry)["_torchdynamo_disable"] = True  # the mark of torch.compiler.disable
    return entry


_call_untraced: _runtime.Untraced = _runtime.Untraced(_untraced(print).__code__)


def hide_from_tracers(owner: type) -> None:
    """Have torch.compile step around the class's constructor and its public members."""
    for name, member in list(vars(owner).items()):
        if name.startswith("_") and not name.endswith("__"):
            continue
        if isinstance(member, types.FunctionType):
            setattr(owner, name, _untraced(member))
        elif isinstance(member, classmethod):
            setattr(owner, name, classmethod(_untraced(member.__func__)))
        elif isinstance(member, property) and member.fget:
            setattr(owner, name, property(_untraced(member.fget)))
        elif isinstance(member, functools.cached_property):
            member.func = _untraced(member.func)
