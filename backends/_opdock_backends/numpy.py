"""The NumPy back end: kernels that are Python functions, as every operator's reference is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import attrs
import numpy as np

from opdock._base.errors import Error, PluginError, describe_exception
from opdock._declare.call import Call, flatten, items_of, regroup
from opdock._declare.elementwise import Elementwise
from opdock._declare.kernel import (
    Built,
    Implementation,
    Kernel,
    KernelOptions,
    declare,
    known_attributes,
)
from opdock._declare.operator import Operator
from opdock._declare.tolerance import Ulps, tolerance_for
from opdock._values import arrays
from opdock._values.backend import Backend
from opdock._values.device import Device
from opdock._values.dtypes import ALL_FLOATS, Array
from opdock._values.info import TensorInfo
from opdock._values.literals import rounded
from opdock._values.overlap import overlap
from opdock._values.tensor import wrap
from .native._runtime import in_default_float_mode

_REFERENCE_PRIORITY = -100


class _NumPy(Backend):
    name = "numpy"
    compiles = False


NUMPY = _NumPy()


def _present(array: Any, info: TensorInfo | None) -> Any:
    """An input as a function sees it: read-only, with true as 1, and a Tensor if quantized."""
    if info is None:
        return None
    array = np.asarray(array.view(np.uint8) != 0) if info.dtype == "bool" else array.view()
    array.flags.writeable = False
    return wrap(info.quant, array) if info.quant else array


def _place_for(info: TensorInfo, out: Array | None) -> Array:
    return arrays.allocate(info.shape, info.storage) if out is None else out


def _stored(result: Array, out: Array | None) -> Array:
    out = arrays.allocate(result.shape, result.dtype) if out is None else out
    np.copyto(out, result)
    return out


@attrs.frozen
class Function(Implementation):
    function: Callable[..., Any]
    attributes: tuple[str, ...]
    takes_out: bool = False

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        return None if device.is_host else 'runs on the CPU; pass device="cpu"'

    def configure(self, operator: Operator, call: Call) -> None:
        if self.takes_out:
            _require_tensor(operator)

    def build(self, operator: Operator, call: Call, settings: None, tuned: int | None) -> Built:
        infos, results = [info for _, info in flatten(call.inputs)], call._results
        own = self.function is operator.reference
        label = (
            f"the reference of {call.op}, from the plugin {operator.plugin},"
            if own
            else f"{call.op}: a NumPy kernel from the module {self.function.__module__}"
        )
        attributes = {
            each.name: call[each.name]
            for each in operator.attributes
            if not each.added or each.name in self.attributes
        }
        may_be_wider = isinstance(tolerance_for(operator.tolerance, call.dtype), Ulps)

        def compute(inputs: Sequence[Any], **out: Any) -> Any:
            grouped = regroup(call, map(_present, inputs, infos))
            try:
                with arrays.computing():
                    values = grouped.values()
                    return in_default_float_mode(self.function, *values, **attributes, **out)
            except (Error, Warning):
                raise
            except Exception as error:
                raise PluginError(f"{label} raised {describe_exception(error)}") from error

        def run_into(*operands: Any) -> Any:
            inputs, given = operands[: len(infos)], operands[len(infos) :]
            if given[0] is not None and isinstance(operator, Elementwise):
                # Its inputs may be `out`, which a function of several steps would read too late.
                inputs = tuple(arrays.clean_copy(x) if overlap(x, given[0]) else x for x in inputs)
            outs = tuple(map(_place_for, results, given))
            returned = compute(inputs, out=outs if call.outs else outs[0])
            for result, out in zip(items_of([returned]), outs, strict=False):
                if result is not None and out.size and not np.may_share_memory(result, out):
                    raise PluginError(
                        f"{label} has takes_out=True, but returned a value of its own. Write the "
                        "result into out, and return out or nothing."
                    )
            return outs if call.outs else outs[0]

        def checked(value: Any, info: TensorInfo) -> Array:
            result = np.asarray(value)
            if may_be_wider and result.dtype.kind == "f" and info.dtype in ALL_FLOATS:
                with arrays.computing():
                    result = in_default_float_mode(rounded, result, info.storage)
            if (result.shape, result.dtype) != (info.shape, info.storage):
                raise PluginError(
                    f"{label} returned {result.dtype} {result.shape}, but the operator infers "
                    f"{info}. Cast or reshape its result."
                )
            return result

        def run(*operands: Any) -> Any:
            *inputs, out = operands
            result = compute(inputs)
            return result if call.out is None else _stored(checked(result, call.out), out)

        def run_several(*operands: Any) -> Any:
            values, outs = compute(operands[: len(infos)]), operands[len(infos) :]
            if not isinstance(values, tuple | list) or len(values) != len(outs):
                raise PluginError(f"{label} must return a tuple of {len(outs)} arrays.")
            made = list(map(checked, values, results))
            for place, result in enumerate(made):  # it may be an input that is also an out
                if any(out is not None and overlap(result, out) for out in outs[:place]):
                    made[place] = result.copy()
            return tuple(map(_stored, made, outs))

        return Built(run_into if self.takes_out else run_several if call.outs else run)


def _require_tensor(operator: Operator) -> None:
    if not operator.infer:
        raise PluginError(f"{operator.name} has no out, so its kernel cannot have takes_out=True.")


def numpy_kernel(
    op: Operator | str,
    function: Callable[..., Any],
    *,
    takes_out: bool = False,
    **options: Unpack[KernelOptions],
) -> Kernel:
    """A CPU kernel that is a Python function with the signature of the operator's reference.

    With `takes_out` it also gets `out=`, a NumPy array that it fills, which saves a copy.
    """
    if takes_out and isinstance(op, Operator):
        _require_tensor(op)
    return declare(
        op, NUMPY.name, Function(function, known_attributes(options), takes_out), options
    )


def reference_kernel(op: Operator) -> Kernel:
    attributes = [each.name for each in op.attributes]
    return numpy_kernel(op, op.reference, priority=_REFERENCE_PRIORITY, attributes=attributes)
