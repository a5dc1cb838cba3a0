"""NumPy's functions, fused. Only np.bincount, whose shape depends on the data, is replaced."""

from typing import Any

from examples.demo import job as demo

import opdock as od
from opdock.plugin import Array
from . import in_numpy

__all__ = ["demo"]

motion = od.fuse(in_numpy.motion)
ccd = od.fuse(in_numpy.ccd)
normalize = od.fuse(in_numpy.normalize)
gelu = od.fuse(in_numpy.gelu)
swiglu = od.fuse(in_numpy.swiglu)
extent = od.fuse(in_numpy.extent)
squared_error = od.fuse(in_numpy.squared_error)
blend = od.fuse(in_numpy.blend)
ratio = od.fuse(in_numpy.ratio)
count = od.fuse(in_numpy.count)
energy = od.fuse(in_numpy.energy)
gaussian = od.fuse(in_numpy.gaussian)
detect = od.fuse(in_numpy.detect)
calibrate = od.fuse(in_numpy.calibrate)
quantize = od.fuse(in_numpy.quantize)


@od.fuse
def histogram(x: Array) -> Any:
    return od.ops.scatter(None, (in_numpy.bins_of(x),), 1, reduce="add", shape=(in_numpy.BINS,))
