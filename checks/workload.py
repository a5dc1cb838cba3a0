"""Each operator's samples on every compiled kernel, for tools that watch the calls being made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import opdock as od
from opdock.testing import assert_same
from opdock.testing._sampling import draw


@attrs.frozen
class Job:
    kernel: od.Kernel
    dtype: str
    inputs: tuple[Any, ...]
    options: dict[str, Any]

    def check(self, device: str, strided: bool) -> None:
        function = getattr(od.ops, self.kernel.op)
        expected = function(*self.inputs, **self.options, kernel=od.kernels(self.kernel.op)[-1])
        inputs = [_placed(each, device, strided) for each in self.inputs]
        actual = function(*inputs, **self.options, kernel=self.kernel, device=device)
        try:
            assert_same(_on_host(actual), _on_host(expected))
        except AssertionError as error:
            error.add_note(f"{self.kernel}, {self.dtype}, {self.options}, {strided=}")
            raise


def _on_host(result: Any) -> Any:
    return result.numpy() if isinstance(result, od.Tensor) else result


def _placed(operand: Any, device: str, strided: bool) -> Any:
    """On the device; if `strided`, as a view that runs backwards and skips every other element."""
    if isinstance(operand, tuple):
        return tuple(_placed(item, device, strided) for item in operand)
    if not isinstance(operand, np.ndarray | od.Tensor):
        return operand
    tensor = od.Tensor(operand)
    if not (strided and tensor.ndim):
        return tensor.to(device)
    spread = np.repeat(tensor.numpy()[..., ::-1], 2, axis=-1)
    return od.Tensor(spread, tensor.quant).to(device)[..., ::-2]


def jobs(
    device: str,
    dtypes: Sequence[str],
    shapes: Sequence[tuple[int, ...]],
    ops: Sequence[str] = (),
    special: bool = False,
) -> Iterator[Job]:
    rng = np.random.default_rng(0)
    for operator in od.operators():
        for dtype in dtypes:
            if dtype not in operator.dtypes or (ops and operator.name not in ops):
                continue
            usable = od.kernels(operator.name, dtype, device)
            kernels = [each for each in usable if each.backend != "numpy" and each.exact]
            assert kernels, f"no compiled kernel of {operator.name} serves {dtype} on {device}"
            for shape in shapes:
                for sample in operator.sample_calls(dtype, shape):
                    inputs, options = draw(sample, dtype, rng, special), sample.attributes
                    for kernel in kernels:
                        if od.validate(kernel.op, *inputs, **options, kernel=kernel, device=device):
                            yield Job(kernel, dtype, inputs, options)


if __name__ == "__main__":
    every_type = list(dict.fromkeys(dtype for each in od.operators() for dtype in each.dtypes))
    for count, job in enumerate(jobs("cpu", every_type, [(3, 67)], special=True), start=1):
        job.check("cpu", strided=count % 3 == 0)
    print(f"{count} calls")
