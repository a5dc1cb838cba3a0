"""The signature and the docstring of an operator's function."""

from __future__ import annotations

import inspect
from typing import Any

from opdock._declare.operator import Operator

_SHARED_DOC = """\
Types: {dtypes}.

`device` is "gpu", or an item of od.devices() or its name; by default, where the data lives.
`kernel` forces one of od.kernels("{name}"), by name or as a Kernel."""
_OUT_DOC = (
    " `out` receives the result and is\nreturned; it has the exact shape and type, in any layout."
)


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


def document(function: Any, operator: Operator) -> None:
    summary = inspect.cleandoc(operator.doc) or f"The {operator.name} operator."
    shared = _SHARED_DOC.format(dtypes=", ".join(operator.dtypes), name=operator.name)
    function.__doc__ = f"{summary}\n\n{shared}{_OUT_DOC if operator.infer else ''}"
    function.__signature__ = signature_of(operator)
