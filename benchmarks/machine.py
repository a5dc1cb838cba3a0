"""What a run was measured on, and the speed of its memory."""

import datetime
import os
import platform
import shlex
import sys
import timeit

import cv2
import numpy as np
import torch

import opdock as od
from _opdock_tools.timing import Race, batch_of
from . import data
from .cases.case import OPDOCK, PYTORCH
from .libraries import Libraries
from .measuring import BATCH_SECONDS
from .targets import Record

_FOR_JOBS = ("JAX", "Numba", "numexpr")
# No one loop is the fastest on all hardware. Each is (library, code, arrays that it passes over).
_STREAMS = [
    (PYTORCH, "out.copy_(a)", 2),
    (PYTORCH, "a.sum()", 1),
    (OPDOCK, "od.ops.floor(a, out=out)", 2),
]


def describe(libraries: Libraries) -> Record:
    host, device = od.Tensor(0).device, libraries.device
    return {
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        "load": os.getloadavg()[0],
        "on_device": libraries.on_device,
        "hardware": {
            "processor": host.model,
            "features": list(host.features),
            "cpus": os.cpu_count(),
            "threads": od.get_num_threads(),
            "device": device.model,
            "driver": device.driver,
            "pytorch_device": libraries.torch_device,
            "system": f"{platform.system()} {platform.machine()}",
        },
        "versions": {
            "opdock": od.__version__,
            "Python": platform.python_version(),
            "NumPy": np.__version__,
            "OpenCV": cv2.__version__,
            "PyTorch": str(torch.__version__),
            **{
                x: sys.modules[x.lower()].__version__ for x in _FOR_JOBS if x.lower() in sys.modules
            },
        },
    }


def bandwidth(libraries: Libraries, count: int, rounds: int) -> float:
    """Bytes per second, read and written, of the fastest plain pass over so many float32."""
    shape = data.image_shape(count)
    a = data.noise("float32", shape)
    spaces = libraries.namespaces({"a": a, "out": data.zeros("float32", shape)})
    batches = {
        (code, arrays): batch_of(
            timeit.Timer(code, globals=spaces[library]), libraries.waiter(library)
        )
        for library, code, arrays in _STREAMS
    }
    timings = Race(batches, BATCH_SECONDS, settles=libraries.torch_device == "cpu").run(rounds)
    return max(arrays * a.nbytes / timing.median for (_, arrays), timing in timings.items())
