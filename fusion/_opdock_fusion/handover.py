"""Real arrays for code that needs them: NumPy's functions that have no kernel, and any other."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import ValidationError, warn_once
from opdock._base.trees import find_within
from opdock._values import arrays, dtypes, providers, watched
from opdock._values.backend import Resident, Session
from opdock._values.tensor import info_of
from . import _tracer, refusals, rewriting
from .replacing import replace_within
from .running import allocate
from .trace import Absent, Mapped, Trace, is_array, is_lazy, leaf
from .views import base_of, value_of


class HandOver(NamedTuple):
    what: str
    line: refusals.Line | None


def has_data(lazy: Any) -> bool:
    sources = _tracer.flatten([value_of(lazy)])[-1]
    return not (lazy._trace.pure or any(type(x) is Absent or arrays.is_dask(x) for x in sources))


def data_of(lazy: Any, what: str = "this line") -> Any:
    """Computed, wherever it lives."""
    if lazy._value.data is None:
        value_of(lazy)  # a selection finds its elements
        _tracer.compute_one(base_of(lazy))
    if type(base_of(lazy)._value.data) is Absent or (data := value_of(lazy).data) is None:
        raise lazy._trace.refuse(refusals.NoDataError(refusals.NO_DATA.format(what)))
    return data


def read(lazy: Any, what: str = "this line") -> Any:
    """What the undecorated function would have here. From a device, a copy."""
    data = data_of(lazy, what)
    lazy._trace.has_read_numbers = True
    data = data.numpy() if isinstance(data, Resident) else data
    return data[()] if np.isscalar(lazy) and type(data) is np.ndarray else data


def with_its_file(data: Any) -> Any:
    """A view of a memory map is one too."""
    base = watched.base_of(data, Mapped)
    if base is not None and np.may_share_memory(data, base):
        (data := data.view(np.memmap)).__array_finalize__(base)
    return data


def _bring_to_host(lazy: Any) -> None:
    """Moves its whole array, so that all views of it agree, until `send_back`."""
    base, trace = base_of(lazy), lazy._trace
    if isinstance(home := data_of(base), Resident):
        layout = home._addresses()
        low, high = np.lib.array_utils.byte_bounds(layout)
        memory = arrays.allocate((high - low,), np.dtype("u1"))
        host = np.ndarray(home.shape, home.dtype, memory, layout.ctypes.data - low, layout.strides)
        home._session.download(home, host)
        host.flags.writeable = home._writable
        trace.visitors += ((base, base._value, host, host.copy()),)
        base._become(leaf(host, base._value.quant))


def _move_home(trace: Trace, session: Session, lazy: Any) -> None:
    """A new array goes to the device, and a view of one from there becomes that view there."""
    if type(lazy._value.data) is not np.ndarray or lazy.dtype.name not in dtypes.TABLE:
        return
    if lazy._is_private():
        home = allocate(trace.empty or session.empty, lazy._value)
        session.copy(session.upload(lazy._value.data), home)
        lazy._become(leaf(home))
        return
    for base, value, host, _ in trace.visitors:
        if np.may_share_memory(view := lazy._value.data, host):
            lazy._become(leaf(value.data._view_like(view, host) or view))
            lazy._is_shared = base._is_shared = True
            return


def _differ(a: Any, b: Any) -> bool:
    return bool(a.tobytes() != b.tobytes())


def send_back(trace: Trace) -> None:
    """Writes changes to the device. An array stays on the host while something holds it there."""
    visitors, trace.visitors = list(trace.visitors), ()
    while visitors:
        base, value, host, before = visitors.pop()
        if _differ(host, before):
            trace.compute_all("an array that was handed over has changed")
            value.data._session.copy(value.data._session.upload(host), value.data)
        # Beyond this name, the value and the call; and of its memory, the array and the call.
        if sys.getrefcount(host) > 3 or sys.getrefcount(host.base) > 2:
            trace.visitors += ((base, value, host, host.copy()),)
        else:
            base._become(value)


def permit(trace: Trace, what: str, reason: str) -> list[HandOver]:
    """Gives what od.record is to log."""
    if trace.strict and not trace.closed:
        raise trace.refuse(ValidationError(reason))
    if not trace.locates:
        return []
    trace.note(event := HandOver(what, refusals.current_line()))
    return [] if trace.closed else [event]


def logged(events: list[HandOver], function: Any, /, *args: Any, **keywords: Any) -> Any:
    if events and providers.logs:
        return providers.recorded(events, functools.partial(function, *args, **keywords))
    return function(*args, **keywords)


def real(lazy: Any, what: str) -> Any:
    if (value := lazy._value).quant:
        dtype = info_of((), value.dtype, value.quant).dtype
        raise ValidationError(refusals.QUANTIZED.format(dtype))
    if isinstance(data := data_of(lazy, what), Resident) and not np.isscalar(lazy):
        warn_once(
            f"{refusals.current_line()}: {what} has no kernel, so its data leaves "
            f"{data._session.device} and comes back. od.fuse(strict=True) refuses that."
        )
        _bring_to_host(lazy)
    return read(lazy, what)


def is_seen(trace: Trace) -> bool:
    """Whether all code from here out to the fused function passes its writes through the gate."""
    for frame in () if trace.pure or _tracer.current() is not trace else refusals.users_frames():
        if not rewriting.is_gated(frame.f_code):
            return False
        if frame.f_code is getattr(trace.outermost, "__code__", None):
            return True
    return False


def expose(lazy: Any) -> Any:
    """For NumPy's protocols, whose caller keeps the array and may write to it at any time."""
    trace = lazy._trace
    if np.isscalar(lazy):
        return arrays.computed(read(lazy))
    reason = refusals.option(np.asarray, "code that has no source to follow")
    events = permit(trace, "np.asarray", reason)
    trace.compute_all("NumPy asks for the elements")
    trace.eager |= not (trace.closed or is_seen(trace))
    return arrays.computed(logged(events, real, lazy, "np.asarray"))


