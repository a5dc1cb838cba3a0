"""What there is to tune, and measuring it."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Iterable, Iterator, Sequence

import attrs

from _opdock_backends import tuning
from _opdock_backends.native.threads import get_num_threads
from opdock._base.errors import DeviceError
from opdock._declare.kernel import Kernel
from opdock._plans.engine import Engine
from opdock._plans.planner import Planner
from opdock._values.device import Device
from opdock._values.devices import backend_named
from ..timing import Race, Timing
from ..workload import Workload, best_fit, workloads
from .decision import Improvement, decide

GROUP_SIZES = (32, 64, 128, 256, 512, 1024)
WORKLOAD_FACTORS = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16)
CLASS_SIZES = {"small": 1 << 14, "medium": 1 << 20, "large": 1 << 24}
"""The size at which each of `tuning.SIZE_CLASSES` is measured."""

_ROUNDS = 7
_BATCH_SECONDS = {"native": 0.0003, "opencl": 0.002}


@attrs.frozen
class Trial:
    """One configuration, with the values to try and the sizes to try them at."""

    configuration: tuning.Configuration
    kernel: Kernel
    device: Device
    default: int
    candidates: tuple[int, ...]
    sizes: tuple[int, ...]


def _workload(
    planner: Planner, kernel: Kernel, dtype: str, device: Device, size: int
) -> Workload | None:
    return best_fit(kernel, workloads(planner, kernel.op, dtype, device, size))


def _native_search(default: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A minimum workload m matters from 2m elements, where a second thread joins, to where all
    have. So there is a size between every two candidates' thresholds, and one with all threads."""
    candidates = sorted({max(1, int(default * factor)) for factor in WORKLOAD_FACTORS})
    sizes = {3 * each for each in candidates} | {max(3, get_num_threads()) * candidates[-1]}
    return tuple(candidates), tuple(sorted({min(size, CLASS_SIZES["large"]) for size in sizes}))


def _trials_of(planner: Planner, kernel: Kernel, dtype: str, device: Device) -> list[Trial]:
    found: dict[tuning.Configuration, Trial] = {}
    for size in CLASS_SIZES.values():
        workload = _workload(planner, kernel, dtype, device, size)
        operator, implementation = planner.catalog.operator(kernel.op), kernel._implementation
        if workload and (default := implementation.default_tuning(operator, workload.call)):
            key = tuning.configuration_of(kernel, workload.call)
            native = kernel.backend == "native"
            candidates, sizes = _native_search(default) if native else (GROUP_SIZES, (size,))
            found.setdefault(key, Trial(key, kernel, device, default, candidates, sizes))
    return list(found.values())


def find_trials(planner: Planner, op: str, dtype: str, device: Device) -> Iterator[Trial]:
    """Of a kernel's ISA levels only the best that runs here, as no call gets the others unasked."""
    seen = set()
    for kernel in planner.catalog.kernels[planner.catalog.operator(op)]:
        family = kernel.name.removesuffix(kernel.isa or "")
        if backend_named(kernel.backend).tuned and family not in seen:
            trials = _trials_of(planner, kernel, dtype, device)
            seen |= {family} if trials else set()
            yield from trials


def _value_in_effect(engine: Engine, asked: int) -> int:
    """A device may lower the group size that it is asked for."""
    return engine.executor.prepare() or asked


class _Contest:
    """The engines of one trial, on every workload, for each value that is fit to be used."""

    def __init__(self, planner: Planner, trial: Trial, values: Iterable[int]) -> None:
        kernel, dtype = trial.kernel, trial.configuration.dtype
        found = (_workload(planner, kernel, dtype, trial.device, size) for size in trial.sizes)
        self._trial, self._workloads = trial, [each for each in found if each]
        self.engines = {trial.default: self._engines_with(trial.default)} if self._workloads else {}
        if not self.engines:
            return
        expected = self._bits(self.engines[trial.default])
        default = _value_in_effect(self.engines[trial.default][0], trial.default)
        for value in set(values) - {trial.default, default}:
            # A source need not build, or even be right, at a group size that it did not declare.
            with contextlib.suppress(DeviceError):
                engines = self._engines_with(value)
                if _value_in_effect(engines[0], value) == value and self._bits(engines) == expected:
                    self.engines[value] = engines

    def _engines_with(self, value: int) -> list[Engine]:
        tuned = tuning.lookup({self._trial.configuration: value})
        return [workload.engine(self._trial.kernel, tuned) for workload in self._workloads]

    def _bits(self, engines: list[Engine]) -> list[bytes]:
        pairs = zip(self._workloads, engines, strict=True)
        return [workload.bits(engine) for workload, engine in pairs if self._trial.kernel.exact]

    def measure(self, values: Sequence[int]) -> dict[int, Timing]:
        """A round's sample is the geometric mean over the sizes, so that each counts alike."""
        by_size = []
        for place, workload in enumerate(self._workloads):
            batches = {value: workload.batch(self.engines[value][place]) for value in values}
            by_size.append(Race(batches, _BATCH_SECONDS[self._trial.kernel.backend]).run(_ROUNDS))
        rounds = {
            value: zip(*(each[value].samples for each in by_size), strict=True) for value in values
        }
        return {
            value: Timing(tuple(map(statistics.geometric_mean, rounds[value]))) for value in values
        }


def run_trial(planner: Planner, trial: Trial, earlier: int | None) -> Improvement | None:
    """An `earlier` result competes like any other value."""
    contest = _Contest(planner, trial, [*trial.candidates, earlier or trial.default])
    return decide(contest.measure, trial.default, contest.engines)
