"""Declaring OpenCL kernels, and binding one to a call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import attrs

from ..._base.errors import DeviceError
from ..._base.locks import cached_property
from ..._declare.call import Call, regroup
from ..._declare.elementwise import Elementwise
from ..._declare.kernel import Built, Kernel, KernelOptions, declare
from ..._declare.operator import Operator
from ..._declare.reduction import Reduction, reduced_axes
from ..._values import dtypes
from ..._values.device import Device
from ..._values.device_array import DeviceArray
from .. import sources
from ..chain import Chain, Step
from .chain_text import Link, Part
from .launcher import Launcher
from .passes import OpenCLPass
from .program_text import DEFAULT_GROUP_SIZE, program_text
from .views import fits_view


def caveats_of(features: Sequence[str], divides: bool) -> list[str]:
    """How a device with these features may give other bits than the CPU."""
    found = []
    if "denormals" not in features:
        found.append(
            "flushes float32 denormals to zero, so results near zero may differ from the CPU's"
        )
    if divides and "inexact_division" in features:
        found.append(
            "does not round float32 quotients and square roots correctly, so their last bits may "
            "differ from the CPU's"
        )
    return found


@attrs.frozen(eq=False, slots=False)
class Source:
    path: Path
    run: Callable[..., Any] | None
    params: sources.Params
    defines: sources.Defines | Callable[[Call], sources.Defines]
    group_size: int
    any_layout: bool
    divides: bool
    rank = 0

    @cached_property
    def text(self) -> str:
        return sources.expand(self.path)

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        if device.name == "cpu":
            return 'runs on OpenCL devices; pass device="opencl"'
        for dtype in types:
            extension = dtypes.TABLE[dtype].opencl_extension
            if extension and extension not in device.features:
                return f'{dtype} needs {extension}, which {device} lacks; use device="cpu"'
        return None

    def unbuildable(self, operator: Operator, dtype: str | None, probe: bool) -> str | None:
        return None

    def caveats(self, device: Device) -> list[str]:
        return [] if device.name == "cpu" else caveats_of(device.features, self.divides)

    def configure(self, operator: Operator, call: Call) -> tuple[bytes, str]:
        """The parameters and the macros."""
        defines = self.defines(call) if callable(self.defines) else self.defines
        params = sources.params_for(self.params, operator)
        return sources.pack_params(params, call), sources.define_lines(defines)

    def default_tuning(self, operator: Operator, call: Call) -> int:
        """The work-group size."""
        return self.group_size

    def build(
        self, operator: Operator, call: Call, settings: tuple[bytes, str], tuned: int | None
    ) -> Built:
        if not (self.run or isinstance(operator, Elementwise | Reduction)):
            raise DeviceError(
                f"{self.path.name} needs run=, as {operator.name} is no Elementwise or Reduction."
            )
        params, defines = settings
        names, inputs = tuple(sources.params_for(self.params, operator)), len(operator.inputs)
        part = Part(self.text, operator.signature(call), defines, names, 0 if self.run else inputs)
        link = Link(part, params, f"{self.path.name} for {call.dtype}", tuned or self.group_size)
        bound: _Reducer | _Bound
        if isinstance(operator, Reduction) and not self.run:
            bound = _Reducer(link, call, operator.positions)
        else:
            bound = _Bound(self, call, _text_of(part), params, link.group_size)
        return Built(bound, prepare=bound.prepare, link=None if self.run else link)


@functools.lru_cache(maxsize=512)
def _text_of(part: Part) -> str:
    return program_text(*part)


class _Reducer:
    """A runner, for whichever queue its operands are on."""

    def __init__(self, link: Link, call: Call, positions: bool) -> None:
        assert call.out
        x, tail = call["x"], Step(link, (0,), call.out)
        self._chain = Chain(
            x.shape, (x,), tails=(tail,), axes=reduced_axes(call), positions=positions
        )
        self._device, self._group_size = call.device, link.group_size
        self._latest: tuple[Any, OpenCLPass] | None = None

    def _on(self, session: Any) -> OpenCLPass:
        latest = self._latest
        if latest is None or latest[0] is not session:
            latest = self._latest = session, OpenCLPass(self._chain, session, self._group_size)
        return latest[1]

    def prepare(self) -> int:
        from .discovery import session_of

        return self._on(session_of(self._device)).group_size

    def __call__(self, x: DeviceArray, out: DeviceArray | None) -> DeviceArray:
        return self._on(x._session)(out, x)[0]


class _Bound:
    """A runner. Operands may be on a caller's own queue, so it builds for the one they are on."""

    def __init__(
        self, source: Source, call: Call, text: str, params: bytes, group_size: int
    ) -> None:
        self._source, self._call, self._text, self._group_size = source, call, text, group_size
        self._params = params
        self._storage = call.out.storage if call.out else None
        self._has_tuples = any(isinstance(info, tuple) for info in call.inputs.values())
        self._latest: Launcher | None = None

    def prepare(self) -> int:
        from .discovery import session_of

        self._latest = self._latest or self._launcher_on(session_of(self._call.device))
        return self._latest.group_size

    def _launcher_on(self, session: Any) -> Launcher:
        label = f"{self._source.path.name} for {self._call.dtype}"
        program = session.program(self._text, self._group_size, label)
        return Launcher(self._call, session, program, self._params)

    def __call__(self, *operands: Any) -> Any:
        *inputs, out = operands
        session = (inputs[0] or next(filter(None, inputs)))._session
        launcher = self._latest
        if launcher is None or launcher._session is not session:
            launcher = self._latest = self._launcher_on(session)
        if out is None and self._call.out:
            out = session.empty(self._call.out.shape, self._storage)
            launcher = launcher._for_new_out if self._source.run else launcher
        if self._source.run is None:
            session.map(launcher._program, [*inputs, out], self._params)
            return out
        return self._drive(self._source.run, launcher, inputs, out)

    def _drive(
        self,
        run: Callable[..., Any],
        launcher: Launcher,
        inputs: list[Any],
        out: DeviceArray | None,
    ) -> Any:
        session, any_layout = launcher._session, self._source.any_layout
        if not any_layout:
            inputs = [x if x is None or x._layout.dense else session.clone(x) for x in inputs]
        grouped = regroup(self._call, inputs).values() if self._has_tuples else inputs
        if out is None:
            return run(launcher, *grouped)
        fit = out.dense or (any_layout and fits_view(out._layout))
        target = out if fit else session.empty(out.shape, out.dtype)
        run(launcher, *grouped, target)
        if not fit:
            session.copy(target, out)
        return out


def opencl_kernel(
    op: Operator | str,
    source: str | PathLike[str],
    *,
    run: Callable[..., Any] | None = None,
    params: sources.Params | None = None,
    defines: sources.Defines | Callable[[Call], sources.Defines] | None = None,
    group_size: int = DEFAULT_GROUP_SIZE,
    any_layout: bool = False,
    divides: bool = False,
    **options: Unpack[KernelOptions],
) -> Kernel:
    """A kernel from a .cl file beside the calling module.

    The source is an OD_ELEMENTWISE or a fold, or has OD_KERNELs that `run(launcher, *inputs, out)`
    launches; for a result on the host, `run(launcher, *inputs)` returns it. `run` gets dense
    DeviceArrays unless `any_layout` is set. `params` is as for `native_kernels`. `defines` are
    macros, and may be a function of the Call; each distinct set builds a program, so keep shapes
    out of them.
    Set `divides` if it divides floats or takes roots, which not every device rounds correctly.
    """
    path = sources.beside_caller(source)
    sources.params_struct(params or {})  # refuses bad names while the plugin loads
    implementation = Source(
        path, run, dict(params or {}), defines or {}, group_size, any_layout, divides
    )
    return declare(op, "opencl", implementation, options)
