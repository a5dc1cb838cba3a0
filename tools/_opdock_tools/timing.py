"""Timing rivals against each other, so that drift and each other's threads favour none of them."""

from __future__ import annotations

import contextlib
import os
import statistics
import threading
import time
import timeit
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

import attrs

Key = TypeVar("Key", bound=Hashable)

Batch: TypeAlias = Callable[[int], float]
"""Makes so many calls, waits until they are complete, and returns the seconds that took."""

_THREADS = Path("/proc/self/task")
# GNU OpenMP's idle workers spin for 300,000 pauses, which is up to some 20 ms.
_BLIND_SETTLE_SECONDS = 0.025
_MAX_SETTLE_SECONDS = 0.1
_MAX_GROWTH = 100
_DEVIATIONS_PER_MAD = 1.4826


@attrs.frozen
class Timing:
    """Seconds per call, once for each round."""

    samples: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def noise(self) -> float:
        """The standard deviation in seconds, estimated so that an outlier does not sway it."""
        median = self.median
        return _DEVIATIONS_PER_MAD * statistics.median(abs(each - median) for each in self.samples)


def batch_of(timer: timeit.Timer, wait: Callable[[], object]) -> Batch:
    """`wait` returns when the work that the timer's calls have queued is complete."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        timer.timeit(calls)
        wait()
        return time.perf_counter() - start

    return batch


def _others_are_running() -> bool:
    for thread in set(os.listdir(_THREADS)) - {str(threading.get_native_id())}:
        with contextlib.suppress(OSError):  # it has ended
            if (_THREADS / thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                return True
    return False


def settle() -> None:
    """Wait until the idle workers of every thread pool in this process have stopped spinning."""
    if not _THREADS.is_dir():
        time.sleep(_BLIND_SETTLE_SECONDS)
        return
    deadline = time.perf_counter() + _MAX_SETTLE_SECONDS
    while _others_are_running() and time.perf_counter() < deadline:
        time.sleep(0.0002)


class Race(Generic[Key]):
    """In each round every rival warms up and is timed, for about `seconds` each or one call."""

    def __init__(self, rivals: Mapping[Key, Batch], seconds: float, settles: bool = False) -> None:
        self._rivals, self._seconds, self._settles = dict(rivals), seconds, settles
        self._calls = dict.fromkeys(rivals, 1)
        self._samples: dict[Key, list[float]] = {key: [] for key in rivals}
        self._rounds = 0

    def run(self, rounds: int) -> dict[Key, Timing]:
        """Run so many more rounds, and return the timings of all rounds so far."""
        for _ in range(rounds if self._rivals else 0):
            order = list(self._rivals)
            first = self._rounds % len(order)
            for key in order[first:] + order[:first]:
                self._samples[key].append(self._sample(key))
            self._rounds += 1
        return {key: Timing(tuple(samples)) for key, samples in self._samples.items()}

    def retire(self, key: Key) -> None:
        """Leave a rival out of later rounds. It keeps the timing that it has."""
        del self._rivals[key]

    def _sample(self, key: Key) -> float:
        if self._settles:
            settle()
        batch, calls, warm = self._rivals[key], self._calls[key], False
        while not warm:
            elapsed = batch(calls)
            warm = elapsed >= self._seconds / 2
            calls = max(1, round(calls * self._seconds / max(elapsed, self._seconds / _MAX_GROWTH)))
        self._calls[key] = calls
        return batch(calls) / calls
