"""The digest of a plugin's files, which are found without importing it."""

from __future__ import annotations

import hashlib
import importlib.machinery
import importlib.util
import re
from importlib.metadata import EntryPoint
from pathlib import Path, PurePosixPath
from typing import Any

from _opdock_backends.native.library import PREBUILT_FOLDER

# These differ between machines and ways of installing. Prebuilt libraries are named by a digest of
# their sources, which are counted.
_INCIDENTAL = re.compile(
    rf"\..*|__pycache__|{PREBUILT_FOLDER}|__editable__.*|.*\.(dist-info|egg-info|pth)"
)
_SOURCE_NAME = re.compile(rb"([\w./-]+)\.(?:c|cl|h)\b")


def _outermost(module: str, is_bundled: bool) -> importlib.machinery.ModuleSpec | None:
    """The first module or package on the dotted path that is no mere namespace."""
    first, *rest = [module] if is_bundled else module.split(".")
    spec = importlib.util.find_spec(first)
    for part in rest:
        if spec and not spec.origin:
            folders = list(spec.submodule_search_locations or ())
            inner = importlib.machinery.PathFinder.find_spec(part, folders)
            if inner:
                inner.name = f"{spec.name}.{part}"
            spec = inner
    return spec


def _with_its_sources(module: Path) -> list[Path]:
    """A lone module shares its folder with others, so only the sources that it names are its."""
    files = [module]
    for file in files:
        for stem in map(bytes.decode, _SOURCE_NAME.findall(file.read_bytes())):
            named = (file.parent / f"{stem}.{suffix}" for suffix in ("c", "cl", "h"))
            files += [x.resolve() for x in named if x.is_file() and x.resolve() not in files]
    return files


def _imported_files(point: EntryPoint, is_bundled: bool) -> dict[str, Any]:
    """From where Python would import them, which for an editable install no record says."""
    spec = _outermost(point.module, is_bundled)
    if spec is None:
        raise FileNotFoundError(f"there is no module {point.module}")
    place = PurePosixPath(*spec.name.split("."))
    if spec.submodule_search_locations is None and spec.origin:
        module = Path(spec.origin).resolve()
        files = _with_its_sources(module)
        return {
            str(place.parent / x.relative_to(module.parent)): x
            for x in files
            if x.is_relative_to(module.parent)
        }
    return {
        str(place / file.relative_to(folder)): file
        for folder in map(Path, spec.submodule_search_locations or ())
        for file in folder.rglob("*")
    }


def digest(point: EntryPoint, is_bundled: bool) -> str:
    """Of its entry point, its package, and the rest of its distribution. It may raise OSError."""
    files: dict[str, Any] = {}
    if not is_bundled and point.dist and point.dist.read_text("RECORD"):
        files = {str(name): name.locate() for name in point.dist.files or ()}
    files |= _imported_files(point, is_bundled)
    total = hashlib.sha256(f"{point.module}:{point.attr or ''}".encode())
    for name in sorted(files):
        if not any(map(_INCIDENTAL.fullmatch, name.split("/"))) and files[name].is_file():
            total.update(b"\0" + name.encode(errors="surrogateescape") + b"\0")
            total.update(hashlib.sha256(files[name].read_bytes()).digest())
    return f"sha256:{total.hexdigest()}"
