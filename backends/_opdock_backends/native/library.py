"""One source at one ISA level as a shared library: from the wheel, the cache or the compiler."""

from __future__ import annotations

import ctypes
import functools
import glob
import time
from pathlib import Path

from opdock._base import settings
from opdock._base.errors import DeviceError
from opdock._base.locks import ForkSafeLock, cached_property
from opdock._declare.signature import Signature
from .. import disk_cache, sources, waiting
from . import _runtime, compiler, diagnostics, isa
from .abi import Entry, Fold

PREBUILT_FOLDER = "_prebuilt"


_FOLD_LOOPS = "#ifdef OD_STATE\n#include <opdock/fold.h>\n#endif\n"


def _with_macros(macros: sources.Defines, text: str) -> str:
    undone = "".join(f"#undef {macro}\n" for macro in macros)
    return f"{sources.define_lines(macros)}#include <opdock/vector.h>\n{text}{undone}"


@functools.cache
def headers_digest() -> str:
    headers = (path for folder in compiler.INCLUDES for path in sorted(folder.rglob("*.h")))
    return disk_cache.digest(*(path.read_bytes() for path in headers))


def prelude(level: isa.Level) -> str:
    """What precedes every source."""
    headers = [("HEADER", ""), ("REGISTERS", "_registers")] if level.headers else []
    lines = (f'#define OD_ISA_{macro} "{level.headers}{end}.h"\n' for macro, end in headers)
    width = sources.define_lines({"OD_VECTOR_BYTES": level.vector_bytes})
    return "".join([width, *lines, "#include <opdock/kernel.h>\n"])


def level_macro(level: isa.Level) -> str:
    return sources.define_lines({f"OD_LEVEL_{level.name.upper()}": 1})


