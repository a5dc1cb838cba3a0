"""`opdock explain`."""

from typing import Annotated

import typer

from ..._api.registry import default as registry
from .kernels import record_of
from .options import AsJson, DeviceName, DType, Profile, find_device
from .output import aside, complain, print_json, say


def command(
    op: Annotated[str, typer.Argument(metavar="OP", help="An operator.")],
    dtype: DType,
    device: DeviceName = "cpu",
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Say why each kernel wins or loses a typical call.

    Exits with 1 if no kernel serves it.
    """
    with aside():
        explanation = registry.explain(op, dtype, find_device(device, profile))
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
