"""Tensor kernels as plugins: the best one for each type and device, with the same bits on all.

Operators are the functions of `opdock.ops`. `opdock.plugin` is for writing your own.
"""

from _opdock_backends.native.threads import get_num_threads, set_num_threads
from . import _wiring, ops
from ._api.registry import Registry, Status
from ._api.registry import default as _default
from ._base.errors import DeviceError, Error, NoKernelError, PluginError, ValidationError
from ._base.version import VERSION as _VERSION
from ._declare.kernel import Kernel
from ._plans.plan import Plan
from ._select.explanation import Explanation
from ._values.device import Device
from ._values.info import Quant, TensorInfo
from ._values.tensor import Tensor
from ._values.window import Window
from ._wiring import record

__version__ = _VERSION

_wiring.install()

validate = _default.validate
configure = _default.configure
fuse = _default.fuse
devices = _default.devices
plugins = _default.plugins
operators = _default.operators
kernels = _default.kernels
which = _default.which
explain = _default.explain
using = _default.using
register = _default.register
unregister = _default.unregister

__all__ = [
    "Device",
    "DeviceError",
    "Error",
    "Explanation",
    "Kernel",
    "NoKernelError",
    "Plan",
    "PluginError",
    "Quant",
    "Registry",
    "Status",
    "Tensor",
    "TensorInfo",
    "ValidationError",
    "Window",
    "configure",
    "devices",
    "explain",
    "fuse",
    "get_num_threads",
    "kernels",
    "operators",
    "ops",
    "plugins",
    "record",
    "register",
    "set_num_threads",
    "unregister",
    "using",
    "validate",
    "which",
]
