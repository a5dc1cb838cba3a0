"""What this process may use: processors, memory, and folders to load code from."""

from __future__ import annotations

import functools
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, any of which may hold a limit (cgroup v1 and v2)."""
    for line in _words(Path("/proc/self/cgroup")):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            yield from (_CGROUPS / controllers / part for part in (relative, *relative.parents))


def usable_processors() -> int:
    """By affinity and cgroup quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    for folder in _cgroup_folders("cpu"):
        limit = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and all(word.isdigit() and int(word) for word in limit):
            count = min(count, math.ceil(int(limit[0]) / int(limit[1])))
    return count


def _least(limit: int, *names: str) -> int:
    """The least of `limit` and of what the memory groups have in the files of these names."""
    words = (word for each in _cgroup_folders("memory") for n in names for word in _words(each / n))
    return min([limit, *(int(word) for word in words if word.isdigit())])


@functools.cache
def usable_memory() -> int:
    """Bytes of memory and swap. Linux may grant more, and then kill the process that fills it."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    words = _words(Path("/proc/meminfo"))
    swap = int(words[words.index("SwapTotal:") + 1]) * 1024 if "SwapTotal:" in words else 0
    total = _least(memory, "memory.max", "memory.limit_in_bytes") + _least(swap, "memory.swap.max")
    return _least(total, "memory.memsw.limit_in_bytes")  # cgroup v1 limits the sum


def free_address_space() -> float:
    """Bytes that `ulimit -v` still allows."""
    limit, pages = resource.getrlimit(resource.RLIMIT_AS)[0], _words(Path("/proc/self/statm"))
    if limit == resource.RLIM_INFINITY or not pages:
        return math.inf
    return max(limit - int(pages[0]) * resource.getpagesize(), 0)


def forbids_code(folder: Path) -> bool:
    """Whether the folder lies, or would lie, on a file system that is mounted noexec."""
    nearest = next(part for part in (folder, *folder.absolute().parents) if os.path.exists(part))
    return bool(os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0))
