"""Examining claims in a fork, since the kernels that they run may crash or hang."""

from __future__ import annotations

import collections
import contextlib
import os
import signal
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, Pipe

from ..isolation import describe_death, fork
from ..worker import die_plainly
from .calls import Call
from .examination import Claimed, ClaimOutcome, examine_claim, program

# For one call, which may have to build several kernels.
_SECONDS = 300


def _serve(connection: Connection, claims: Sequence[Claimed], seconds: float) -> None:
    die_plainly()
    for claimed in claims:
        for message in examine_claim(claimed):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            connection.send(message)


def _until_death(waiting: collections.deque[Claimed], seconds: float) -> Iterator[ClaimOutcome]:
    ours, theirs = Pipe()
    with theirs:
        pid = fork(lambda: _serve(theirs, waiting, seconds), ours)
    call: Call | None = None
    try:
        with ours, contextlib.suppress(EOFError, ConnectionError):
            while True:
                if isinstance(message := ours.recv(), Call):
                    call = message
                else:
                    call, _ = None, waiting.popleft()
                    yield message
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if waiting:
        claimed = waiting.popleft()
        code = program(claimed.name, call) if call else ""
        yield claimed.outcome("failed", describe_death(status), reproducer=code)


def check_claims(claims: Sequence[Claimed], timeout: float | None = None) -> Iterator[ClaimOutcome]:
    """The outcomes, in order."""
    waiting = collections.deque(claims)
    while waiting:
        yield from _until_death(waiting, max(timeout or 0, _SECONDS))
