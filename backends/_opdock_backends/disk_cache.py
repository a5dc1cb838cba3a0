"""Built kernels on disk.

An entry is named KEY.CHECKSUM and appears by an atomic rename. So readers need no lock, a damaged
entry is told from a good one, and processes that race to build it merely write the same file.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from opdock._base import settings
from opdock._base.errors import warn_once
from . import limits
from .atomic import replacing

MAX_BYTES = 256 << 20
_PARTIAL = "partial-"
_ABANDONED_AFTER_SECONDS = 3600
# OPDOCK_CACHE_DIR may name a folder whose kernels/ holds files of the user's, which must stay.
_OUR_NAMES = rf"[\w-]+\.[0-9a-f]{{32}}|{_PARTIAL}[0-9a-f]{{16}}"
_SPARE_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


def digest(*parts: str | bytes) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()[:32]


def _is_private_group(gid: int) -> bool:
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(gid), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}


def _others_can_write(status: os.stat_result) -> bool:
    return bool(
        status.st_uid not in (0, os.geteuid())
        or status.st_mode & stat.S_IWOTH
        or (status.st_mode & stat.S_IWGRP and not _is_private_group(status.st_gid))
    )


def exposed_part(folder: Path) -> Path | None:
    """The folder on the way to `folder` through which another user could plant code, if any."""
    for part in (folder, *folder.parents):
        try:
            status = part.stat()
        except OSError:
            continue
        # In a sticky folder such as /tmp, others can add entries but cannot replace ours.
        sticky = status.st_mode & stat.S_ISVTX and status.st_uid in (0, os.geteuid())
        if _others_can_write(status) and (part == folder or not sticky):
            return part
    return None


def location() -> Path:
    return Path(os.path.realpath(settings.cache_folder() / "kernels"))


def is_usable(folder: Path) -> bool:
    """Whether another library can make this folder and safely keep code in it."""
    import tempfile

    folder = Path(os.path.realpath(folder))
    try:
        # If others can write even to a sticky ancestor, they can make the rest of the path first.
        nearest = next(part for part in (folder, *folder.parents) if part.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"room")
    except OSError:
        return False
    return not exposed_part(nearest)


def make_private_folder(for_loading: bool = False) -> Path:
    """A new temporary folder in which no other user can plant code."""
    import tempfile

    for parent in (None, *_SPARE_TEMPORARY_FOLDERS, location()):
        with contextlib.suppress(OSError):
            folder = Path(os.path.realpath(tempfile.mkdtemp(prefix="opdock-", dir=parent)))
            if not (exposed_part(folder) or (for_loading and limits.forbids_code(folder))):
                return folder
            folder.rmdir()
    raise OSError("no temporary folder is writable and safe from other users (see TMPDIR)")


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """Not a TemporaryDirectory, which a forked child would delete when it exits."""
    import shutil

    folder = make_private_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _trusted(folder: Path, tell: Callable[[str], object]) -> bool:
    exposed = exposed_part(folder)
    if exposed:
        tell(
            f"not using the kernel cache, because other users can write to {exposed}. "
            "Run chmod go-w on it, or point OPDOCK_CACHE_DIR at a folder of your own."
        )
    return not exposed


def listed(prefix: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(location()) if name.startswith(prefix))
    except OSError:
        return []


def find(prefix: str, tell: Callable[[str], object] = warn_once) -> Path | None:
    """An intact entry whose key starts with `prefix`."""
    folder, names = location(), listed(prefix)
    if not names or not _trusted(folder, tell):
        return None
    for name in names:
        entry = folder / name
        with contextlib.suppress(OSError):
            if not _others_can_write(entry.stat()) and digest(entry.read_bytes()) == name[-32:]:
                with contextlib.suppress(OSError):
                    os.utime(entry)  # marks it as recently used
                return entry
            discard(entry)
    return None


def discard(entry: Path) -> None:
    settings.log.info("discarding the damaged cache entry %s", entry)
    with contextlib.suppress(OSError):
        entry.unlink()


def _make_folder(folder: Path) -> None:
    if not folder.parent.exists():
        _make_folder(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)


def store(key: str, data: bytes, tell: Callable[[str], object] = warn_once) -> Path | None:
    """Add an entry. Returns None, and tells why, if the cache cannot take it."""
    folder = location()
    entry = folder / f"{key}.{digest(data)}"
    try:
        _make_folder(folder)
        if not _trusted(folder, tell):
            return None
        _evict(folder, MAX_BYTES - len(data))
        with replacing(entry, _PARTIAL, 0o600) as file:
            file.write(data)
        return entry
    except OSError as error:
        tell(
            f"cannot write to the kernel cache {folder} ({error.strerror}), so each process will "
            "build its kernels again. Point OPDOCK_CACHE_DIR at a folder that you can write to."
        )
        return None


def _evict(folder: Path, room: int) -> None:
    """Delete abandoned writes, and the least recently used entries that do not fit in `room`."""
    entries = []
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if re.fullmatch(_OUR_NAMES, entry.name):
                entries.append((entry.stat(), entry))
    for status, entry in sorted(entries, key=lambda item: -item[0].st_mtime):
        if entry.name.startswith(_PARTIAL):
            unwanted = time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS
        else:
            unwanted = status.st_size > room
        if unwanted:
            with contextlib.suppress(OSError):
                entry.unlink()
        else:
            room -= status.st_size
