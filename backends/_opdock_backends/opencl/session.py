"""One OpenCL queue, with its buffer pool and its programs."""

from __future__ import annotations

import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from opdock._base.errors import DeviceError, OutOfMemoryError
from opdock._base.locks import ForkSafeLock
from opdock._base.memo import Memo
from opdock._values import arrays
from opdock._values.chain import Chain, Sweep
from opdock._values.device import Device
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from ..native._runtime import in_default_float_mode
from . import chain_text, fork, pocl
from .device_array import DeviceArray
from .layout import Layout, layout_of
from .passes import OpenCLPass, copier
from .program import Program, Variant
from .sweeps import SweepPass
from .tables import TablePass, has_tables

# The pool keeps freed buffers for reuse, up to this share of the device's memory.
_IDLE_SHARE = 1 / 8
# It also rounds sizes up, by 1/16 at most, which must not carry them past the device's limit.
_POOLED_SHARE_OF_LIMIT = 7 / 8
_REMEMBERED_BYTES = 1 << 10
# Results up to this size come back through pinned memory, which saves about 6 µs on an H200.
_PINNED_BYTES = 1 << 15

_programs: Memo[Program] = Memo(512)
_building = ForkSafeLock()
_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _pinned_memory(queue: Any) -> Any:
    buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, _PINNED_BYTES)
    access = cl.map_flags.READ | cl.map_flags.WRITE
    return cl.enqueue_map_buffer(queue, buffer, access, 0, (_PINNED_BYTES,), np.uint8)[0]


def _macros_for(device: Device, driver_device: Any) -> str:
    is_nvidias = (
        "cl_nv_device_attribute_query" in driver_device.extensions
        and "CUDA" in driver_device.version
        and "PoCL" not in driver_device.version
    )
    traits = {
        "OD_HAS_NAN_EXTREMES": is_nvidias and driver_device.compute_capability_major_nv >= 8,
        "OD_WITHOUT_DOUBLE": "cl_khr_fp64" not in device.features,
        "OD_INEXACT_DIVISION": "inexact_division" in device.features,
    }
    return "".join(f"#define {name}\n" for name, holds in traits.items() if holds)


def _exportable(array: Array) -> Array:
    """NumPy exports no buffer of bfloat16."""
    return array.reshape(-1).view(np.uint8) if array.dtype.kind == "V" else array


