"""Passes are compiled in the background. Whatever happens there, results stay right, no call waits,
and no process or file is left."""

import json
import os
import shutil
import signal
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

import opdock as od

pytestmark = pytest.mark.slow

X = np.arange(200_000, dtype="f4")
PATIENCE_SECONDS = 100
# A loop's build goes on only when the test lets it, so a call that waited for it would never end.
GATED = """
    grep -q loops.h unit.c || exec cc "$@"
    touch "$GATE.reached"
    until [ -e "$GATE" ]; do sleep 0.05; done
    exec cc "$@"
"""


@od.fuse
def job(x):
    return (x * 3 + 1) * x


def call_until(condition):
    deadline, expected = time.monotonic() + PATIENCE_SECONDS, (X * 3 + 1) * X
    while not condition(said := str(job.explain(X))):
        assert time.monotonic() < deadline, said
        time.sleep(0.1 * ("being built" in said))  # so that the compiler gets a core
        for _ in range(1 if "being built" in said else 200):
            assert np.array_equal(job(X), expected)
    assert np.array_equal(job(X), expected)
    return said.splitlines()[-1].strip()


def begin():
    """The rows come from the usual compiler, and only then is the test's own put in its place."""
    warnings.simplefilter("error")
    job.configure(od.TensorInfo(X.shape, "float32"))
    os.environ["CC"] = os.environ.get("LATER_CC", "")


def is_settled(said):
    return not any(each in said for each in ("not run yet", "less than", "being built"))


def settle():
    begin()
    print(call_until(is_settled))


def call_once():
    begin()
    job(X)
    print(job.explain(X).passes[0].compiled)


def reach_the_gate():
    begin()
    call_until(lambda said: os.path.exists(os.environ["GATE"] + ".reached"))
    assert "being built" in call_until(bool)


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Site:
    """A cache that has the rows but no loop, and a folder for temporary files."""

    def __init__(self, apart, folder):
        self._apart, self.folder, self.temporary = apart, folder, folder / "tmp"
        self.kernels, self.gate = folder / "cache" / "kernels", folder / "gate"
        self.temporary.mkdir()
        self.kernels.mkdir(parents=True)
        job.configure(od.TensorInfo(X.shape, "float32"))
        for mapped in {each.path for each in psutil.Process().memory_maps()}:
            if Path(mapped).name.startswith("c-") and os.path.exists(mapped):
                shutil.copy(mapped, self.kernels)

    def start(self, function, *arguments, script=None, **variables):
        if script and not (compiler := self.folder / "cc").exists():
            compiler.write_text(f"#!/bin/sh\n{script}\n")
            compiler.chmod(0o755)
        known = {"OPDOCK_CACHE_DIR": self.kernels.parent, "TMPDIR": self.temporary}
        known |= {"GATE": self.gate, "OPDOCK_COMPILE": None, "LATER_CC": script and compiler}
        return self._apart(function, *arguments, **known | variables)

    def says(self, function, *arguments, **options):
        child = self.start(function, *arguments, **options).wait()
        assert not child.errors
        return child.output.strip()

    def loops(self):
        return [each.name for each in self.kernels.iterdir() if not each.name.startswith("c-")]

    def left(self):
        commands = psutil.process_iter(["cmdline", "environ", "status"])
        own = (
            x
            for x in commands
            if str(self.temporary) in str([x.info["cmdline"], x.info["environ"]])
        )
        return [*self.temporary.iterdir(), *(x.info["cmdline"] for x in own)]


@pytest.fixture
def site(apart, tmp_path):
    yield (site := Site(apart, tmp_path))
    until(lambda: not site.left())


def test_a_hot_pass_is_compiled_and_later_processes_need_no_compiler(site):
    assert site.says(call_once) == "False"
    assert not site.loops()
    assert site.says(settle) == "It is compiled into one loop."
    assert len(site.loops()) == 1
    assert site.says(call_once) == site.says(call_once, LATER_CC="/missing") == "True"
    assert site.says(call_once, OPDOCK_COMPILE="off") == "False"
    assert site.says(settle, script="exit 1") == "It is compiled into one loop."


def test_a_damaged_loop_is_built_again(site):
    site.says(call_once, OPDOCK_COMPILE="wait")
    (site.kernels / site.loops()[0]).write_bytes(b"\x7fELF")
    assert site.says(settle) == "It is compiled into one loop."


