"""Context: what fused calls on one device remember, for as long as the plugins stay the same."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opdock._base.errors import errors_about
from opdock._base.memo import Memo
from opdock._declare.operator import Operator
from opdock._plans.engine import Engine
from opdock._plans.planner import Planner
from opdock._select.catalog import Catalog
from opdock._values.device import Device
from .steps import Kind, Recipe


def arguments_of(recipe: Recipe, operands: Iterable[Any]) -> dict[str, Any]:
    """By name, as a call takes them."""
    rest, bound = iter(operands), {}
    for operand, form in zip(recipe.operator.inputs, recipe.inputs, strict=True):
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
        self.planner = Planner(catalog)

    def configure(self, operator: Operator, bound: Mapping[str, Any]) -> Engine:
        with errors_about(operator.name):
            return self.planner.configure_on(operator, bound, self.device)

    def engine(self, recipe: Recipe, operands: Sequence[Kind]) -> Engine:
        """Views may have given the operands other shapes than they were traced with."""

        def configure() -> Engine:
            bound = arguments_of(recipe, (kind.info for kind in operands))
            return self.configure(recipe.operator, bound)

        return self._engines.get((recipe, *operands), configure)

    def remember(self, recipe: Recipe, engine: Engine) -> None:
        self._engines.get((recipe, *recipe.operands), lambda: engine)


def context_for(catalog: Catalog, device: Device) -> Context:
    context: Context | None = catalog.contexts.get(device)
    return context or catalog.contexts.setdefault(device, Context(catalog, device))
