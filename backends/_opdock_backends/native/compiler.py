"""The C compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from opdock._base import settings
from opdock._base.errors import DeviceError, ValidationError
from opdock._base.locks import ForkSafeLock
from .. import disk_cache, sources
from . import diagnostics

INCLUDES = (Path(__file__).parent / "include", sources.SHARED_INCLUDE)

# Contraction and fast-math would change results, so they are off whatever CC says.
# Wrapping makes signed overflow defined. Without traps, a choice between floats can be vector code.
FLAGS = (
    *("-std=gnu11", "-O3", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing"),
    "-fno-trapping-math",
    *("-Wall", "-Werror=implicit-function-declaration", "-Werror=return-type"),
)
_UNVECTORIZED = ("-fno-tree-vectorize", "-DOD_UNVECTORIZED")
OUTPUT = "unit.so"
PROBE = "#include <string.h>\nint opdock_probe;\n"
_MODES = ("background", "wait", "off")
# A fault may pass, as a full disk does, so it is believed only for so long.
_FAULT_SECONDS = 10
_REMEDY = "install a C compiler (GCC or Clang), or point CC at one"

# A child forked while the compiler starts would inherit its pipes, and keep them from ever closing.
starting = ForkSafeLock(delays_fork=True)
_probed: dict[Compiler, tuple[str | None, float]] = {}


def mode() -> str:
    """When fused passes are compiled."""
    chosen = settings.text("OPDOCK_COMPILE").lower() or _MODES[0]
    if chosen not in _MODES:
        raise ValidationError(
            f"OPDOCK_COMPILE is background, wait or off, but is set to {chosen!r}. "
            "Correct it, or unset it to compile in the background."
        )
    return chosen


class Workplace:
    """Runs commands in a folder, which gets their temporary files too."""

    timeout_seconds: float = 600

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        with starting:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                **options,
            )

    def run(self, command: Sequence[str]) -> tuple[int, str]:
        with self.start(command) as process:
            try:
                log = process.communicate(timeout=self.timeout_seconds)[0]
            except BaseException:
                process.kill()
                raise
        return process.returncode, "\n".join(diagnostics.split(log.decode(errors="replace")))


@attrs.frozen
class Compiler:
    command: tuple[str, ...]
    identity: str
    """Changes when the command or any program that it names does."""

    @property
    def mark(self) -> str:
        """Ends the cache key of what it builds."""
        return disk_cache.digest(self.identity)[:8]

    def compile(self, unit: str, flags: Sequence[str], libraries: Sequence[str] = ()) -> bytes:
        """The shared library built from the text `unit`."""
        return self.build(unit, flags, libraries)[0]

    def build(self, unit: str, flags: Sequence[str], libraries: Sequence[str]) -> tuple[bytes, str]:
        """That, and what the compiler said."""
        try:
            with disk_cache.private_folder() as folder:
                log = self.build_in(Workplace(folder), unit, flags, libraries)
                return (folder / OUTPUT).read_bytes(), log
        except (OSError, subprocess.TimeoutExpired) as error:
            raise DeviceError(f"cannot run {self}: {error}") from None

    def build_in(
        self, place: Workplace, unit: str, flags: Sequence[str], libraries: Sequence[str] = ()
    ) -> str:
        """Leaves the library in the place's folder, as OUTPUT."""
        arguments = [*FLAGS, *flags, *(f"-I{folder}" for folder in INCLUDES), "unit.c"]
        arguments += [f"-o{OUTPUT}", *(f"-l{name}" for name in (*libraries, "m"))]
        (place.folder / "unit.c").write_text(unit, encoding="utf-8")
        status, log = place.run([*self.command, *arguments])
        if status and "OD_CONTRACTED" in log:  # see x86_registers.h
            status, log = place.run([*self.command, *arguments, *_UNVECTORIZED])
        if status:
            raise DeviceError(f"{self} exited with {status}\n{log}".strip())
        if log:
            settings.log.info("%s says:\n%s", self, log)
        return log

    def __str__(self) -> str:
        return shlex.join(self.command)


def find() -> Compiler | None:
    chosen = settings.text("CC")
    try:
        words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
    except ValueError:
        return None
    for program, *arguments in [words] if words else [["cc"], ["gcc"], ["clang"]]:
        if path := shutil.which(program):
            command = (os.path.abspath(path), *arguments)
            files = [os.stat(found) for found in map(shutil.which, command) if found]
            return Compiler(command, repr((command, [(f.st_size, f.st_mtime_ns) for f in files])))
    return None


def fault(probe: bool) -> str | None:
    """Why nothing can be compiled, with the remedy. With `probe`, the compiler is tried."""
    compiler, chosen = find(), settings.text("CC")
    if compiler is None:
        cause = f"CC is {chosen!r}, which is not a program" if chosen else "there is no C compiler"
        return f"{cause}; {_REMEDY}"
    return _probe(compiler) if probe else None


def _probe(compiler: Compiler) -> str | None:
    found, when = _probed.get(compiler, (None, None))
    if when is None or (found and time.monotonic() - when > _FAULT_SECONDS):
        found = _try(compiler)
        _probed[compiler] = found, time.monotonic()
    return found


def _try(compiler: Compiler) -> str | None:
    try:
        compiler.compile(PROBE, ())
    except DeviceError as error:
        return f"the C compiler does not work ({' '.join(str(error).split())[:300]}); {_REMEDY}"
    return None
