"""What the tasks of one call run, in whichever process they land."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec

import attrs
import numpy as np

from ..._api import registry
from ..._backends.native import threads
from ..._base.errors import IndexOutOfRangeError
from ..._base.locks import cached_property
from ..._declare.call import flatten, regroup
from ..._declare.laws import Ordered
from ..._plans.plan import Plan
from ..._plans.planner import Planner
from ..._runtime import in_default_float_mode
from ..._values import arrays
from ..._values.dtypes import Array
from ..._values.info import Shape, TensorInfo
from ..._values.tensor import wrap
from ..._values.window import Window, whole

Arguments = ParamSpec("Arguments")


def _task(method: Callable[Concatenate[Job, Arguments], Any]) -> Callable[..., Any]:
    """Dask fills the cores with tasks, so a task keeps to its own thread."""

    @functools.wraps(method)
    def serially(job: Job, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Any:
        with threads.serial():
            return in_default_float_mode(method, job, *args, **keywords)

    return serially


class Job:
    """A plan that pickles as its arguments and is configured again only when a task needs it.

    So a scheduler, which unpickles every task, selects and builds nothing. `inputs` are always
    the flattened inputs, as NumPy arrays that belong to Dask and are never written.
    """

    def __init__(self, op: str, keywords: Mapping[str, Any]) -> None:
        self._op, self._keywords = op, keywords
        self._planner: Planner | None = None

    @classmethod
    def of(cls, plan: Plan, device: Any) -> Job:
        """A `device` such as "gpu" stays as it was spelt, for each worker to find its own."""
        op, keywords = plan.__reduce__()[1]
        job = cls(op, {**keywords, "device": device} if isinstance(device, str) else keywords)
        # Tasks that stay in this process use the plan's own registry, isolated or not.
        job._planner = Planner(plan._selection.catalog, plan._rebuild)
        job._planner.tuned = plan._all_tuned
        job.plan = plan
        return job

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._op, self._keywords)

    def identity(self) -> Any:
        """All that the result depends on, apart from the data."""
        call, operator = self.plan._call, self.plan._operator
        placement = self._keywords["device"], self._keywords["kernel"]
        inputs, attributes = repr(dict(call.inputs)), dict(call.attributes)
        return call.op, operator.plugin, operator.reference, inputs, attributes, placement

    @cached_property
    def plan(self) -> Plan:
        return self._configure(self._keywords)[0]

    def _configure(self, bound: Mapping[str, Any]) -> tuple[Plan, Any]:
        if self._planner is None:
            return registry.default._plan(self._op, bound)
        return self._planner.configure(self._planner.catalog.operator(self._op), bound)

    @_task
    def run_whole(self, inputs: Sequence[Any]) -> Any:
        return self.plan._executor.run(*inputs, None)

    @_task
    def run_part(self, window: Window, shape: Shape | None, inputs: Sequence[Any]) -> Any:
        """A partial result, or the piece of the output that has this `shape`."""
        info = self.plan.out
        out = None if info is None or shape is None else arrays.allocate(shape, info.storage)
        return self.plan._run_views([*inputs, out], window)

    @_task
    def merge(self, results: Sequence[Any]) -> Any:
        return self.plan.merge(results)

    @_task
    def apply(
        self, region: Window, before: Array | None, windows: Sequence[Window], parts: Sequence[Any]
    ) -> Any:
        """The `region` of an ordered operator's target after these parts. None stands for zeros."""
        plan, law = self.plan, self.plan._operator.law
        assert plan.out and isinstance(law, Ordered)
        block: Any = arrays.allocate(region.shape, plan.out.storage)
        block[...] = 0 if before is None else before
        place = [name for name, _ in flatten(plan._call.inputs)].index(law.target)
        for window, inputs in zip(windows, parts, strict=True):
            if region == whole(plan.out.shape):
                slices = law.part_slices(plan._call, window)
                views = [*inputs, block[(*slices[-1], ...)]]
                views[place] = block[(*slices[place], ...)]
                plan._run_views(views, window)
            else:
                try:
                    self._apply_restricted(law, region, block, window, inputs)
                except IndexOutOfRangeError as error:
                    raise error.shifted(window.start) from None
        return block

    def _apply_restricted(
        self, law: Ordered, region: Window, block: Array, window: Window, inputs: Sequence[Any]
    ) -> None:
        call = self.plan._call
        infos = [
            info if array is None else TensorInfo(array.shape, info.dtype, info.quant)
            for array, (_, info) in zip(inputs, flatten(call.inputs), strict=True)
        ]
        part = attrs.evolve(call, inputs=regroup(call, infos), shape=window.shape)
        others = {name: each for name, each in regroup(call, inputs).items() if name != law.target}
        assert law.restrict and call.out
        bound = {**law.restrict(part, region, **others), law.target: block, "out": block}
        for name, info in {**call.inputs, law.target: call.out, "out": call.out}.items():
            if getattr(info, "quant", None) and isinstance(bound.get(name), np.ndarray):
                bound[name] = wrap(info.quant, bound[name])
        bound.update(device=self._keywords["device"], kernel=self._keywords["kernel"])
        plan, operands = self._configure(bound)
        plan._execute(operands, bound)
