"""Checks of the settings, the processor, the kernel cache and the tuning results."""

import os
import tempfile
from collections.abc import Iterator

from _opdock_backends import disk_cache, limits, tuning
from _opdock_backends.native import compiler, isa, processor, threads
from opdock._base import settings
from opdock._base.errors import Error, ValidationError, suggest
from opdock._select import discovery
from .finding import Finding


def _check_disabled_plugins() -> None:
    known = sorted({candidate.name.lower() for candidate in discovery.installed()})
    for name in sorted(settings.names("OPDOCK_DISABLE_PLUGINS") - set(known)):
        hint = suggest(name, known)
        raise ValidationError(f"OPDOCK_DISABLE_PLUGINS names no plugin {name!r}. {hint}")


_READERS = {
    "OPDOCK_NUM_THREADS": threads.get_num_threads,
    "OPDOCK_DISABLE_ISA": processor.masked_levels,
    "OPDOCK_DISABLE_PLUGINS": _check_disabled_plugins,
    "OPDOCK_LOCK": lambda: None,  # the lock has a check of its own
    "OPDOCK_COMPILE": compiler.mode,
    "OPDOCK_CACHE_DIR": settings.cache_folder,
}


def check_settings() -> Iterator[Finding]:
    names = sorted(
        name for name in os.environ if name.startswith("OPDOCK_") and settings.text(name)
    )
    if not names:
        yield Finding("settings", "ok", "no OPDOCK_ variable is set")
    for name in names:
        if name not in _READERS:
            yield Finding("settings", "note", f"{name} is no setting. {suggest(name, _READERS)}")
            continue
        try:
            _READERS[name]()
        except Error as error:
            yield Finding("settings", "fault", str(error), f"Correct {name}, or unset it.")
        else:
            yield Finding("settings", "ok", f"{name}={settings.text(name)}")


def check_processor() -> Finding:
    try:
        device, count = processor.host(), threads.get_num_threads()
    except Error:
        return Finding("cpu", "note", "not checked, because of a fault in the settings")
    levels = " ".join(level for level in isa.LEVELS if level in device.features)
    detail = f"{device.model}; ISA levels: {levels or 'none'}; threads: {count}"
    return Finding("cpu", "ok", detail)


def check_cache() -> Finding:
    folder = disk_cache.location()
    if exposed := disk_cache.exposed_part(folder):
        return Finding(
            "cache",
            "fault",
            f"{folder} is not used, because other users can write to {exposed}",
            "Run chmod go-w on that folder, or point OPDOCK_CACHE_DIR at one of your own.",
        )
    if limits.forbids_code(folder):
        return Finding(
            "cache",
            "fault",
            f"{folder} is on a file system that is mounted noexec, so no kernel loads from it",
            "Point OPDOCK_CACHE_DIR at a folder on another one.",
        )
    existing = next(part for part in (folder, *folder.parents) if os.path.lexists(part))
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        return Finding(
            "cache",
            "fault",
            f"cannot write to {folder} ({error.strerror}), so kernels are rebuilt every time",
            "Point OPDOCK_CACHE_DIR at a folder that you can write to.",
        )
    return Finding("cache", "ok", f"{folder} is writable, and by no other user")


def check_tuning() -> Finding:
    path = tuning.location()
    try:
        results = tuning.read(path)
    except (Error, OSError) as error:
        remedy = f"Delete {path}; `opdock tune` writes a new one."
        return Finding("tuning", "fault", f"the results are ignored: {error}", remedy)
    detail = f"results in {path}: {len(results)}" if results else "no results, so defaults serve"
    return Finding("tuning", "ok", detail)
