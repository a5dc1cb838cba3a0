"""od.record and `opdock record`: what really ran."""

import inspect
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, fused_kernel, native_kernels

X = np.float32([0.5, 2.5, 4])


def line():
    return inspect.currentframe().f_back.f_lineno


def counts(entries, *fields):
    found = {}
    for each in entries:
        key = tuple(getattr(each, field) for field in fields)
        found[key] = found.get(key, 0) + each.count
    return found


def test_calls_that_are_warm_count_too_and_only_in_the_block(device):
    x, plan = od.Tensor(X).to(device), od.configure("sub", X, X, device=device)

    def work():
        for size in (3, 3, 2):
            od.ops.floor(x[:size]), (first := line())
        plan.run(x, x), (second := line())
        return first, second

    work()
    with od.record() as log:
        first, second = work()
    work()
    found = {(x.op, x.kernel, x.dtype, x.device, *x.line, x.count) for x in log.calls}
    assert found == {
        ("floor", od.which("floor", "F32", device), "float32", x.device, __file__, first, 3),
        ("sub", plan.kernel, "float32", x.device, __file__, second, 1),
    }
    assert all(each.seconds > 0 for each in log.calls) and not log.handed_over


def test_the_steps_and_hand_overs_of_fused_functions(device):
    @od.fuse
    def one(x):
        return np.floor(x * 2), line()

    @od.fuse
    def same_steps(x):
        return np.floor(x * 2), line()

    @od.fuse
    def handing_over(x):
        return np.median(x), line()

    def work():
        return one(X, device=device)[1], same_steps(X, device=device)[1], handing_over(X)[1]

    work()
    with od.record() as log:
        work()
        *lines, last = work()
    expected = {(op, (__file__, number)): 2 for op in ("mul", "floor") for number in lines}
    assert counts(log.calls, "op", "line") == expected
    assert counts(log.handed_over, "what", "line") == {("np.median", (__file__, last)): 2}


def test_xarray():
    xr = pytest.importorskip("xarray")
    job, number = od.fuse(lambda x: (x * 2).median("t")), line()
    with od.record() as log:
        result = job(xr.DataArray(X, dims="t"))
    xr.testing.assert_identical(result, xr.DataArray(np.float32(5)))
    assert counts(log.calls, "op", "line") == {("mul", (__file__, number)): 1}
    assert counts(log.handed_over, "what") == {("DataArray.median",): 1}


def test_a_block_inside_a_fused_function():
    @od.fuse
    def job(x):
        y = x + 1
        with od.record() as log:
            y = y * 2
        return y - 1, log

    for _ in range(3):
        assert counts(job(X)[1].calls, "op") == {("mul",): 1}


def test_blocks_nest_and_see_other_threads():
    lazy, made_at = od.ops.floor(da.from_array(X, chunks=1)), line()
    with od.record() as outer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: od.ops.ceil(X), range(200)))
        with pytest.raises(KeyError), od.record() as inner:
            lazy.compute()
            raise KeyError
        od.ops.ceil(X)
    assert counts(outer.calls, "op") == {("ceil",): 201, ("floor",): 3}
    assert counts(inner.calls, "op", "line") == {("floor", (__file__, made_at)): 3}


def test_it_prints_the_slowest_first_and_counts_no_time_twice(plugin, monkeypatch):
    now = [0.0]

    def slow(x):
        now[0] += 2
        return x

    inner = Elementwise("inner", inputs=["x"], dtypes="float32", reference=slow)
    outer = Elementwise("outer", inputs=["x"], dtypes="float32", reference=slow)
    registry = od.Registry()
    kernel = fused_kernel(outer, lambda x: registry.ops.inner(x))
    registry.register(plugin([inner, outer], [kernel]), "guest")
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    with od.record() as log:
        registry.ops.outer(X)
    assert [(each.op, each.seconds) for each in log.calls] == [("inner", 2), ("outer", 0)]
    title, headings, first, _ = str(log).splitlines()
    assert title.startswith("2.000000 s in kernels") and headings.split()[0] == "seconds"
    assert first.split()[:6] == ["2.000000", "1", "inner", "float32", "guest.numpy", "cpu"]


def test_steps_under_dask_keep_their_lines():
    @od.fuse
    def job(x):
        return (x * 2).sum(), line()

    lazy, number = job(da.from_array(X, chunks=1))
    with od.record() as log:
        lazy.compute()
    assert {*counts(log.calls, "op", "line")} == {(x, (__file__, number)) for x in ("mul", "sum")}


def test_a_build_is_no_kernel_s_time(monkeypatch, plugin, tmp_path):
    now, run = [0.0], subprocess.Popen.__init__

    def slow_compiler(*args, **keywords):
        now[0] += 5
        run(*args, **keywords)

    twice = Elementwise("twice", inputs=["x"], dtypes="float32", reference=lambda x: x * 2)
    (tmp_path / "twice.c").write_text("OD_ELEMENTWISE(x) { return x + x; }")
    registry = od.Registry()
    registry.register(plugin([twice], native_kernels(twice, tmp_path / "twice.c")), "guest")
    monkeypatch.setenv("OPDOCK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(subprocess.Popen, "__init__", slow_compiler)
    with od.record() as log:
        registry.ops.twice(da.from_array(X)).compute(scheduler="sync")
    assert now[0] and [each.seconds for each in log.calls] == [0]


SCRIPT = """\
import pickle, sys, threading
import numpy as np, opdock as od
from beside import X
class Own: print(sys.argv[1:], __name__)
threading.Timer(0.05, lambda: pickle.dumps(Own) and od.ops.floor(X)).start()
od.fuse(lambda x: np.sort(x))(X)
sys.exit(3)
"""


def test_a_whole_program(cli_process, tmp_path):
    (folder := tmp_path / "my app").mkdir()
    (folder / "job.py").write_text(SCRIPT)
    (folder / "beside.py").write_text("import numpy\nX = numpy.ones(3)")
    outcome = cli_process("record", "--json", "my app/job.py", "-h", "--json")
    assert (outcome.code, outcome.err) == (3, "['-h', '--json'] __main__\n")
    (call,), (handed,) = outcome.json()["calls"], outcome.json()["handed_over"]
    assert call.pop("seconds") > 0 and handed.pop("seconds") > 0
    assert handed == {"what": "np.sort", "line": f"{folder}/job.py:6", "count": 1}
    assert call == {
        "op": "floor",
        "kernel": od.which("floor", "float64").name,
        "dtype": "float64",
        "device": "cpu",
        "line": f"{folder}/job.py:5",
        "count": 1,
    }


def test_a_program_that_fails_or_is_absent(cli, cli_process, tmp_path):
    (tmp_path / "job.py").write_text("import opdock\nopdock.ops.floor(1.5)\n1 / 0")
    outcome = cli_process("record", "job.py")
    assert outcome.code == 1 and "ZeroDivisionError" in outcome.err and "job.py:2" in outcome.out
    assert outcome.err.count("File ") == 1
    cli("record", "absent.py").refuses("absent.py", code=2)
