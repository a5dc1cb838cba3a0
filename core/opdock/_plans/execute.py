"""Running a built kernel on arrays: overlap, awkward layouts, and carrying data to a device."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.errors import errors_about
from .._declare.call import Call, flatten
from .._declare.kernel import Built
from .._declare.operator import Operator
from .._values import arrays, devices, watched
from .._values.backend import Resident
from .._values.dtypes import Array
from .._values.overlap import clashes
from .operands import check_out


def _is_clean(array: Array | None) -> bool:
    return array is None or (array.flags.aligned and array.dtype.isnative)


class Executor:
    """Its methods take the flattened inputs and then `out` or None, as a runner does."""

    def __init__(self, operator: Operator, call: Call, built: Built) -> None:
        self.runner, self._any_layout, self.prepare, self.link, self.partials = built[:5]
        self.call, self.for_shape = call, built.for_shape
        in_place = {operand.name for operand in operator.inputs if operand.in_place}
        self.may_be_out = [name in in_place for name, _ in flatten(call.inputs)]

    def run(self, *operands: Any) -> Any:
        *inputs, out = operands
        if isinstance(out, np.ndarray):
            with errors_about(f"{self.call.op}: out"):
                check_out(out)  # again: a remembered route knows nothing of layouts on the host
            out = watched.for_writing(out)
        if self.call.device.is_host:
            return self._run_on_host(inputs, out)
        resident = next((each for each in operands if isinstance(each, Resident)), None)
        session = resident._session if resident else devices.session_of(self.call.device)
        carried = [
            session.upload(each) if isinstance(each, np.ndarray) else each for each in inputs
        ]
        result = self.run_resident(*carried, None if isinstance(out, np.ndarray) else out)
        comes_back = isinstance(out, np.ndarray) or (self.call.out and not resident)
        return session.download(result, out) if comes_back else result

    def run_resident(self, *operands: Any) -> Any:
        """For operands that are all on the device."""
        out = operands[-1]
        if out is not None:
            if not out._writable:  # nor does a route know the flags of a buffer
                with errors_about(f"{self.call.op}: out"):
                    check_out(out)
            for place, may_be_out in enumerate(self.may_be_out):
                array = operands[place]
                if array is not None and array._clashes(out, may_be_out):
                    copy = out._session.clone(array)
                    operands = (*operands[:place], copy, *operands[place + 1 :])
        return self.runner(*operands)

    def _run_on_host(self, inputs: list[Any], out: Array | None) -> Any:
        tolerant = self._any_layout
        if out is None and self.call.out:
            arrays.require_memory(self.call.out.nbytes)
        inputs = [
            arrays.clean_copy(array)
            if clashes(array, out, may_be_out) or not (tolerant or _is_clean(array))
            else array
            for array, may_be_out in zip(inputs, self.may_be_out, strict=True)
        ]
        if out is None or tolerant or _is_clean(out):
            return self.runner(*inputs, out)
        np.copyto(out, self.runner(*inputs, None))
        return out
