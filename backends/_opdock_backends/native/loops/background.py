"""Builds that no call and no exit waits for, one at a time, and that leave nothing behind."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from opdock._base.locks import ForkSafeLock
from ... import disk_cache
from .. import compiler

# Beside a program that keeps every core busy, this leaves the compiler a tenth of one.
_NICENESS = 10
_EXIT_SECONDS = 2
# Its input ends when this process does, even by os._exit or SIGKILL, which run no code of ours.
_GUARD = (
    'trap "" HUP INT TERM; read -r line; kill -s TERM 0; '
    'command -p rm -rf -- "$1" || command -p rm -rf -- "$1"; kill -s KILL 0'
)


class _Guarded(compiler.Workplace):
    """Its commands are one process group, whose leader clears up if this process is gone."""

    timeout_seconds = 120

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "opdock", folder],
            cwd="/",
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        with compiler.starting:
            _state.refuse_if_exiting()
            process = super().start(command, process_group=self.guard.pid)
        if threading.current_thread() is _state.thread:
            with contextlib.suppress(OSError):
                niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
                os.setpriority(os.PRIO_PGRP, self.guard.pid, niceness)
        return process

    def kill(self) -> None:
        """The guard is not waited for before this, so the group's number is still its own."""
        with contextlib.suppress(OSError):
            os.killpg(self.guard.pid, signal.SIGKILL)


class _State:
    def __init__(self) -> None:
        self.jobs: collections.deque[Callable[[], None]] = collections.deque()
        self.thread: threading.Thread | None = None
        self.places: set[_Guarded] = set()
        self.is_exiting = False

    def refuse_if_exiting(self) -> None:
        if self.is_exiting:
            raise InterruptedError("the program is ending")


_state, _lock = _State(), ForkSafeLock()
_inherited: list[_State] = []


@contextlib.contextmanager
def workplace() -> Iterator[compiler.Workplace]:
    with contextlib.ExitStack() as stack:
        with compiler.starting:
            _state.refuse_if_exiting()
            folder = disk_cache.make_private_folder(for_loading=True)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            place = _Guarded(folder)
            _state.places.add(place)
        try:
            yield place
        finally:
            shutil.rmtree(folder, ignore_errors=True)  # while the guard still stands by
            with compiler.starting:
                place.kill()
                _state.places.discard(place)
                place.guard.communicate()


def _work(state: _State) -> None:
    while True:
        with _lock:
            if state.is_exiting or not state.jobs:
                state.thread = None
                return
            job = state.jobs.popleft()
        job()


def submit(job: Callable[[], None]) -> None:
    """The job must not raise. RuntimeError means that no thread is to be had."""
    with _lock:
        if _state.thread is None:
            thread = threading.Thread(None, _work, "opdock compiler", [_state], daemon=True)
            thread.start()
            _state.thread = thread
        _state.jobs.append(job)


def is_busy() -> bool:
    return _state.thread is not None


@atexit.register
def _stop() -> None:
    """With its compiler killed, the thread is done in a moment."""
    with compiler.starting:
        _state.is_exiting = True
        for place in _state.places:
            place.kill()
    if thread := _state.thread:
        thread.join(_EXIT_SECONDS)


def _forget() -> None:
    """A child that held a guard's input open would keep it from seeing the parent's end."""
    global _state
    for place in _state.places:
        assert place.guard.stdin
        place.guard.stdin.close()
    _inherited.append(_state)  # or Popen would warn of processes that are not the child's
    _state = _State()


os.register_at_fork(after_in_child=_forget)