class Session:
    """Commands run in order, so a buffer can go back to the pool while work on it is still queued:
    whatever uses it next is queued later."""

    def __init__(self, device: Device, queue: Any, pinned: bool = False) -> None:
        self.device = device
        self.queue = queue
        self.compute_units: int = queue.device.max_compute_units
        unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._needs_barriers = bool(queue.properties & unordered)
        self._max_bytes: int = queue.device.max_mem_alloc_size
        self._max_idle_bytes = queue.device.global_mem_size * _IDLE_SHARE
        # PyOpenCL claims a new buffer's memory by queueing a migration. NVIDIA's driver crashes if
        # that has to wait behind another command, so it gets a queue that is always idle.
        self._claims = cl.CommandQueue(queue.context, queue.device)
        self.buffer_flags = cl.mem_flags.READ_WRITE | pocl.buffer_flags(queue.device)
        self._allocator = cl._cl.ImmediateAllocator(self._claims, self.buffer_flags)
        self._pool = cl._cl.MemoryPool(self._allocator)
        self._pool_lock = ForkSafeLock()
        self._pinned = _pinned_memory(queue) if pinned else None
        self._pinned_lock = ForkSafeLock()
        self._constants: Memo[Any] = Memo(64)
        self._copiers: dict[int, OpenCLPass] = {}
        self._trials: dict[tuple[Program, Variant], Any] = {}
        _sessions.add(self)

    def _error(self, error: Exception) -> DeviceError:
        if isinstance(error, cl.MemoryError) or "OUT_OF_HOST_MEMORY" in str(error):
            return OutOfMemoryError(f"out of memory on {self.device} ({error}). Free some tensors.")
        return DeviceError(f"{self.device} failed: {error}")

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> DeviceArray:
        layout = layout_of(dtype, shape)
        nbytes = layout.size * dtype.itemsize or 1
        if nbytes > self._max_bytes:
            raise OutOfMemoryError(
                f"{dtype} {shape} needs {nbytes:,} bytes, but {self.device} allocates at most "
                f'{self._max_bytes:,} at once. Work on slices, or use device="cpu".'
            )
        return DeviceArray(self, self.allocate(nbytes), layout)

    def allocate(self, nbytes: int) -> Any:
        fork.refuse_if_inherited()
        try:
            with self._pool_lock:
                pool = self._pool
                managed = pool.managed_bytes
                if managed - pool.active_bytes > self._max_idle_bytes:
                    pool.free_held()
                pooled = nbytes <= self._max_bytes * _POOLED_SHARE_OF_LIMIT
                buffer = pool.allocate(nbytes) if pooled else self._allocator(nbytes)
                if not pooled or pool.managed_bytes != managed:
                    self._claims.finish()
        except cl.Error as error:
            raise self._error(error) from None
        return buffer

    def release_pool(self) -> None:
        """Free the idle buffers, and those that are in use now as soon as they are dropped."""
        with self._pool_lock:
            self._pool.stop_holding()
            self._pool = cl._cl.MemoryPool(self._allocator)

    def upload(self, array: Array) -> DeviceArray:
        """A copy on the device, complete on return. Repeated elements are sent once."""
        distinct = arrays.without_repeats(array)
        target = self.empty(distinct.shape, array.dtype.newbyteorder("="))
        if distinct.size:
            self._transfer(target._buffer, arrays.row_major(distinct))
        return target.broadcast_to(array.shape)

    def constant(self, array: Array) -> DeviceArray:
        """A copy on the device, which nobody may write to. A number never waits for the queue, and
        a small array only when its elements are new."""
        if array.nbytes > _REMEMBERED_BYTES:
            return self.upload(array)

        def copy() -> tuple[Any, Layout]:
            if array.shape or not array.dtype.isnative:
                made = self.upload(array)
            else:
                self.fill(made := self.empty((), array.dtype), array)
            return made._buffer, made._layout

        key = array.dtype, array.shape, array.tobytes()
        return DeviceArray(self, *self._constants.get(key, copy))

    def buffer_of(self, data: bytes) -> Any:
        """A read-only buffer. It does not wait for the queue."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        try:
            return cl.Buffer(self.queue.context, flags, hostbuf=data)
        except cl.Error as error:
            raise self._error(error) from None

    def download(self, array: DeviceArray, out: Array | None = None) -> Array:
        layout = array._layout
        if out is None:
            out = arrays.allocate(layout.shape, layout.dtype)
        elif not (out.flags.carray and out.dtype.isnative):
            np.copyto(out, self.download(array))
            return out
        if layout.size:
            source = array if layout.axes == ((layout.size, 1),) else self.clone(array)
            offset = source._layout.offset * out.itemsize
            if out.nbytes <= _PINNED_BYTES and self._pinned is not None:
                with self._pinned_lock:
                    stage = np.ndarray(out.shape, out.dtype, self._pinned)
                    self._transfer(stage, source._buffer, src_offset=offset)
                    out[...] = stage
            else:
                self._transfer(out, source._buffer, src_offset=offset)
        return out

    def _transfer(self, target: Any, source: Any, **options: int) -> None:
        """Between an array and a buffer. It waits. PyOpenCL's bare functions, here and in `fill`,
        skip the questions that its public ones put to the driver on each call."""
        fork.refuse_if_inherited()
        try:
            if isinstance(target, np.ndarray):
                cl._cl._enqueue_read_buffer(self.queue, source, _exportable(target), **options)
            else:
                cl._cl._enqueue_write_buffer(self.queue, target, _exportable(source), **options)
            if self._trials:
                self._judge_trials()
        except cl.Error as error:
            raise self._error(error) from None

    def _judge_trials(self) -> None:
        """A driver may finish building a kernel only as it first runs. If that fails, nothing but
        the launch's event says so, and later commands go on with whatever the buffers held."""
        failed = None
        for (program, variant), event in self._trials.copy().items():
            status = event.command_execution_status
            if status <= cl.command_execution_status.COMPLETE:
                self._trials.pop((program, variant), None)
            if status == cl.command_execution_status.COMPLETE:
                program.proven.add(variant)
            elif status < 0:
                failed = program.label
        if failed:
            raise DeviceError(
                f"{self.device} could not run {failed}, so its results are void. "
                "`opdock doctor` looks for the cause."
            )

    def copy(self, source: DeviceArray, target: DeviceArray) -> None:
        """Copy with broadcasting. The two are the same view or do not overlap."""
        same = source._buffer is target._buffer and source._layout.equals(target._layout)
        if not same and target.size:
            if (size := target.dtype.itemsize) not in self._copiers:
                self._copiers[size] = copier(self, size)
            self._copiers[size].map(self, (source, target))

    def fill(self, target: DeviceArray, value: float | Array) -> None:
        layout = target._layout
        element = np.array(value, layout.dtype)
        if not layout.dense:
            self.copy(self.upload(element), target)
        elif layout.size:
            fork.refuse_if_inherited()
            try:
                size = layout.size * element.itemsize
                cl._cl._enqueue_fill_buffer(self.queue, target._buffer, element.tobytes(), 0, size)
                if self._needs_barriers:
                    cl.enqueue_barrier(self.queue)
            except cl.Error as error:
                raise self._error(error) from None

    def clone(self, array: DeviceArray) -> DeviceArray:
        """A dense copy."""
        target = self.empty(array.shape, array.dtype)
        self.copy(array, target)
        return target

    def program(self, text: str, group_size: int, label: str) -> Program:
        """A cached program keeps its context alive, so the context's address stays its own."""
        fork.refuse_if_inherited()
        context, device = self.queue.context, self.queue.device
        try:
            with _building:
                return _programs.get(
                    (context.int_ptr, device.int_ptr, text, group_size),
                    lambda: in_default_float_mode(
                        Program,
                        context,
                        device,
                        _macros_for(self.device, device) + text,
                        group_size,
                        label,
                    ),
                )
        except cl.Error as error:
            raise self._error(error) from None

    def launch(self, program: Program, name: str, groups: int, arguments: Sequence[Any]) -> None:
        """Arguments are buffers and bytes."""
        fork.refuse_if_inherited()
        (kernel, set_buffer, set_bytes), size = program.entries[name], program.group_size
        variant = name, groups * size < pocl.SMALL_GRID
        if on_trial := variant not in program.proven:
            program.require_means_to_run(variant)
        try:
            with program.lock:
                for index, argument in enumerate(arguments):
                    if type(argument) is bytes:
                        set_bytes(index, argument)
                    else:
                        set_buffer(index, argument)
                event = cl.enqueue_nd_range_kernel(self.queue, kernel, (groups * size,), (size,))
            if on_trial:
                self._trials[program, variant] = event
            if self._needs_barriers:
                cl.enqueue_barrier(self.queue)
        except cl.Error as error:
            raise self._error(error) from None

    def build_pass(self, chain: Chain | Sweep) -> Callable[..., Sequence[DeviceArray]]:
        if isinstance(chain, Sweep):
            return functools.partial(SweepPass(chain, self).run, self)
        kind = TablePass if has_tables(chain) else OpenCLPass
        return functools.partial(kind(chain_text.with_sources_apart(chain), self).run, self)

    def state_of(self, function: object) -> tuple[bool, None]:
        return True, None

    def synchronize(self) -> None:
        fork.refuse_if_inherited()
        try:
            self.queue.finish()
            self._judge_trials()
        except cl.Error as error:
            raise self._error(error) from None


def _abandon_driver_objects() -> None:
    """In a forked child even releasing a queue can wait for a thread that is gone: leak them."""
    for survivor in (*_sessions, _programs):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(survivor))


os.register_at_fork(after_in_child=_abandon_driver_objects)
