"""Digests of a plugin's files, which are found without importing it, and of opdock's own."""

from __future__ import annotations

import hashlib
import importlib.machinery
import importlib.util
import json
import os
import re
from collections.abc import Iterator, Mapping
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
_NOT_SHIPPED = re.compile(r"build|dist|docs?|examples|tests?|test_.*|conftest\.py|setup\.py")
_CODE = ".py", ".c", ".h", ".cl"
_PACKAGES = "opdock", "_opdock_backends", "_opdock_fusion", "_opdock_tools"


def _counts(name: str) -> bool:
    return not _INCIDENTAL.fullmatch(name)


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


def _below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        # A project's folder may hold an environment.
        folders[:] = [] if "pyvenv.cfg" in names else [x for x in folders if _counts(x)]
        yield from (Path(parent, name) for name in names)


def _named_sources(module: Path) -> list[Path]:
    files = [module]
    for file in files:
        for stem in map(bytes.decode, _SOURCE_NAME.findall(file.read_bytes())):
            named = (file.parent / f"{stem}.{suffix}" for suffix in ("c", "cl", "h"))
            files += [x.resolve() for x in named if x.is_file() and x.resolve() not in files]
    return [each for each in files if each.is_relative_to(module.parent)]


def _files_of(spec: importlib.machinery.ModuleSpec, is_editable: bool) -> dict[str, Any]:
    """From where Python would import them. A lone module shares its folder with other plugins,
    unless that is its own project's."""
    place = PurePosixPath(*spec.name.split("."))
    if spec.submodule_search_locations is None and spec.origin:
        folder = (module := Path(spec.origin).resolve()).parent
        files = _named_sources(module)
        for each in _below(folder) if is_editable else ():
            is_own = not _NOT_SHIPPED.fullmatch(each.relative_to(folder).parts[0])
            files += [each] if is_own and each.suffix in _CODE else []
        return {str(place.parent / each.relative_to(folder)): each for each in files}
    folders = map(Path, spec.submodule_search_locations or ())
    return {str(place / x.relative_to(each)): x for each in folders for x in _below(each)}


def _digest(start: str, files: Mapping[str, Any]) -> str:
    total = hashlib.sha256(start.encode())
    for name in sorted(files):
        if all(map(_counts, name.split("/"))) and files[name].is_file():
            total.update(b"\0" + name.encode(errors="surrogateescape") + b"\0")
            total.update(hashlib.sha256(files[name].read_bytes()).digest())
    return f"sha256:{total.hexdigest()}"


def digest(point: EntryPoint, is_bundled: bool) -> str:
    """Of its entry point, its package, and the rest of its distribution. It may raise OSError."""
    if (spec := _outermost(point.module, is_bundled)) is None:
        raise FileNotFoundError(f"there is no module {point.module}")
    files: dict[str, Any] = {}
    is_editable = False
    if point.dist and not is_bundled:
        origin = json.loads(point.dist.read_text("direct_url.json") or "{}")
        is_editable = origin.get("dir_info", {}).get("editable", False)
        if point.dist.read_text("RECORD"):
            files = {str(name): name.locate() for name in point.dist.files or ()}
        # The record of an editable install lists none of its code.
        for name in (point.dist.read_text("top_level.txt") or "").split() if is_editable else ():
            other = importlib.util.find_spec(name)
            files |= _files_of(other, True) if other and other.origin else {}
    return _digest(f"{point.module}:{point.attr or ''}", files | _files_of(spec, is_editable))


def own_digest() -> str:
    """Two checkouts of one version may differ, as in the headers that decide the math's bits."""
    files = {}
    for spec in filter(None, map(importlib.util.find_spec, _PACKAGES)):
        for name, file in _files_of(spec, False).items():
            if file.suffix in _CODE and not {"_bundled", "extension"} & {*name.split("/")}:
                files[name] = file
    return _digest("", files)