BROKEN = {
    "fails": ("echo no licence; exit 1", "no licence"),
    "is killed": ("kill -9 $$", "does not work"),
    "builds nothing": ("true", "does not work"),
    "builds rubbish": ("echo rubbish > unit.so", "does not work"),
    "is wrong": (
        "sed -i 's/IN_ORDER(.add., +, a, b)/a -= b/' unit.c; exec cc \"$@\"",
        "other bits",
    ),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_compiler(site, fault):
    script, words = BROKEN[fault]
    assert words in site.says(settle, script=script)
    assert not site.loops()
    assert not site.left()


def test_a_missing_compiler(site):
    assert "'/missing', which is not a program" in site.says(settle, LATER_CC="/missing")


def outlast_a_hang():
    from _opdock_backends.native.loops import background

    background._Guarded.timeout_seconds = 1
    settle()
    other = od.fuse(lambda x: x * x + x)
    other.configure(od.TensorInfo(X.shape, "float32"))
    os.environ["OPDOCK_COMPILE"] = "wait"
    os.unlink(os.environ["GATE"] + ".reached")
    other(X)
    assert not os.path.exists(os.environ["GATE"] + ".reached")
    assert not psutil.Process().children(recursive=True)


def test_a_compiler_that_hangs_is_ended_and_not_tried_again(site):
    assert "gave no answer" in site.says(outlast_a_hang, script=GATED)
    assert not site.left()


def let_it_through():
    reach_the_gate()
    niceness = {each.nice() - os.nice(0) for each in psutil.Process().children()}
    Path(os.environ["GATE"]).touch()
    print(json.dumps([min(niceness) > 0 or os.nice(0) == 19, call_until(is_settled)]))


def test_calls_go_on_beside_a_compiler_of_low_priority(site):
    found = site.start(let_it_through, script=GATED).report()
    assert found == [True, "It is compiled into one loop."]


def end_during_a_build(how):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it
    reach_the_gate()
    if how == "os._exit":
        os._exit(0)
    if how != "return":
        os.kill(os.getpid(), getattr(signal, how))
        time.sleep(PATIENCE_SECONDS)


@pytest.mark.parametrize("how", ["return", "os._exit", "SIGINT", "SIGTERM", "SIGKILL"])
def test_an_exit_during_a_build(site, how):
    child = site.start(end_during_a_build, how, script=GATED)
    child.wait(-getattr(signal, how, 0))
    if how in ("return", "SIGINT"):
        assert not site.left()
    assert how == "SIGINT" or not child.errors
    assert not site.loops()


def fork_during_a_build():
    reach_the_gate()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        os.environ["CC"] = ""
        print(call_until(is_settled))
        return
    assert os.waitpid(child, 0)[1] == 0
    assert "being built" in call_until(bool)
    Path(os.environ["GATE"]).touch()
    print(call_until(is_settled))


def test_a_fork_during_a_build(site):
    said = site.says(fork_during_a_build, script=GATED)
    assert said.splitlines() == ["It is compiled into one loop."] * 2


def die_before_a_child():
    reach_the_gate()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if os.fork():
            os._exit(0)
    until(lambda: not os.listdir(os.environ["TMPDIR"]))
    print("cleared")


def test_a_forked_child_keeps_no_build_alive(site):
    assert site.says(die_before_a_child, script=GATED) == "cleared"


def settle_without_a_cache(fault):
    """As root no mode forbids a write, so the system's answer is planted."""
    job.configure(od.TensorInfo(X.shape, "float32"))

    def refuse(*arguments):
        raise OSError(int(fault), os.strerror(int(fault)))

    os.fsync = refuse
    settle()


@pytest.mark.parametrize("fault", [28, 30], ids=["full", "read-only"])
def test_a_cache_that_takes_nothing(site, fault):
    assert site.says(settle_without_a_cache, fault) == "It is compiled into one loop."
    assert not site.loops()


def test_eight_processes_on_one_cache(site):
    children = [site.start(settle, OPDOCK_NUM_THREADS=1) for _ in range(8)]
    said = {child.wait().output.strip() + child.errors for child in children}
    assert said == {"It is compiled into one loop."}
    assert all(name.startswith("loop-") for name in site.loops())
    assert site.says(call_once, LATER_CC="/missing") == "True"
