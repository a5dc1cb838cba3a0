"""Compiling plugins' micro-kernels ahead of time, into a wheel or a folder that becomes one."""

from __future__ import annotations

import base64
import csv
import email
import hashlib
import io
import re
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import EntryPoint, PathDistribution
from pathlib import Path
from typing import BinaryIO

from _opdock_backends import limits
from _opdock_backends.atomic import replacing
from _opdock_backends.native import compiler, isa
from _opdock_backends.native.kernels import MicroKernel
from _opdock_backends.native.library import PREBUILT_FOLDER, Library
from opdock._api.registry import default as registry
from opdock._base.errors import DeviceError, Error, PluginError, ValidationError
from opdock._declare.kernel import Kernel
from opdock._declare.operator import Operator
from opdock._select import discovery, loading

MAX_UNPACKED_BYTES = 4 << 30

_PURE_ENDING = "-any.whl"
_RECORDS = ("RECORD", "RECORD.jws", "RECORD.p7s")  # a signature would no longer match


def prebuild_wheel(wheel: Path) -> Path:
    """Write this machine's platform wheel beside a pure one, and return its path."""
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    try:
        with zipfile.ZipFile(wheel) as pure, tempfile.TemporaryDirectory(prefix="opdock-") as name:
            root, info = Path(name), _check(wheel, pure)
            pure.extractall(root)
            _compile_apart(wheel, root, info)
            _retag(root / info / "WHEEL", platform)
            target = wheel.with_name(f"{wheel.name.removesuffix(_PURE_ENDING)}-{platform}.whl")
            with replacing(target) as file:
                _pack(pure, root, info, file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValidationError(f"{wheel} is not a wheel, or is damaged: {error}.") from None
    return target


def _check(wheel: Path, archive: zipfile.ZipFile) -> str:
    """The name of the wheel's metadata folder."""
    found = [name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name)]
    if len(found) != 1:
        raise ValidationError(f"{wheel} is not a wheel: it needs one NAME.dist-info/WHEEL file.")
    if not wheel.name.endswith(_PURE_ENDING):
        raise ValidationError(
            f"{wheel} is not a pure wheel. Pass the one whose name ends in {_PURE_ENDING}."
        )
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValidationError(f"{wheel} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB.")
    return found[0].partition("/")[0]


def _compile_apart(wheel: Path, root: Path, info: str) -> None:
    """In a new process, where no installed copy of the plugin has been imported."""
    try:
        points = PathDistribution(root / info).entry_points.select(group=discovery.GROUP)
    except (TypeError, ValueError, AssertionError) as error:
        raise ValidationError(f"{wheel} has a damaged entry_points.txt: {error}") from None
    if not points:
        raise ValidationError(f"{wheel} is no plugin: it has no {discovery.GROUP} entry point.")
    plugins = [f"{point.name}={point.value}" for point in points]
    outcome = subprocess.run(
        [sys.executable, "-B", "-P", "-m", __name__, str(root), *plugins],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if outcome.returncode:
        cause = outcome.stderr.strip() or f"loading it ended with the status {outcome.returncode}."
        raise PluginError(f"cannot prebuild {wheel}: {cause}")


def _retag(path: Path, platform: str) -> None:
    fields = email.message_from_bytes(path.read_bytes())
    tags = fields.get_all("Tag", [])
    del fields["Tag"], fields["Root-Is-Purelib"]
    fields["Root-Is-Purelib"] = "false"
    for tag in tags:
        fields["Tag"] = f"{tag.rpartition('-')[0]}-{platform}"
    path.write_bytes(fields.as_bytes())


def _pack(pure: zipfile.ZipFile, root: Path, info: str, target: BinaryIO) -> None:
    """Dates and modes come from the pure wheel, so that a second run gives the same bytes."""
    originals = {member.filename: member for member in pure.infolist() if not member.is_dir()}
    built = {path.relative_to(root).as_posix() for path in root.rglob(f"{PREBUILT_FOLDER}/*.so")}
    names = {*originals, *built} - {f"{info}/{record}" for record in _RECORDS}
    rows = []
    with zipfile.ZipFile(target, "w") as archive:

        def add(name: str, data: bytes) -> None:
            model = originals.get(name) or originals[f"{info}/WHEEL"]
            member = zipfile.ZipInfo(name, model.date_time)
            member.external_attr = model.external_attr
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)

        for name in sorted(names, key=lambda name: (name.startswith(f"{info}/"), name)):
            rewritten = name in built or name == f"{info}/WHEEL"
            data = (root / name).read_bytes() if rewritten else pure.read(name)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.append((name, f"sha256={digest.decode()}", str(len(data))))
            add(name, data)
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
        add(f"{info}/RECORD", record.getvalue().encode())


def _libraries(root: Path, plugin: str) -> Iterator[Library]:
    """Those of every ISA level of this kind of machine, whether or not this processor has it."""
    name, _, value = map(str.strip, plugin.partition("="))
    point = EntryPoint(name, value, discovery.GROUP)
    contribution = loading.load(discovery.Candidate(name, None, None, point.load))
    if isinstance(contribution, str):
        raise PluginError(f"the plugin {name} does not load: {contribution}")
    own = {operator.name: operator for operator in contribution.operators}
    for kernel in contribution.kernels:
        if isinstance(micro_kernel := kernel._implementation, MicroKernel):
            if not micro_kernel.source.resolve().is_relative_to(root):
                raise PluginError(
                    f"the source {micro_kernel.source} of {name} is not in the wheel."
                )
            if micro_kernel.level.machine in (None, isa.machine()):
                yield from micro_kernel.libraries(own.get(kernel.op) or _foreign_operator(kernel))


def _foreign_operator(kernel: Kernel) -> Operator:
    """Another plugin's. If that is not installed, all operands are taken to have one type."""
    known = (each for each in registry.operators() if each.name == kernel.op)
    stand_in = Operator(kernel.op, inputs=["x"], dtypes=kernel.dtypes, reference=print)
    return next(known, stand_in)


def _build(library: Library) -> None:
    binary = library.compile()
    library.prebuilt_path.parent.mkdir(exist_ok=True)
    library.prebuilt_path.write_bytes(binary)


def compile_plugins(root: Path, plugins: Sequence[str]) -> None:
    """Import each entry point NAME=MODULE from `root`, and put its libraries beside its sources."""
    sys.path.insert(0, str(root))
    libraries = {
        each.prebuilt_path: each for plugin in plugins for each in _libraries(root, plugin)
    }
    if not libraries:
        raise PluginError("it has no C micro-kernels for this machine. Ship the pure wheel.")
    if fault := compiler.fault(probe=True):
        raise DeviceError(f"{fault}.")
    with ThreadPoolExecutor(limits.usable_processors()) as pool:
        list(pool.map(_build, libraries.values()))


def _main() -> None:
    """The arguments are ROOT NAME=MODULE... setup.py starts this too, for the bundled plugins."""
    try:
        compile_plugins(Path(sys.argv[1]).resolve(), sys.argv[2:])
    except (Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main()
