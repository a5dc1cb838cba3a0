"""Engine: a call that is validated and selected, as Plan, the adapters and the tools share it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import attrs

from .._base import settings
from .._base.errors import (
    IndexOutOfRangeError,
    PluginError,
    ValidationError,
    errors_about,
    warn_once,
)
from .._base.locks import cached_property
from .._base.memo import Memo
from .._declare import laws
from .._declare.call import Call, flatten, items_of, regroup
from .._declare.elementwise import Elementwise
from .._declare.kernel import Kernel
from .._declare.reduction import Reduction
from .._declare.tolerance import Ulps, tolerance_for
from .._select.selector import Selection
from .._values import devices, providers, watched
from .._values.arrays import allocate
from .._values.backend import Backend, Resident
from .._values.info import Shape, known_info
from .._values.overlap import clashes
from .._values.tensor import Tensor, info_of, wrap
from .._values.window import Window, whole
from . import describe, lengths
from .execute import Executor
from .operands import Operands, check_out, gather, require_same_out

Tuning: TypeAlias = Callable[[Kernel, Call], int | None]
"""Finds the number that the tuner chose, if it chose one."""

_SCALAR = itemgetter(())


def _shapes(infos: Sequence[Any]) -> str:
    return " and ".join(str(info.shape) for info in infos)


class Engine:
    """It holds no tensors, and any thread may run it. `bound` means a call's arguments by name."""

    def __init__(self, selection: Selection, tuning: Tuning) -> None:
        assert selection.call
        self.selection, self.tuning = selection, tuning
        self.call = call = selection.call
        self.operator = selection.operator
        self.kernel, self.settings = selection.choose()
        self.tuned = tuning(self.kernel, call)
        settings.log.debug(
            "selected %s for %s of %s on %s", self.kernel, call.op, call.dtype, call.device
        )

    @property
    def backend(self) -> Backend:
        return devices.backend_named(self.kernel.backend)

    @cached_property
    def executor(self) -> Executor:
        """Builds the kernel. Made on demand, since lazy arrays are computed in other processes."""
        selection = self.selection
        is_asked_for = selection.forced or selection.catalog.choices.insists_on(self.kernel)
        if not (self.backend.compiles or is_asked_for):
            self._warn_of_fallback()
        implementation, device = self.kernel._implementation, self.call.device
        for caveat in implementation.caveats(device):
            warn_once(f"{device} ({device.model}) {caveat}.")
        built = implementation.build(self.operator, self.call, self.settings, self.tuned)
        return Executor(self.operator, self.call, built)

    def _warn_of_fallback(self) -> None:
        selection, kernels = self.selection, self.selection.kernels
        tolerance = tolerance_for(self.operator.tolerance, self.call.dtype)
        if isinstance(tolerance, Ulps) and self.kernel is kernels[-1] and kernels[1:]:
            warn_once(
                f"only the reference can serve this call of {selection.op}, so its last bits may "
                "differ from those on other machines. plan.explain() says why."
            )
        for kernel in kernels:
            if not selection.mismatch(kernel) and (reason := selection.unbuildable(kernel)):
                warn_once(f"using the slower NumPy kernels where a micro-kernel {reason}.")
                return

    @property
    def window(self) -> Window:
        return whole(self.call.shape)

    def arguments(self) -> dict[str, Any]:
        """Those that configure the same call again, in any process."""
        call = self.call
        options = {"kernel": self.selection.forced, "device": call.device.name}
        return {**(call._operands if call.out else call.inputs), **call.attributes, **options}

    def accept(self, bound: Mapping[str, Any]) -> Operands:
        """The operands, if they are as the call describes them."""
        call = self.call
        operands = gather(self.operator, bound, call.dtype)
        out = operands.out and operands.out.info
        if call.outs or operands.outs:
            outs = tuple(each and each.info for each in operands.outs)
            require_same_out(outs or out, call.outs or call.out)
        given = {**operands.infos(), "out": out or call.out}
        for name, expected in {**call.inputs, "out": call.out}.items():
            if given[name] != expected:
                raise ValidationError(
                    f"{name} is {given[name]}, but this plan is for {expected}. Configure a plan "
                    "for it, or call od.ops, which keeps plans for you."
                )
        if (session := operands.session()) and session.device != call.device:
            raise ValidationError(
                f"this plan is for {call.device}, but the data lives on {session.device} and never "
                f'moves unasked. Configure a plan with device="{session.device}".'
            )
        return operands

    @cached_property
    def _finalists(self) -> tuple[Kernel, ...]:
        return self.selection.finalists()

    @cached_property
    def fits_all_lengths(self) -> bool:
        """Whether the call is validated, selected and built alike at every length above 1."""
        if not isinstance(self.operator, Elementwise | Reduction) or self.kernel._composer:
            return False
        call = lengths.hidden_in(self.call)
        selection = attrs.evolve(self.selection, call=call, shortlist=self._finalists)
        try:
            describe.apply_rules(selection.catalog, self.operator, call)
            selection.choose()
            self.tuning(self.kernel, call)
        except lengths.Needed:
            return False
        return True

    def runner_for(self, shapes: Sequence[Shape | None]) -> Any:
        """As `resized(shapes).executor.runner`, where no plugin need be asked again; else None."""
        if not (self.executor.for_shape and self.fits_all_lengths):
            return None
        old, inputs = self.call, {}
        for (name, info), shape in zip(old.inputs.items(), shapes, strict=False):
            if shape is None or len(shape) != len(info.shape):
                return None
            inputs[name] = known_info(shape, info.dtype, info.quant)
        infer: Any = self.operator.infer
        shape = infer(Call(old.op, old.dtype, inputs, old.attributes, old.device)).shape
        fits = shapes[-1] in (None, shape) and bool(shape) == bool(self._infos[-1].shape)
        return self.executor.for_shape(shape) if fits else None

    def resized(self, shapes: Sequence[Shape | None]) -> Engine:
        """For flattened inputs and an `out` or None that differ from this call's only in shape."""
        old, before = self.call, self.selection
        *infos, out = [
            None if shape is None else known_info(shape, info.dtype, info.quant)
            for shape, info in zip(shapes, self._infos, strict=True)
        ]
        call = Call(old.op, old.dtype, regroup(old, infos), old.attributes, old.device, out)
        call = describe.infer(before.catalog, self.operator, call)
        describe.apply_rules(before.catalog, self.operator, call)
        selection = Selection(
            before.catalog,
            self.operator,
            old.dtype,
            old.device,
            call,
            before.forced,
            True,
            (),
            self._finalists,
        )
        return Engine(selection, self.tuning)

    @cached_property
    def _infos(self) -> list[Any]:
        return items_of(self.call._operands.values())

    def gives_tensor(self, bound: Mapping[str, Any]) -> bool:
        """Whether a new result is a Tensor even if it is not quantized."""
        inputs = items_of(map(bound.get, self.call.inputs))
        outs = (bound.get("out") or ()) if self.call.outs else ()
        return any(isinstance(each, Tensor) for each in (*inputs, *outs))

    def logged(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """So that od.record counts a call of the function as one of this kernel."""
        if not providers.logs:
            return function
        return functools.partial(providers.recorded, [(self, None)], function)

    def run(self, operands: Operands, bound: Mapping[str, Any]) -> Any:
        """The result as the caller gets it: of the whole, or of the part that `window` names."""
        with errors_about(self.call.op):
            arrays = operands.arrays()
            arrays += [None] * (len(self._infos) - len(arrays))
            if (window := bound.get("window")) is not None:
                self._check_part(window, arrays)
                if not window.size:
                    return bound.get("out")
        if window is None or window == self.window:
            result = self.logged(self.executor.run)(*arrays)
        else:
            slices = self.operator.law.part_slices(self.call, window)
            views = [
                each if each is None else each[(*index, ...)]
                for each, index in zip(arrays, slices, strict=True)
            ]
            result = self.logged(self.run_part)(views, window)
        return self.handed_out(result, bound.get("out"), self.gives_tensor(bound))

    def handed_out(
        self, result: Any, out: Any, gives_tensor: bool, place: int | None = None
    ) -> Any:
        """What the caller gets: its own `out` where it gave one."""
        if self.call.outs and place is None:
            pairs = enumerate(itertools.zip_longest(result, out or ()))
            return tuple([self.handed_out(*pair, gives_tensor, n) for n, pair in pairs])
        wrapper = self.wrapper(gives_tensor, place or 0)
        return out if out is not None else wrapper(result) if wrapper else result

    def wrapper(self, gives_tensor: bool, place: int = 0) -> Callable[[Any], Any] | None:
        """Turns a new result into what the caller gets."""
        if self.call.out is None:
            return None
        if (out := self.call._results[place]).quant or gives_tensor:
            return functools.partial(wrap, out.quant)
        return _SCALAR if self.operator.gives_scalars and not out.shape else None

    def run_part(self, views: Sequence[Any], window: Window) -> Any:
        """Run the part `window`, given its slices of the flattened inputs and of `out`."""
        law, count = self.operator.law, len(self.call._results)
        if not isinstance(law, laws.Independent):
            return self._run_views(views, window)
        if (wide := law.widened(self.call, window)) == window:
            return self._run_views(views, window)
        outs, roomy = views[-count:], []
        trims = [law.trim(self.call, window, place) for place in range(-count, 0)]
        for out, (shape, _) in zip(outs, trims, strict=True):
            check_out(out)
            empty = out._session.empty if isinstance(out, Resident) else allocate
            roomy.append(empty(shape, out.dtype.newbyteorder("=")))
        self._run_views([*views[:-count], *roomy], wide)
        for out, result, (_, own) in zip(outs, roomy, trims, strict=True):
            if isinstance(out, Resident):
                out._session.copy(result[own], out)
            else:
                watched.for_writing(out)[...] = result[own]
        return tuple(outs) if self.call.outs else outs[0]

    def _run_views(self, views: Sequence[Any], window: Window) -> Any:
        infos = tuple(
            None if view is None else info_of(view.shape, view.dtype, info and info.quant)
            for view, info in zip(views, self._infos, strict=True)
        )
        part = self._parts.get((infos, window.shape), lambda: self._for_part(infos, window))
        try:
            result = part.executor.run(*views)
        except IndexOutOfRangeError as error:
            raise error.shifted(window.start) from None
        law = self.operator.law
        return law.shift(result, window) if isinstance(law, laws.Merged) and law.shift else result

    @cached_property
    def _parts(self) -> Memo[Engine]:
        return Memo(32)

    def _for_part(self, infos: tuple[Any, ...], window: Window) -> Engine:
        """The same kernel, unless it was not forced and declines or defers on so small a call."""
        inputs, outs = regroup(self.call, infos), infos[len(infos) - len(self.call.outs) :]
        out = outs[0] if outs else infos[-1]
        call = attrs.evolve(self.call, inputs=inputs, out=out, outs=outs, shape=window.shape)
        selection = attrs.evolve(self.selection, call=call, shortlist=())
        if isinstance(self.operator.law, laws.Independent) and not self._is_inferred(call):
            # No kernel was promised such a call. The reference checks the shape of its result.
            reference = selection.kernels[-1]
            selection = attrs.evolve(selection, forced=reference.name)
        elif not (selection.obstacle(self.kernel) or selection.deferral(self.kernel)):
            selection = attrs.evolve(selection, forced=self.kernel.name)
        return Engine(selection, self.tuning)

    def _is_inferred(self, part: Call) -> bool:
        """A kernel trusts `out` to fit its inputs, so slices must agree with `infer`."""
        law = self.operator.law
        assert self.operator.infer and part.out and isinstance(law, laws.Independent)
        try:
            inferred = _shapes(items_of([self.operator.infer(attrs.evolve(part, shape=()))]))
            if inferred == _shapes(part._results):
                return True
            verdict = f"infers {inferred}"
        except ValidationError as refusal:
            if law.slices is None or law.halo:
                return True  # only a part's size is refused, as at the edge of a stencil
            if part.device.is_host:
                return False
            verdict = f"refuses those ({str(refusal).rstrip('.')})"
        inputs = ", ".join(f"{name} {info.shape}" for name, info in flatten(part.inputs) if info)
        raise PluginError(
            f"the window law of {part.op}, from the plugin {self.operator.plugin}, gives a part "
            f"{inputs} and out {_shapes(part._results)}, but the operator {verdict}. Mend its "
            "slices=, or give a stencil whose result has its input's size Independent(halo=)."
        )

    def _check_part(self, window: Any, arrays: list[Any]) -> None:
        if not isinstance(window, Window) or not self.window.contains(window):
            raise ValidationError(
                f"{window!r} is not a part of this plan's {self.window}. Use plan.window.split(n)."
            )
        law, count = self.operator.law, len(self.executor.may_be_out)
        inputs, outs = arrays[:count], arrays[count:]
        if isinstance(law, laws.Merged) and not window.size:
            raise ValidationError(f"{window} is empty, so it has no result.")
        if self.call.out is None:
            return
        if any(out is None for out in outs):
            raise ValidationError("window= needs out=, which the parts fill between them.")
        names = [name for name, _ in flatten(self.call.inputs)]
        has_halo = isinstance(law, laws.Independent) and law.widened(self.call, window) != window
        named = zip(names, inputs, self.executor.may_be_out, strict=True)
        for (name, array, may_be_out), out in itertools.product(named, outs):
            if isinstance(law, laws.Ordered) and name == law.target:
                if out.size and (clashes(array, out, True) or not clashes(array, out, False)):
                    raise ValidationError(
                        f"parts are applied in place, so window= needs out={name}."
                    )
            elif clashes(array, out, may_be_out and not has_halo):
                raise ValidationError(
                    f"with window=, one part would overwrite what another reads, since out "
                    f"overlaps {name}. Pass a copy of {name}."
                )
        if isinstance(law, laws.Ordered) and not laws.is_run(self.window, window):
            raise ValidationError(f"{window} is not a row-major run. Use plan.window.split(n).")
