"""When a driver must not be called: in a forked child, and from other threads at exit.

After a fork the driver's threads are gone, and calls into it may hang.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Callable

from opdock._base.errors import DeviceError
from opdock._base.locks import wait_for_threads

inherited = False
"""Whether this process was forked from one that had PyOpenCL loaded."""

at_exit: list[Callable[[], None]] = []
"""Run last first. This module loads with opdock, so they follow the program's own handlers, which
may still need their threads to use a device."""

_exiting_thread: int | None = None


def _note_fork() -> None:
    global inherited
    inherited = "pyopencl" in sys.modules


def refuse_if_inherited() -> None:
    if inherited:
        raise DeviceError(
            "OpenCL cannot be used in a process that was forked after OpenCL was loaded. Start "
            'workers with multiprocessing.get_context("spawn"), or use device="cpu" in them.'
        )
    if _exiting_thread and _exiting_thread != threading.get_ident():
        raise SystemExit  # which ends a thread quietly


def _send_other_threads_away() -> None:
    """At exit Python kills a daemon thread as it takes the GIL back. If that is on its way out of
    PyOpenCL, the C++ runtime aborts the process. So let no more in, and wait for those inside."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    wait_for_threads(lambda stack: any(name.startswith(f"{__package__}.") for name in stack))


@atexit.register
def _leave() -> None:
    if at_exit:
        _send_other_threads_away()
    for task in reversed(at_exit):
        task()


os.register_at_fork(after_in_child=_note_fork)
