"""`opdock bench`."""

from typing import TYPE_CHECKING, Annotated

import attrs
import typer

from opdock._api.registry import default as registry
from opdock._base.errors import NoKernelError, ValidationError
from opdock._values import devices
from ..quantities import read_count, show_microseconds
from .attributes import read_attributes
from .options import AsJson, Assignments, DeviceName
from .output import aside, complain, print_json, print_table, say

if TYPE_CHECKING:
    from ..bench import Measurement


def _size(text: str) -> int:
    try:
        return read_count(text)
    except ValidationError as error:
        raise typer.BadParameter(str(error)) from None


def _show_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def _print(group: "list[Measurement]") -> None:
    first, rows = group[0], []
    for each in group:
        figures = ["", "", ""]
        if each.seconds and first.seconds:
            figures = [
                show_microseconds(each.seconds),
                _show_rate(each.elements / each.seconds / 1e6),
                f"{each.seconds / first.seconds:.2f}",
            ]
        note = f"failed: {each.error}" if each.error else "chosen" * each.chosen
        rows.append([each.kernel, *figures, note])
    title = f"{first.op}({first.call}), {first.dtype} on {first.device}"
    print_table(("kernel", "µs", "elements/µs", "time to the fastest's", ""), rows, title)
    say()


def command(
    op: Annotated[str | None, typer.Argument(metavar="OP", help="Default: every operator.")] = None,
    dtype: Annotated[
        str | None,
        typer.Option(metavar="T", help="Default: every type of OP, or one of each operator."),
    ] = None,
    device: DeviceName = "cpu",
    size: Annotated[
        int, typer.Option(metavar="N", parser=_size, help="Elements, such as 1000 or 16M.")
    ] = "1M",  # type: ignore[assignment]
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Time an operator's kernels against each other, on its declared samples.

    The data is on the device and the output is allocated beforehand. Exits with 1 if a kernel
    fails, or if none can run.
    """
    from ..bench import compare
    from ..workload import subjects

    if assignments and op is None:
        raise typer.BadParameter("attributes belong to an operator: name one.", param_hint="--set")
    with aside():
        planner, target = registry._planner, devices.find_local(device)
        wanted = subjects(planner, op, dtype)
        attributes = read_attributes(planner.catalog.operator(op), assignments) if op else {}
    if op is None and dtype is None:
        wanted = {
            name: ("float32",) if "float32" in types else types[:1]
            for name, types in wanted.items()
        }
    measured = []
    for name, types in wanted.items():
        for each in types:
            with aside():
                groups = list(compare(planner, name, each, target, size, attributes))
            for group in groups:
                measured += group
                if not as_json:
                    _print(group)
    if not measured:
        if op and attributes:  # it raises if they are at fault
            registry.explain(op, wanted[op][0], target, attributes=attributes)
        raise NoKernelError(
            f"no kernel can run a sample of {op or 'any operator'} on {target}. "
            "`opdock explain OP --dtype T --device D` says why."
        )
    if as_json:
        print_json([attrs.asdict(each) for each in measured])
    if failed := sorted({each.kernel for each in measured if each.error}):
        complain(f"these kernels failed: {', '.join(failed)}.")
        raise typer.Exit(1)
