"""The C callable behind `od.ops.NAME` and `plan.run`; see extension/dispatcher.c."""

from __future__ import annotations

import copyreg
import functools
from collections.abc import Callable
from typing import Any

from opdock._declare.kernel import Kernel
from opdock._values.device import Device
from opdock._values.info import Quant
from opdock._values.tensor import Tensor

from . import _runtime

_runtime.declare_classes(Tensor, (Quant, Device, Kernel))
copyreg.pickle(_runtime.Dispatcher, lambda function: function.__dict__["_restore"])


def new_dispatcher(resolve: Callable[..., Any], sets: int) -> _runtime.Dispatcher:
    return _runtime.Dispatcher(functools.partial(_runtime.in_default_float_mode, resolve), sets)
