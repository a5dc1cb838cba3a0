"""The tests of Dask arrays again, with `array.query-planning` on. It is read at Dask's import."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("dask.array")

TESTS = Path(__file__).parents[2]
FILES = [
    "core/test_advice.py",
    "core/test_tensor_views.py",
    "fusion/test_dask.py",
    "tools/adapters/test_dask.py",
    "tools/adapters/test_dask_laws.py",
    "tools/adapters/test_dask_stacks.py",
]
# Such arrays have no masks, no boolean indices, no item assignment and no arange of every type.
BEYOND_DASK = ["what_dask_allows", "mistakes_are_refused", "an_unknown_size", "a_foreign_type"]


@pytest.mark.slow
def test_calls_work_with_query_planning():
    wanted = " and not ".join(["dask", *BEYOND_DASK])
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", "-k", wanted, *FILES]
    variables = {**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run(command, cwd=TESTS, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
