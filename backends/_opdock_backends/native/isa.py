"""The table of ISA levels. A new level needs a row here and headers in include/opdock."""

from __future__ import annotations

import platform

import attrs


@attrs.frozen
class Level:
    name: str
    machine: str | None = None
    """As platform.machine() names it; None for any."""
    base: str | None = None
    """The level that this one is built on."""
    needs: tuple[str, ...] = ()
    """Processor flags, as the extension reports them."""
    flags: tuple[str, ...] = ()
    headers: str | None = None
    """The stem of NAME.h and NAME_registers.h."""
    vector_bytes: int = 16
    only_dtypes: tuple[str, ...] | None = None
    """Set if the level adds nothing to its base for other types."""


_AVX2_FLAGS = ("-mavx2", "-mf16c", "-mfma", "-mpopcnt")

# On each machine, from the lowest rank to the highest.
LEVELS = {
    level.name: level
    for level in [
        Level("baseline"),
        Level(
            "sse4",
            "x86_64",
            "baseline",
            needs=("sse4.1", "sse4.2", "popcnt"),
            flags=("-msse4.2", "-mpopcnt"),
            headers="x86",
        ),
        Level(
            "avx2",
            "x86_64",
            "sse4",
            needs=("avx", "avx2", "f16c", "fma"),
            flags=_AVX2_FLAGS,
            headers="x86",
            vector_bytes=32,
        ),
        Level(
            "avx512",
            "x86_64",
            "avx2",
            needs=("avx512f", "avx512bw", "avx512dq", "avx512vl"),
            flags=(*_AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"),
            headers="x86",
            vector_bytes=64,
        ),
        Level("neon", "aarch64", "baseline", ("asimd",), ("-march=armv8-a",), "neon"),
        Level(
            "neon_fp16",
            "aarch64",
            "neon",
            needs=("fphp", "asimdhp"),
            flags=("-march=armv8.2-a+fp16",),
            headers="neon",
            only_dtypes=("float16",),
        ),
    ]
}


def machine() -> str:
    name = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(name, name)


def lineage(name: str) -> list[str]:
    """The level and those that it is built on."""
    base = LEVELS[name].base
    return [name, *(lineage(base) if base else [])]
