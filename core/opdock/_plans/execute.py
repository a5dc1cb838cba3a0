"""Running a built kernel on arrays: overlap, awkward layouts, and carrying data to a device."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from typing import Any

import numpy as np

from .._base.errors import ValidationError, errors_about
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


def _delivered(result: Array, out: Array | None) -> Array:
    if out is not None and out is not result:
        np.copyto(out, result)
    return result if out is None else out


class Executor:
    """Its methods take and return what a Runner does."""

    def __init__(self, operator: Operator, call: Call, built: Built) -> None:
        self.runner, self._any_layout, self.prepare, self.link, self.partials = built[:5]
        self.call, self.for_shape, self.apart = call, built.for_shape, built.apart
        in_place = {operand.name for operand in operator.inputs if operand.in_place}
        self.may_be_out = [name in in_place for name, _ in flatten(call.inputs)]
        self._inputs, self._results = len(self.may_be_out), call._results

    def run(self, *operands: Any) -> Any:
        inputs, outs = operands[: self._inputs], operands[self._inputs :]
        if outs[0] is not None or outs[1:]:
            self._check(outs)
            outs = tuple([watched.for_writing(x) if isinstance(x, np.ndarray) else x for x in outs])
        if self.call.device.is_host:
            return self._run_on_host(inputs, outs)
        resident = next((each for each in operands if isinstance(each, Resident)), None)
        session = resident._session if resident else devices.session_of(self.call.device)
        carried = [session.upload(x) if isinstance(x, np.ndarray) else x for x in inputs]
        made = self.run_resident(*carried, *[x if isinstance(x, Resident) else None for x in outs])

        def brought_back(result: Any, out: Any) -> Any:
            stays = resident and not isinstance(out, np.ndarray)
            return result if stays else session.download(result, out)

        return self._each(brought_back, made, outs)

    def _check(self, outs: tuple[Any, ...]) -> None:
        """A remembered route knows nothing of layouts, or of a buffer's flags."""
        with errors_about(f"{self.call.op}: out"):
            for place, out in enumerate(outs):
                check_out(out)
                if place and any(clashes(other, out, False) for other in outs[:place]):
                    raise ValidationError("two of its arrays overlap. Give each result its own.")

    def _each(self, change: Callable[[Any, Any], Any], made: Any, outs: tuple[Any, ...]) -> Any:
        if self.call.outs:
            return tuple(map(change, made, outs))
        return change(made, outs[0]) if self.call.out else made

    def run_resident(self, *operands: Any) -> Any:
        """For operands that are all on the device."""
        outs = operands[self._inputs :]
        if self.call.outs or not (outs[0] is None or outs[0]._writable):
            self._check(outs)
        for out in filter(None, outs):
            for place, may_be_out in enumerate(self.may_be_out):
                array = operands[place]
                if array is not None and array._clashes(out, may_be_out):
                    copy = out._session.clone(array)
                    operands = (*operands[:place], copy, *operands[place + 1 :])
        return self.runner(*operands)

    def _run_on_host(self, inputs: tuple[Any, ...], outs: tuple[Any, ...]) -> Any:
        """Plain loops, since a NumPy kernel's every call comes this way."""
        tolerant, safe, targets = self._any_layout, list(inputs), list(outs)
        for place, out in enumerate(outs):
            if out is None and self._results:
                arrays.require_memory(self._results[place].nbytes)
            elif not (tolerant or _is_clean(out)):
                targets[place] = None
            for number, array in enumerate(safe):
                is_apart = out is None or not clashes(array, out, self.may_be_out[number])
                if not (is_apart and (tolerant or _is_clean(array))):
                    safe[number] = arrays.clean_copy(array)
        made = self.runner(*safe, *targets)
        return made if all(map(is_, targets, outs)) else self._each(_delivered, made, outs)
