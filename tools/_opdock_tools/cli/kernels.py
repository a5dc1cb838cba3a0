"""`opdock kernels`, and how other queries show kernels."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from opdock._api.registry import default as registry
from opdock._declare.kernel import Kernel
from opdock._values import dtypes
from .options import AsJson
from .output import aside, complain, print_json, print_table

_FIELDS = ("name", "op", "plugin", "backend", "isa", "dtypes", "priority", "exact")
_FAMILIES = {"integers": dtypes.INTEGERS, "floats": dtypes.FLOATS, "quantized": dtypes.QUANTIZED}


def summarize_types(names: Sequence[str]) -> str:
    """In the order of the table of types, so that the rows of a list compare at a glance."""
    if {*names} == {*dtypes.TABLE}:
        return "all"
    whole = {family: members for family, members in _FAMILIES.items() if {*members} <= {*names}}
    family_of = {name: family for family, members in whole.items() for name in members}
    return " ".join(dict.fromkeys(family_of.get(x, x) for x in dtypes.TABLE if x in names))


def record_of(kernel: Kernel) -> dict[str, Any]:
    return {field: getattr(kernel, field) for field in _FIELDS}


def print_kernels(kernels: Sequence[Kernel], as_json: bool, title: str | None = None) -> None:
    if as_json:
        print_json([record_of(kernel) for kernel in kernels])
    elif kernels:
        rows = [
            (
                *(kernel.op, kernel.name, kernel.backend, kernel.isa, kernel.priority),
                "yes" if kernel.exact else "no",
                summarize_types(kernel.dtypes),
            )
            for kernel in kernels
        ]
        headings = ("operator", "kernel", "backend", "ISA", "priority", "exact", "types")
        print_table(headings, rows, title)


def command(
    op: Annotated[str | None, typer.Argument(metavar="OP", help="Default: every operator.")] = None,
    dtype: Annotated[
        str | None, typer.Option(metavar="T", help="Only kernels that serve this type.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="D", help="Only kernels that this device can run.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the registered kernels, best first.

    Exits with 1 if there are none.
    """
    with aside():
        found = registry.kernels(op, dtype, device)
    print_kernels(found, as_json)
    if not found:
        asked = {"of": op, "for": dtype and dtypes.canonical(dtype), "on": device}
        conditions = "".join(f" {word} {value}" for word, value in asked.items() if value)
        complain(f"there is no kernel{conditions}.")
        raise typer.Exit(1)
