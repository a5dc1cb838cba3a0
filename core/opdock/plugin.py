"""What a plugin is written with.

A plugin is a module that sets `OPDOCK_API = 1` and marks, with `hookimpl`, any of
`opdock_operators()`, `opdock_kernels()`, `opdock_validate(call)` and `opdock_numpy_functions()`.
"""

from _opdock_backends.native.kernels import Range, native_kernels
from _opdock_backends.numpy import numpy_kernel
from _opdock_backends.opencl.device_array import DeviceArray
from _opdock_backends.opencl.kernels import opencl_kernel
from _opdock_backends.opencl.launcher import Launcher
from _opdock_backends.opencl.views import View
from _opdock_backends.portable import portable_kernels
from _opdock_fusion.kernel import fused_kernel
from _opdock_tools.authoring.indexing import Indexing
from _opdock_tools.authoring.rescaling import Rescaling
from ._base.errors import IndexOutOfRangeError
from ._declare.call import Call
from ._declare.elementwise import Elementwise
from ._declare.hooks import hookimpl
from ._declare.kernel import Requires
from ._declare.laws import Independent, Merged, Ordered, broadcast_slices
from ._declare.operator import Attribute, Operand, Operator
from ._declare.reduction import Reduction
from ._declare.samples import Indices, Sample, Values
from ._declare.tolerance import Ulps
from ._values.chain import Count, Lookup
from ._values.dtypes import ALL_FLOATS, FLOATS, INTEGERS, QUANTIZED, Array

__all__ = [
    "ALL_FLOATS",
    "FLOATS",
    "INTEGERS",
    "QUANTIZED",
    "Array",
    "Attribute",
    "Call",
    "Count",
    "DeviceArray",
    "Elementwise",
    "Independent",
    "IndexOutOfRangeError",
    "Indexing",
    "Indices",
    "Launcher",
    "Lookup",
    "Merged",
    "Operand",
    "Operator",
    "Ordered",
    "Range",
    "Reduction",
    "Requires",
    "Rescaling",
    "Sample",
    "Ulps",
    "Values",
    "View",
    "broadcast_slices",
    "fused_kernel",
    "hookimpl",
    "native_kernels",
    "numpy_kernel",
    "opencl_kernel",
    "portable_kernels",
]
