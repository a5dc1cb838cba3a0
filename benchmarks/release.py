"""An earlier opdock, imported under another name, so that both are timed on the same memory."""

import functools
import importlib
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

from checks.release import last

_PACKAGE = "opdock_earlier"
# Imports, and names of modules, distributions and entry points. The cache folder stays shared, so
# that tuning results hold for both.
_OWN_NAME = re.compile(
    r'(?:(?<=from )|(?<=import )|(?<=")(?<!_path\("))opdock(?=[\s."])|(?<=\b_)opdock(?=_)'
)


def _rename(built: Path, site: Path) -> None:
    for folder in built.iterdir():
        shutil.copytree(folder, site / folder.name.replace("opdock", _PACKAGE))
    for module in site.rglob("*.py"):
        module.write_text(_OWN_NAME.sub(_PACKAGE, module.read_text("utf-8")), "utf-8")
    for file in site.glob("*.egg-info/*"):
        file.write_text(file.read_text("utf-8").replace("opdock", _PACKAGE), "utf-8")


@functools.cache
def load(commit: str) -> ModuleType:
    """A process can hold one."""
    folder = last.build(commit)
    site = folder / "renamed"
    if not site.exists():
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            _rename(folder / "site", Path(staging, "site"))
            Path(staging, "site").rename(site)
    sys.path.append(str(site))
    return importlib.import_module(_PACKAGE)


@functools.cache
def jobs_of(earlier: ModuleType) -> SimpleNamespace:
    """jobs/in_opdock.py, with that opdock's od.fuse."""
    module = importlib.import_module("benchmarks.jobs.in_opdock")
    current, sys.modules["opdock"] = sys.modules["opdock"], earlier
    try:
        return SimpleNamespace(**runpy.run_path(str(module.__file__), run_name=module.__name__))
    finally:
        sys.modules["opdock"] = current
