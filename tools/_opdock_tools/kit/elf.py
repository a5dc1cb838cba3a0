"""Where a shared library keeps its variables, read from its ELF file."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01"  # of 64 bits, little-endian
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_OBJECT = 1
# Not the linker's tables, nor thread-local data, nor constants that are only relocated.
_WRITABLE = (".data", ".bss")
# What the C runtime, sanitizers and coverage counters add.
_TOOLCHAIN = ("__", "_T", ".", "completed.")


class Symbol(NamedTuple):
    name: str
    offset: int
    """From the address at which the library is loaded."""
    size: int


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int


class Image:
    """A file of another format has no sections here, and so no variables."""

    def __init__(self, data: bytes) -> None:
        self._data, self._sections, self._numbers = data, list[_Section](), dict[str, int]()
        if data.startswith(_MAGIC):
            start, step, count, names = struct.unpack_from("<Q10xHHH", data, 0x28)
            rows = (_SECTION.unpack_from(data, start + n * step) for n in range(count))
            self._sections = [_Section(*row[:7]) for row in rows]
            self._numbers = {self._text(names, x.name): n for n, x in enumerate(self._sections)}

    def _text(self, table: int, offset: int) -> str:
        start = self._sections[table].start + offset
        return self._data[start : self._data.index(0, start)].decode(errors="replace")

    def _objects(self, table: str) -> Iterator[tuple[int, Symbol]]:
        """Each with the number of its section."""
        section = self._sections[self._numbers[table]]
        rows = _SYMBOL.iter_unpack(self._data[section.start : section.start + section.size])
        for name, kind, _, home, offset, size in rows:
            if kind & 0xF == _OBJECT and home and size:
                yield home, Symbol(self._text(section.link, name), offset, size)

    def exported(self) -> Symbol:
        """Any object whose address the loader will tell."""
        return next(self._objects(".dynsym"))[1]

    def variables(self) -> list[Symbol]:
        """In a stripped library, whole sections stand for them."""
        homes = {self._numbers[name]: name for name in _WRITABLE if name in self._numbers}
        if ".symtab" not in self._numbers:
            sections = ((name, self._sections[number]) for number, name in homes.items())
            return [Symbol(name, each.address, each.size) for name, each in sections if each.size]
        found = (each for home, each in self._objects(".symtab") if home in homes)
        return [each for each in found if not each.name.startswith(_TOOLCHAIN)]
