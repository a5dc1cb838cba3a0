"""The C builds without warnings under GCC and Clang, and what Clang builds is right.

Usage: python -m checks.compilers [gcc | clang | gcc-aarch64 | clang-aarch64]...
"""

from __future__ import annotations

import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import opdock as od
from opdock._backends.native.compiler import Compiler
from opdock._backends.native.library import Library

from . import aarch64, staging

STRICT = ("-Wall", "-Wextra", "-Werror")
COMPILERS = {
    "gcc": ("x86_64", ("gcc",)),
    "clang": ("x86_64", ("clang",)),
    "gcc-aarch64": ("aarch64", (aarch64.COMPILER,)),
    "clang-aarch64": ("aarch64", ("clang", "--target=aarch64-linux-gnu")),
}


def libraries(machine: str) -> list[Library]:
    """Every bundled micro-kernel library of every ISA level of a machine."""
    operators = {each.name: each for each in od.operators()}
    native: list[Any] = [each for each in od.kernels() if each.isa]
    found = (each._implementation.libraries(operators[each.op]) for each in native)
    distinct = {library.prebuilt_path: library for group in found for library in group}
    return [each for each in distinct.values() if each.level.machine in (None, machine)]


def build(library: Library, command: tuple[str, ...]) -> bytes:
    try:
        return Compiler((*command, *STRICT), "").compile(library.unit(), library.level.flags)
    except od.DeviceError as error:
        sys.exit(f"{library}: {error}")


def check(name: str) -> None:
    machine, command = COMPILERS[name]
    headers = aarch64.headers() if machine == "aarch64" else staging.HOST_HEADERS
    site = staging.workspace(f"compilers/{name}") / "site"
    staging.stage(site, [*command, "-O3", *STRICT], headers)
    wanted = libraries(machine)
    with ThreadPoolExecutor(od.get_num_threads()) as pool:
        binaries = list(pool.map(lambda library: build(library, command), wanted))
    levels = ", ".join(dict.fromkeys(library.level.name for library in wanted))
    staging.passed(f"{name}: the extension and {len(wanted)} libraries ({levels}), no warnings")

    if name == "clang":
        for library, binary in zip(wanted, binaries, strict=True):
            plugin, prebuilt = library.source.parent.name, library.prebuilt_path
            folder = (
                site / "opdock/_bundled" / plugin.removeprefix("opdock_") / prebuilt.parent.name
            )
            folder.mkdir(exist_ok=True)
            (folder / prebuilt.name).write_bytes(binary)
        output = staging.conformance(sys.executable, site, CC="clang")
        staging.passed("clang: conformance", output)


if __name__ == "__main__":
    if platform.machine() != "x86_64":
        sys.exit("this check needs an x86-64 host")
    staging.require({"gcc": "gcc", "clang": "clang", **aarch64.PACKAGES})
    for chosen in sys.argv[1:] or COMPILERS:
        check(chosen)
