"""`opdock devices`."""

from _opdock_backends import profile
from _opdock_backends.native import isa
from opdock._api.registry import default as registry
from opdock._values.device import Device
from .options import AsJson
from .output import print_json, print_table

_NOTABLE = {*isa.LEVELS, "cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_base_atomics", "denormals"}


def _main_features(device: Device) -> str:
    """A GPU lists dozens of extensions, few of which bear on the choice of a kernel."""
    shown = [feature for feature in device.features if feature in _NOTABLE]
    others = len(device.features) - len(shown)
    return " ".join(shown) + (f" (and {others} more in --json)" if others else "")


def command(as_json: AsJson = False) -> None:
    """List the CPU and the OpenCL devices.

    With --json, print this machine's profile, which `which` and `explain` take as --profile.
    """
    found = registry.devices()
    if as_json:
        print_json(profile.to_document(found))
    else:
        print_table(
            ("device", "kind", "vendor", "model", "features"),
            [(d.name, d.kind, d.vendor, d.model, _main_features(d)) for d in found],
        )
