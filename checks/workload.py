"""Each operator's samples on every compiled kernel, for tools that watch the calls being made.

Usage: python -m checks.workload [every | best | sampled | thin | fused]...
`best` is every type on the chosen kernel alone, `sampled` every kernel on a few types, and `thin`
the thin sample.
"""

from __future__ import annotations

import itertools
import math
import runpy
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

import opdock as od
from _opdock_tools.kit.sampling import draw
from opdock.testing import assert_same
from . import sample, staging


@attrs.frozen
class Job:
    kernel: od.Kernel
    dtype: str
    judge: od.Kernel
    inputs: tuple[Any, ...]
    options: dict[str, Any]

    def check(self, device: str, strided: bool) -> None:
        function = getattr(od.ops, self.kernel.op)
        expected = function(*self.inputs, **self.options, kernel=self.judge)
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
    op: str,
    dtypes: Iterable[str],
    shapes: Sequence[tuple[int, ...]],
    special: bool = False,
) -> Iterator[Job]:
    """Where the reference is only within a tolerance, the lowest ISA level fixes the bits."""
    rng = np.random.default_rng(0)
    operator = next(each for each in od.operators() if each.name == op)
    for dtype in (each for each in dtypes if each in operator.dtypes):
        usable = od.kernels(op, dtype, device)
        kernels = [each for each in usable if each.backend != "numpy" and each.exact]
        assert kernels, f"no compiled kernel of {op} serves {dtype} on {device}"
        judge = od.kernels(op, dtype, "cpu")[-2 if operator.tolerance else -1]
        for shape in shapes:
            for call in operator.sample_calls(dtype, shape):
                inputs, options = draw(call, dtype, rng, special), call.attributes
                for kernel in kernels:
                    if od.validate(op, *inputs, **options, kernel=kernel, device=device):
                        yield Job(kernel, dtype, judge, inputs, options)


def _several_passes(x: Any, row: Any) -> Any:
    shifted = np.maximum(x * row, -3) - x.max(axis=1, keepdims=True)
    return shifted, (shifted > 0).sum(), shifted.argmax(axis=0), x[1:] - x[:-1]


def _sums(x: Any) -> Any:
    return (x + x).sum(), x.sum(axis=0), x.sum(axis=1)


def check_passes(device: str, shape: tuple[int, int], strided: bool) -> None:
    """Fused passes and float sums whose first fold proves nothing, so that the second one runs."""
    rng = np.random.default_rng(0)
    x, row = rng.normal(size=shape).astype(np.float32), rng.normal(size=shape[1]).astype(np.float32)
    placed = _placed((x, row), device, strided)
    assert_same(tuple(map(_on_host, od.fuse(_several_passes)(*placed))), _several_passes(x, row))

    x[::7, ::5], x[3::7, 2::5] = 2.0**100, 2.0**100
    x[::7, 2::5], x[3::7, ::5] = -(2.0**100), -(2.0**100)
    reference = od.kernels("sum")[-1]
    cases = (x + x, None), (x, 0), (x, 1)
    expected = tuple(od.ops.sum(each, axis=axis, kernel=reference) for each, axis in cases)
    on_device = _placed(x, device, strided)
    assert_same(tuple(map(_on_host, od.fuse(_sums)(on_device))), expected)
    assert_same(_on_host(od.ops.sum(on_device, axis=0)), expected[1])


def _rows(x: Any) -> Any:
    shifted = x - x.max(1, keepdims=True)
    return shifted * shifted.sum(1, keepdims=True)


def _regions_and_tables(x: Any, table: Any) -> Any:
    pairs = x.reshape(x.shape[0], -1, 2).sum(-1)
    found = table[pairs.astype(np.int32) - 9]
    inner = x[1:, 1:-1] - x[:-1, 2:]
    counts = (np.bincount(each.ravel(), minlength=256) for each in (found, x.astype(np.uint8)))
    return found, inner, np.roll(x, 1, 1) + x[:, :1], *counts


def check_whole(device: str, shape: tuple[int, int], strided: bool) -> None:
    """Sweeps, a short axis, regions, a lookup and counts. The second extent is even."""
    x = np.random.default_rng(0).integers(9, size=shape).astype(np.float32)
    table, placed = np.arange(20, 0, -1, dtype=np.uint8), _placed(x, device, strided)
    assert_same(_on_host(od.fuse(_rows)(placed)), _rows(x))
    found = od.fuse(_regions_and_tables)(placed, table)
    assert_same(tuple(map(_on_host, found)), _regions_and_tables(x, table))


def check_programs(device: str, count: int, max_size: float = math.inf) -> None:
    """Random programs, on arrays of at most `max_size` elements."""
    script = runpy.run_path(str(staging.ROOT / "tests/fusion/random_programs.py"))

    def fits(seed: int) -> bool:
        return bool(script["inputs"](seed, "cpu", "cpu")[1].size <= max_size)

    for seed in itertools.islice(filter(fits, itertools.count(1000)), count):
        script["check"](seed, device)


def _check_kernels(part: str) -> str:
    sample.build_types_apart()
    count = 0
    thin = (
        {(x.kernel, x.dtype) for x in sample.subjects("cpu", thin=True)} if part == "thin" else ()
    )
    for operator in od.operators():
        dtypes = sample.dtypes(operator.name, turn=1) if part == "sampled" else operator.dtypes
        for job in jobs("cpu", operator.name, dtypes, [(3, 67)], special=True):
            if part == "thin" and (job.kernel, job.dtype) not in thin:
                continue
            if part != "best" or job.kernel.isa == od.which(operator.name, job.dtype).isa:
                count += 1
                job.check("cpu", strided=count % 3 == 0)
    return f"{count} calls"


def _check_fusion(programs: int = 100) -> str:
    od.set_num_threads(3)
    for strided in (False, True):
        check_passes("cpu", (301, 1010), strided)
        check_whole("cpu", (301, 1010), strided)
    check_programs("cpu", programs)
    return f"{programs} fused programs"


if __name__ == "__main__":
    print(
        ", ".join(
            _check_fusion() if part == "fused" else _check_kernels(part)
            for part in sys.argv[1:] or ["every", "fused"]
        )
    )
