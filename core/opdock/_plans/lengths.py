"""Finding out whether plugins look at a call's lengths, by showing them one that has none."""

from __future__ import annotations

from typing import Any, NoReturn

from .._declare.call import Call, map_items
from .._values.info import TensorInfo


class Needed(BaseException):
    """No Exception, so that no plugin catches it, and none is blamed for it."""


def _needed(self: Any) -> NoReturn:
    raise Needed


_HIDDEN: Any = property(_needed, lambda self, value: None)


class _Info(TensorInfo):
    shape, ndim = _HIDDEN, 0

    def __eq__(self, other: object) -> NoReturn:
        raise Needed

    __hash__ = _needed


class _Call(Call):
    shape = _HIDDEN


def hidden_in(call: Call) -> Call:
    def hide(info: TensorInfo) -> TensorInfo:
        hidden = object.__new__(_Info)
        for name in ("dtype", "quant", "ndim"):
            object.__setattr__(hidden, name, getattr(info, name))
        return hidden

    inputs, out = map_items(call.inputs, hide), call.out and hide(call.out)
    outs = tuple(map(hide, call.outs))
    return _Call(call.op, call.dtype, inputs, call.attributes, call.device, out, (), outs)
