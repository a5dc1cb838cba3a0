"""Validation: from descriptions of the arguments to a Call with its output and window."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from .._base.errors import Error, PluginError, SignatureError, ValidationError, describe_exception
from .._declare.call import MAX_RESULTS, Call, items_of
from .._declare.laws import Ordered
from .._declare.operator import Operator
from .._select.catalog import Catalog
from .._select.selector import BrokenHookError
from .._values import devices, providers
from .._values.backend import Session
from .._values.device import Device, DeviceLike
from .._values.info import TensorInfo, as_shape
from .operands import require_same_out

MAX_OPERANDS = 48
"""Room for an index array for each axis, and a few values. Every back end takes so many."""


def choose_device(session: Session | None, asked: DeviceLike | None) -> Device:
    """`session` is where the operands on a device live."""
    if session is None:
        return devices.host() if asked is None else devices.find_local(asked)
    device = session.device
    may_mean_it = isinstance(asked, str) and devices.means(asked, device)
    if asked is not None and not may_mean_it and devices.find_local(asked) != device:
        raise ValidationError(
            f"device is {asked}, but the data lives on {device} and never moves unasked. "
            f'Leave device= away, or move the data: .to("{asked}") for a Tensor.'
        )
    return device


def read_attributes(
    operator: Operator, bound: Mapping[str, Any], out: TensorInfo | None
) -> dict[str, Any]:
    found = {}
    for attribute in operator.attributes:
        value = bound.get(attribute.name, attribute.default)
        if value is inspect.Parameter.empty and attribute.from_out and out:
            value = None
        if value is inspect.Parameter.empty:
            raise SignatureError(f"{operator.name}: the attribute {attribute.name} is missing.")
        found[attribute.name] = attribute.accept(value, out)
    return found


def infer(catalog: Catalog, operator: Operator, call: Call) -> Call:
    """The call with its output and its window's shape."""
    if call.dtype not in operator.dtypes:
        values = (each for each in operator.inputs if each.role == "value" and not each.dtype)
        names = [each.name for each in values if call[each.name]]
        # Numbers follow the operand that is cast.
        names = [name for name in names if call[name].ndim] or names[:1]
        remedy = providers.advice.to_one_type(dict.fromkeys(names, call.dtype), operator.dtypes)
        raise ValidationError(f"takes {', '.join(operator.dtypes)}, but got {call.dtype}. {remedy}")
    try:
        made = operator.infer(call) if operator.infer else None
        outs = made if isinstance(made, tuple) else ()
        if operator.infer and not all(isinstance(each, TensorInfo) for each in outs or [made]):
            raise TypeError(f"infer returned {made!r}, not a TensorInfo or a tuple of them")
        if outs and (not 1 < len(outs) <= MAX_RESULTS or isinstance(operator.law, Ordered)):
            raise TypeError(f"a tuple has 2 to {MAX_RESULTS} results, and no Ordered law")
        if len(items_of(call.inputs.values())) > (most := MAX_OPERANDS - (len(outs) or 1)):
            raise ValidationError(f"a call has fewer than {most + 1} input arrays.")
        require_same_out(call.outs or call.out, made)
        (out, *_) = items_of([made])
        fields = call.op, call.dtype, call.inputs, call.attributes, call.device, out
        try:
            shape = operator.law.window_shape(Call(*fields, (), outs))
        except ValueError as error:
            raise ValidationError(f"the inputs' shapes do not fit together: {error}") from None
        return Call(*fields, shape if out and shape is out.shape else as_shape(shape), outs)
    except Error:
        raise
    except Exception as error:
        raise PluginError(
            f"the plugin {catalog.provider(operator.plugin)} failed to infer the output of "
            f"{call.op}: {describe_exception(error)}"
        ) from error


def apply_rules(catalog: Catalog, operator: Operator, call: Call) -> None:
    """Ask every plugin's validation hook."""
    for rule in catalog.rules[operator]:
        try:
            reasons = rule.hook(call=call)
        except ValidationError as error:
            reasons = [str(error)]
        except Exception as error:
            fault = f"opdock_validate failed: {describe_exception(error)}"
            raise BrokenHookError(rule.candidate, fault) from error
        for reason in filter(None, reasons):
            if not isinstance(reason, str):
                fault = f"opdock_validate returns a reason or None, but returned {reason!r}"
                raise BrokenHookError(rule.candidate, fault)
            credit = (
                "" if rule.candidate.name == operator.plugin else f" (a rule of {rule.candidate})"
            )
            raise ValidationError(reason + credit)
