"""FusedPlan: a fused function for arrays of fixed shapes and types, with its passes built."""

from __future__ import annotations

import contextlib
import copy
import functools
from typing import Any

import numpy as np

from opdock._base.errors import SignatureError, ValidationError, errors_about
from opdock._base.trees import find_within, map_within
from opdock._plans.operands import require_same_out
from opdock._select import choices
from opdock._values import arrays, devices, providers
from opdock._values.backend import Resident
from opdock._values.device import Device
from opdock._values.info import TensorInfo
from opdock._values.tensor import Tensor, info_of, unwrap, wrap
from . import results
from .explanation import FusedExplanation, explain
from .trace import describe, is_array, is_lazy


def _info(array: Any) -> TensorInfo:
    if type(array) is TensorInfo:
        return array
    if is_lazy(array):
        return describe(array)
    is_bare = isinstance(array, np.ndarray | np.generic)
    return info_of(array.shape, array.dtype, None) if is_bare else Tensor(array).info


def _spare(value: Any, memo: dict[int, Any]) -> Any:
    """A copy that the function may change, as far as one can be made."""
    if id(value) in memo or type(value) in (object, TensorInfo):
        return memo.get(id(value), value)
    if isinstance(data := unwrap(value), Resident):
        return memo.setdefault(id(value), wrap(value.quant, data._session.clone(data)))
    if providers.adapter_for([value]):
        return memo.setdefault(
            id(value), copy.copy(value) if arrays.is_dask(value) else value.copy()
        )
    base = value.base if type(value) is np.ndarray and is_array(value) else None
    if type(base) is np.ndarray and base.flags.forc and base.size < 4 * value.size:
        memory, offset = _spare(base, memo).ravel("K"), value.ctypes.data - base.ctypes.data
        view = np.ndarray(value.shape, value.dtype, memory, offset, value.strides)
        return memo.setdefault(id(value), view)  # so views of one array still overlap
    if type(value) is tuple:
        return tuple(_spare(each, memo) for each in value)
    with contextlib.suppress(Exception):
        return memo.setdefault(id(value), copy.deepcopy(value, dict(memo)))
    with contextlib.suppress(Exception):  # it holds a lock, say, so its other parts are copied
        value = memo[id(value)] = copy.copy(value)
        items = value if isinstance(value, dict | list) else vars(value)
        for key in items if isinstance(items, dict) else range(len(items)):
            items[key] = _spare(items[key], memo)
    return value


class FusedPlan:
    """Made by a fused function's `configure`. Any thread may run it."""

    def __init__(self, fused: Any, args: Any, keywords: Any, first: tuple[Any, ...] = ()) -> None:
        """`first` has the object of a method."""
        self._fused, self._first, args = fused, first, first + args
        out, device = (keywords.pop(name or "", None) for name in fused._options)
        self._choices = choices.in_force(fused._registry)
        self._expected = self._infos(args, keywords)
        self._usual = None if keywords else self._layouts(args)
        outs = find_within(out, lambda x: isinstance(unwrap(x), Resident))
        device = device or (outs[0].device if outs else None)
        spares, values = _spare((args, tuple(keywords.values())), {})
        log: list[Any] = []
        returned = fused._call(
            spares,
            dict(zip(keywords, values, strict=True), **({"device": device} if device else {})),
            log,
        )
        self.device: Device = log[0]
        self._explain = functools.partial(explain, fused._name, log[1:], self.device)
        self.out = map_within(returned, results.is_result, _info)
        """What the function returns, with a TensorInfo for each array."""
        with errors_about(fused._name):
            for result, to in () if out is None else results.listed(out, self.out):
                require_same_out(result if to is None else _info(to), result)

    def explain(self) -> FusedExplanation:
        return self._explain()

    def __getstate__(self) -> dict[str, Any]:
        """Programs stay in their process, so the explanation is the one of this moment."""
        return vars(self) | {"_explain": functools.partial(copy.copy, self.explain())}

    @staticmethod
    def _layouts(args: Any) -> list[Any]:
        return [
            (x.shape, x.dtype) if type(x) is np.ndarray else np.isscalar(x) or object()
            for x in args
        ]

    def _infos(self, args: Any, keywords: Any) -> dict[Any, list[TensorInfo]]:
        signature = self._fused._signature
        try:
            given = (
                signature.bind(*args, **keywords).arguments
                if signature
                else {**dict(enumerate(args)), **keywords}
            )
        except TypeError as error:
            raise SignatureError(f"{self._fused._name}: {error}.") from None
        found = {
            name: find_within(x, lambda x: is_array(x) or is_lazy(x)) for name, x in given.items()
        }
        return {name: list(map(_info, each)) for name, each in found.items() if each}

    def run(self, /, *args: Any, **keywords: Any) -> Any:
        """Takes the function's arguments, and `out=`."""
        args, fused = self._first + args, self._fused
        if keywords or self._layouts(args) != self._usual:
            given = self._infos(
                args, {k: x for k, x in keywords.items() if k not in fused._options}
            )
            for name in {**self._expected, **given}:
                now, then = (
                    ", ".join(map(str, x.get(name, ["no array"]))) for x in (given, self._expected)
                )
                if now != then:
                    raise ValidationError(
                        f"{fused._name}: {name} is {now}, but this plan is for {then}. "
                        "Configure a plan for it, or call the function itself."
                    )
        if name := fused._options[1]:
            asked = keywords.pop(name, None)
            if asked is not None and devices.find_local(asked) != self.device:
                raise ValidationError(
                    f"{fused._name}: this plan is for {self.device}. Configure one for {asked}."
                )
            if not self.device.is_host:
                keywords[name] = self.device.name
        if choices.in_force(fused._registry) == self._choices:
            return fused(*args, **keywords)
        with choices.Block(fused._registry, self._choices):
            return fused(*args, **keywords)

    def __repr__(self) -> str:
        inputs = ", ".join(str(info) for infos in self._expected.values() for info in infos)
        return f"<Plan {self._fused._name}({inputs}) -> {self.out} on {self.device}>"
