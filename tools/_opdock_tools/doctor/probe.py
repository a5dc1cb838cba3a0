"""The doctor's child process. It writes the list of OpenCL devices to a file, or one's fault."""

import json
import sys
from pathlib import Path

import attrs

from _opdock_backends.opencl import discovery


def main(answer: str, name: str | None = None) -> None:
    devices = {device.name: device for device in discovery.handles()}
    found = discovery.fault_of(devices[name]) if name else [*map(attrs.asdict, devices.values())]
    Path(answer).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
