"""`opdock run`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from opdock._api.registry import default as registry
from opdock._base.errors import ValidationError
from opdock._values.info import TensorInfo
from .attributes import read_attributes
from .options import Assignments, DeviceName
from .output import aside, say

_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)


class Parser(TyperCommand):
    """Takes a negative number for an input, not for a flag, by putting a space before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {flag for each in self.params for flag in each.opts if flag.startswith("-")}
        words = [
            f" {word}" if _NEGATIVE_NUMBER.match(word) and before not in {*flags, "--"} else word
            for before, word in zip(["", *args], args, strict=False)
        ]
        return super().parse_args(ctx, words)


def command(
    op: Annotated[str, typer.Argument(metavar="OP", help="An operator.")],
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="A .npy, .npz, PNG, JPEG or TIFF file; numbers such as -1.5, 1,2,3 or [[0,1]]; "
            "or None. Positional attributes, such as a type or an axis, may follow.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Write the result as .npy, .png, .tif or .jpg; a quantized one, or one with named "
            "parts, as .npz.",
        ),
    ] = None,
    device: DeviceName = "cpu",
    kernel: Annotated[str | None, typer.Option(metavar="K", help="Force this kernel.")] = None,
    assignments: Assignments = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="The type of numbers typed in place. Default: that of the file beside them.",
        ),
    ] = None,
) -> None:
    """Run an operator on files or on numbers.

    For example: opdock run OP photo.png 10 -o result.png. A failed run leaves an existing output
    file as it was. `opdock operators` lists each operator's inputs and attributes.
    """
    from .. import files
    from . import arguments, results
    from .remedies import Remedies

    with aside():
        operator = registry._planner.catalog.operator(op)
        words, positional = arguments.split(operator, inputs)
        attributes = read_attributes(operator, [*positional, *(assignments or [])])
        unset = (each for each in operator.attributes if each.name not in attributes)
        if dtype and any(each.name == "dtype" and each.positional for each in unset):
            attributes["dtype"], dtype = dtype, None
        destination = output and files.Destination(output)
        given = arguments.read_inputs(operator, words)
        remedies = Remedies(operator, words, given)
        with remedies.translating():
            operands = arguments.with_type(operator, given, dtype)
            plan = registry.configure(op, *operands, **attributes, device=device, kernel=kernel)
        if output and destination and isinstance(plan.out, TensorInfo):
            try:
                destination.check(plan.out)
            except ValidationError as error:
                if nearest := destination.nearest_type(plan.out):
                    remedy = remedies.for_output(plan.out, output, nearest)
                    raise ValidationError(f"{error} {remedy}") from None
                raise
        result = plan.run(*arguments.with_signed_zeros(operator, words, given, operands))
    if destination:
        destination.write(results.fields_of(result) or result)
    made = " and ".join(map(str, plan._engine.call._results))
    say(f"{op}{made and f' -> {made}'}, by {plan.kernel} on {plan.device}")
    if not (destination and plan.out):
        say(results.as_text(result))
    if destination:
        say(f"wrote {output}")
