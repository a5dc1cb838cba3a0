"""The hooks that a plugin may implement. Each is optional."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from .call import Call
from .kernel import Kernel
from .operator import Operator

API_VERSION = 1
"""A plugin sets OPDOCK_API to the version that it was written for. Older ones keep loading."""

hookspec = pluggy.HookspecMarker("opdock")
hookimpl = pluggy.HookimplMarker("opdock")


@hookspec
def opdock_operators() -> Iterable[Operator] | None:
    """Return the operators that the plugin defines. Called once, when it loads."""


@hookspec
def opdock_kernels() -> Iterable[Kernel] | None:
    """Return the plugin's kernels, for its own operators or for others'. Called once."""


@hookspec
def opdock_validate(call: Call) -> str | None:
    """Return why `call` is refused, or None. Raising ValidationError refuses it too.

    It sees the calls of every operator, after the output is inferred, so check `call.op` first.
    It runs once for each plan, and must depend on nothing but the description.
    """


@hookspec
def opdock_numpy_functions() -> Mapping[Any, str | Callable[..., Any]] | None:
    """Return what stands for each NumPy function under od.fuse. Called once.

    That is an operator's name, or a function of traced values. A ufunc's operands arrive in the
    types of NumPy's loop, and its numbers as NumPy scalars of those types if they fit. The
    steps that a function gives are remembered, so it must depend on nothing but its arguments.
    A key may be a dotted name such as "scipy.special.erf", which imports nothing.
    """
