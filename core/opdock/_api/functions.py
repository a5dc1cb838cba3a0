"""The functions of `ops`: one C callable for each operator, with its signature and docstring."""

from __future__ import annotations

import copyreg
import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import _runtime
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .._plans.route import name_inputs
from .._values.device import Device
from .._values.info import Quant
from .._values.tensor import Tensor

_ROUTE_SETS = 128

_SHARED_DOC = """\
Types: {dtypes}.

`device` is "cpu", "gpu", "opencl", "opencl:N" or an item of od.devices(); by default, where the
data lives. `kernel` forces one of od.kernels("{name}"), by name or as a Kernel."""
_OUT_DOC = (
    " `out` receives the result and is\nreturned; it has the exact shape and type, in any layout."
)

_runtime.declare_classes(Tensor, (Quant, Device, Kernel))
copyreg.pickle(_runtime.Dispatcher, lambda function: function.__dict__["_restore"])


def signature_of(operator: Operator) -> inspect.Signature:
    def option(name: str, default: Any = None) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)

    inputs: list[inspect.Parameter] = []
    for operand in reversed(operator.inputs):
        omissible = operand.optional and all(later.default is None for later in inputs)
        default = None if omissible else inspect.Parameter.empty
        inputs.insert(
            0,
            inspect.Parameter(
                operand.name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default
            ),
        )
    for each in operator.attributes:
        if each.positional:
            may_be_absent = each.from_out or inputs[-1].default is not inspect.Parameter.empty
            default = (
                None if may_be_absent and each.default is inspect.Parameter.empty else each.default
            )
            inputs.append(inputs[0].replace(name=each.name, default=default))
    named = [each for each in operator.attributes if not each.positional]
    own = [option(each.name, each.default) for each in named if not each.from_out]
    of_out = [option(each.name, each.default) for each in named if each.from_out]
    out = [option("out")] if operator.infer else []
    return inspect.Signature([*inputs, *own, *out, *of_out, option("device"), option("kernel")])


def new_function(name: str, resolve: Callable[..., tuple[Any, Any]]) -> _runtime.Dispatcher:
    """`resolve(name, ...)` serves each call that the function has no route for."""
    function = _runtime.Dispatcher(
        functools.partial(_runtime.in_default_float_mode, resolve, name), _ROUTE_SETS
    )
    function.__name__ = function.__qualname__ = name
    function.__module__ = "opdock.ops"
    function.__dict__["_restore"] = name  # pickles as the global opdock.ops.NAME
    return function


def document(function: _runtime.Dispatcher, operator: Operator) -> None:
    summary = inspect.cleandoc(operator.doc) or f"The {operator.name} operator."
    shared = _SHARED_DOC.format(dtypes=", ".join(operator.dtypes), name=operator.name)
    function.__doc__ = f"{summary}\n\n{shared}{_OUT_DOC if operator.infer else ''}"
    function.__signature__ = signature_of(operator)
    name_inputs(function, operator)
