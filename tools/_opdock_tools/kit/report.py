"""Checking whole plugins, and the report on them."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs

from _opdock_backends import limits
from _opdock_backends.native import diagnostics
from opdock._api.registry import Registry, default
from opdock._base.errors import PluginError
from opdock._declare.kernel import Kernel
from opdock._values.device import DeviceLike
from opdock._values.dtypes import DTypeLike
from .claims.examination import Claimed, ClaimOutcome, claims_of
from .claims.isolation import check_claims
from .examination import Outcome
from .isolation import check_all
from .subjects import includes_host, kernels_of, subjects_of

# Each worker runs threads of its own, and on a device holds a context.
_MAX_WORKERS = 8
HEADINGS = ("operator", "kernel", "device", "types", "calls", "refused", "result")
_CLAIM_RESULTS = {"passed": "passed", "failed": "FAILED", "unchecked": "not checked"}


@attrs.frozen(repr=False)
class Report:
    """True if each kernel and claim that ran passed, with no `problems`. Prints as a table."""

    outcomes: tuple[Outcome, ...]
    problems: tuple[str, ...] = ()
    """Why a plugin could not be checked at all."""
    not_run: tuple[Kernel, ...] = ()
    """Kernels for ISA levels, devices or types that were absent or not asked for."""
    claims: tuple[ClaimOutcome, ...] = ()

    @property
    def failures(self) -> list[Outcome | ClaimOutcome]:
        return [*self._failed_kernels(), *self._claims("failed")]

    def _failed_kernels(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.status in ("failed", "untested")]

    def __bool__(self) -> bool:
        return not self.failures and not self.problems

    def _claims(self, status: str) -> list[ClaimOutcome]:
        return [each for each in self.claims if each.status == status]

    def _by_kernel(self) -> list[list[Outcome]]:
        groups = collections.defaultdict(list)
        for outcome in self.outcomes:
            groups[outcome.kernel, outcome.device].append(outcome)
        return list(groups.values())

    def _rows(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = []
        for group in self._by_kernel():
            kernel, device = group[0].kernel, group[0].device
            types = sum(each.status == "passed" for each in group)
            counts = f"{types}/{len(group)}", str(sum(each.calls for each in group))
            refused = str(sum(each.refused for each in group))
            rows.append((kernel.op, kernel.name, device, *counts, refused, _result(group)))
        for each in self.claims:
            numbers = str(len(each.dtypes)), str(each.calls), str(each.refused)
            result = _CLAIM_RESULTS[each.status]
            rows.append((each.function, f"{each.plugin} (claim)", "cpu", *numbers, result))
        return rows

    def _closing(self) -> str:
        """One failure in full for each kernel and check, what did not run, and the verdict."""
        firsts = {(x.kernel, x.device, x.check): x for x in self._failed_kernels()[::-1]}
        paragraphs = [
            *_told_once(list(reversed(firsts.values()))),
            *map(str, self._claims("failed")),
        ]
        paragraphs += self.problems
        if warned := diagnostics.distinct(text for x in self.outcomes for text in x.warnings):
            paragraphs.append("\n".join(["The C compiler warns:", *warned]))
        if self.not_run:
            names = ", ".join(dict.fromkeys(kernel.name for kernel in self.not_run))
            paragraphs.append(f"Not run here, so not checked: {names}.")
        if unchecked := self._claims("unchecked"):
            paragraphs.append("\n".join(map(str, unchecked)))
        return "\n\n".join([*paragraphs, self._verdict()])

    def _verdict(self) -> str:
        kernels = (
            len({(x.kernel, x.device) for x in self._failed_kernels()}),
            len(self._by_kernel()),
        )
        claims = len(self._claims("failed")), len(self.claims) - len(self._claims("unchecked"))
        tallies = [
            (failed, f"{total} {noun}{'s' * (total != 1)}")
            for noun, (failed, total) in {"kernel": kernels, "claim": claims}.items()
            if total
        ]
        if self:
            calls = sum(x.calls for x in self.outcomes) + sum(x.calls for x in self.claims)
            return f"Passed: {''.join(f'{counted}, ' for _, counted in tallies)}{calls:,} calls."
        parts = [f"{failed} of {counted}" for failed, counted in tallies]
        parts += [f"{len(self.problems)} plugin(s) not checked"] if self.problems else []
        return f"FAILED: {', and '.join(parts)}."

    def __repr__(self) -> str:
        table = [HEADINGS, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n".join([*lines, "", self._closing()])


def _told_once(failures: list[Outcome]) -> Iterator[str]:
    """A source that does not build fails on every ISA level, for one cause."""
    groups: dict[object, list[Outcome]] = collections.defaultdict(list)
    for each in failures:
        groups[diagnostics.identity(each.message) if each.check == "build" else each].append(each)
    for first, *others in groups.values():
        names = ", ".join(dict.fromkeys(each.kernel.name for each in others))
        yield f"{first}\nThe same stops {names}." if others else str(first)


def _result(group: list[Outcome]) -> str:
    types = collections.defaultdict(list)
    for each in group:
        if each.status != "passed":
            words = {"failed": f"FAILED {each.check}", "untested": "UNTESTED"}
            types[words.get(each.status, each.status)].append(each.dtype)
    notes = [f"{what} ({', '.join(names)})" for what, names in types.items()]
    fine = {each.status for each in group} <= {"passed", "declined"}
    passed = fine and any(each.status == "passed" for each in group)
    return "; ".join(["passed"] * passed + notes)


def nothing_to_run(plugin: str | None, kernels: Sequence[Kernel], claims: Sequence[Claimed]) -> str:
    if plugin is None:
        return "no plugin has a kernel or a claim that can run on these devices and types."
    if not (kernels or claims):
        return f"the plugin {plugin} has no kernels and no claims in force, so nothing was checked."
    what = " or ".join(["kernel"] * bool(kernels) + ["claim"] * bool(claims))
    return f"no {what} of the plugin {plugin} can run on these devices and types."


def check(
    plugin: str | None = None,
    *,
    devices: Iterable[DeviceLike] | str = (),
    dtypes: Iterable[DTypeLike] = (),
    timeout: float | None = None,
    registry: Registry = default,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Run the conformance kit on a plugin's kernels and claims, or on those of all plugins.

    By default every device and type is checked. A call that takes more than `timeout` seconds has
    hung. `progress(done, total)` is called as outcomes come.
    """
    registry._rehearse()
    problems, kernels, claims, types = [], [], [], list(dtypes)
    present = (each.name for each in registry.plugins() if each.status in ("loaded", "failed"))
    for name in dict.fromkeys(present) if plugin is None else [plugin]:
        try:
            kernels += kernels_of(registry, name)
            claims += claims_of(registry, name, types)
        except PluginError as error:
            if plugin is not None:
                raise
            problems.append(str(error))
    wanted = [devices] if isinstance(devices, str) else list(devices)
    subjects = subjects_of(registry, kernels, wanted, types)
    tried = claims if includes_host(wanted) else []

    found = {}
    jobs = min(limits.usable_processors(), _MAX_WORKERS)
    # Kernels of one operator and type share the reference's plans. Builds for devices take longest.
    queue = sorted(subjects, key=lambda each: (each.on_host, each.kernel.op, each.dtype))
    for outcome in check_all(queue, jobs, timeout):
        found[outcome.kernel, outcome.device, outcome.dtype] = outcome
        if progress:
            progress(len(found), len(subjects) + len(tried))
    compared = []
    for each in check_claims(tried, timeout):
        compared.append(each)
        if progress:
            progress(len(found) + len(compared), len(subjects) + len(tried))
    if not (subjects or problems) and all(each.status == "unchecked" for each in compared):
        problems.append(nothing_to_run(plugin, kernels, claims))
    subjects.sort(key=lambda subject: subject.kernel.op)
    outcomes = tuple(found[each.kernel, each.device.name, each.dtype] for each in subjects)
    ran = {outcome.kernel for outcome in outcomes}
    not_run = tuple(each for each in kernels if each not in ran)
    return Report(outcomes, tuple(problems), not_run, tuple(compared))
