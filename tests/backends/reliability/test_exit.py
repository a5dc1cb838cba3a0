"""Ctrl-C and the end of the interpreter leave nothing stuck."""

import atexit
import os
import queue
import signal
import threading
import time

import numpy as np
import pytest

import opdock as od

pytestmark = pytest.mark.slow

X = np.arange(400_000, dtype=np.float32) + 0.5


def keep_calling(x):
    while True:
        od.ops.floor(x).numpy()


def interrupted(device):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    x = od.Tensor(X if device == "cpu" else X[:99]).to(device)
    od.ops.floor(x).numpy()
    for delay in range(300):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay % 10 * 0.0003, os.kill, [os.getpid(), signal.SIGINT]).start()
            keep_calling(x)
    # Locks are re-entrant, so only another thread finds one that was left held.
    results = []
    other = threading.Thread(target=lambda: results.append(od.ops.floor(x).numpy()), daemon=True)
    other.start()
    other.join(60)
    assert np.array_equal(results, [X[: x.shape[0]] - 0.5])
    threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
    keep_calling(x)


def test_ctrl_c_can_be_caught_again_and_again_and_ends_the_program_otherwise(apart, device):
    child = apart(interrupted, device, OPDOCK_NUM_THREADS=3).wait(-signal.SIGINT)
    assert child.errors.endswith("KeyboardInterrupt\n")


def interrupted_build(sources):
    import sys

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, sources)
    import offset

    od.register(offset)
    with pytest.raises(KeyboardInterrupt):
        od.ops.offset(np.int32([1]))
    del os.environ["CC"]
    assert od.configure("offset", np.int32([1])).kernel.backend == "native"
    assert od.ops.offset(np.int32([1])).tolist() == [2]


def test_ctrl_c_ends_a_build_and_the_next_call_works(apart, sources, cache, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    cc = tmp_path / "cc"
    cc.write_text('#!/bin/sh\necho $$ > "$PID"; sleep 0.2; kill -INT $PPID; exec sleep 1000\n')
    cc.chmod(0o755)
    variables = {"CC": cc, "PID": tmp_path / "pid", "TMPDIR": temporary, "OPDOCK_CACHE_DIR": cache}
    apart(interrupted_build, sources, **variables).wait()
    assert not list(temporary.iterdir())
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def leave_threads_running(device):
    x = od.Tensor(X).to(device)
    od.ops.floor(x).numpy()
    for _ in range(3):
        threading.Thread(target=keep_calling, args=[x], daemon=True).start()
    time.sleep(0.1)


def test_exit_while_daemon_threads_are_calling(apart, device):
    assert apart(leave_threads_running, device, OPDOCK_NUM_THREADS=3).wait().errors == ""


def leave_work_queued(device):
    x = od.Tensor(X).to(device)
    for _ in range(50):
        od.ops.floor(x, out=x)


def test_exit_while_the_driver_still_compiles_and_runs(apart, opencl, tmp_path):
    assert apart(leave_work_queued, opencl, POCL_CACHE_DIR=tmp_path).wait().errors == ""


def draining(device):
    jobs = queue.Queue()

    def work():
        while True:
            print(od.ops.floor(jobs.get(), device=device)[0], flush=True)
            jobs.task_done()

    atexit.register(jobs.join)
    atexit.register(jobs.put, X[7:])
    od.ops.floor(X, device=device)
    threading.Thread(target=work, daemon=True).start()


def test_a_programs_exit_handler_can_still_use_its_threads(apart, device):
    assert apart(draining, device).wait().output == "7.0\n"
