"""Child processes work, whatever the parent was doing when they began."""

import multiprocessing
import os
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest

import opdock as od

pytestmark = pytest.mark.slow

X = np.arange(200_000, dtype=np.float32) + 0.5


def floor_works(device="cpu", size=X.size):
    assert np.array_equal(od.ops.floor(X[:size], device=device), X[:size] - 0.5)


def forked(function):
    """Run it in a forked child, which then ends as a program does, exit handlers included."""
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        return
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.exit(0)


def fork_amid_calls():
    def keep_calling():
        size = X.size
        while True:
            floor_works(size=(size := size - 1))  # a new plan each time, and the pool

    def use_own_pool():
        floor_works()
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        assert names.count("opdock\n") == 2

    floor_works()
    threading.Thread(target=keep_calling, daemon=True).start()
    for _ in range(5):
        forked(use_own_pool)
    floor_works()


def test_fork_while_another_thread_has_the_pool(apart):
    apart(fork_amid_calls, OPDOCK_NUM_THREADS=3).wait()


# A function that a first call passes through, as (module, name).
STAGES = {
    "loading": ("_opdock_backends.sources", "beside_caller"),
    "reading": ("_opdock_backends.sources", "read"),
    "importing": ("_opdock_backends.opencl.discovery", "<module>"),
}


def fork_amid(stage):
    """Fork while another thread's first call lingers in one stage of it."""
    reached = threading.Event()

    def linger(frame, *_):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == STAGES[stage]:
            sys.setprofile(None)
            reached.set()
            time.sleep(0.5)

    def first_call():
        floor_works()
        assert stage != "importing" or od.devices()[0].name == "cpu"

    threading.setprofile(linger)
    (thread := threading.Thread(target=first_call)).start()
    reached.wait()
    forked(first_call)
    thread.join()
    first_call()


@pytest.mark.parametrize("stage", STAGES)
def test_fork_during_the_first_call_of_another_thread(apart, stage):
    assert "Traceback" not in apart(fork_amid, stage).wait().errors


def fork_amid_a_build(sources):
    sys.path.insert(0, sources)
    import offset

    reports = []
    (thread := threading.Thread(target=lambda: reports.append(offset.report()))).start()
    while not Path("waiting").exists():
        time.sleep(0.01)
    forked(lambda: np.testing.assert_array_equal(od.ops.offset(np.int32([1])), [2]))
    Path("waiting").unlink()
    thread.join()
    assert reports[0]["built"]


def test_fork_while_another_thread_compiles(apart, sources, cache, tmp_path):
    from _opdock_backends.native import compiler

    cc = tmp_path / "cc"
    cc.write_text(
        '#!/bin/sh\nif grep -q OFFSET unit.c && mkdir "$HERE/first"; then touch "$HERE/waiting"\n'
        f'while [ -e "$HERE/waiting" ]; do sleep 0.05; done; fi\nexec {compiler.find()} "$@"\n'
    )
    cc.chmod(0o755)
    apart(fork_amid_a_build, sources, CC=cc, HERE=tmp_path, OPDOCK_CACHE_DIR=cache).wait()


def fork_after_opencl(device):
    held = {"tensor": od.Tensor(X).to(device), "plan": od.configure("floor", X, device=device)}
    for _ in range(20):
        od.ops.floor(held["tensor"])

    def refuse_clearly():
        for use in [
            lambda: od.ops.floor(held["tensor"]),
            lambda: od.ops.floor(held["tensor"], out=held["tensor"]),
            lambda: od.ops.floor(X[:5], device="opencl"),
            lambda: held["plan"].run(X),
            lambda: held["tensor"].numpy(),
            lambda: held["tensor"].device.synchronize(),
            lambda: od.Tensor.empty(3, "uint8", device),
        ]:
            with pytest.raises(od.DeviceError, match=r"forked.*spawn"):
                use()
        held.clear()
        floor_works()

    forked(refuse_clearly)
    floor_works(device)


def test_after_a_fork_opencl_gives_a_clear_error_and_the_cpu_works(apart, opencl):
    apart(fork_after_opencl, opencl).wait()


def fork_before_opencl(device):
    floor_works()
    forked(lambda: floor_works(device))
    floor_works(device)


def test_opencl_works_in_a_child_forked_before_its_first_use(apart, opencl):
    apart(fork_before_opencl, opencl).wait()


def spawning(device):
    floor_works(device)
    plan = od.configure("floor", X, device=device)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(plan.run, [X]), X - 0.5)
        assert np.array_equal(pool.apply(od.ops.floor, [X], {"device": device}), X - 0.5)


def test_spawned_workers(apart, device):
    apart(spawning, device).wait()
