"""Plan: a call that is validated, selected and built."""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from .._base.errors import ValidationError, errors_about
from .._base.locks import cached_property
from .._declare import laws
from .._declare.kernel import Kernel
from .._select.explanation import Explanation
from .._values import providers
from .._values.device import Device
from .._values.window import Window
from .engine import Engine
from .operands import adapter_for, bind
from .route import Dispatcher, Route, find_route, name_inputs

_ROUTE_SETS = 8


class Plan:
    """Made by `configure`. It holds no tensors, and any thread may run it."""

    def __init__(self, engine: Engine, rebuild: Callable[..., Plan]) -> None:
        self._engine, self._rebuild = engine, rebuild

    @property
    def kernel(self) -> Kernel:
        return self._engine.kernel

    @property
    def device(self) -> Device:
        return self._engine.call.device

    @property
    def out(self) -> Any:
        """The output's TensorInfo, or a tuple of several. None for a result on the host."""
        return self._engine.call._operands["out"]

    @property
    def window(self) -> Window:
        """The whole of the work. `run` takes any part of it."""
        return self._engine.window

    @property
    def tuning(self) -> dict[str, int]:
        """The results of `opdock tune` that this plan uses, by name."""
        name, value = self._engine.backend.tuned, self._engine.tuned
        return {name: value} if name and value else {}

    def explain(self) -> Explanation:
        """Why this kernel serves this exact call."""
        explanation = self._engine.selection.explain()
        tuned = (f"tuned: {name} = {value}" for name, value in self.tuning.items())
        return attrs.evolve(explanation, notes=(*explanation.notes, *tuned))

    @cached_property
    def run(self) -> Callable[..., Any]:
        """run(*inputs, out=None, window=None): the result, or with `window` that of one part."""
        run: Dispatcher = providers.new_dispatcher(self._run, _ROUTE_SETS)
        inputs = [operand.name for operand in self._engine.operator.inputs]
        run.__name__, run.__qualname__, run.__doc__ = "run", "Plan.run", Plan.run.__doc__
        run.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
            + [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
                for name in self._options()
            ]
        )
        name_inputs(run, self._engine.operator)
        run.__dict__["_restore"] = (getattr, (self, "run"))
        return run

    def _options(self) -> list[str]:
        return ["out", "window"] if self.out else ["window"]

    def _run(self, /, *args: Any, **keywords: Any) -> tuple[Any, Route | None]:
        engine = self._engine
        bound = bind(engine.operator, args, keywords, self._options())

        def engine_for(arguments: Mapping[str, Any]) -> Engine:
            engine.accept(arguments)
            return engine

        with errors_about(engine.call.op):
            if adapter := adapter_for(bound):
                return adapter.run(engine_for, bound), None
            operands = engine.accept(bound)
            if bound.get("window") is not None:
                return engine.run(operands, bound), None
        return engine.run(operands, bound), find_route(engine, operands, bound)

    def merge(self, parts: Iterable[Any]) -> Any:
        """The whole result, from those of `run(..., window=part)` in any order."""
        law = self._engine.operator.law
        with errors_about(self._engine.call.op):
            if not isinstance(law, laws.Merged):
                raise ValidationError("its parts have no results to merge.")
            results = list(parts) if isinstance(parts, Iterable) else []
            if not results:
                raise ValidationError(
                    "merge takes a list of at least one part's result, as run(..., window=part) "
                    f"returns it, but got {reprlib.repr(parts)}."
                )
            return providers.in_default_float_mode(law.merge, self._engine.call, results)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles by names, so the process that loads it selects for its own processor."""
        engine = self._engine
        return self._rebuild, (
            engine.call.op,
            engine.arguments(),
            *engine.selection.catalog.choices,
        )

    def __repr__(self) -> str:
        call = self._engine.call
        inputs = ", ".join(f"{name}: {_show(info)}" for name, info in call.inputs.items())
        chosen = [
            f", {name}={value!r}" for name, value in call.attributes.items() if value is not None
        ]
        tuned = [f", tuned {name}={value}" for name, value in self.tuning.items()]
        return (
            f"<Plan {call.op}({inputs}{''.join(chosen)}) -> {_show(self.out or 'host result')}, "
            f"by {self.kernel} on {self.device}{''.join(tuned)}>"
        )


def _show(info: Any) -> str:
    return f"({', '.join(map(str, info))})" if isinstance(info, tuple) else str(info)
