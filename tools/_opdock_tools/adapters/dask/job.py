"""What the tasks of one call run, in whichever process they land."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec

import attrs
import numpy as np

from _opdock_backends.native import threads
from _opdock_backends.native._runtime import in_default_float_mode
from _opdock_backends.native.partials import Partials, States
from _opdock_fusion.refusals import Line
from opdock._api import registry
from opdock._base.errors import DeviceError, IndexOutOfRangeError
from opdock._base.locks import cached_property
from opdock._declare.call import flatten, regroup
from opdock._declare.laws import Merged, Ordered
from opdock._plans.engine import Engine
from opdock._plans.planner import Planner
from opdock._select.choices import Block, Choices
from opdock._values import arrays, providers
from opdock._values.dtypes import Array
from opdock._values.info import Shape, TensorInfo
from opdock._values.tensor import wrap
from opdock._values.window import Window, whole

Arguments = ParamSpec("Arguments")


def _task(method: Callable[Concatenate[Job, Arguments], Any]) -> Callable[..., Any]:
    """Dask fills the cores with tasks, so a task keeps to its own thread."""

    @functools.wraps(method)
    def serially(job: Job, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Any:
        with threads.serial():
            run = functools.partial(in_default_float_mode, method, job, *args, **keywords)
            return providers.recorded([(job.engine, job._line)], run) if providers.logs else run()

    return serially


class Job:
    """An engine that pickles as its arguments and is configured again only when a task needs it.

    So a scheduler, which unpickles every task, selects and builds nothing. `inputs` are always
    the flattened inputs, as NumPy arrays that belong to Dask and are never written.
    """

    def __init__(self, op: str, keywords: Mapping[str, Any], choices: Choices) -> None:
        self._op, self._keywords, self._choices = op, keywords, choices
        self._planner: Planner | None = None
        self._line: Line | None = None

    @classmethod
    def of(cls, engine: Engine, device: Any, line: Line | None) -> Job:
        """A `device` such as "gpu" stays as it was spelt, for each worker to find its own."""
        op, keywords = engine.call.op, engine.arguments()
        keywords |= {"device": device} if isinstance(device, str) else {}
        job = cls(op, keywords, engine.selection.catalog.choices)
        # Tasks that stay in this process use the engine's own registry, isolated or not.
        job._planner = Planner(engine.selection.catalog)
        job._planner.tuning = engine.tuning
        job.engine, job._line = engine, line
        return job

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._op, self._keywords, self._choices)

    def identity(self) -> Any:
        """All that the result depends on, apart from the data."""
        call, operator = self.engine.call, self.engine.operator
        placement = self._keywords["device"], self._keywords["kernel"], *self._choices
        inputs, attributes = repr(dict(call.inputs)), dict(call.attributes)
        return call.op, operator.plugin, operator.reference, inputs, attributes, placement

    @cached_property
    def engine(self) -> Engine:
        return self._configure(self._keywords)[0]

    def _configure(self, bound: Mapping[str, Any]) -> tuple[Engine, Any]:
        if self._planner is None:
            with Block(registry.default, self._choices):
                return registry.default._engine(self._op, bound)
        return self._planner.configure(self._planner.catalog.operator(self._op), bound)

    @_task
    def run_whole(self, inputs: Sequence[Any]) -> Any:
        return self.engine.executor.run(*inputs, *[None] * (len(self.engine.call.outs) or 1))

    @_task
    def run_part(self, window: Window, shapes: Sequence[Shape], inputs: Sequence[Any]) -> Any:
        """A partial result, or the pieces of the outputs that have these `shapes`."""
        pairs = zip(shapes, self.engine.call._results, strict=True)
        outs: list[Any] = [arrays.allocate(shape, info.storage) for shape, info in pairs]
        return self.engine.run_part([*inputs, *(outs or [None])], window)

    def has_partials(self) -> bool:
        """Whether the kernel of a reduction can work on pieces of the reduced axes."""
        return (
            self.engine.call.device.is_host
            and self.engine.backend.compiles
            and bool(self.engine.executor.partials)
        )

    @property
    def _partials(self) -> Partials:
        if not self.has_partials():
            raise DeviceError(
                f"{self._op}: this worker has only the kernel {self.engine.kernel}, which cannot "
                "reduce in pieces. Install the plugin's wheel there, or a C compiler."
            )
        partials: Partials = self.engine.executor.partials
        return partials

    def has_large_states(self) -> bool:
        return self._partials.is_large

    @_task
    def fold(self, pieces: Sequence[Array], first_position: int) -> States:
        return self._partials.fold(pieces, first_position)

    @_task
    def join(self, states: Sequence[States]) -> States:
        return self._partials.join(states)

    @_task
    def finish(self, states: Sequence[States]) -> Array:
        return self._result(self._partials.finish, states)

    @_task
    def reduce(self, pieces: Sequence[Array]) -> Array:
        return self._result(self._partials.reduce, pieces)

    def _result(self, compute: Callable[[Any, Any], Array], pieces: Sequence[Any]) -> Array:
        call = self.engine.call
        assert call.out
        result = compute(pieces, call.out.storage)
        return np.expand_dims(result, self._partials.axes) if call["keepdims"] else result

    @_task
    def merge(self, results: Sequence[Any]) -> Any:
        law = self.engine.operator.law
        assert isinstance(law, Merged)
        return law.merge(self.engine.call, results)

    @_task
    def apply(
        self, region: Window, before: Array | None, windows: Sequence[Window], parts: Sequence[Any]
    ) -> Any:
        """The `region` of an ordered operator's target after these parts. None stands for zeros."""
        engine, law = self.engine, self.engine.operator.law
        assert engine.call.out and isinstance(law, Ordered)
        block: Any = arrays.allocate(region.shape, engine.call.out.storage)
        block[...] = 0 if before is None else before
        place = [name for name, _ in flatten(engine.call.inputs)].index(law.target)
        for window, inputs in zip(windows, parts, strict=True):
            if region == whole(engine.call.out.shape):
                slices = law.part_slices(engine.call, window)
                views = [*inputs, block[(*slices[-1], ...)]]
                views[place] = block[(*slices[place], ...)]
                engine.run_part(views, window)
            else:
                try:
                    self._apply_restricted(law, region, block, window, inputs)
                except IndexOutOfRangeError as error:
                    raise error.shifted(window.start) from None
        return block

    def _apply_restricted(
        self, law: Ordered, region: Window, block: Array, window: Window, inputs: Sequence[Any]
    ) -> None:
        call = self.engine.call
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
        engine, operands = self._configure(bound)
        engine.executor.run(*operands.arrays())
