import json
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import opdock as od
from _opdock_tools.cli import main
from opdock.plugin import FLOATS, INTEGERS, Elementwise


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
def plug_in(plugin):
    """Registers a plugin, or one of these hooks, in the default registry until the test ends."""
    names = []

    def register(whole=None, *, name="trial", **hooks):
        od.register(whole or plugin(**hooks), name)
        names.append(name)

    yield register
    for name in reversed(names):
        od.unregister(name)


@pytest.fixture
def register(plug_in):
    return lambda *ops, kernels=(): plug_in(name="guest", operators=ops, kernels=kernels)


@pytest.fixture
def same(register):
    """The operator `same`, which returns its input."""
    dtypes = ("bool", *INTEGERS, *FLOATS)
    register(Elementwise("same", inputs=["x"], dtypes=dtypes, reference=np.copy))
