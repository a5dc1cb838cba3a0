"""PyOpenCL arrays as operands: on the caller's own queue, in order with the caller's work."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from _opdock_backends.opencl import discovery, fork
from _opdock_backends.opencl.device_array import DeviceArray
from _opdock_backends.opencl.layout import Layout, layout_of
from _opdock_backends.opencl.program import Program
from _opdock_backends.opencl.session import Session
from opdock._base.errors import DeviceError, ValidationError, errors_about
from opdock._base.locks import ForkSafeLock
from opdock._base.memo import Memo
from opdock._base.trees import map_within
from opdock._declare.call import items_of
from opdock._plans import describe
from opdock._plans.engine import Engine
from opdock._values.device import Device
from opdock._values.dtypes import Array
from opdock._values.info import Shape, TensorInfo
from opdock._values.tensor import Tensor, info_of, wrap

_IDLE_SESSIONS = 4  # in each of the memo's two generations
# Routes keep a session long after its queue was last used, so only a few may keep idle buffers.
_POOLING_SESSIONS = 4


@attrs.frozen
class _Loan:
    """A caller's buffer, as the root of DeviceArrays. Loans that share memory are equal."""

    address: int
    """The handle of the buffer, or of the one that it is a sub-buffer of."""
    origin: int = attrs.field(eq=False)
    buffer: Any = attrs.field(eq=False)
    events: list[Any] = attrs.field(eq=False)
    """Those of the caller's array, which its views share."""
    peers: weakref.WeakValueDictionary[int, _Loan] = attrs.field(eq=False)
    """The loans of this buffer that are still in use, by the identity of their `events`."""


def _is_theirs(value: Any) -> bool:
    return isinstance(value, cl_array.Array)


def _wait(queue: Any, events: Sequence[Any]) -> None:
    """Hold back the queue's later commands until its earlier ones and `events` are done."""
    for event in events:
        # An event that its own queue has not submitted might never complete.
        if (source := event.command_queue) is not None and source != queue:
            source.flush()
    if events:
        cl.enqueue_barrier(queue, wait_for=list(events))
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        cl.enqueue_barrier(queue)


def _guards_memory(event: Any) -> bool:
    """Whether it holds the host's side of an unfinished copy, so that dropping it would block."""
    complete = cl.command_execution_status.COMPLETE
    return isinstance(event, cl.NannyEvent) and event.command_execution_status > complete


class _CallerSession(Session):
    """Each command waits for the events of the arrays that it touches, and leaves its own there.

    Doing so here, and not around a call, also serves a Tensor that wrapped an array long ago.
    """

    def __init__(self, device: Device, queue: Any) -> None:
        super().__init__(device, queue)
        # The `peers` of each buffer, by its identity.
        self._loans: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> DeviceArray:
        if self not in _pooling:
            fork.refuse_if_inherited()
            with _lock:
                _pooling.append(self)
                if len(_pooling) > _POOLING_SESSIONS:
                    _pooling.pop(0).release_pool()
        return super().empty(shape, dtype)

    def new_array(self, info: TensorInfo, allocator: Any) -> Any:
        """Not from our pool, which would reuse it while another queue reads it."""
        if allocator or not info.size:
            array = cl_array.Array(self.queue, info.shape, info.storage, allocator=allocator)
            one_way = cl.mem_flags.READ_ONLY | cl.mem_flags.WRITE_ONLY
            if not (info.size and array.base_data.flags & one_way):
                return array
        buffer = cl.Buffer(self.queue.context, self.buffer_flags, info.nbytes)
        return cl_array.Array(self.queue, info.shape, info.storage, data=buffer)

    def borrow(self, array: Any) -> DeviceArray:
        info = info_of(tuple(array.shape), array.dtype, None)
        if not info.size:
            return self.empty(info.shape, info.storage)  # PyOpenCL gives it no buffer
        buffer, layout = array.base_data, _layout_of(array)
        with _lock:
            peers = self._loans.setdefault(id(buffer), weakref.WeakValueDictionary())
            loan = peers.get(id(array.events))
            if loan is None:
                parent = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
                origin = 0 if parent is None else buffer.get_info(cl.mem_info.OFFSET)
                address = (buffer if parent is None else parent).int_ptr
                loan = peers[id(array.events)] = _Loan(address, origin, buffer, array.events, peers)
        writable = not buffer.flags & cl.mem_flags.READ_ONLY
        return DeviceArray(self, buffer, layout, loan, loan.origin, writable)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        fork.refuse_if_inherited()
        try:
            yield
        except cl.Error as error:
            raise self._error(error) from None

    @contextlib.contextmanager
    def _in_turn(self, arguments: Iterable[Any]) -> Iterator[None]:
        buffers = filter(None, map(self._loans.get, map(id, arguments)))
        loans = (reference() for peers in buffers for reference in peers.valuerefs())
        lists = {id(loan.events): loan.events for loan in loans if loan}
        awaited = [event for events in lists.values() for event in events]
        with self.reporting():
            _wait(self.queue, awaited)
            yield
            if lists:
                done = cl.enqueue_marker(self.queue)
                self.queue.flush()
                # `done` implies what it waited for. Array.add_event would block to drop those.
                for events in lists.values():
                    kept = (each for each in events if each not in awaited or _guards_memory(each))
                    events[:] = [*kept, done]

    def launch(self, program: Program, name: str, groups: int, arguments: Sequence[Any]) -> None:
        with self._in_turn(arguments):
            super().launch(program, name, groups, arguments)

    def fill(self, target: DeviceArray, value: float | Array) -> None:
        with self._in_turn([target._buffer]):
            super().fill(target, value)

    def _transfer(self, target: Any, source: Any, **options: int) -> None:
        with self._in_turn([target, source]):
            super()._transfer(target, source, **options)


