"""Declaring OpenCL kernels, and binding one to a call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import attrs

from opdock._base.errors import DeviceError
from opdock._base.locks import cached_property
from opdock._declare.call import Call, items_of, regroup
from opdock._declare.elementwise import Elementwise
from opdock._declare.kernel import Built, Implementation, Kernel, KernelOptions, declare
from opdock._declare.operator import Operator
from opdock._declare.reduction import Reduction, reduced_axes
from opdock._values.chain import Chain, ChainStep
from opdock._values.device import Device
from .. import sources, steps
from ..joining import Part
from .backend import OPENCL
from .chain_text import OpenCLLink
from .device_array import DeviceArray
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
            "does not round float32 quotients and square roots correctly, so a kernel that has / "
            "or sqrt in place of od_div or od_sqrt may give other last bits than on the CPU"
        )
    return found


@attrs.frozen(eq=False, slots=False)
class Source(Implementation):
    path: Path
    run: Callable[..., Any] | None
    params: sources.Params
    defines: sources.Defines | Callable[[Call], sources.Defines]
    group_size: int
    any_layout: bool
    divides: bool

    @property
    def rank(self) -> int:
        return 0

    @cached_property
    def text(self) -> str:
        return sources.expand(self.path)

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        if device.is_host:
            return 'runs on OpenCL devices; pass device="opencl"'
        if "float64" in types and "cl_khr_fp64" not in device.features:
            return f'float64 needs cl_khr_fp64, which {device} lacks; use device="cpu"'
        return None

    def caveats(self, device: Device) -> list[str]:
        return [] if device.is_host else caveats_of(device.features, self.divides)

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
        link = OpenCLLink(
            part, params, f"{self.path.name} for {call.dtype}", tuned or self.group_size
        )
        if self.run:
            own = _OwnLaunches(self.run, self.any_layout, link, call)
            return Built(own, prepare=own.prepare)
        if call.outs:
            results = map(call._only, range(len(call.outs)))
            apart = tuple(self.build(operator, each, settings, tuned) for each in results)
            together = _Together(steps.chain_of(call, (x.link for x in apart)), call.device)
            return Built(together, prepare=together.prepare, apart=apart)
        alone = _Alone(_chain_of(link, operator, call), call.device)
        return Built(alone, prepare=alone.prepare, link=link)


def _chain_of(link: OpenCLLink, operator: Operator, call: Call) -> Chain:
    if not isinstance(operator, Reduction):
        return steps.chain_of(call, [link])
    assert call.out
    inputs = tuple(call.inputs.values())
    step = ChainStep(link, tuple(range(len(inputs))), call.out)
    axes = reduced_axes(call)
    return Chain(inputs[0].shape, inputs, tails=(step,), axes=axes, positions=operator.positions)


class _Alone:
    """A runner for a chain of one step. Operands may be on a caller's own queue, so it builds for
    the one that they are on."""

    def __init__(self, chain: Chain, device: Device) -> None:
        self._chain, self._device = chain, device
        self._latest: tuple[Any, OpenCLPass] | None = None

    def _on(self, session: Any) -> OpenCLPass:
        latest = self._latest
        if latest is None or latest[0] is not session:
            latest = self._latest = session, OpenCLPass(self._chain, session)
        return latest[1]

    def prepare(self) -> int:
        return self._on(OPENCL.session_of(self._device)).group_size

    def __call__(self, *operands: Any) -> DeviceArray:
        *inputs, out = operands
        session, chain = inputs[0]._session, self._chain
        if chain.tails:
            return self._on(session).run(session, out, *inputs)[0]
        result: DeviceArray = out or session.empty(chain.shape, chain.steps[0].out.storage)
        self._on(session).map(session, [*inputs, result])
        return result


class _Together(_Alone):
    """The same, for a step for each of several results."""

    def __call__(self, *operands: Any) -> Any:
        session, split = operands[0]._session, len(self._chain.inputs)
        return tuple(self._on(session).run(session, *operands[split:], *operands[:split]))


class _OwnLaunches:
    """The same, for a source whose plugin launches its kernels."""

    def __init__(
        self, run: Callable[..., Any], any_layout: bool, link: OpenCLLink, call: Call
    ) -> None:
        self._run, self._any_layout, self._link, self._call = run, any_layout, link, call
        self._has_tuples = any(isinstance(info, tuple) for info in call.inputs.values())
        self._inputs, self._results = len(items_of(call.inputs.values())), call._results
        self._latest: Launcher | None = None

    def _on(self, session: Any) -> Launcher:
        launcher, link = self._latest, self._link
        if launcher is None or launcher._session is not session:
            program = session.program(program_text(link.part), link.group_size, link.label)
            launcher = self._latest = Launcher(self._call, session, program, link.params)
        return launcher

    def prepare(self) -> int:
        return (self._latest or self._on(OPENCL.session_of(self._call.device))).group_size

    def __call__(self, *operands: Any) -> Any:
        inputs, outs = operands[: self._inputs], operands[self._inputs :]
        session = (inputs[0] or next(filter(None, inputs)))._session
        launcher, any_layout = self._on(session), self._any_layout
        if not any_layout:
            inputs = tuple(
                [x if x is None or x._layout.dense else session.clone(x) for x in inputs]
            )
        grouped = regroup(self._call, inputs).values() if self._has_tuples else inputs
        if not self._results:
            return self._run(launcher, *grouped)
        targets = [
            out
            if out and (out.dense or (any_layout and fits_view(out._layout)))
            else session.empty(info.shape, info.storage)
            for out, info in zip(outs, self._results, strict=True)
        ]
        self._run(launcher if any(outs) else launcher._for_new_out, *grouped, *targets)
        for place, out in enumerate(outs):
            if out and out is not targets[place]:
                session.copy(targets[place], out)
                targets[place] = out
        return tuple(targets) if self._call.outs else targets[0]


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
    Set `divides` if it has / or sqrt on floats, which unlike od_div and od_sqrt not every device
    rounds correctly.
    """
    path = sources.beside_caller(source)
    sources.params_struct(params or {})  # refuses bad names while the plugin loads
    implementation = Source(
        path, run, dict(params or {}), defines or {}, group_size, any_layout, divides
    )
    return declare(op, "opencl", implementation, options)
