"""The operators, kernels and rules in force: an immutable outcome of a set of plugins."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from .._base.errors import UnknownOperatorError, suggest
from .._declare.kernel import Kernel
from .._declare.operator import Operator
from .choices import NONE, Choices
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


class Rule(NamedTuple):
    """A plugin's validation hook."""

    candidate: Candidate
    hook: Callable[..., list[Any]]


class Claim(NamedTuple):
    """What stands for a NumPy function in fused functions."""

    plugin: str
    target: str | Callable[..., Any]


@attrs.frozen(eq=False)
class Catalog:
    """A bundled operator whose name another plugin has taken is *displaced*. It keeps its own
    kernels and rule, and serves only its own plugin's claims and fused kernels."""

    outcomes: Mapping[Candidate, Plugin]
    operators: Mapping[str, Operator]
    displaced: Mapping[tuple[str | None, str], Operator]
    """By plugin and name."""
    kernels: Mapping[Operator, tuple[Kernel, ...]]
    """Best first. The last is the reference."""
    rules: Mapping[Operator, tuple[Rule, ...]]
    claims: Mapping[Any, Claim]
    """By a function or its dotted name, in the order of precedence."""
    admitted: Mapping[Candidate, Contribution]
    """The plugins that play a part, in their usual order of precedence."""
    choices: Choices
    contexts: dict[Any, Any] = attrs.field(factory=dict, init=False)
    """What fusion remembers, by device."""

    def operator(self, name: str, plugin: str | None = None) -> Operator:
        """What the name means to everyone, or to this plugin."""
        if isinstance(name, str) and name in self.operators:
            return self.displaced.get((plugin, name)) or self.operators[name]
        absent = {"disabled": "is disabled", "failed": "has failed"}
        notes = "".join(
            f" The plugin {each.name} {absent[each.status]}: {each.reason}"
            for each in self.outcomes.values()
            if each.status in absent
        )
        raise UnknownOperatorError(
            f"unknown operator {name!r}. {suggest(name, self.operators)}{notes}"
        )

    def claim(self, function: Any) -> Claim | None:
        for key, claim in self.claims.items():
            named = imported(key) if isinstance(key, str) else key
            if type(named) is type(function) and named == function:
                return claim
        return None

    def by_preference(self, operator: Operator) -> list[Kernel]:
        """A plugin's reference stays last, unless it is named itself."""
        kernels, choices = self.kernels[operator], self.choices
        if not choices.prefer:
            return list(kernels)
        movable = kernels if choices.insists_on(kernels[-1]) else kernels[:-1]
        ranked = sorted(movable, key=lambda each: choices.place(each.name, each.plugin))
        return [*ranked, *kernels[len(movable) :]]

    def provider(self, plugin: str) -> Candidate:
        """The loaded plugin of that name."""
        named = (each for each in self.outcomes if each.name == plugin)
        return min(named, key=lambda each: self.outcomes[each].status != "loaded")


def imported(name: str) -> Any:
    """What a dotted name means, or None if the program has not imported it."""
    if name in sys.modules or "." not in name:
        return sys.modules.get(name)
    path, _, last = name.rpartition(".")
    owner = imported(path)
    # A module's own __getattr__ may import what it lacks, as SciPy's does.
    return (inspect.getattr_static if inspect.ismodule(owner) else getattr)(owner, last, None)


def assemble(
    candidates: Iterable[Candidate],
    barred: Callable[[Candidate], str | None],
    load: Callable[[Candidate], Contribution | str],
) -> Catalog:
    """Settle who gets each name. `barred` gives the reason if a plugin is disabled.

    A plugin that is disabled, or whose name is taken, is never imported.
    """
    outcomes: dict[Candidate, Plugin] = {}
    holders: dict[str, Candidate] = {}
    owners: dict[str, Candidate] = {}
    admitted: dict[Candidate, Contribution] = {}

    def admit(candidate: Candidate) -> tuple[str, str | None]:
        name = candidate.name.lower()
        if why := barred(candidate):
            return "disabled", why
        if name in holders:
            return "shadowed", f"{holders[name]} has the same name as {candidate}, and is used."
        contribution = load(candidate)
        if isinstance(contribution, str):
            return "failed", contribution
        taken = sorted(op.name for op in contribution.operators if op.name in owners)
        reason = " ".join(
            f"{owners[op]} and {candidate} both define {op}; the first is used." for op in taken
        )
        # A bundled plugin keeps its claims and its other operators, which programs count on.
        if candidate.bundled or not taken:
            admitted[candidate] = contribution
        if taken and (not candidate.bundled or len(taken) == len(contribution.operators)):
            return "shadowed", reason
        holders[name] = candidate
        owners.update((op.name, candidate) for op in contribution.operators if op.name not in taken)
        return "loaded", reason or None

    for each in sorted(candidates, key=lambda candidate: candidate.precedence):
        outcomes[each] = Plugin(each.name, each.version, each.distribution, *admit(each))
    for holder in holders.values():
        for orphan in (each for each in admitted[holder].kernels if each.op not in owners):
            note = f"its kernels for {orphan.op} are idle, since no plugin defines that operator."
            outcomes[holder] = attrs.evolve(outcomes[holder], reason=note)
    return catalog_of(outcomes, admitted, NONE)


def catalog_of(
    outcomes: Mapping[Candidate, Plugin],
    admitted: Mapping[Candidate, Contribution],
    choices: Choices,
) -> Catalog:
    operators: dict[str, Operator] = {}
    displaced: dict[tuple[str | None, str], Operator] = {}
    claims: dict[Any, Claim] = {}
    kernels: dict[Operator, list[Kernel]] = {}
    rules: dict[Operator, list[Rule]] = {}
    for candidate, contribution in sorted(admitted.items(), key=lambda x: choices.place(x[0].name)):
        for op in contribution.operators:
            kernels[op], rules[op] = [], []
            if operators.setdefault(op.name, op) is not op:
                displaced[candidate.name, op.name] = op
        for function, target in contribution.claims.items():
            if choices.place(candidate.name) < 1:
                claims.setdefault(function, Claim(candidate.name, target))

    for candidate, contribution in admitted.items():
        own = {op.name: op for op in contribution.operators}
        in_view = operators | own if outcomes[candidate].status == "loaded" else own
        for kernel in contribution.kernels:
            if kernel.op in in_view:
                kernels[in_view[kernel.op]].append(kernel)
        if contribution.validate:
            for op in in_view.values():
                rules[op].append(Rule(candidate, contribution.validate))
    ranked = {
        op: (*sorted(kernels[op], key=_rank), reference)
        for each in admitted.values()
        for op, reference in zip(each.operators, each.references, strict=True)
    }
    settled = {op: tuple(each) for op, each in rules.items()}
    by_name = dict(sorted(operators.items()))
    return Catalog(outcomes, by_name, displaced, ranked, settled, claims, admitted, choices)


def _rank(kernel: Kernel) -> tuple[int, int, str]:
    return -kernel.priority, -kernel._implementation.rank, kernel.name
