"""Many Python threads share plans, operators and devices, and the pool behaves."""

import ctypes
import os
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import opdock as od
from opdock.plugin import hookimpl, native_kernels

THREADS = 8
POOLED = 200_000  # elements: enough for several parts


def together(*tasks):
    """Run each task in a thread, all let go at once and switched as often as Python can."""
    sys.setswitchinterval(1e-5)
    barrier = threading.Barrier(len(tasks))

    def run(number):
        barrier.wait()
        tasks[number](number)

    with ThreadPoolExecutor(len(tasks)) as pool:
        list(pool.map(run, range(len(tasks))))


def first_use(device):
    def work(number):
        x = np.arange(POOLED + number, dtype=np.float32) + 0.5
        assert np.array_equal(od.ops.floor(x, device=device), np.floor(x))

    together(*[work] * THREADS)


def test_threads_make_the_first_call_together(apart, device, cache):
    apart(first_use, device, OPDOCK_CACHE_DIR=cache, OPDOCK_NUM_THREADS=3).wait()


def sharing(device):
    info = od.TensorInfo((POOLED,), "float32")
    plan = od.configure("sub", info, info, device=device)
    ramp = np.arange(POOLED, dtype=np.float32)
    shared = od.Tensor(ramp).to(device)

    def work(number):
        out = od.Tensor.empty(POOLED, "float32", device)
        for step in range(10):
            own = number * 100 + step
            plan.run(shared, np.full(POOLED, own, np.float32), out=out)
            assert np.array_equal(out.numpy(), ramp - own)
            assert np.array_equal(od.ops.sub(shared[own:], own).numpy(), ramp[: POOLED - own])
            assert od.ops.minmax(out) == (-own, POOLED - 1 - own)
            indices = np.arange(5000) % 7
            counts = od.ops.scatter(shared[:7], indices, own, reduce="add").numpy()
            assert np.array_equal(counts, ramp[:7] + own * np.bincount(indices))
            od.set_num_threads(1 + own % 5)

    together(*[work] * THREADS)


def test_threads_share_a_plan_an_operator_and_a_device(apart, device):
    apart(sharing, device).wait()


def registering(sources):
    @hookimpl
    def opdock_kernels():
        source = Path(sources, "offset.c")
        return native_kernels("bitwise_not", source, dtypes=["int32"], isas=["baseline"])

    rival = types.SimpleNamespace(OPDOCK_API=1, opdock_kernels=opdock_kernels)
    x, done = np.arange(67, dtype=np.int32), threading.Event()

    def call(_):
        while not done.is_set():
            assert od.ops.bitwise_not(x).tolist() in ((~x).tolist(), (x + 1).tolist())
            time.sleep(0.001)

    def change(_):
        try:
            for _ in range(20):
                od.register(rival, "rival")
                assert np.array_equal(od.ops.bitwise_not(x), x + 1)
                od.unregister("rival")
                assert np.array_equal(od.ops.bitwise_not(x), ~x)
        finally:
            done.set()

    together(change, *[call] * 4)


def test_no_thread_keeps_a_stale_kernel_while_a_plugin_comes_and_goes(apart, sources):
    apart(registering, sources).wait()


def pool_threads():
    tasks = Path("/proc/self/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text() == "opdock\n"]


def floor_on_the_pool():
    x = np.arange(POOLED, dtype=np.float32) + 0.5
    assert np.array_equal(od.ops.floor(x), np.floor(x))


def idling():
    def activity():
        """Each thread's state and how often it has given up its core."""
        lines = [(task / "status").read_text().splitlines() for task in pool_threads()]
        return [[line for line in each if "State" in line or "ctxt" in line] for each in lines]

    floor_on_the_pool()
    assert len(pool_threads()) == 3
    while True:  # a pool that spins or polls never settles, which shows as a hang
        before = activity()
        time.sleep(0.3)
        if activity() == before and all("sleeping" in each[0] for each in before):
            break
    floor_on_the_pool()


def test_an_idle_pool_sleeps(apart):
    apart(idling, OPDOCK_NUM_THREADS=4).wait()


def without_new_threads():
    libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)

    def set_stack_size(size):
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size))
        assert libc.pthread_setattr_default_np(attributes) == 0

    set_stack_size(2**60)
    floor_on_the_pool()
    assert not pool_threads()
    set_stack_size(2**20)
    floor_on_the_pool()
    assert len(pool_threads()) == 3


def test_calls_work_while_threads_cannot_start(apart):
    apart(without_new_threads, OPDOCK_NUM_THREADS=4).wait()


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    assert od.get_num_threads() == 1
    od.set_num_threads(64)
    x = np.arange(POOLED * 10, dtype=np.float32)
    for _ in range(5):
        assert np.array_equal(od.ops.floor(x + 0.5), x)


def test_many_more_threads_than_cores(apart):
    apart(on_one_core, OPDOCK_NUM_THREADS=None).wait()
