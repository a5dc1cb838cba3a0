"""Context: what fused calls on one device remember, for as long as the plugins stay the same."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base.errors import errors_about
from .._base.memo import Memo
from .._declare.operator import Operator
from .._plans.engine import Engine
from .._plans.planner import Planner
from .._select.catalog import Catalog
from .._values.device import Device
from .steps import Kind, Recipe


def arguments_of(operator: Operator, recipe: Recipe, operands: Iterable[Any]) -> dict[str, Any]:
    """By name, as a call takes them."""
    rest, bound = iter(operands), {}
    for operand, form in zip(operator.inputs, recipe.inputs, strict=True):
        if type(form) is int:
            bound[operand.name] = tuple(itertools.islice(rest, form))
        elif form:
            bound[operand.name] = next(rest)
    return {**bound, **recipe.options}


class Context:
    def __init__(self, catalog: Catalog, device: Device) -> None:
        self.catalog, self.device = catalog, device
        self.recipes: Memo[Recipe] = Memo(2048)
        self.replays: Memo[Any] = Memo(2048)
        self.programs: Memo[Any] = Memo(128)
        self._engines: Memo[Engine] = Memo(1024)
        self._planners: dict[str | None, Planner] = {}

    def planner(self, home: str | None) -> Planner:
        if home not in self._planners:
            self._planners[home] = Planner(self.catalog.homes[home] if home else self.catalog)
        return self._planners[home]

    def home_of(self, op: str, plugin: str | None) -> str | None:
        """`plugin`, if its own operator of that name is not the one in force."""
        own = self.catalog.homes.get(plugin) if plugin else None
        return (
            plugin if own and own.operators.get(op) is not self.catalog.operators.get(op) else None
        )

    def operator(self, op: str, home: str | None) -> Operator:
        return (self.catalog.homes[home] if home else self.catalog).operator(op)

    def configure(self, op: str, home: str | None, bound: Mapping[str, Any]) -> Engine:
        with errors_about(op):
            return self.planner(home).configure_on(self.operator(op, home), bound, self.device)

    def engine(self, recipe: Recipe, operands: Sequence[Kind]) -> Engine:
        """Views may have given the operands other shapes than they were traced with."""

        def configure() -> Engine:
            operator = self.operator(recipe.op, recipe.home)
            bound = arguments_of(operator, recipe, (kind.info for kind in operands))
            return self.configure(recipe.op, recipe.home, bound)

        return self._engines.get((recipe, *operands), configure)

    def remember(self, recipe: Recipe, engine: Engine) -> None:
        self._engines.get((recipe, *recipe.operands), lambda: engine)


def context_for(catalog: Catalog, device: Device) -> Context:
    context: Context | None = catalog.contexts.get(device)
    return context or catalog.contexts.setdefault(device, Context(catalog, device))
