"""The count plugin: how many elements are not zero."""

from collections.abc import Iterator

import numpy as np

from opdock import Kernel
from opdock.plugin import (
    FLOATS,
    INTEGERS,
    DeviceArray,
    Launcher,
    Merged,
    Operator,
    View,
    hookimpl,
    native_kernels,
    opencl_kernel,
)

OPDOCK_API = 1

# Enough groups to hide the latency of memory, and few enough to sum on the host.
GROUPS_PER_UNIT = 8

COUNT = Operator(
    "count",
    inputs=["x"],
    dtypes=("bool", *INTEGERS, *FLOATS),
    reference=lambda x: np.int64(np.count_nonzero(x)),
    law=Merged(lambda call, parts: np.int64(sum(parts))),
    doc="The number of elements that are not zero. A NaN counts, and -0 does not.",
)


def run(launcher: Launcher, x: DeviceArray) -> np.int64:
    if not x.size:
        return np.int64(0)
    groups = min(launcher.groups_for(x.size), launcher.compute_units * GROUPS_PER_UNIT)
    counts = launcher.empty(groups, "int64")
    launcher.launch("count_groups", groups, View(x), x.size, counts)
    return np.int64(counts.numpy().sum())


@hookimpl
def opdock_operators() -> list[Operator]:
    return [COUNT]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    yield from native_kernels(COUNT, "count.c", any_layout=True)
    yield opencl_kernel(COUNT, "count.cl", run=run, any_layout=True)
