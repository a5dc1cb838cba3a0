"""A chain's loop, from the cache or from the compiler."""

from __future__ import annotations

import ctypes
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from opdock._base import settings
from opdock._base.errors import DeviceError
from opdock._values.chain import Chain
from opdock._values.dtypes import Array
from ... import disk_cache
from .. import compiler, library
from ..abi import Loop
from . import background, comparing, text

# Libraries are never unloaded, and each takes five of the 65,530 mappings that Linux allows.
_MAX_LOOPS = 2000
_ERROR_PLACE = re.compile(r"^([\w.+-]+):\d+:", re.MULTILINE)

_loaded: dict[str, int] = {}
_broken: dict[compiler.Compiler, str] = {}


def _address(loaded: ctypes.CDLL) -> int:
    return ctypes.addressof(Loop.in_dll(loaded, "od_pass_loop"))


def _prefix(chain: Chain) -> str:
    """Of all loops for the chain. It needs no text, so that a pass that has none pays little."""
    form = text.identity(chain)
    flags = *compiler.FLAGS, *text.level_of(chain).flags
    return f"loop-{disk_cache.digest(repr(form), library.headers_digest(), *flags)}-"


def _key(chain: Chain, constants: Mapping[int, int]) -> str:
    """In the cache, the compiler's mark follows it."""
    built_in = sum(1 << scalar for scalar in constants)
    return f"{_prefix(chain)}{built_in:x}-{disk_cache.digest(text.unit(chain, constants))}-"


def find(chain: Chain, steady: Mapping[int, int]) -> tuple[int, int] | None:
    """A cached loop, and the scalars that it holds. `steady` has the bits of those that it may.

    Another compiler's is a last resort: it may need a sanitizer's runtime, say.
    """
    kinds = {int(name.split("-")[2], 16) for name in disk_cache.listed(_prefix(chain))}
    for built_in in sorted(kinds, key=int.bit_count, reverse=True):
        constants = {scalar: bits for scalar, bits in steady.items() if built_in >> scalar & 1}
        key, found = _key(chain, constants), compiler.find()
        mark = found.mark if found and found not in _broken else ""
        may_load = key not in _loaded and len(_loaded) < _MAX_LOOPS
        if may_load and (entry := disk_cache.find(key + mark, settings.log.info)):
            _loaded.update([(key, _address(x)) for x in [library.try_loading(entry)] if x])
        if key in _loaded:
            return _loaded[key], sum(1 << scalar for scalar in constants)
    return None


def _suspects(chain: Chain, fault: str) -> set[str]:
    """The texts of the sources that the compiler or the loader names."""
    texts = {link.library.text for link in text.links_of(chain)}
    if missing := re.search(r"undefined symbol: (\w+?)(_source\d+)?$", fault):
        return {each for each in texts if missing[1] in each}
    files = _ERROR_PLACE.findall(fault)
    return {each for each in texts if any(f'#line 1 "{name}"' in each for name in files)}


def _compile(
    chain: Chain, constants: Mapping[int, int], found: compiler.Compiler, place: compiler.Workplace
) -> tuple[ctypes.CDLL, Path]:
    """Sources that do not build beside the others are left out, and their rows called."""
    called, path = set[str](), place.folder / compiler.OUTPUT
    flags = text.level_of(chain).flags
    while True:
        try:
            found.build_in(place, text.unit(chain, constants, called), flags)
            return ctypes.CDLL(str(path)), path
        except (DeviceError, OSError) as error:
            suspects = _suspects(chain, str(error))
            if suspects <= called:
                _probe(found, place)
                raise
            settings.log.info("a source does not build within a pass: %s", error)
            called |= suspects


def _probe(found: compiler.Compiler, place: compiler.Workplace) -> None:
    try:
        found.build_in(place, compiler.PROBE, ())
        ctypes.CDLL(str(place.folder / compiler.OUTPUT))
    except (DeviceError, OSError) as error:
        _broken[found] = f"the C compiler does not work ({error})"


def build(chain: Chain, constants: Mapping[int, int], operands: Sequence[Array]) -> int:
    """The address of a loop that gives the chain's bits on these operands."""
    key, found, started = _key(chain, constants), compiler.find(), time.perf_counter()
    if key in _loaded:
        return _loaded[key]
    if found is None or found in _broken:
        raise DeviceError(_broken[found] if found else compiler.fault(probe=False))
    if len(_loaded) >= _MAX_LOOPS:
        raise DeviceError(f"this process has {_MAX_LOOPS:,} compiled loops already")
    try:
        with background.workplace() as place:
            loaded, path = _compile(chain, constants, found, place)
            binary = path.read_bytes()
    except subprocess.TimeoutExpired as error:
        _broken[found] = f"the C compiler, {found}, gave no answer in {error.timeout:.0f} s"
        raise DeviceError(_broken[found]) from None
    except (DeviceError, OSError) as error:
        raise DeviceError(_broken.get(found, f"its loop did not build ({error})")) from None
    if not comparing.gives_the_same(chain, _address(loaded), operands):
        raise DeviceError(f"the loop that {found} built gave other bits")
    disk_cache.store(key + found.mark, binary, settings.log.info)
    settings.log.info("compiled a pass in %.1f s", time.perf_counter() - started)
    return _loaded.setdefault(key, _address(loaded))
