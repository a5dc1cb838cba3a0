"""xarray's variables, with lazy arrays inside."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from .. import handover
from ..replacing import replace_within
from ..trace import Trace, is_lazy
from .ducks import Duck, is_data, is_labelled, leaves, to_lazy, xr

Variable: Any = xr.Variable
DATA: Any = Variable._data
"""The slot itself."""


class Lifted(Variable):  # type: ignore[misc]
    """It keeps its real array until xarray computes, so aligning loads no more of a file."""

    __slots__ = ()

    @property
    def data(self) -> Any:
        data = super().data
        return Duck(data) if is_lazy(data) else Duck(to_lazy(data)) if is_data(data) else data


class LiftedIndex(Lifted):
    """A subclass as IndexVariable is, since that decides which side of a comparison leads."""

    __slots__ = ()


class Pending(Variable):  # type: ignore[misc]
    """Its slot has a lazy array. It has a Variable's layout, so it can become one in place."""

    __slots__ = ()
    shape = property(lambda self: DATA.__get__(self).shape)
    dtype = property(lambda self: DATA.__get__(self).dtype)

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        """xarray makes its new variables with `type(self)`."""
        return Variable(*args, **keywords)

    @property
    def _data(self) -> Any:
        settle(self)
        return DATA.__get__(self)

    @_data.setter
    def _data(self, data: Any) -> None:
        DATA.__set__(self, data)
        self.__class__ = Variable

    def __reduce_ex__(self, protocol: Any) -> Any:
        return settle(self).__reduce_ex__(protocol)


def settle(variable: Any) -> Any:
    if is_lazy(data := DATA.__get__(variable)):
        DATA.__set__(variable, handover.with_its_file(handover.read(data)))
    if type(variable) is Pending:
        variable.__class__ = Variable
    return variable


def variables_of(item: Any) -> Mapping[Hashable, Any]:
    """Those that are no coordinates."""
    if type(item) is xr.Dataset:
        return {name: x for name, x in item._variables.items() if name not in item._coord_names}
    return {None: item.variable if type(item) is xr.DataArray else item}


def settle_all(item: Any) -> Any:
    for variable in variables_of(item).values():
        settle(variable)
    return item


def settle_within(trace: Trace, value: Any) -> None:
    """At the end of a call. A variable that this does not reach settles when it is read."""
    if leaves.pop(trace, None) is not None:
        replace_within(value, is_labelled, settle_all, objects=True)


def is_pending(item: Any) -> bool:
    return is_lazy(item) or (
        is_labelled(item) and Pending in map(type, variables_of(item).values())
    )
