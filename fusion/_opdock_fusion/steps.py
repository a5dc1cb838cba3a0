"""What makes a Value from its operands. None of these has a shape, so a program fits any length.

Equal ones are mostly one object, since keys go by identity.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from opdock._base.errors import errors_about
from opdock._base.locks import cached_property
from opdock._base.memo import Memo
from opdock._declare.elementwise import Elementwise
from opdock._declare.kernel import Built
from opdock._declare.operator import Operator
from opdock._declare.reduction import Reduction
from opdock._plans.engine import Engine
from opdock._plans.execute import Executor
from opdock._plans.planner import Planner
from opdock._select.catalog import Catalog
from opdock._values import arrays
from opdock._values.chain import Count, Lookup
from opdock._values.device import Device
from opdock._values.info import Shape, TensorInfo
from opdock._values.tensor import info_of
from . import _tracer

NUMBER, COPY = "number", "copy"
WHOLE = (None, None, None)


def info_of_value(value: _tracer.Value) -> TensorInfo:
    return info_of(value.shape, value.dtype, value.quant)


@attrs.frozen(eq=False)
class Recipe:
    """A call of an operator."""

    operator: Operator
    inputs: tuple[int | bool, ...]
    """For each input: whether it is given, or the length of its tuple."""
    options: Mapping[str, Any]
    is_whole: bool
    """If so it may refuse its data, and runs at its own line unless checks.py can put that off."""
    result: int | None = None
    """Which of several results, of the call `together`."""
    together: Recipe | None = None
    _apart: dict[int, Recipe] = attrs.field(init=False, factory=dict)

    def only(self, result: int) -> Recipe:
        return self._apart.setdefault(result, attrs.evolve(self, result=result, together=self))

    def arguments(self, operands: Iterable[Any]) -> dict[str, Any]:
        """By name, as a call takes them."""
        rest = iter(operands)
        given = {
            operand.name: tuple(itertools.islice(rest, form)) if type(form) is int else next(rest)
            for operand, form in zip(self.operator.inputs, self.inputs, strict=True)
            if form is not False
        }
        return {**given, **self.options}


@attrs.frozen(eq=False)
class View:
    """`how` is "index", "transpose", "reshape", "broadcast", "bits" or "table".

    An index has an item for each axis, and slices as triples, since they have no hash before Python
    3.12. A table is the array itself, as a lookup reads it.
    """

    how: str
    argument: Any = None

    @property
    def is_whole(self) -> bool:
        return self.how == "index" and set(self.argument) <= {WHOLE}

    @functools.cached_property
    def key(self) -> tuple[Any, ...]:
        return *(slice(*x) if type(x) is tuple else x for x in self.argument), ...

    def apply(self, array: Any, shape: Shape) -> Any:
        """To a NumPy array, a Resident or a Dask array."""
        if self.how == "index":
            return array[self.key]
        if self.how == "table":
            return array
        if self.how == "transpose":
            return array.transpose(self.argument)
        if isinstance(array, np.ndarray) and self.how == "bits":
            return arrays.view(array, self.argument)
        if isinstance(array, np.ndarray):
            return (arrays.reshape if self.how == "reshape" else np.broadcast_to)(array, shape)
        if self.how == "bits":
            return array.view(self.argument)
        return (array.reshape if self.how == "reshape" else array.broadcast_to)(shape)


@attrs.frozen(eq=False)
class Join:
    """Its operands, one after another along an axis."""

    axis: int


@attrs.frozen(eq=False)
class Pick:
    """One result of its operand, a call that takes whole arrays and gives several."""

    result: int


@attrs.frozen(eq=False)
class InPass:
    """A call that a pass does in another form than its operator's."""

    engine: Engine
    role: Lookup | Count | None = None


class Unrolled(InPass):
    """A reduction over a short axis, as a step whose operands are that axis's planes."""


class LookingUp(InPass):
    """A step whose operands are a table and indices."""


class Counting(InPass):
    """A tail whose operands are indices, of any shape, and a number."""


STEPS, TAILS = (Elementwise, Unrolled, LookingUp), (Reduction, Counting)

view_of, join_of = functools.lru_cache(maxsize=4096)(View), functools.cache(Join)
pick_of = functools.cache(Pick)


class OneResult(Engine):
    """Of a call with several. An Elementwise operator's is a step like any other."""

    def __init__(self, whole: Engine, result: int) -> None:
        shared = "selection", "tuning", "operator", "kernel", "settings", "tuned"
        vars(self).update({name: getattr(whole, name) for name in shared})
        self.whole, self.call = whole, whole.call._only(result)

    @cached_property
    def executor(self) -> Executor:
        whole, result = self.whole.executor, self.call._result

        def keep_one(*operands: Any) -> Any:
            outs = (operands[-1] if n == result else None for n in range(len(whole.call.outs)))
            return whole.run(*operands[:-1], *outs)[result]

        built = whole.apart[result] if whole.apart else Built(keep_one, True, whole.prepare)
        return Executor(self.operator, self.call, built)

    @cached_property
    def fits_all_lengths(self) -> bool:
        return self.whole.fits_all_lengths


class Context:
    """What fused calls on one device remember, for as long as the plugins stay the same."""

    def __init__(self, catalog: Catalog, device: Device) -> None:
        _tracer.forget_recent()  # which would keep the tables of earlier plugins alive
        self.catalog, self.device, self.planner = catalog, device, Planner(catalog)
        self.rules: dict[bytes, Any] = {}
        self.dask_rules: dict[bytes, Any] = {}
        self.programs: dict[Any, Any] = {}
        """What the extension needs to run one, by its key with lengths."""
        self.recipes: Memo[Recipe] = Memo(2048)
        self.engines: Memo[Engine] = Memo(1024)
        self.plans: Memo[Any] = Memo(128)
        self.built: Memo[Any] = Memo(128)

    def configure(self, operator: Operator, bound: Mapping[str, Any]) -> Engine:
        with errors_about(operator.name):
            return self.planner.configure_on(operator, bound, self.device)

    def engine(self, recipe: Recipe, operands: list[TensorInfo]) -> Engine:
        def make() -> Engine:
            engine = self.configure(recipe.operator, recipe.arguments(operands))
            return engine if recipe.result is None else OneResult(engine, recipe.result)

        return self.engines.get((recipe, *operands), make)


def context_for(catalog: Catalog, device: Device) -> Context:
    context: Context | None = catalog.contexts.get(device)
    return context or catalog.contexts.setdefault(device, Context(catalog, device))
