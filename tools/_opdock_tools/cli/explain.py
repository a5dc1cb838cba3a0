"""`opdock explain`."""

from typing import Annotated

import typer

from opdock._api.registry import default as registry
from .attributes import read_attributes
from .kernels import record_of
from .options import AsJson, Assignments, DeviceName, DType, Profile, find_device
from .output import aside, complain, print_json, say


def command(
    op: Annotated[str, typer.Argument(metavar="OP", help="An operator.")],
    dtype: DType,
    device: DeviceName = "cpu",
    profile: Profile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Say why each kernel wins or loses a typical call.

    Exits with 1 if no kernel serves it.
    """
    with aside():
        attributes = read_attributes(registry._planner.catalog.operator(op), assignments)
        target = find_device(device, profile)
        explanation = registry.explain(op, dtype, target, attributes=attributes)
    if as_json:
        records = [
            {
                "kernel": verdict.kernel.name,
                "chosen": verdict.chosen,
                "usable": verdict.usable,
                "conditional": verdict.conditional,
                "reason": verdict.reason,
                **record_of(verdict.kernel),
            }
            for verdict in explanation.verdicts
        ]
        print_json(records)
        for note in explanation.notes:
            complain(note)
    else:
        say(explanation)
    if explanation.kernel is None:
        raise typer.Exit(1)
