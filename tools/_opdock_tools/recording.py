"""od.record: which kernels ran, and what fused functions handed over."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from _opdock_backends.waiting import accounted
from _opdock_fusion.refusals import Line, current_line
from opdock._base.locks import ForkSafeLock
from opdock._declare.kernel import Kernel
from opdock._plans.engine import Engine
from opdock._values import providers
from opdock._values.device import Device
from .tables import Table

_HEADINGS = "seconds", "count", "what", "type", "kernel", "device", "line"
_lock = ForkSafeLock()


@attrs.frozen
class Calls:
    """Those of one line that one kernel served."""

    op: str
    kernel: Kernel
    dtype: str
    device: Device
    line: Line | None
    count: int
    seconds: float


@attrs.frozen
class HandOvers:
    what: str
    line: Line | None
    count: int
    seconds: float


class Log:
    """Its lists have the slowest first. Prints as a table."""

    def __init__(self) -> None:
        self._totals: dict[tuple[Any, ...], tuple[int, float]] = {}

    def _add(self, key: tuple[Any, ...], seconds: float) -> None:
        with _lock:
            count, before = self._totals.get(key, (0, 0.0))
            self._totals[key] = count + 1, before + seconds

    def _entries(self) -> list[Any]:
        entries = (kind(*key, *total) for (kind, *key), total in self._totals.copy().items())
        return sorted(entries, key=lambda each: -each.seconds)

    @property
    def calls(self) -> list[Calls]:
        return [each for each in self._entries() if type(each) is Calls]

    @property
    def handed_over(self) -> list[HandOvers]:
        return [each for each in self._entries() if type(each) is HandOvers]

    def _table(self) -> Table:
        rows = []
        for x in self._entries():
            ran = (x.op, x.dtype, x.kernel, x.device) if type(x) is Calls else ()
            rows.append(
                (x.seconds, x.count, *(ran or (x.what, "", "handed over", "")), x.line or "")
            )
        kernels, others = (sum(x.seconds for x in each) for each in (self.calls, self.handed_over))
        title = f"{kernels:.6f} s in kernels, and {others:.6f} s handed over"
        return Table(title, [_HEADINGS, *rows]) if rows else Table("No kernel ran.", [])

    def __repr__(self) -> str:
        return str(self._table())

    def _repr_html_(self) -> str:
        return self._table().html()


def _key(subject: Engine | str, line: Line | None) -> tuple[Any, ...]:
    if isinstance(subject, str):
        return HandOvers, subject, line
    return Calls, subject.call.op, subject.kernel, subject.call.dtype, subject.call.device, line


def recorded(steps: Sequence[Any], function: Callable[..., Any], /, *arguments: Any) -> Any:
    """Each step is an Engine, or the name of what is handed over, with its line or None.

    A pass's steps run as one, so they share its time evenly. Builds, and what is logged within
    the call, are taken off it.
    """
    logs = providers.logs[:]
    if not (logs and steps):
        return function(*arguments)
    device = None if isinstance(steps[0][0], str) else steps[0][0].call.device
    wait = device.synchronize if device and not device.is_host else lambda: None
    wait()
    before, started = accounted.seconds, time.perf_counter()
    try:
        result = function(*arguments)
        wait()
        return result
    finally:
        elapsed = time.perf_counter() - started
        own, accounted.seconds = max(elapsed - (accounted.seconds - before), 0.0), before + elapsed
        here = None if all(line for _, line in steps) else current_line()
        for subject, line in steps:
            for log in logs:
                log._add(_key(subject, line or here), own / len(steps))


@contextlib.contextmanager
def block() -> Iterator[Log]:
    providers.logs.append(log := Log())
    try:
        yield log
    finally:
        providers.logs.remove(log)


providers.recorded = recorded
