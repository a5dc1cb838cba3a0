"""Handing subjects to worker processes, and reporting those that die.

CPU kernels go to a fork, which has every registered plugin and stays inside an emulator. OpenCL
does not survive a fork, so its kernels go to a new Python. If that cannot load their plugin, they
run in this process.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import signal
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe, wait

from .examination import Outcome, Progress, examine, outcome_of, outcome_of_death
from .subjects import Subject
from .worker import Job, Recipe, serve

# For one call. A device's driver may compile a kernel only when it is first launched.
_HOST_SECONDS, _DEVICE_SECONDS = 30, 120
_HANG = "the call did not return in time"
_NEW_WORKER = f"from {__package__}.worker import main; main()"


def fork(work: Callable[[], None], ours: Connection) -> int:
    """The child closes our end of its connection, and exits after `work`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the pool's threads allow a fork
        pid = os.fork()
    if pid == 0:
        try:
            ours.close()
            work()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return pid


class _Worker:
    def __init__(self, subject: Subject) -> None:
        self.catalog, self.on_host = subject.registry._planner.catalog, subject.on_host
        self.connection, theirs = Pipe()
        self._process: subprocess.Popen[bytes] | None = None
        with theirs:
            self._pid = (
                fork(lambda: serve(theirs, subject.registry), self.connection)
                if self.on_host
                else self._spawn(subject, theirs)
            )
        self.alive = True

    def _spawn(self, subject: Subject, theirs: Connection) -> int:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _NEW_WORKER, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self.connection.send(Recipe.of(subject.registry))
        return self._process.pid

    def suits(self, subject: Subject) -> bool:
        return self.on_host == subject.on_host and self.catalog is subject.registry._planner.catalog

    def start(self, subject: Subject, timeout: float | None) -> None:
        self.subject = subject
        self._step: Progress | None = None
        self._outcome: Outcome | None = None
        usual = _HOST_SECONDS if self.on_host else _DEVICE_SECONDS
        with contextlib.suppress(ConnectionError):  # `receive` finds it dead
            self.connection.send(Job.of(subject, timeout or usual))

    def receive(self) -> Outcome | None:
        """Read one message. At the end of the job, return its outcome."""
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            cause = describe_death(self._reap())
            if self._step and not self._outcome:
                return outcome_of_death(self.subject, self._step, cause)
            message = None
        if isinstance(message, Progress):
            self._step = message
        elif isinstance(message, Outcome):
            self._outcome = message
        else:
            return self._outcome or _examine_here(self.subject)
        return None

    def _reap(self) -> int:
        self.alive = False
        self.connection.close()
        if self._process:
            return self._process.wait()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    def stop(self) -> None:
        if self.alive:
            os.kill(self._pid, signal.SIGKILL)
            self._reap()


def describe_death(status: int) -> str:
    if status == -signal.SIGALRM:
        return _HANG
    if status >= 0:
        return f"the call ended the process, with exit status {status}"
    hint = ", as when it touches memory outside its operands" * (status == -signal.SIGSEGV)
    return f"the call crashed ({signal.strsignal(-status)}){hint}"


def _examine_here(subject: Subject) -> Outcome:
    return [each for each in examine(subject) if isinstance(each, Outcome)][-1]


def _run(
    subjects: Sequence[Subject], idle: list[_Worker], jobs: int, timeout: float | None
) -> Iterator[Outcome]:
    """Workers whose kernel did no wrong go back to `idle`."""
    waiting = collections.deque(subjects)
    busy: dict[object, _Worker] = {}
    hung = set()
    try:
        while waiting or busy:
            if waiting and len(busy) < jobs:
                subject = waiting.popleft()
                if (subject.kernel, subject.device.name) in hung:
                    yield outcome_of(subject, "untested", message="it hangs on another type")
                    continue
                worker = next((each for each in idle if each.suits(subject)), None)
                if worker:
                    idle.remove(worker)
                worker = worker or _Worker(subject)
                busy[worker.connection] = worker
                worker.start(subject, timeout)
                continue
            for connection in wait([each.connection for each in busy.values()]):
                if outcome := busy[connection].receive():
                    worker = busy.pop(connection)
                    if worker.alive and outcome.status in ("passed", "declined"):
                        idle.append(worker)
                    else:
                        worker.stop()
                    if outcome.message == _HANG:
                        hung.add((outcome.kernel, outcome.device))
                    yield outcome
    finally:
        _stop(list(busy.values()))


def _stop(workers: list[_Worker]) -> None:
    while workers:
        workers.pop().stop()


def check_all(subjects: Sequence[Subject], jobs: int, timeout: float | None) -> Iterator[Outcome]:
    """The outcomes, as they come."""
    idle: list[_Worker] = []
    try:
        yield from _run(subjects, idle, jobs, timeout)
    finally:
        _stop(idle)


_kept: list[_Worker] = []
atexit.register(_stop, _kept)
os.register_at_fork(after_in_child=_kept.clear)


def check_one(subject: Subject) -> Outcome:
    """A new Python is slow to start, so it stays for the next subject. A fork would grow stale."""
    if subject.on_host:
        return [*check_all([subject], 1, None)][-1]
    if not all(worker.suits(subject) for worker in _kept):
        _stop(_kept)
    return [*_run([subject], _kept, 1, None)][-1]
