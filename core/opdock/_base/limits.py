"""How many processors and how much memory this process may use."""

from __future__ import annotations

import functools
import math
import os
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


@functools.cache
def usable_memory() -> int:
    """Bytes of memory and swap. Linux may grant more, and then kill the process that fills it."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for folder in _cgroup_folders("memory"):
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            total = min(total, int(limit[0]))
    memory = _words(Path("/proc/meminfo"))
    swap = int(memory[memory.index("SwapTotal:") + 1]) * 1024 if "SwapTotal:" in memory else 0
    return total + swap
