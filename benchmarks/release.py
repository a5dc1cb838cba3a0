"""An earlier opdock, imported under another name, so that both are timed on the same memory."""

import functools
import importlib
import re
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from checks.release import releases

import opdock as od

FIRST = releases.RELEASES[0]

_PACKAGE = "opdock_earlier"
# Imports, and names of modules, distributions and entry points. The cache folder stays shared, so
# that tuning results hold for both.
_OWN_NAME = re.compile(r'(?:(?<=from )|(?<=import )|(?<=")(?<!_path\("))opdock(?=[\s."])')


def _rename(release: releases.Release, site: Path) -> None:
    shutil.copytree(release.site / "opdock", site / _PACKAGE)
    for module in site.rglob("*.py"):
        module.write_text(_OWN_NAME.sub(_PACKAGE, module.read_text("utf-8")), "utf-8")
    record = site / f"{_PACKAGE}-0.dist-info"
    record.mkdir()
    for file in release.site.glob("*.dist-info/*"):
        (record / file.name).write_text(file.read_text().replace("opdock", _PACKAGE))


@functools.cache
def load(commit: str) -> ModuleType:
    """A process can hold one."""
    try:
        release = releases.build(commit)
    except releases.Failure as error:
        raise od.ValidationError(str(error)) from None
    site = release.folder / "renamed"
    if not site.exists():
        with tempfile.TemporaryDirectory(dir=release.folder) as staging:
            _rename(release, Path(staging, "site"))
            Path(staging, "site").rename(site)
    sys.path.append(str(site))
    return importlib.import_module(_PACKAGE)
