"""Running xarray's own code on copies of its operands whose data is lazy."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from opdock._base.trees import map_within
from ..trace import Trace, is_lazy
from .ducks import Duck, is_duck, is_labelled, xr
from .variables import DATA, Lifted, LiftedIndex, Pending, Variable, settle, variables_of

# An operation computes on the data, rearranges it, or only looks. None of them writes to an array.
COMPUTES, REARRANGES, LOOKS = range(3)


def _is_operand(item: Any) -> bool:
    return is_duck(item) or is_labelled(item)


class Operation:
    """One run of xarray's code on copies of its operands."""

    def __init__(self, trace: Trace, kind: int) -> None:
        self._trace, self._kind = trace, kind
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}

    def run(self, function: Any, given: Any) -> Any:
        args, keywords = map_within(given, lambda x: is_lazy(x) or is_labelled(x), self._lift)
        return map_within(function(*args, **keywords), is_labelled, self._lower)

    def _lift(self, item: Any) -> Any:
        if is_lazy(item):
            return Duck(item)
        if id(item) not in self._copies:
            copy = self._copies[id(item)] = self._copy(item)
            self._originals[id(copy)] = item
        return self._copies[id(item)]

    def _copy(self, item: Any) -> Any:
        if type(item) is xr.DataArray:
            return item._replace(self._lift(item.variable))
        if type(item) is xr.Dataset:
            lifted = {name: self._lift(x) for name, x in variables_of(item).items()}
            return item._replace({**item._variables, **lifted})
        data = DATA.__get__(item)
        if is_lazy(data) and data._trace is not self._trace:
            data = settle(item)._data
        kind = {Variable: Lifted, Pending: Lifted, xr.IndexVariable: LiftedIndex}
        if type(item) not in kind or not (self._kind == COMPUTES or is_lazy(data)):
            return item
        copy = object.__new__(kind[type(item)] if self._kind == COMPUTES else Variable)
        copy._dims, copy._attrs, copy._encoding = item._dims, item._attrs, item._encoding
        copy._data = Duck(data) if is_lazy(data) else data
        return copy

    def _lower(self, item: Any) -> Any:
        if id(item) in self._originals:
            return self._originals[id(item)]
        if is_duck(item):
            return item.lazy
        if self._kind == REARRANGES and type(item) is not xr.DataArray:  # as assign_attrs does
            item._attrs = map_within(item._attrs, _is_operand, self._lower)
        if type(item) is xr.DataArray:
            item._variable = self._lower(item._variable)
            self._lower_all(item._coords, item._coords)
        elif type(item) is xr.Dataset:
            self._lower_all(item._variables, item._coord_names)
        elif is_duck(data := DATA.__get__(item)):
            DATA.__set__(item, np.copy(data.lazy) if np.isscalar(data.lazy) else data.lazy)
            item.__class__ = Pending
        elif isinstance(item, Lifted):
            item.__class__ = Variable
        return item

    def _lower_all(self, variables: dict[Hashable, Any], coordinates: Any) -> None:
        for name, variable in variables.items():
            variables[name] = self._lower(variable)
            if name in coordinates:
                settle(variables[name])
