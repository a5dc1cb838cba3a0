"""OpenCL drivers do not survive a fork: their threads are gone, and calls into them may hang."""

from __future__ import annotations

import os
import sys

from ..._base.errors import DeviceError

inherited = False
"""Whether this process was forked from one that had PyOpenCL loaded."""


def _note_fork() -> None:
    global inherited
    inherited = "pyopencl" in sys.modules


def refuse_if_inherited() -> None:
    if inherited:
        raise DeviceError(
            "OpenCL cannot be used in a process that was forked after OpenCL was loaded. Start "
            'workers with multiprocessing.get_context("spawn"), or use device="cpu" in them.'
        )


os.register_at_fork(after_in_child=_note_fork)
