"""The operators, kernels and rules in force: an immutable outcome of a set of plugins."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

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


class Claim(NamedTuple):
    """What stands for a NumPy function in fused functions."""

    plugin: str
    target: str | Callable[..., Any]


@attrs.frozen(eq=False)
class Catalog:
    outcomes: Mapping[Candidate, Plugin]
    operators: Mapping[str, Operator]
    kernels: Mapping[str, tuple[Kernel, ...]]
    """For each operator, best first."""
    rules: tuple[Rule, ...]
    claims: Mapping[Any, Claim] = attrs.field(factory=dict)
    homes: Mapping[str, Catalog] = attrs.field(factory=dict)
    """For each plugin that lost an operator's name: the catalog where its claims find its own."""
    contexts: dict[Any, Any] = attrs.field(factory=dict, init=False)
    """What fusion remembers, by device."""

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
        named = (each for each in self.outcomes if each.name == plugin)
        return min(named, key=lambda each: self.outcomes[each].status != "loaded")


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
    claims: dict[Any, Claim] = {}
    losers: list[tuple[Candidate, Contribution, frozenset[str]]] = []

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
        if candidate.bundled or not lost:
            for function, target in contribution.claims.items():
                claims.setdefault(function, Claim(candidate.name, target))
            losers.extend([(candidate, contribution, lost)] if lost else [])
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

    ranked = _ranked(operators, kernels, references)
    catalog = Catalog(outcomes, dict(sorted(operators.items())), ranked, tuple(rules), claims)
    return attrs.evolve(catalog, homes={each[0].name: _home(catalog, *each) for each in losers})


def _ranked(
    names: Iterable[str], kernels: Iterable[Kernel], references: Iterable[Kernel]
) -> dict[str, tuple[Kernel, ...]]:
    found: dict[str, list[Kernel]] = {name: [] for name in names}
    ranked = sorted(kernels, key=lambda x: (-x.priority, -x._implementation.rank, x.name))
    for kernel in [*ranked, *references]:
        found.get(kernel.op, []).append(kernel)
    return {name: tuple(listed) for name, listed in found.items()}


def _home(
    catalog: Catalog, candidate: Candidate, own: Contribution, lost: frozenset[str]
) -> Catalog:
    """It serves only the lost operators, so only the plugin's own rule speaks."""
    operators = {**catalog.operators, **{op.name: op for op in own.operators if op.name in lost}}
    kernels = {**catalog.kernels, **_ranked(lost, own.kernels, own.references)}
    rules = (Rule(candidate, own.validate, frozenset()),) if own.validate else ()
    return Catalog(catalog.outcomes, operators, kernels, rules, catalog.claims)
