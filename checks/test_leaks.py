"""A million calls with changing shapes leave no memory, references or device buffers behind.

Bounded caches fill up during a first stretch of calls. What is measured is the growth after it.
"""

import contextlib
import ctypes
import gc
import itertools
import sys
import time
import weakref

import numpy as np
import psutil
import pytest

import opdock as od
from _opdock_backends.opencl import device_array
from opdock._base.memo import Memo
from opdock._values import devices
from opdock.plugin import hookimpl

LENGTH = 60_000
QUANT = od.Quant(0.5, 3)
# (shapes, calls with each), for a million calls on the CPU.
STRETCHES = {"cpu": (2500, 408), "opencl": (1000, 24)}


class MallocInfo(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = tuple((f"field{number}", ctypes.c_size_t) for number in range(10))


class Nothing:
    OPDOCK_API = 1

    @hookimpl
    def opdock_kernels(self):
        return []


@od.fuse
def standardized(x, gain):
    centred = x - x.mean()
    return centred * gain, np.abs(centred).max()


def drop_plans():
    od.register(Nothing(), "nothing")
    od.unregister("nothing")
    standardized(np.ones(2), 1)  # fusion lets go of its own at the next call
    gc.collect()


def in_use():
    """Bytes from malloc, and Python's small blocks."""
    device_array._sliced = Memo(512)  # a bounded cache, whose fill goes up and down
    drop_plans()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    mapped, on_the_heap = info.field4, info.field7
    return np.array([mapped + on_the_heap, sys.getallocatedblocks()])


class Caller:
    """Makes calls of every kind: remembered and new, with scratch, with results, and failing."""

    def __init__(self, device):
        self.device, self.sizes = device, itertools.count(1)
        ramp = np.arange(2 * LENGTH)
        arrays = ramp.astype(np.float32), ramp.astype(np.uint8), ramp % 2, ramp.astype(np.float32)
        self.data = arrays if device.name == "cpu" else [od.Tensor(a).to(device) for a in arrays]

    def kinds(self, size):
        x, pixels, indices, out = (array[:size] for array in self.data)
        strided, quantized = self.data[0][: 2 * size : 2], od.Tensor(pixels, QUANT)
        plan, bad = od.configure("floor", x), self.data[2][1:2]

        def out_of_range():
            with contextlib.suppress(IndexError):
                od.ops.scatter(x[:1], bad, 1.0)
                pytest.fail("the index is out of range")

        return [
            lambda: od.ops.sub(x, strided),
            lambda: od.ops.sub(x, size, out=out),
            lambda: od.ops.sub(quantized, quantized, out_quant=QUANT),
            lambda: plan.run(x, out=out),
            lambda: od.ops.bitwise_xor(pixels, pixels),
            lambda: od.ops.minmax(x),
            lambda: od.ops.minmax_location(pixels, limit=5),
            lambda: od.ops.scatter(self.data[0][: size + 1], (indices,), x, reduce="add"),
            lambda: od.ops.bitwise_not(pixels, out=pixels),
            out_of_range,
            lambda: od.ops.sum(strided),
            lambda: standardized(x, size),
        ]

    def call(self, shapes, calls):
        for size in itertools.islice(self.sizes, shapes):
            for kind in self.kinds(size) * (calls // 12):
                kind()
            with pytest.raises(od.ValidationError):
                od.ops.sub(self.data[0][:size], self.data[1][:size])
        self.device.synchronize()


def test_host_memory_and_references(device):
    caller, (shapes, calls) = Caller(device), STRETCHES[device.name.partition(":")[0]]
    shared = [None, True, NotImplemented, QUANT, device, *map(np.dtype, "fBl"), *caller.data]
    caller.call(4500, 12)  # more than the largest cache holds
    before, counts = in_use(), np.array(list(map(sys.getrefcount, shared)))
    caller.call(shapes, calls)
    malloc_bytes, blocks = in_use() - before
    references = np.array(list(map(sys.getrefcount, shared))) - counts
    print(f"{shapes * calls:,} calls: {malloc_bytes:+,} bytes, {blocks:+,} blocks, {references}")
    # One block or reference lost for each shape would be twice these bounds.
    assert malloc_bytes < 1 << 20
    assert blocks < shapes / 2
    assert abs(references).max() < shapes / 2


def test_recycled_results():
    """They are mapped apart, so malloc knows nothing of them."""
    x, process = np.ones(8 << 20, np.float32), psutil.Process()

    def mapped_after(calls, at_most=np.inf):
        for size in np.random.default_rng(0).integers(1 << 18, x.size, calls):
            standardized(x[:size], 2), od.ops.floor(x[:size]).resize(size // 2, refcheck=False)
        deadline = time.monotonic() + 30
        while process.memory_info().rss > at_most and time.monotonic() < deadline:
            time.sleep(0.1)
        return process.memory_info().rss

    mapped_after(30)
    time.sleep(2)
    start, references = mapped_after(0), sys.getrefcount(x.dtype)
    assert mapped_after(600) - start < (1 << 30) + (64 << 20)
    assert mapped_after(0, start + (64 << 20)) <= start + (64 << 20)
    drop_plans()
    assert sys.getrefcount(x.dtype) - references < 300


def test_nothing_keeps_operands_or_results_alive(device):
    caller = Caller(device)
    results = [kind() for kind in caller.kinds(77) * 2]
    kept = [each for each in (*results, *caller.data) if isinstance(each, np.ndarray | od.Tensor)]
    references = list(map(weakref.ref, kept))
    del caller, results, kept
    gc.collect()
    assert len(references) > 10
    assert not [reference for reference in references if reference() is not None]


def test_device_buffers(device):
    if device.name == "cpu":
        pytest.skip("it has no buffers")
    caller, session = Caller(device), devices.session_of(device)
    pool = session._pool

    def buffers_after(shapes):
        caller.call(shapes, 24)
        session._constants = Memo(64)  # a bounded cache, whose fill goes up and down
        drop_plans()
        return pool.active_blocks, pool.active_bytes

    assert buffers_after(5) == buffers_after(300)