class Library:
    def __init__(
        self,
        source: Path,
        level: isa.Level,
        signatures: tuple[Signature, ...],
        defines: str,
        params: str,
        linked: tuple[str, ...],
    ) -> None:
        self.source = source
        self.level = level
        self.signatures = signatures
        self.is_outdated = False
        """Whether what it loaded was prebuilt against other headers."""
        self._defines = defines
        self._params = params
        self._linked = linked
        self._loaded: ctypes.CDLL | None = None
        self._entries: dict[Signature, Entry | Fold] = {}
        self._log = ""
        self._lock = ForkSafeLock()

    @cached_property
    def text(self) -> str:
        return sources.expand(self.source, shared=False)

    def unit(self) -> str:
        """The C that includes the source once for each signature."""
        parts = [self._defines, prelude(self.level), level_macro(self.level), self._params]
        for signature in self.signatures:
            macros = sources.type_macros(signature, opencl=False)
            parts.append(self._fold(macros) if signature.loop else _with_macros(macros, self.text))
        return "".join(parts)

    def _fold(self, macros: dict[str, int | str]) -> str:
        """The source again as the second fold, if it may ask for one."""
        text = f"#include <opdock/state.h>\n{self.text}{_FOLD_LOOPS}"
        renamed: dict[str, int | str] = {
            "OD_SECOND_FOLD": 1,
            "OD_DTYPE": f"{macros['OD_DTYPE']}_again",
        }
        first = _with_macros(macros | {"OD_SECOND_FOLD": 0}, text)
        second = _with_macros(macros | renamed, text)
        return f"{first}#ifdef OD_MAY_ASK_AGAIN\n{second}#endif\n"

    @cached_property
    def stem(self) -> str:
        """Wheels outlive releases of the core, so this depends only on what the plugin wrote."""
        files = with_local_headers(self.source)
        names = [each.name for each in self.signatures]
        key = disk_cache.digest(
            *map(sources.read, files), self._defines, *names, self._params, *self._linked
        )
        return f"{self.source.stem}-{isa.machine()}-{self.level.name}-{key[:16]}"

    @cached_property
    def prebuilt_path(self) -> Path:
        """Where a wheel carries it, if that was built against these very headers."""
        name = f"{self.stem}.{headers_digest()[:8]}.so"
        return self.source.parent / PREBUILT_FOLDER / name

    def _find_prebuilt(self) -> Path | None:
        """Against any headers. Its bits may differ from those of code that is compiled now."""
        found = self.prebuilt_path.parent.glob(f"{glob.escape(self.stem)}*.so")
        return min(found, default=None)

    @cached_property
    def _digest(self) -> str:
        flags = (*compiler.FLAGS, *self.level.flags, *self._linked)
        return disk_cache.digest(self.unit(), headers_digest(), isa.machine(), *flags)

    def _cache_key(self, built_by: compiler.Compiler | None) -> str:
        """Without a compiler, a prefix that matches what any compiler has built."""
        return f"c-{self._digest}-{built_by.mark if built_by else ''}"

    def _find_cached(self, probe: bool) -> Path | None:
        found = compiler.find()
        return disk_cache.find(self._cache_key(found)) or (
            disk_cache.find(self._cache_key(None)) if found and compiler.fault(probe) else None
        )

    def unbuildable(self, probe: bool) -> str | None:
        if self._loaded or self.prebuilt_path.exists() or self._find_cached(probe):
            return None
        fault = None if self._find_prebuilt() else compiler.fault(probe)
        return fault and f"is not built yet, and {fault}"

    def compile(self) -> bytes:
        found, started = compiler.find(), time.perf_counter()
        try:
            if found is None:
                raise DeviceError(compiler.fault(probe=False))
            with waiting.building(str(self)):
                binary, self._log = found.build(self.unit(), self.level.flags, self._linked)
        except DeviceError as error:
            raise DeviceError(f"cannot build {self}: {error}") from None
        settings.log.info("built %s in %.1f s", self, time.perf_counter() - started)
        return binary

    def _log_key(self) -> str:
        return f"log-{self._cache_key(compiler.find())}"

    def warnings(self) -> list[str]:
        """What the compiler warned of when it built the library, in this process or an earlier."""
        log = self._log
        if not log and (stored := disk_cache.find(self._log_key())):
            log = stored.read_text(encoding="utf-8", errors="replace")
        return [each for each in diagnostics.split(log) if "warning: " in each]

    def _load(self) -> ctypes.CDLL:
        if library := try_loading(self.prebuilt_path):
            return library
        if cached := self._find_cached(probe=True):
            if library := try_loading(cached):
                return library
            disk_cache.discard(cached)
        try:
            return self._build()
        except DeviceError as error:
            if not (library := try_loading(self._find_prebuilt())):
                raise
            settings.log.info("%s was prebuilt against other headers, but %s", self, error)
            self.is_outdated = True
            return library

    def _build(self) -> ctypes.CDLL:
        binary = self.compile()
        if self._log:
            disk_cache.store(self._log_key(), self._log.encode())
        if library := try_loading(disk_cache.store(self._cache_key(compiler.find()), binary)):
            return library
        try:
            with disk_cache.private_folder() as folder:
                (folder / "unit.so").write_bytes(binary)
                return ctypes.CDLL(str(folder / "unit.so"))
        except OSError as error:
            raise DeviceError(f"cannot load {self}: {error}") from None

    def entry(self, signature: Signature) -> Entry | Fold:
        """Libraries are never unloaded, so its address stays good."""
        if entry := self._entries.get(signature):
            return entry
        with self._lock:
            self._loaded = loaded = self._loaded or self._load()
        if hasattr(loaded, symbol := f"od_fold_type_{signature.name}"):
            entry = Fold.in_dll(loaded, symbol)
        elif hasattr(loaded, symbol := f"od_entry_type_{signature.name}"):
            entry = Entry.in_dll(loaded, symbol)
        else:
            macro = "OD_STATE" if signature.loop else "OD_ELEMENTWISE"
            raise DeviceError(
                f"{self} defines no kernel for {signature.compute}. Use {macro} or OD_KERNEL in it."
            )
        if entry.abi_version > _runtime.ABI_VERSION:
            raise DeviceError(
                f"{self} was built for C ABI {entry.abi_version}, but this opdock has "
                f"{_runtime.ABI_VERSION}. Upgrade opdock."
            )
        return self._entries.setdefault(signature, entry)

    def __str__(self) -> str:
        return f"{self.source.name} for {self.level.name}"


def with_local_headers(source: Path) -> list[Path]:
    files = [source.resolve()]
    for path in files:
        for name in sources.LOCAL_INCLUDE.findall(sources.read(path)):
            header = (path.parent / name).resolve()
            if header.is_file() and header not in files:
                files.append(header)
    return files


def try_loading(path: Path | None) -> ctypes.CDLL | None:
    if path is None or not path.exists():
        return None
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        settings.log.info("cannot load %s: %s", path, error)
        return None
    settings.log.debug("loaded %s", path)
    return library
