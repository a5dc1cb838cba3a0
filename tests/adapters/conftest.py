import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python():
    """Runs a script in a new interpreter, with extra variables, and returns what it printed."""

    def run(script, **variables):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
