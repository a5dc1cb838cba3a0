import json
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import opdock as od
from _opdock_tools.cli import main
from opdock.plugin import FLOATS, INTEGERS, Elementwise, hookimpl


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def refuses(self, *phrases, code=1):
        """Asserts a failure that prints no result, and whose message has the phrases."""
        assert (self.code, self.out) == (code, "")
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(word) for word in words])
        return Outcome(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def cli_process(tmp_path):
    """Runs a command line in a new process, for what is read once in a process."""

    def run(*words, **environment):
        child = subprocess.run(
            [sys.executable, "-m", "opdock", *words],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Outcome(child.returncode, child.stdout, child.stderr)

    return run


@pytest.fixture
def register():
    """Adds operators and kernels as the plugin "guest", until the test ends."""
    added = []

    def add(*operators, kernels=()):
        class Guest:
            OPDOCK_API = 1

            @hookimpl
            def opdock_operators(self):
                return operators

            @hookimpl
            def opdock_kernels(self):
                return kernels

        od.register(Guest(), "guest")
        added.append("guest")

    yield add
    for name in added:
        od.unregister(name)


@pytest.fixture
def same(register):
    """The operator `same`, which returns its input."""
    dtypes = ("bool", *INTEGERS, *FLOATS)
    register(Elementwise("same", inputs=["x"], dtypes=dtypes, reference=np.copy))


@pytest.fixture
def install(tmp_path):
    """Writes the installed form of a plugin "guest", and returns the folder for PYTHONPATH."""

    def write(source):
        record = tmp_path / "site" / "opdock_guest-1.0.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text("Name: opdock-guest\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text("[opdock.plugins]\nguest = opdock_guest\n")
        (record.parent / "opdock_guest.py").write_text(source)
        return record.parent

    return write
