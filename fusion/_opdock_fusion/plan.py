"""FusedPlan: one trace of a fused function, built."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from opdock._base.errors import SignatureError, ValidationError, errors_about
from opdock._base.trees import find_within, map_within
from opdock._plans.operands import require_same_out, typed
from opdock._values import arrays, devices
from opdock._values.device import Device
from opdock._values.tensor import Tensor, unwrap
from . import arguments, running
from .arguments import Placement, is_array
from .context import Context
from .explanation import FusedExplanation, explain
from .snapshots import frozen, snapshots
from .steps import Kind
from .trace import Trace, is_traced


class Recording(NamedTuple):
    trace: Trace
    context: Context
    place: Placement
    data: list[Any]
    results: list[int]
    returned: Any
    outs: list[Any] | None


@attrs.frozen(repr=False)
class _Place:
    """Stands for an array in a plan's arguments or results."""

    number: int

    def __repr__(self) -> str:
        return "<array>"


def _is_place(value: Any) -> bool:
    return type(value) is _Place


def _equal(given: Any, expected: Any) -> bool:
    if isinstance(expected, float | np.floating) and expected != expected:
        return type(given) is type(expected) and bool(given != given)
    try:
        return not find_within((given, expected), is_array) and typed(given) == typed(expected)
    except ValueError:  # an object that compares the arrays it holds
        return False


def _skeleton(value: Any, wanted: Callable[[Any], bool]) -> Any:
    numbers = iter(range(len(find_within(value, wanted))))
    return map_within(value, wanted, lambda array: _Place(next(numbers)))


class FusedPlan:
    """Made by a fused function's `configure`. Any thread may run it."""

    def __init__(
        self,
        name: str,
        signature: inspect.Signature | None,
        options: Callable[[dict[str, Any]], tuple[Any, Any]],
        given: tuple[tuple[Any, ...], dict[str, Any]],
        recording: Recording,
    ) -> None:
        trace, context, place, data, results, returned, outs = recording
        self._name, self._signature, self._options = name, signature, options
        self._device = place.device
        args, keywords = frozen(_skeleton(given, is_array))
        count = len(find_within((args, keywords), _is_place))
        self._kinds: list[Kind] = [step[0].out for step in trace.steps[:count]]
        self._expected, self._constants = self._by_name(args, keywords), data[count:]
        self._snapshots = snapshots(given)
        self._returned = frozen(_skeleton(returned, is_traced))
        with errors_about(name):
            self._program = running.program_of(context, trace.steps, results, trace.lines)
            self._session = place.session or devices.session_of(place.device)
            self._program.prepare(self._session)
            for out, node in zip(outs or (), self._program.results, strict=False):
                if out is not None:
                    require_same_out(arguments.described(out)[0].info, node.kind.info)
        # The usual call: NumPy arrays and other arguments by position, for plain results.
        flat = not keywords and all(_is_place(x) or not find_within(x, _is_place) for x in args)
        plain = not any(
            x.quant for x in (*self._kinds, *(node.kind for node in self._program.results))
        )
        on_host = self._device.is_host and all(type(x) is np.ndarray for x in self._constants)
        self._usual = (
            [self._kinds[x.number] if _is_place(x) else x for x in args]
            if flat and plain and on_host and not self._snapshots
            else None
        )
        self._single = _is_place(self._returned)
        self._flat = type(self._returned) is tuple and all(map(_is_place, self._returned))
        trace.data.clear()

    @property
    def device(self) -> Device:
        return self._device

    @property
    def out(self) -> Any:
        """What the function returns, with a TensorInfo for each array."""
        return self._rebuilt([node.kind.info for node in self._program.results])

    def explain(self) -> FusedExplanation:
        return explain(self._name, self._program, self._device)

    def _by_name(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[Any, Any]:
        if self._signature is None:
            return {**dict(enumerate(args)), **keywords}
        try:
            bound = self._signature.bind(*args, **keywords)
        except TypeError as error:
            raise SignatureError(f"{self._name}: {error}.") from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def _match(self, name: Any, given: Any, expected: Any, found: list[Any]) -> None:
        """Puts each array in its place in `found`."""
        if _is_place(expected) and is_array(given):
            kind, found[expected.number] = arguments.described(given)
            if kind.info == (expected := self._kinds[expected.number].info):
                return
            given = kind.info
        elif _is_place(expected):
            expected = self._kinds[expected.number].info
        elif (
            isinstance(expected, dict) and isinstance(given, dict) and list(given) == list(expected)
        ):
            for key, each in expected.items():
                self._match(f"{name}[{key!r}]" if name else key, given[key], each, found)
            return
        elif (
            isinstance(expected, tuple | list)
            and type(given) is type(expected)
            and len(given) == len(expected)
        ):
            for place, each in enumerate(expected):
                self._match(f"{name}[{place}]", given[place], each, found)
            return
        elif given is expected or _equal(given, expected):
            return
        raise ValidationError(
            f"{name} is {given!s:.80}, but this plan is for {expected!s:.80}. Configure a plan for "
            "it, or call the function itself. To vary a number, make it a 0-d array."
        )

    def _rebuilt(self, results: list[Any]) -> Any:
        if self._single or self._flat:
            return results[0] if self._single else tuple(results)
        # An array that was made without the arguments is new in each call too.
        own = map_within(frozen(self._returned), lambda x: type(x) is np.ndarray, np.copy)
        return map_within(own, _is_place, lambda place: results[place.number])

    def run(self, /, *args: Any, **keywords: Any) -> Any:
        """Takes the function's arguments, and `out=`."""
        usual = self._usual
        if usual is not None and not keywords and len(args) == len(usual):
            data = []
            for given, expected in zip(args, usual):  # noqa: B905 - a keyword doubles its cost
                if type(expected) is not Kind:
                    if given is not expected:
                        break
                elif (
                    type(given) is np.ndarray
                    and given.dtype is expected.dtype
                    and given.shape == expected.shape
                ):
                    data.append(given)
                else:
                    break
            else:
                results = self._program.run(data + self._constants, None, self._session)
                return self._rebuilt([each if each.ndim else each[()] for each in results])
        return self._run(args, keywords)

    def _run(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        out, device = self._options(keywords)
        found: list[Any] = [None] * len(self._kinds)
        with errors_about(self._name):
            for snapshot in self._snapshots:
                for field, now, then in snapshot.compared():
                    # An object may well keep the plan that was made for it.
                    if now is not then and not isinstance(now, FusedPlan):
                        self._match(field, now, then, found)
            self._match("", self._by_name(args, keywords), self._expected, found)
            outs = None if out is None else arguments.listed_outs(out, len(self._program.results))
            data = [*found, *self._constants]
            if any(arrays.is_dask(unwrap(each)) or is_traced(each) for each in data):
                raise ValidationError(
                    "a plan takes no Dask arrays or traced values. Call the function itself."
                )
            if device is not None and arguments.placement([], device).device != self._device:
                raise ValidationError(
                    f"this plan is for {self._device}. Configure one for {device}."
                )
            place = arguments.placement([*data, *(outs or ())], self._device)
            return self._rebuilt(
                running.run(self._program, data, outs, place, Tensor in map(type, found))
            )

    def __repr__(self) -> str:
        inputs = ", ".join(str(kind.info) for kind in self._kinds)
        return f"<Plan {self._name}({inputs}) -> {self.out} on {self._device}>"
