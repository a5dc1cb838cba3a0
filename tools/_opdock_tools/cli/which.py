"""`opdock which`."""

from typing import Annotated

import typer

from opdock._api.registry import default as registry
from opdock._base.errors import NoKernelError, ValidationError, suggest
from opdock._declare.kernel import Kernel
from opdock._values import dtypes
from opdock._values.device import Device
from .attributes import read_attributes
from .kernels import print_kernels
from .options import AsJson, Assignments, DeviceName, DType, Profile, find_device
from .output import aside, complain


def _answers_to(kernel: Kernel) -> set[str]:
    names = (kernel.plugin, kernel.backend, kernel.isa, kernel.name)
    return {name.lower() for name in names if name}


def _winners(dtype: str, device: Device) -> tuple[list[Kernel], list[str]]:
    """Of every operator that takes the type: the winners, and why the others have none."""
    names = [operator.name for operator in registry.operators() if dtype in operator.dtypes]
    winners, gaps = [], [] if names else [f"no operator takes {dtype}."]
    for name in names:
        try:
            winners.append(registry.which(name, dtype, device))
        except (NoKernelError, ValidationError):
            gaps.append(
                f"no kernel of {name} serves {dtype} on {device}; `opdock explain` says why."
            )
    return winners, gaps


def _surprises(winners: list[Kernel], expected: str) -> list[str]:
    name = expected.strip().lower()
    known = {each for kernel in registry.kernels() for each in _answers_to(kernel)}
    if name not in known:
        hint = suggest(name, sorted(each for each in known if "." in name or "." not in each))
        return [f"no kernel has the plugin, back end or ISA {expected!r}. {hint}"]
    return [
        f"expected {expected}, but {kernel.op} runs {kernel}; `opdock explain` says why."
        for kernel in winners
        if name not in _answers_to(kernel)
    ]


def command(
    dtype: DType,
    op: Annotated[
        str | None,
        typer.Argument(metavar="OP", help="Default: every operator that takes the type."),
    ] = None,
    device: DeviceName = "cpu",
    profile: Profile = None,
    expect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Exit with 1 unless each winner has this plugin, back end or ISA."
        ),
    ] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Show the kernel that wins a typical call.

    A typical call is large and has default attributes, or those of --set. Exits with 1 if no
    kernel serves it.
    """
    if assignments and op is None:
        raise typer.BadParameter("attributes belong to an operator: name one.", param_hint="--set")
    dtype, target = dtypes.canonical(dtype), find_device(device, profile)
    with aside():
        if op is None:
            winners, problems = _winners(dtype, target)
        else:
            try:
                attributes = read_attributes(registry._planner.catalog.operator(op), assignments)
                winners, problems = [registry.which(op, dtype, target, attributes=attributes)], []
            except NoKernelError as error:
                winners, problems = [], [str(error)]
    if expect is not None:
        problems += _surprises(winners, expect)
    title = ", ".join([f"{dtype} on {target} ({target.model})", *(assignments or [])])
    print_kernels(winners, as_json, title)
    for problem in problems:
        complain(problem)
    if not winners or (problems and expect is not None):
        raise typer.Exit(1)
