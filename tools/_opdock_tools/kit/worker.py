"""The process in which kernels are examined, so that a crash or a hang ends nothing else."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import importlib.util
import pickle
import resource
import signal
import sys
import warnings
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import attrs

from opdock._api.registry import Registry
from opdock._base.errors import Error
from opdock._values import devices
from .examination import Progress, examine
from .subjects import Subject

# A compiler on a busy or an emulated machine takes far longer than any call.
_BUILD_SECONDS = 600


@attrs.frozen
class Job:
    """A subject by its names. The worker answers with steps, outcomes, and then None."""

    op: str
    kernel: str
    device: str
    dtype: str
    plugins: frozenset[tuple[str, str | None]]
    """The name and distribution of the kernel's plugin and of the operator's."""
    timeout: float

    @classmethod
    def of(cls, subject: Subject, timeout: float) -> Job:
        needed = (subject.kernel.plugin, subject.operator.plugin)
        plugins = frozenset(each for each in _loaded(subject.registry) if each[0] in needed)
        kernel = subject.kernel
        return cls(kernel.op, kernel.name, subject.device.name, subject.dtype, plugins, timeout)

    def subject_in(self, registry: Registry) -> Subject | None:
        with contextlib.suppress(Error):
            for kernel in registry.kernels(self.op) if self.plugins <= _loaded(registry) else []:
                if kernel.name == self.kernel:
                    return Subject(registry, kernel, devices.find_local(self.device), self.dtype)
        return None


def _loaded(registry: Registry) -> set[tuple[str, str | None]]:
    return {
        (each.name, each.distribution) for each in registry.plugins() if each.status == "loaded"
    }


@attrs.frozen
class Recipe:
    """How a new process gets a registry's plugins, as far as they can be described."""

    loaded: set[tuple[str, str | None]]
    registered: dict[str, bytes | tuple[str, str]]
    """A pickle of an object, or the name and file of a module."""

    @classmethod
    def of(cls, registry: Registry) -> Recipe:
        registered: dict[str, bytes | tuple[str, str]] = {}
        for candidate, outcome in registry._planner.catalog.outcomes.items():
            if outcome.status == "loaded" and candidate.distribution is None:
                plugin = candidate.load()
                if not isinstance(plugin, ModuleType):
                    with contextlib.suppress(Exception):
                        registered[candidate.name] = pickle.dumps(plugin)
                elif plugin.__name__ != "__main__" and (file := getattr(plugin, "__file__", None)):
                    registered[candidate.name] = plugin.__name__, file
        return cls(_loaded(registry), registered)

    def registry(self) -> Registry:
        registry = Registry()
        for name, distribution in _loaded(registry) - self.loaded:
            if distribution != "opdock":
                registry.unregister(name)
        for name, source in self.registered.items():
            with contextlib.suppress(Exception):  # its jobs are then handed back
                plugin = pickle.loads(source) if isinstance(source, bytes) else _module(*source)
                registry.register(plugin, name)
        return registry


def _module(name: str, file: str) -> Any:
    with contextlib.suppress(ImportError):
        if (module := importlib.import_module(name)).__file__ == file:
            return module
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def die_plainly() -> None:
    """By a signal, and with no dump."""
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGALRM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def serve(connection: Connection, registry: Registry) -> None:
    """The worker ends itself by SIGALRM when a step hangs, so it needs no one to watch it."""
    die_plainly()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            job: Job = connection.recv()
            signal.alarm(_BUILD_SECONDS)
            subject = job.subject_in(registry)
            for message in examine(subject) if subject else ():
                connection.send(message)
                builds = isinstance(message, Progress) and (message.builds or message == Progress())
                seconds = max(job.timeout, _BUILD_SECONDS) if builds else job.timeout
                signal.setitimer(signal.ITIMER_REAL, seconds)
            signal.alarm(0)
            connection.send(None)


def main() -> None:
    signal.alarm(_BUILD_SECONDS)
    connection = Connection(int(sys.argv[1]))
    with warnings.catch_warnings(action="ignore"):  # the parent has warned of broken plugins
        registry = connection.recv().registry()
    signal.alarm(0)
    serve(connection, registry)
