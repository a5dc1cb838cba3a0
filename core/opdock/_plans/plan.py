"""Plan: a call that is validated, selected and built."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from .. import _runtime
from .._base import settings
from .._base.errors import IndexOutOfRangeError, ValidationError, errors_about, warn_once
from .._base.locks import cached_property
from .._base.memo import Memo
from .._declare import laws
from .._declare.call import Call, flatten, regroup
from .._declare.kernel import Kernel
from .._select.explanation import Explanation
from .._select.selector import Selection
from .._values.device import Device
from .._values.info import TensorInfo
from .._values.tensor import info_of
from .._values.window import Window, whole
from . import foreign, tuning
from .execute import Executor, clashes
from .operands import Operands, bind, gather
from .route import Route, find_route, result_wrapper


class Plan:
    """Made by `configure`. It holds no tensors, and any thread may run it."""

    def __init__(
        self,
        selection: Selection,
        tuned: Mapping[tuning.Configuration, int],
        rebuild: Callable[..., Plan],
    ) -> None:
        assert selection.call
        self._selection, self._all_tuned, self._rebuild = selection, tuned, rebuild
        self._call = call = selection.call
        self._operator = selection.catalog.operators[call.op]
        self._kernel = kernel = selection.answer()
        self._tuned = tuned.get(tuning.configuration_of(kernel, call))
        settings.log.debug(
            "selected %s for %s of %s on %s", kernel, call.op, call.dtype, call.device
        )
        self._parts: Memo[Plan] = Memo(32)

    @cached_property
    def _executor(self) -> Executor:
        """Made on demand, since a plan for lazy arrays runs in other processes."""
        if self._kernel.backend == "numpy" and self._selection.forced is None:
            self._warn_if_nothing_builds()
        runner = self._kernel._implementation.build(self._operator, self._call, self._tuned)
        return Executor(self._operator, self._call, runner)

    def _build(self) -> None:
        """Do now all that the first run would have to."""
        if prepare := getattr(self._executor.runner, "prepare", None):
            prepare()

    def _warn_if_nothing_builds(self) -> None:
        selection = self._selection
        for kernel in selection.catalog.kernels[selection.op]:
            if not selection.mismatch(kernel) and (reason := selection.unbuildable(kernel)):
                warn_once(f"using the slower NumPy kernels where a micro-kernel {reason}.")
                return

    @property
    def kernel(self) -> Kernel:
        return self._kernel

    @property
    def device(self) -> Device:
        return self._call.device

    @property
    def out(self) -> TensorInfo | None:
        """The output's description; None for a result on the host."""
        return self._call.out

    @property
    def window(self) -> Window:
        """The whole of the work. `run` takes any part of it."""
        return whole(self._call.shape)

    @property
    def tuning(self) -> dict[str, int]:
        """The results of `opdock tune` that this plan uses, by name."""
        return {tuning.PARAMETERS[self._kernel.backend]: self._tuned} if self._tuned else {}

    def explain(self) -> Explanation:
        """Why this kernel serves this exact call."""
        explanation = self._selection.explain()
        tuned = (f"tuned: {name} = {value}" for name, value in self.tuning.items())
        return attrs.evolve(explanation, notes=(*explanation.notes, *tuned))

    @cached_property
    def run(self) -> Callable[..., Any]:
        """run(*inputs, out=None, window=None): the result, or with `window` that of one part."""
        run = _runtime.Dispatcher(functools.partial(_runtime.in_default_float_mode, self._run), 8)
        inputs = [operand.name for operand in self._operator.inputs]
        run.__name__, run.__qualname__, run.__doc__ = "run", "Plan.run", Plan.run.__doc__
        run.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
            + [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
                for name in self._options()
            ]
        )
        run.__dict__["_restore"] = (getattr, (self, "run"))
        return run

    def _options(self) -> list[str]:
        return ["out", "window"] if self.out else ["window"]

    def _run(self, /, *args: Any, **keywords: Any) -> tuple[Any, Route | None]:
        bound = bind(self._operator, args, keywords, self._options())
        with errors_about(self._call.op):
            if adapter := foreign.adapter_for(bound):
                return adapter.run(lambda arguments: self._accept(arguments) and self, bound), None
            operands = self._accept(bound)
            if bound.get("window") is not None:
                return self._run_part(operands, bound), None
        result = self._execute(operands, bound)
        return result, find_route(self._executor, self._operator, operands, args, keywords)

    def _accept(self, bound: Mapping[str, Any]) -> Operands:
        operands = gather(self._operator, bound, self._call.dtype)
        given = {**operands.infos(), "out": operands.out.info if operands.out else self.out}
        for name, expected in {**self._call.inputs, "out": self.out}.items():
            if given[name] != expected:
                raise ValidationError(
                    f"{name} is {given[name]}, but this plan is for {expected}. Configure a plan "
                    "for it, or call od.ops, which keeps plans for you."
                )
        if (session := operands.session()) and session.device != self.device:
            raise ValidationError(
                f"this plan is for {self.device}, but the data lives on {session.device} and never "
                f'moves unasked. Configure a plan with device="{session.device}".'
            )
        return operands

    def _execute(self, operands: Operands, bound: Mapping[str, Any]) -> Any:
        with errors_about(self._call.op):
            arrays = operands.arrays()
        result = self._executor.run(*arrays)
        if operands.out:
            return bound["out"]
        wrapper = result_wrapper(self._executor, self._operator, bound)
        return wrapper(result) if wrapper else result

    def _run_part(self, operands: Operands, bound: Mapping[str, Any]) -> Any:
        window, law, arrays = bound["window"], self._operator.law, operands.arrays()
        self._check_part(window, arrays)
        if not window.size:
            if isinstance(law, laws.Merged):
                raise ValidationError(f"{window} is empty, so it has no result.")
            return bound.get("out")
        if window == self.window:
            return self._execute(operands, bound)
        slices = law.part_slices(self._call, window)
        views = [
            each if each is None else each[(*index, ...)]
            for each, index in zip(arrays, slices, strict=True)
        ]
        result = self._run_views(views, window)
        return bound["out"] if operands.out else result

    def _run_views(self, views: list[Any], window: Window) -> Any:
        """Run the part `window`, given its slices of the flattened inputs and of `out`."""
        quants = [
            info and info.quant for _, info in flatten({**self._call.inputs, "out": self.out})
        ]
        infos = tuple(
            None if view is None else info_of(view.shape, view.dtype, quant)
            for view, quant in zip(views, quants, strict=True)
        )
        part = self._parts.get((infos, window.shape), lambda: self._plan_part(infos, window))
        try:
            result = part._executor.run(*views)
        except IndexOutOfRangeError as error:
            raise error.shifted(window.start) from None
        law = self._operator.law
        return law.shift(result, window) if isinstance(law, laws.Merged) and law.shift else result

    def _plan_part(self, infos: tuple[TensorInfo | None, ...], window: Window) -> Plan:
        """The same kernel, unless it was not forced and declines or defers on so small a call."""
        inputs = regroup(self._call, infos)
        call = attrs.evolve(self._call, inputs=inputs, out=infos[-1], shape=window.shape)
        selection = attrs.evolve(self._selection, call=call)
        if not (selection.obstacle(self._kernel) or selection.deferral(self._kernel)):
            selection = attrs.evolve(selection, forced=self._kernel.name)
        return Plan(selection, self._all_tuned, self._rebuild)

    def _check_part(self, window: Any, arrays: list[Any]) -> None:
        if not isinstance(window, Window) or not self.window.contains(window):
            raise ValidationError(
                f"{window!r} is not a part of this plan's {self.window}. Use plan.window.split(n)."
            )
        *inputs, out = arrays
        law = self._operator.law
        if self.out is None:
            return
        if out is None:
            raise ValidationError("window= needs out=, which the parts fill between them.")
        names = [name for name, _ in flatten(self._call.inputs)]
        for name, array, may_be_out in zip(names, inputs, self._executor.may_be_out, strict=True):
            if isinstance(law, laws.Ordered) and name == law.target:
                if out.size and (clashes(array, out, True) or not clashes(array, out, False)):
                    raise ValidationError(
                        f"parts are applied in place, so window= needs out={name}."
                    )
            elif clashes(array, out, may_be_out):
                raise ValidationError(
                    f"with window=, one part would overwrite what another reads, since out "
                    f"overlaps {name}. Pass a copy of {name}."
                )
        if isinstance(law, laws.Ordered) and not laws.is_run(self.window, window):
            raise ValidationError(f"{window} is not a row-major run. Use plan.window.split(n).")

    def merge(self, parts: Iterable[Any]) -> Any:
        """The whole result, from those of `run(..., window=part)` in any order."""
        law = self._operator.law
        with errors_about(self._call.op):
            if not isinstance(law, laws.Merged):
                raise ValidationError("its parts have no results to merge.")
            results = list(parts) if isinstance(parts, Iterable) else []
            if not results:
                raise ValidationError(
                    "merge takes a list of at least one part's result, as run(..., window=part) "
                    f"returns it, but got {reprlib.repr(parts)}."
                )
            return _runtime.in_default_float_mode(law.merge, self._call, results)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles by names, so the process that loads it selects for its own processor."""
        call: Call = self._call
        options = {"out": call.out} if call.out else {}
        keywords = {**call.inputs, **call.attributes, **options, "kernel": self._selection.forced}
        return self._rebuild, (call.op, {**keywords, "device": call.device.name})

    def __repr__(self) -> str:
        inputs = ", ".join(f"{name}: {_show(info)}" for name, info in self._call.inputs.items())
        chosen = [
            f", {name}={value!r}"
            for name, value in self._call.attributes.items()
            if value is not None
        ]
        tuned = [f", tuned {name}={value}" for name, value in self.tuning.items()]
        return (
            f"<Plan {self._call.op}({inputs}{''.join(chosen)}) -> {self.out or 'host result'}, "
            f"by {self._kernel} on {self.device}{''.join(tuned)}>"
        )


def _show(info: Any) -> str:
    return f"({', '.join(map(str, info))})" if isinstance(info, tuple) else str(info)
