"""Putting one kernel through every check, for one type, up to the first failure."""

from __future__ import annotations

import contextlib
import functools
import itertools
import textwrap
from collections.abc import Iterator

import attrs

from _opdock_backends.native.kernels import MicroKernel
from opdock._base.errors import Error, describe_exception
from opdock._declare.kernel import Kernel
from . import statics
from .checks import checks_for, trials_of
from .reproducer import program, shrink
from .subjects import Subject
from .trial_maker import TrialMaker
from .trials import FaultError, attempt


@attrs.frozen
class Outcome:
    """What the kit found for one kernel, device and type.

    `status` is "passed", "failed", "declined" (the kernel serves no sample of this type, but some
    of another) or "untested", which counts as a failure.
    """

    kernel: Kernel
    device: str
    dtype: str
    status: str
    check: str | None = None
    """The check that failed."""
    message: str = ""
    reproducer: str = ""
    """A program that makes the call that failed."""
    calls: int = 0
    refused: int = 0
    """How many samples were left out, as `validate` refuses them or the kernel declines them."""
    warnings: tuple[str, ...] = ()
    """What the C compiler warned of."""

    def __str__(self) -> str:
        verdict = f"fails the check of {self.check}" if self.check else f"is {self.status}"
        verdict = "passed" if self.status == "passed" else f"{verdict}: {self.message}"
        subject = f"{self.kernel} ({self.kernel.op} of {self.dtype} on {self.device})"
        return f"{subject} {verdict}\n{textwrap.indent(self.reproducer, '    ')}".rstrip()


@attrs.frozen
class Progress:
    """What is about to run."""

    check: str = "build"
    trial: int | None = None
    builds: bool = False
    """Whether the trial builds a fused pass, and so has more time than a call."""


def outcome_of(
    subject: Subject, status: str, check: str | None = None, message: str = ""
) -> Outcome:
    return Outcome(subject.kernel, subject.device.name, subject.dtype, status, check, message)


def outcome_of_death(subject: Subject, step: Progress, message: str) -> Outcome:
    """Trials are seeded, so the one that ended a process can be drawn again without running it."""
    outcome = outcome_of(subject, "failed", step.check, message)
    if step.trial is None:
        return outcome
    trial = next(
        itertools.islice(trials_of(TrialMaker(subject), step.check), step.trial, None), None
    )
    outcome = attrs.evolve(outcome, warnings=_warnings(subject))
    return attrs.evolve(outcome, reproducer=program(subject, trial) if trial else "")


def _idle(subject: Subject, reason: str) -> Outcome:
    others = (attrs.evolve(subject, dtype=dtype) for dtype in subject.kernel.dtypes)
    if any(TrialMaker(other).any_shape() is not None for other in others):
        return outcome_of(subject, "declined", message=reason)
    advice = "Mend that cause, or give the operator a sample that the kernel serves"
    return outcome_of(subject, "untested", message=f"no sample reaches it ({reason}) {advice}.")


def _warnings(subject: Subject) -> tuple[str, ...]:
    implementation = subject.kernel._implementation
    if isinstance(implementation, MicroKernel):
        with contextlib.suppress(Error, OSError):  # the check of the build reports those
            return tuple(implementation.library(subject.operator, subject.dtype).warnings())
    return ()


def examine(subject: Subject) -> Iterator[Progress | Outcome]:
    """Each step before it runs, and the outcome. A later outcome replaces an earlier one."""
    maker = TrialMaker(subject)
    for each in _examine(subject, maker):
        if isinstance(each, Outcome):
            yield attrs.evolve(each, refused=maker.refused, warnings=_warnings(subject))
        else:
            yield each


def _examine(subject: Subject, maker: TrialMaker) -> Iterator[Progress | Outcome]:
    yield (step := Progress())
    calls = 0
    try:
        if reason := subject.unbuildable():
            yield outcome_of(subject, "failed", step.check, f"it {reason}")
            return
        if (shape := maker.any_shape()) is None:
            yield _idle(subject, maker.refusal)
            return
        maker.configure(maker.served(shape)[0])
        watched = statics.Statics(subject)
        for check in checks_for(subject):
            yield (step := Progress(check))
            for number, trial in enumerate(trials_of(maker, check)):
                yield Progress(check, number, builds=trial.fused or trial.compiled)
                try:
                    calls += attempt(subject, trial)
                    watched.look()
                    if check == statics.CHECK:
                        watched.probe(functools.partial(attempt, subject, trial))
                except FaultError as fault:
                    failed = outcome_of(subject, "failed", fault.check or check, str(fault))
                    yield failed  # in case the process does not survive the shrinking
                    if fault.check == statics.CHECK:  # no one call shows it
                        return
                    trial, smaller = shrink(subject, trial, fault)
                    code = program(subject, trial)
                    yield attrs.evolve(failed, message=str(smaller), reproducer=code, calls=calls)
                    return
    except Exception as error:
        origin = "" if isinstance(error, Error) else "the operator's description raised "
        yield outcome_of(subject, "failed", step.check, origin + describe_exception(error))
        return
    passed = attrs.evolve(outcome_of(subject, "passed"), calls=calls)
    yield passed if calls else _idle(subject, maker.refusal)
