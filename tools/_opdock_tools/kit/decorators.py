"""Running a pytest test on every kernel, and the conformance kit as a pytest test."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import attrs
import ml_dtypes  # noqa: F401  (so that NumPy knows every `run.dtype` by its name)

from opdock._api.registry import Registry, default
from opdock._base.errors import NoKernelError, PluginError, ValidationError, warn_once
from opdock._declare.kernel import Kernel
from opdock._declare.operator import as_dtypes
from opdock._plans.plan import Plan
from opdock._values.device import Device
from opdock._values.dtypes import DTypeLike
from .subjects import Subject, includes_host, kernels_of, subjects_of, thread_count

Test = TypeVar("Test", bound=Callable[..., Any])


@attrs.frozen(repr=False)
class Run:
    """The operator, forced to one kernel and device. A call that it declines skips the test."""

    _subject: Subject
    _threads: int | None = None

    @property
    def kernel(self) -> Kernel:
        return self._subject.kernel

    @property
    def device(self) -> Device:
        return self._subject.device

    @property
    def dtype(self) -> str:
        """The canonical name of the type that the test is to use."""
        return self._subject.dtype

    def __call__(self, /, *inputs: Any, **options: Any) -> Any:
        pool = thread_count(self._threads) if self._threads else contextlib.nullcontext()
        with pool, self._skip_if_declined():
            return self._subject.call(*inputs, **options)

    def configure(self, /, *inputs: Any, **options: Any) -> Plan:
        """As od.configure, for this kernel and device."""
        with self._skip_if_declined():
            return self._subject.configure(*inputs, **options)

    def declines(self, /, *inputs: Any, **options: Any) -> bool:
        """Whether the operator takes this call but the kernel does not."""
        return self._subject.declines(*inputs, **options)

    def on_threads(self, count: int) -> Run:
        """The same, with the pool at this size during each call."""
        return Run(self._subject, count)

    @contextlib.contextmanager
    def _skip_if_declined(self) -> Iterator[None]:
        try:
            yield
        except NoKernelError as error:
            served = error.explanation and error.explanation.dtype == self.dtype
            if served and self.kernel._declines:
                import pytest

                pytest.skip(str(error))
            raise

    def __repr__(self) -> str:
        return f"<Run {self.kernel.op} of {self.dtype} by {self.kernel} on {self.device}>"


def _label(subject: Subject) -> str:
    place = [] if subject.on_host else [subject.device.name]
    return "-".join([subject.kernel.op, subject.kernel.name, *place, subject.dtype])


def _fitting(
    registry: Registry,
    kernels: Sequence[Kernel],
    dtypes: Iterable[DTypeLike],
    device_dtypes: Iterable[DTypeLike] | None,
) -> list[Subject]:
    from .pytest_plugin import wanted_devices

    return subjects_of(registry, kernels, wanted_devices, dtypes, device_dtypes)


def on_every_kernel(
    op: str | Iterable[str],
    *dtypes: DTypeLike,
    device_dtypes: Iterable[DTypeLike] | None = None,
    registry: Registry = default,
) -> Callable[[Test], Test]:
    """Run the test for each usable kernel, device and type, with a `Run` as its argument `run`.

    `op` names one operator or several. Without `dtypes`, all of an operator's types are used.
    `device_dtypes` limits those on OpenCL devices, where each type costs a build.
    """
    import pytest

    names = [op] if isinstance(op, str) else list(op)
    for name in names:
        own = registry._planner.catalog.operator(name).dtypes
        if foreign := [dtype for dtype in as_dtypes(dtypes) if dtype not in own]:
            raise ValidationError(f"{name} takes {', '.join(own)}, but not {foreign[0]}.")
    kernels = [kernel for name in names for kernel in registry.kernels(name)]
    fitting = _fitting(registry, kernels, dtypes, device_dtypes)
    subjects = [subject for subject in fitting if not subject.unbuildable()]
    return pytest.mark.parametrize("run", list(map(Run, subjects)), ids=list(map(_label, subjects)))


def conformance_tests(
    plugin: str,
    *dtypes: DTypeLike,
    device_dtypes: Iterable[DTypeLike] | None = None,
    registry: Registry = default,
) -> Callable[..., None]:
    """The checks of `opdock check PLUGIN`, as one parametrized test. Give it a name with test_.

    It has a case for each kernel, device and type, and one for all of the plugin's claims.
    `dtypes` and `device_dtypes` are as for `on_every_kernel`.
    """
    import pytest

    from .claims.examination import claims_of
    from .claims.isolation import check_claims
    from .isolation import check_one
    from .pytest_plugin import wanted_devices
    from .report import nothing_to_run

    try:
        kernels, claims = kernels_of(registry, plugin), claims_of(registry, plugin, dtypes)
        subjects = _fitting(registry, kernels, dtypes, device_dtypes)
        problem = nothing_to_run(plugin, kernels, claims)
    except PluginError as error:
        subjects, claims, problem = [], [], str(error)
    tried = claims if includes_host(wanted_devices) else []
    cases: dict[str, Subject | None] = {_label(each): each for each in subjects}
    if tried or not subjects:
        cases["claims" if tried else plugin] = None

    def test_claims() -> None:
        outcomes = list(check_claims(tried))
        if failed := [str(each) for each in outcomes if each.status == "failed"]:
            pytest.fail("\n\n".join(failed), pytrace=False)
        if all(each.status == "unchecked" for each in outcomes):
            reasons = "\n".join(map(str, outcomes))
            if subjects:
                pytest.skip(reasons)
            pytest.fail(f"{problem}\n{reasons}".rstrip(), pytrace=False)

    @pytest.mark.parametrize("subject", list(cases.values()), ids=list(cases))
    def test_conformance(subject: Subject | None) -> None:
        if subject is None:
            test_claims()
            return
        outcome = check_one(subject)
        for text in outcome.warnings:
            warn_once(f"the C compiler warns:\n{text}")
        if outcome.status == "declined":
            pytest.skip(outcome.message)
        if outcome.status != "passed":
            pytest.fail(str(outcome), pytrace=False)

    return test_conformance
