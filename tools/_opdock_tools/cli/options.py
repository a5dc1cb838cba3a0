"""The options that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

from _opdock_backends import profile as profiles
from opdock._values import devices
from opdock._values.device import Device

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
DType = Annotated[
    str, typer.Option("--dtype", metavar="T", help="A type, such as float32, F16 or qasymm8.")
]
DeviceName = Annotated[
    str, typer.Option("--device", metavar="D", help="cpu, gpu, opencl or opencl:N.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="An attribute. May be repeated."),
]
Profile = Annotated[
    Path | None,
    typer.Option(
        "--profile",
        metavar="FILE",
        readable=False,
        help="Answer for the machine on which `opdock devices --json` wrote this file.",
    ),
]


def find_device(name: str, profile: Path | None) -> Device:
    """Reads the profile just once, so that it may be a pipe."""
    return devices.find(name, None if profile is None else profiles.read(profile))
