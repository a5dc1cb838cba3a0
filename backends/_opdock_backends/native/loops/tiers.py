"""When a pass is compiled.

A pass starts as a chain of prebuilt rows, unless the cache has its loop. Once the chain has run for
long enough, the loop is built in the background and takes over. Scalars that have kept their first
value are built in. If one of those changes, the chain serves until there is a loop without it.
"""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections.abc import Hashable, Iterator, Mapping, Sequence

from opdock._base import settings
from opdock._base.errors import DeviceError
from opdock._values.chain import Chain
from opdock._values.dtypes import Array
from ... import waiting
from .. import _runtime, compiler
from ..abi import Loop
from . import background, building, comparing, text

# A build takes about a second, at a low priority, and serves later processes too.
_HOT_SECONDS = 0.1
# After so many loops for one pass, the next holds no scalar, and so is the last.
_MAX_GUESSES = 2
_MAX_REASON = 300

_NEW = "it has not run yet"
_OFF = "OPDOCK_COMPILE is off"
_WARMING = f"it has run for less than {_HOT_SECONDS} s"
_BUILDING = "its loop is being built"
_NEEDLESS = "it has no arithmetic"
_OUTDATED = "a number that its loop holds has changed"

_tiers: weakref.WeakValueDictionary[Hashable, Tier] = weakref.WeakValueDictionary()
_forced: list[str] = []


def _mode() -> str:
    return _forced[-1] if _forced else compiler.mode()


def _bits(scalar: Array) -> int:
    return int.from_bytes(scalar.tobytes(), "little" if scalar.dtype.isnative else "big")


class Tier(_runtime.Tier):
    def __init__(self, chain: Chain) -> None:
        self._chain, self._reason, self._loops, self._apart = chain, _NEW, 0, 0

    def remark(self) -> str:
        if not self.is_compiled:
            reason = _OFF if self._reason is _NEW and _mode() == "off" else self._reason
            return f"It is not compiled, because {reason.rstrip('.')}."
        apart = f", which calls out for {self._apart} of its steps" * bool(self._apart)
        return f"It is compiled into one loop{apart}."

    @waiting.apart()
    def wake(self, *operands: Array) -> None:
        mode, inputs = _mode(), len(self._chain.inputs)
        if mode == "off":
            self._reason = _OFF
            return
        if not text.links_of(self._chain):
            self._reason = _NEEDLESS
            return
        scalars, guesses = operands[inputs:], self._loops < _MAX_GUESSES
        steady = {
            n: _bits(x)
            for n, x in enumerate(scalars)
            if guesses and not (x.ndim or self.changed >> n & 1)
        }
        if self._reason is not _WARMING and self._take_cached(steady):
            return
        if self._reason is not _WARMING and mode == "background":
            self.warm_up()
        elif (sample := comparing.sample_of(operands[:inputs])) is None:
            self.wake_after(0)
        else:
            self._start(mode, steady, [*sample, *(each.copy() for each in scalars)])

    def warm_up(self) -> None:
        self._reason = _WARMING
        self.wake_after(_HOT_SECONDS)

    def restart(self) -> None:
        self._reason, self._loops = _NEW, 0
        self.adopt(0, 0)
        self.wake_after(0)

    def _start(self, mode: str, steady: Mapping[int, int], operands: Sequence[Array]) -> None:
        self._reason, build = _BUILDING, functools.partial(self._build, steady, operands)
        with self._noting_faults():
            build() if mode == "wait" else background.submit(build)

    def _build(self, steady: Mapping[int, int], operands: Sequence[Array]) -> None:
        if self._take_cached(steady):  # another process was quicker
            return
        with self._noting_faults():
            loop = building.build(self._chain, steady, operands)
            self._take(loop, sum(1 << scalar for scalar in steady))
            return
        self._take_cached(steady)  # now that the compiler is known to fail, any other's will do

    def _take_cached(self, steady: Mapping[int, int]) -> bool:
        with self._noting_faults():
            if found := building.find(self._chain, steady):
                self._take(*found)
                return True
        return False

    def _take(self, loop: int, built_in: int) -> None:
        self._reason, self._loops = _OUTDATED, self._loops + 1
        self._apart = Loop.from_address(loop).apart
        self.adopt(loop, built_in)

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        """Whatever goes wrong, a plugin's own Python included, costs only speed."""
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, DeviceError) else f"of {error!r}"
            settings.log.info("a pass is not compiled, because %s", reason)
            self._reason = " ".join(reason.split())[:_MAX_REASON]


def tier_of(chain: Chain) -> Tier:
    """All passes of one form share it, whatever their shapes and axes."""
    key = text.identity(chain), *(link.library for link in text.links_of(chain))
    return _tiers.setdefault(key, Tier(chain))


def _living() -> list[Tier]:
    return [tier for reference in _tiers.valuerefs() if (tier := reference())]


@contextlib.contextmanager
def forced(mode: str) -> Iterator[None]:
    """For the kit: every pass starts afresh, as if OPDOCK_COMPILE had this value."""
    _forced.append(mode)
    try:
        for tier in _living():
            tier.restart()
        yield
    finally:
        _forced.pop()
        for tier in _living():
            tier.restart()


def _forget_builds() -> None:
    """They are the parent's."""
    for tier in _living():
        if tier._reason is _BUILDING:
            tier.warm_up()


os.register_at_fork(after_in_child=_forget_builds)
