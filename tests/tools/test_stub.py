import os
import re
import shutil
import subprocess
import sys

import pytest

import opdock as od
from _opdock_tools import stub

PROGRAM = """\
import numpy as np
import opdock as od
from opdock.ops import floor

x = np.ones(3)
od.ops.sub(x, 1, policy="saturate", out=x, device=od.devices()[0])
od.ops.an_operator_of_another_plugin(x, anything=1)
od.ops.sub(x, 1, policy="clamp")  # arg-type
od.ops.sub(x)  # call-arg
floor(x, outt=x)  # call-arg
od.ops.sub(x, x, out_quant=0.5)  # arg-type
"""


def test_the_stub_has_not_drifted():
    assert stub.PATH.read_text("utf-8") == stub.text(od.Registry().operators()), "run: make stub"
    assert (stub.PATH.parent / "py.typed").exists()


def test_a_type_checker_knows_the_signatures(tmp_path):
    pytest.importorskip("mypy")
    # Only the stub is read, beside a bare package: checking all of NumPy takes many seconds.
    (tmp_path / "opdock").mkdir()
    (tmp_path / "_opdock_tools").mkdir()
    shutil.copy(stub.PATH, tmp_path / "_opdock_tools")
    shutil.copy(od.ops.__file__, tmp_path / "opdock")
    (tmp_path / "opdock/__init__.pyi").write_text(
        "from . import ops as ops\nclass Device: ...\nclass Kernel: ...\nclass Quant: ...\n"
        "def devices() -> list[Device]: ...\n"
    )
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--no-site-packages", "--ignore-missing-imports", "--cache-dir", os.devnull]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", *options, "program.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    found = re.findall(r"^(\S+):(\d+): error: .*\[(.+)\]$", done.stdout, re.MULTILINE)
    lines = enumerate(PROGRAM.splitlines(), 1)
    expected = [("program.py", str(n), line.split("# ")[1]) for n, line in lines if "#" in line]
    assert found == expected, done.stdout + done.stderr
