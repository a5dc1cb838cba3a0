"""One build of the distributions, installed in a new environment outside the checkout."""

import json
import os
import subprocess
import venv

import pytest
from checks import distributions


class Environment:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        venv.create(folder / "venv", with_pip=True)
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "PYTEST", "OPDOCK_"))
        }
        self.variables["OPDOCK_CACHE_DIR"] = str(folder / "cache")
        self.variables["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"

    def run(self, program, *arguments, compiler=True, cwd=None, **variables):
        variables = self.variables | variables
        if not compiler:
            variables |= {
                "PATH": str(self.bin),
                "CC": "",
                "OPDOCK_CACHE_DIR": str(self.folder / "no"),
            }
        outcome = subprocess.run(
            [self.bin / program, *arguments],
            cwd=cwd or self.folder,
            env=variables,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert outcome.returncode == 0, outcome.stdout[-8000:] + outcome.stderr[-8000:]
        return outcome.stdout

    def python(self, code, **options):
        script = f"import numpy as np, opdock as od\n{code}"
        return self.run("python", "-Werror::RuntimeWarning", "-c", script, **options).strip()

    def query(self, *arguments, **options):
        return json.loads(self.run("opdock", *arguments, "--json", **options))

    def build_wheel(self, project):
        """In this environment, which saves making one for each plugin."""
        self.run("python", "-m", "build", "--no-isolation", project)
        (wheel,) = (project / "dist").glob("*.whl")
        return wheel

    def files(self):
        paths = (self.folder / "venv").rglob("*")
        return {path for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    return distributions.copy_sources(tmp_path_factory.mktemp("tree") / "opdock")


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("outside"))
    environment.run("pip", "install", "build", "setuptools>=77")
    return environment


@pytest.fixture(scope="session")
def dist():
    return distributions.folder()


@pytest.fixture(scope="session")
def installed(bare, dist):
    (wheel,) = dist.glob("*.whl")
    extras = "test" if "OCL_ICD_VENDORS" in os.environ else "test,pocl"
    bare.run("pip", "install", "--no-compile", f"{wheel}[{extras}]")
    return bare
