"""The kit, fusion, division and math on Intel's OpenCL driver for CPUs, from conda-forge.

It does not round float32 quotients and roots correctly by itself.

Usage: python -m checks.drivers
"""

from __future__ import annotations

import shutil
import sys

import opdock as od
from _opdock_backends.opencl.kernels import Source
from . import staging

_VENDORS = "import opdock as od; print(*(each.vendor for each in od.devices()[1:]), sep='\\n')"
_TESTS = (
    "tests/fusion",
    "tests/backends/kernels/test_division.py",
    "tests/backends/kernels/test_fma.py",
    "plugins/math/tests/test_same_bits.py",
)


def _settings() -> dict[str, staging.Word]:
    folder = staging.workspace("drivers")
    prefix = folder / "intel"
    if not (prefix / "etc/OpenCL/vendors").exists():
        if not shutil.which("micromamba"):
            sys.exit("this check needs micromamba")
        create = ("create", "--yes", "--channel=conda-forge", f"--prefix={prefix}")
        staging.run("micromamba", *create, "intel-opencl-rt>=2026")
    return {
        "OCL_ICD_VENDORS": prefix / "etc/OpenCL/vendors",
        # With the system's older one, the loader skips the driver in silence.
        "LD_PRELOAD": prefix / "lib/libstdc++.so.6",
        "OPDOCK_CACHE_DIR": folder / "cache",
    }


def _one_operator_for_each_source() -> list[str]:
    found = {}
    for kernel in od.kernels():
        if isinstance(kernel._implementation, Source):
            found[kernel._implementation.path] = kernel.op
    return sorted(set(found.values()))


if __name__ == "__main__":
    settings = _settings()
    if "Intel" not in (vendors := staging.run(sys.executable, "-c", _VENDORS, **settings)):
        sys.exit(f"the first OpenCL device is not Intel's: {vendors}")
    kit = ("-m", "checks.sample", "opencl", *_one_operator_for_each_source())
    staging.passed("Intel: conformance", staging.run(sys.executable, *kit, **settings))
    tests = ("-m", "pytest", "-q", "-n2", "-m", "not slow", "-k", "opencl or fma", *_TESTS)
    staging.passed("Intel: fusion and arithmetic", staging.run(sys.executable, *tests, **settings))