def _layout_of(array: Any) -> Layout:
    if not isinstance(array.base_data, cl.MemoryObjectHolder):
        raise ValidationError(
            "this PyOpenCL array is in shared virtual memory, but opdock works on buffers. "
            "Allocate it with the default allocator or a pyopencl.tools.MemoryPool."
        )
    if not array.dtype.isnative:
        raise ValidationError(
            f"this PyOpenCL array is {array.dtype.str}, which a device cannot compute with. "
            f'Pass x.get().astype("{array.dtype.name}").'
        )
    size, shape = array.dtype.itemsize, tuple(map(int, array.shape))
    offset = int(array.offset)
    strides = [int(step) if n > 1 else 0 for n, step in zip(shape, array.strides, strict=True)]
    where = f"this {array.dtype} array's offset ({offset}) and strides {array.strides}"
    if any(step % size for step in (offset, *strides)):
        raise ValidationError(f"{where} must be multiples of {size} bytes on a device. Copy it.")
    reaches = [(n - 1) * step for n, step in zip(shape, strides, strict=True)]
    low = offset + sum(reach for reach in reaches if reach < 0)
    high = offset + sum(reach for reach in reaches if reach > 0) + size
    if low < 0 or high > array.base_data.size:
        raise ValidationError(
            f"{where} reach bytes {low} to {high} of a buffer of {array.base_data.size}. "
            "Check how the view was made."
        )
    return layout_of(array.dtype, shape, tuple(step // size for step in strides), offset // size)


_lock = ForkSafeLock()
# A queue has one session for as long as any tensor uses it, and the latest few are kept besides.
_sessions: weakref.WeakValueDictionary[int, _CallerSession] = weakref.WeakValueDictionary()
_recent: Memo[_CallerSession] = Memo(_IDLE_SESSIONS)
_pooling: list[_CallerSession] = []


def _device_of(queue: Any) -> Device:
    known = {handle: device for device, handle in discovery.handles().items()}
    handle = queue.device
    while handle is not None and handle not in known:
        handle = handle.parent_device
    if handle is None:
        raise DeviceError(f"this queue's device ({queue.device.name}) is not in od.devices().")
    return known[handle]


def _session_on(queue: Any) -> _CallerSession:
    fork.refuse_if_inherited()
    if queue is None:
        raise ValidationError("this PyOpenCL array has no queue. Pass its .with_queue(queue).")
    with _lock:
        if queue.int_ptr not in _sessions:  # a new queue mostly means that older ones are done
            for other in _pooling:
                other.release_pool()
        session = _sessions.get(queue.int_ptr) or _CallerSession(_device_of(queue), queue)
        _sessions[queue.int_ptr] = session
        return _recent.get(queue.int_ptr, lambda: session)


def hold(array: Any) -> DeviceArray:
    """The array's own memory, on its own queue."""
    session = _session_on(array.queue)
    with session.reporting():
        return session.borrow(array)


def _choose_session(items: Sequence[Any]) -> _CallerSession:
    """That of a Tensor, which cannot change queues; else that of the first array with a queue."""
    for item in items:
        data = item._data if isinstance(item, Tensor) else None
        if isinstance(data, DeviceArray) and isinstance(data._session, _CallerSession):
            return data._session
        if isinstance(data, DeviceArray):
            raise ValidationError(
                f"a Tensor on {data._session.device} lives in opdock's own context, where "
                "PyOpenCL arrays cannot meet it. Pass its .numpy(), or wrap an array of yours."
            )
    queues = (item.queue for item in items if _is_theirs(item))
    return _session_on(next((queue for queue in queues if queue is not None), None))


def _adopt(value: Any, session: _CallerSession) -> Any:
    if isinstance(value, list):  # of numbers
        return value
    return map_within(value, _is_theirs, lambda array: _as_tensor(array, session))


def _as_tensor(value: Any, session: _CallerSession) -> Tensor:
    queue = session.queue
    elsewhere = value.queue is not None and value.queue.device != queue.device
    if elsewhere or value.context != queue.context:
        raise ValidationError(
            f"it lives {'on another device' if elsewhere else 'in another context'} than the "
            "other operands, and data never moves unasked. Bring them together, e.g. with .get()."
        )
    return wrap(None, session.borrow(value))


@contextlib.contextmanager
def _on_one_queue(items: Sequence[Any]) -> Iterator[tuple[_CallerSession, Any]]:
    """The session for these operands, in order with their other queues, and their allocator."""
    theirs: list[Any] = list(filter(_is_theirs, items))
    session = _choose_session(items)
    queue = session.queue
    others = {x.queue for x in theirs if x.queue is not None and x.context == queue.context} - {
        queue
    }
    with session.reporting():
        # A kernel that the caller launched by hand on another queue is in no array's events.
        _wait(queue, [cl.enqueue_marker(other) for other in others])
        try:
            yield session, next((each.allocator for each in theirs if each.allocator), None)
        finally:
            for other in others:
                _wait(other, [cl.enqueue_marker(queue)])


def run(engine_for: Callable[[Mapping[str, Any]], Engine], bound: Mapping[str, Any]) -> Any:
    with _on_one_queue(items_of([bound.get("out"), *bound.values()])) as (session, allocator):
        adopted = {}
        for name, value in bound.items():
            with errors_about(name):
                adopted[name] = _adopt(value, session)
        engine = engine_for(adopted)
        infos, is_several = engine.call._results, bool(engine.call.outs)
        given = bound.get("out")
        results, outs = items_of([given]), items_of([adopted.get("out")])
        if infos and bound.get("window") is None:
            if given is None:
                results, outs = [None] * len(infos), [None] * len(infos)
            for place, info in enumerate(infos[: len(outs)]):
                if outs[place] is None:
                    array = session.new_array(info, allocator)
                    outs[place] = wrap(info.quant, session.borrow(array))
                    is_tensor = info.quant or engine.gives_tensor(bound)
                    results[place] = outs[place] if is_tensor else array
            if given is None or isinstance(given, tuple):
                adopted["out"] = tuple(outs) if is_several or given else outs[0]
        answer = engine.run(engine.accept(adopted), adopted)
    return tuple(results) if is_several else results[0] if infos else answer


def device_of(items: Sequence[Any], asked: Any) -> Device:
    return describe.choose_device(_choose_session(items), asked)


@contextlib.contextmanager
def lending(operands: Sequence[Any], trace: Any) -> Iterator[None]:
    """For a fused call: its arrays are PyOpenCL's own, on the operands' queue."""
    with _on_one_queue(operands) as (session, allocator):

        def empty(shape: Shape, dtype: np.dtype[Any]) -> DeviceArray:
            return session.borrow(session.new_array(info_of(shape, dtype, None), allocator))

        def give(data: DeviceArray) -> Any:
            if not data.size:
                return cl_array.Array(session.queue, data.shape, data.dtype, allocator=allocator)
            if not isinstance(data._root, _Loan):
                session.copy(data, data := empty(data.shape, data.dtype))
            layout, size = data._layout, data.dtype.itemsize
            assert isinstance(data._root, _Loan)
            return cl_array.Array(
                session.queue,
                data.shape,
                data.dtype,
                allocator=allocator,
                data=data._buffer,
                offset=layout.offset * size,
                strides=None if layout.dense else tuple(each * size for each in layout.strides),
                events=data._root.events,
            )

        trace.empty, trace.give, trace.lend = empty, give, lambda array: _adopt(array, session)
        yield
