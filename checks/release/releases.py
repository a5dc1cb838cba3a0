"""The releases that stay supported, each built from the history, and a plugin that it prebuilt."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np

RELEASES = [
    "f4b385f",
]

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

_HANG_SECONDS = 600
_METADATA = "Metadata-Version: 2.1\nName: {}\nVersion: 0\n"


class Failure(Exception):
    """A command failed. The message has its output."""


def _run(*command: str | Path, cwd: Path, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_HANG_SECONDS,
        check=False,
    )
    if done.returncode:
        raise Failure(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@attrs.frozen
class Python:
    """This interpreter, with variables that decide which opdock and plugins it finds."""

    variables: Mapping[str, str] = attrs.field(factory=dict)

    def having(self, **variables: str | Path) -> Python:
        return Python({**self.variables, **{name: str(each) for name, each in variables.items()}})

    def finding(self, site: Path) -> Python:
        paths = filter(None, [self.variables.get("PYTHONPATH"), str(site)])
        return self.having(PYTHONPATH=os.pathsep.join(paths))

    def run(self, *arguments: str | Path, cwd: Path = HERE) -> str:
        """Of the caller's opdock settings it sees only the cache, which saves compiling."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name == "OPDOCK_CACHE_DIR" or not name.startswith(("OPDOCK_", "PYTHON"))
        }
        return _run(sys.executable, *arguments, cwd=cwd, env={**inherited, **self.variables})


@attrs.frozen
class Release:
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def site(self) -> Path:
        """As its wheel installs it, but with no micro-kernel built."""
        return self.folder / "site"

    @property
    def python(self) -> Python:
        return Python().finding(self.site).having(OPDOCK_CACHE_DIR=self.folder / "cache")


def _lay_out(release: Release) -> None:
    package, points = release.site / "opdock", ["[opdock.plugins]"]
    shutil.copytree(release.tree / "core/opdock", package)
    for plugin in sorted(release.tree.glob("plugins/*/opdock_*")):
        name = plugin.parent.name
        shutil.copytree(plugin, package / "_bundled" / name)
        points.append(f"{name} = opdock._bundled.{name}")
    record = release.site / "opdock-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(_METADATA.format("opdock"))
    (record / "entry_points.txt").write_text("\n".join(points))
    # With the flags of a real build, since the benchmarks time it.
    _run(
        *shlex.split(os.environ.get("CC") or "cc"),
        *shlex.split(sysconfig.get_config_var("CFLAGS")),
        *("-std=gnu11", "-O3", "-g0", "-fvisibility=hidden", "-pthread", "-shared", "-fPIC"),
        *(f"-I{each}" for each in (sysconfig.get_path("include"), np.get_include())),
        *("-I_backends/native/include", "-I_backends/include"),
        *sorted(package.glob("_extension/*.c")),
        f"-o_runtime{sysconfig.get_config_var('EXT_SUFFIX')}",
        cwd=package,
    )


def build(commit: str) -> Release:
    """Export a commit and compile its extension. That is kept under build/ for the next run."""
    try:
        whole = _run("git", "rev-parse", "--verify", f"{commit}^{{commit}}", cwd=ROOT).strip()
    except Failure:
        raise Failure(
            f"this checkout has no commit {commit}. A shallow clone needs `git fetch --unshallow`."
        ) from None
    folder = ROOT / "build/release" / f"{whole[:12]}-{sys.implementation.cache_tag}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            partial, archive = Release(Path(staging, "release")), Path(staging, "tree.zip")
            _run("git", "archive", "--output", archive, whole, cwd=ROOT)
            shutil.unpack_archive(archive, partial.tree)
            _lay_out(partial)
            partial.folder.rename(folder)
    return Release(folder)


def prebuilt_plugin(release: Release, folder: Path) -> Path:
    """Install plugin/ as a wheel that the release prebuilds. Returns the folder it is in."""
    pure, record = folder / "opdock_pinned-0-py3-none-any.whl", "opdock_pinned-0.dist-info"
    with zipfile.ZipFile(pure, "w") as wheel:
        for source in sorted(HERE.glob("plugin/opdock_pinned/*.*")):
            wheel.write(source, source.relative_to(HERE / "plugin"))
        wheel.writestr(f"{record}/METADATA", _METADATA.format("opdock-pinned"))
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{record}/entry_points.txt", "[opdock.plugins]\npinned = opdock_pinned\n")
    prebuilt = release.python.run("-m", "opdock", "prebuild", pure).strip()
    site = folder / "site"
    Python().run("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, prebuilt)
    return site
