"""The operators, kernels and rules in force: an immutable outcome of a set of plugins."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from .._base.errors import UnknownOperatorError, suggest
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .discovery import Candidate
from .loading import Contribution


@attrs.frozen
class Plugin:
    """What became of a plugin. `status` is "loaded", "disabled", "shadowed" or "failed"."""

    name: str
    version: str | None
    distribution: str | None
    status: str
    reason: str | None = None


@attrs.frozen(eq=False)
class Rule:
    """A plugin's validation hook, and the operators that it lost and so has no say in."""

    candidate: Candidate
    hook: Callable[..., list[Any]]
    lost: frozenset[str]


@attrs.frozen(eq=False)
class Catalog:
    outcomes: Mapping[Candidate, Plugin]
    operators: Mapping[str, Operator]
    kernels: Mapping[str, tuple[Kernel, ...]]
    """For each operator, best first."""
    rules: tuple[Rule, ...]

    def operator(self, name: str) -> Operator:
        if isinstance(name, str) and name in self.operators:
            return self.operators[name]
        absent = {"disabled": "is disabled", "failed": "has failed"}
        notes = "".join(
            f" The plugin {each.name} {absent[each.status]}: {each.reason}"
            for each in self.outcomes.values()
            if each.status in absent
        )
        raise UnknownOperatorError(
            f"unknown operator {name!r}. {suggest(name, self.operators)}{notes}"
        )

    def provider(self, plugin: str) -> Candidate:
        """The loaded plugin of that name."""
        loaded = (each for each, outcome in self.outcomes.items() if outcome.status == "loaded")
        return next(each for each in loaded if each.name == plugin)


def assemble(
    candidates: Iterable[Candidate],
    disabled: Mapping[str, str],
    load: Callable[[Candidate], Contribution | str],
) -> Catalog:
    """Settle every claim to a name. `disabled` gives the reason for each name in lower case.

    A plugin that is disabled, or whose name is taken, is never imported.
    """
    outcomes: dict[Candidate, Plugin] = {}
    holders: dict[str, Candidate] = {}
    owners: dict[str, Candidate] = {}
    operators: dict[str, Operator] = {}
    kernels: list[Kernel] = []
    references: list[Kernel] = []
    rules: list[Rule] = []

    def admit(candidate: Candidate) -> tuple[str, str | None]:
        name = candidate.name.lower()
        if name in disabled:
            return "disabled", disabled[name]
        if name in holders:
            return "shadowed", f"{holders[name]} has the same name as {candidate}, and is used."
        contribution = load(candidate)
        if isinstance(contribution, str):
            return "failed", contribution
        lost = frozenset(op.name for op in contribution.operators if op.name in owners)
        reason = " ".join(
            f"{owners[op]} and {candidate} both define {op}; the first is used."
            for op in sorted(lost)
        )
        # A bundled plugin keeps its other operators, so that programs that use them go on working.
        if lost and (not candidate.bundled or len(lost) == len(contribution.operators)):
            return "shadowed", reason
        holders[name] = candidate
        for op in contribution.operators:
            if op.name not in lost:
                owners[op.name], operators[op.name] = candidate, op
        kernels.extend(each for each in contribution.kernels if each.op not in lost)
        references.extend(each for each in contribution.references if each.op not in lost)
        if contribution.validate:
            rules.append(Rule(candidate, contribution.validate, lost))
        return "loaded", reason or None

    for each in sorted(candidates, key=lambda candidate: candidate.claim):
        outcomes[each] = Plugin(each.name, each.version, each.distribution, *admit(each))

    for orphan in (each for each in kernels if each.op not in operators):
        holder = holders[orphan.plugin.lower()]
        note = f"its kernels for {orphan.op} are idle, since no plugin defines that operator."
        outcomes[holder] = attrs.evolve(outcomes[holder], reason=note)

    kernels.sort(key=lambda each: (-each.priority, -each._implementation.rank, each.name))
    ranked = {op: tuple(each for each in kernels + references if each.op == op) for op in operators}
    return Catalog(outcomes, dict(sorted(operators.items())), ranked, tuple(rules))
