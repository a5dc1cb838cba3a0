"""Limits and advice that depend on the kind of machine."""

import platform
from pathlib import Path

import pytest

from _opdock_backends import limits
from _opdock_backends.opencl import backend

MIB = 2**20


@pytest.mark.parametrize(
    ("group", "files", "expected"),
    [
        ("0::/a/b", {"a/memory.max": 8 * MIB, "a/b/memory.swap.max": 0}, 8),
        ("0::/a/b", {"a/b/memory.max": 8 * MIB, "a/memory.swap.max": 2 * MIB}, 10),
        ("0::/a", {"a/memory.max": 8 * MIB, "a/memory.swap.max": "max"}, 108),
        (
            "4:memory:/a",
            {
                "memory/a/memory.limit_in_bytes": 8 * MIB,
                "memory/a/memory.memsw.limit_in_bytes": 9 * MIB,
            },
            9,
        ),
    ],
)
def test_swap_counts_as_far_as_the_group_allows(monkeypatch, group, files, expected):
    texts = {Path("/sys/fs/cgroup", name): str(value) for name, value in files.items()}
    texts |= {Path("/proc/self/cgroup"): group, Path("/proc/meminfo"): "SwapTotal: 102400 kB"}
    monkeypatch.setattr(limits, "_words", lambda path: texts.get(path, "").split())
    assert limits.usable_memory.__wrapped__() == expected * MIB


@pytest.mark.parametrize(
    ("machine", "libc", "wheel"),
    [("x86_64", "glibc", True), ("aarch64", "glibc", False), ("x86_64", "", False)],
)
def test_a_wheel_of_pocl_is_advised_only_where_there_is_one(monkeypatch, machine, libc, wheel):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: (libc, ""))
    advice = backend.how_to_get_opencl()
    assert "system's package" in advice and ("pip install" in advice) is wheel
