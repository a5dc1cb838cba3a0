"""The memory of freed results: reused, bounded, given back, and never while an array has it."""

import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import opdock as od
from opdock.testing import assert_same

MIB = 1 << 20
X = np.arange(MIB, dtype="f4")
MAKERS = {"operator": od.ops.neg, "fused": od.fuse(lambda x: 0 - x * 1 - 0 * x)}


def resident():
    return psutil.Process().memory_info().rss


@pytest.mark.parametrize("maker", MAKERS)
def test_a_freed_result_serves_the_next_but_one_in_use_does_not(maker):
    make = MAKERS[maker]
    address = make(X).ctypes.data
    result = make(X[:-5])
    assert result.ctypes.data == address
    assert (result.flags.owndata, result.base) == (True, None)
    for keep in (lambda x: x[1:], memoryview, lambda x: np.from_dlpack(x)):
        kept = np.asarray(keep(make(X)))
        assert not any(np.shares_memory(kept, make(X + 1)) for _ in range(3))
        assert_same(kept[-9:], -X[-9:])


def test_a_result_can_be_resized():
    result = od.ops.neg(X)
    for size, kept in (MIB + 9, MIB), (5 * MIB, MIB), (7, 7), (2 * MIB, 7), (0, 0):
        result.resize(size, refcheck=False)
        assert_same(result[:kept], -X[:kept])
        assert not result[kept:].any()


def test_numpy_keeps_its_own_allocator():
    name = np._core.multiarray.get_handler_name
    assert name(od.ops.neg(X)) == "opdock"
    assert name() == name(-X) == name(od.ops.neg(X[:1000])) == "default_allocator"


def test_threads_never_share_a_block():
    def work(number):
        for _ in range(30):
            results = [od.ops.add(X, number) for _ in range(3)]
            assert all(np.array_equal(each[::1000], X[::1000] + number) for each in results)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def fill(count=4):
    """Returns the resident bytes from before, with `count` freed results of 64 MiB since."""
    x = np.ones(16 * MIB, "f4")
    od.ops.neg(x[:9])
    before = resident()
    results = [od.ops.neg(x) for _ in range(count)]
    del results
    return x, before


def fill_and_idle():
    _, before = fill(18)
    assert 60 * MIB < resident() - before < 1040 * MIB
    with open("/proc/self/smaps_rollup") as file:
        assert int(file.read().partition("LazyFree:")[2].split()[0]) > 60 << 10
    deadline = time.monotonic() + 60
    while resident() - before > 16 * MIB or len(os.listdir("/proc/self/task")) > 1:
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
def test_it_is_bounded_reclaimable_and_given_back_when_idle(apart):
    apart(fill_and_idle, OPDOCK_NUM_THREADS=1).wait()


def fill_and_run_short():
    x, _ = fill()
    room = psutil.Process().memory_info().vms + 16 * MIB
    resource.setrlimit(resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
    assert od.ops.cast(x, "float64")[-1] == 1
    od.ops.neg(x)
    assert np.ones(48 * MIB, "f4")[-1] == 1


@pytest.mark.slow
def test_it_yields_to_a_limit_on_memory(apart):
    apart(fill_and_run_short, OPDOCK_NUM_THREADS=1).wait()


def fill_and_fork():
    x, before = fill()
    kept = od.ops.neg(x)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        assert resident() - before < 80 * MIB
    assert (od.ops.add(x, 1) == 2).all()
    assert (kept == -1).all()


@pytest.mark.slow
def test_a_forked_child_starts_without_it(apart):
    apart(fill_and_fork).wait()