def _as_tensor(torch: Any, array: Any) -> Any:
    """It counts writes together with the tensor whose memory it has."""
    tensor, owner = torch.as_tensor(array), watched.owner_of(array)
    if owner is None or owner.is_inference() or tensor.is_inference():
        return tensor
    alias = owner.detach()
    alias.data = tensor
    return alias


def _layout(array: Any) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype, array.flags.writeable


def _take_up_changes(lazy: Any, array: Any, old_view: Any, old_elements: Any) -> None:
    """Code that had the real array may have written to it, or set its shape, type or flags."""
    if old_elements is not None and _differ(array, old_elements):
        watched.for_writing(array)
    if _layout(array) == _layout(old_view):
        return
    trace, is_view = lazy._trace, base_of(lazy) is not lazy
    base_of(lazy)._is_shared = True  # its earlier views go by the layout that it had
    lazy._become(leaf(array))
    if lazy._origin is not array and _layout(array)[:3] != _layout(old_view)[:3]:
        lazy._origin = None  # the caller's tensor keeps its own
    for visitor in trace.visitors:
        base, value, host, before = visitor
        if is_view and np.may_share_memory(array, host):
            _move_home(trace, value.data._session, lazy)
        elif base is lazy:
            trace.visitors = tuple(x for x in trace.visitors if x is not visitor)
            if home := value.data._view_like(array, old_view):
                home._writable = array.flags.writeable
                trace.visitors += ((base, leaf(home), host, before),)


def hand_over(
    trace: Trace, function: Any, reason: str | None, /, *args: Any, **keywords: Any
) -> Any:
    what = refusals.name_of(function)
    lazies = find_within((args, keywords), is_lazy)
    for each in {trace, *(lazy._trace for lazy in lazies)}:
        each.compute_all(f"{what} is handed over")
    counts = not all(map(np.isscalar, lazies)) or isinstance(function, np.ufunc)
    events = permit(trace, what, reason or refusals.unclaimed(function)) if counts else []
    torch = sys.modules["torch"] if trace.has_torch and what.startswith("torch.") else None
    given: dict[int, Any] = {}
    observed: list[Any] = []

    def unwrap(lazy: Any) -> Any:
        array = _as_tensor(torch, real(lazy, what)) if torch else real(lazy, what)
        given[id(array)] = lazy, array
        if type(array) is np.ndarray:
            is_watched = watched.owner_of(array) is not None
            observed.append((lazy, array, array.view(), array.copy() if is_watched else None))
        return array

    # A list or a dict is the callee's to change, so it keeps its identity.
    reals, named = replace_within((args, keywords), is_lazy, unwrap)
    if reals and arrays.is_dask(reals[0]) and hasattr(function, "__objclass__"):
        function = getattr(type(reals[0]), function.__name__)
    try:
        result = logged(events, trace.on_real, function, *reals, **named)
        if (identity := id(result._value.data if is_lazy(result) else result)) in given:
            return given[identity][0]
        if not trace.closed and not is_lazy(result) and is_array(result) and (torch or trace.dask):
            with contextlib.suppress(ValidationError):  # Dask may not know its shape
                return trace.adopt(result)
        if session := trace.session or (trace.visitors and trace.visitors[0][1].data._session):
            for each in find_within(result, is_lazy):
                _move_home(trace, session, each)
        return result
    finally:
        while observed:
            _take_up_changes(*observed.pop())
        replace_within((reals, named), lambda x: id(x) in given, lambda x: given[id(x)][0])
        reals = named = result = None
        given.clear()
        send_back(trace)


def why_errors_matter() -> str | None:
    if {"raise", "call", "log", "print"}.isdisjoint(np.geterr().values()):
        return None
    return "kernels report no floating-point errors, which np.errstate asks for. Do without it."
