"""Making a failed trial small, and writing it as a program."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from opdock._base.errors import Error
from opdock._declare.call import items_of
from opdock._declare.laws import Merged
from opdock._declare.tolerance import Ulps
from opdock._values.dtypes import Array
from opdock._values.tensor import Tensor
from .compare import bits_of
from .subjects import Subject
from .trials import FaultError, Trial, attempt, is_array, tolerance_of, window_order, windows_of

_MAX_PRINTED_ELEMENTS, _MAX_PRINTED_RUNS = 400, 20
_IMPORTS = {
    "ml_dtypes.": "import ml_dtypes",
    "Quant(": "from opdock import Quant",
    "Ulps(": "from opdock.plugin import Ulps",
}


def _halves(subject: Subject, trial: Trial) -> Iterator[Trial]:
    """The window law says how to cut the inputs."""
    plan = subject.reference().configure(*trial.inputs, **trial.attributes)
    for window in plan.window.split(2) if plan.window.size > 1 else []:
        slices = subject.operator.law.part_slices(plan._engine.call, window)
        flat = (
            each[(*index, ...)] if is_array(each) else each
            for each, index in zip(trial.flat, slices, strict=False)
        )
        half = attrs.evolve(trial, inputs=trial.regroup(flat))
        if _size(half) < _size(trial):  # with its halo, a half may be the whole
            yield half


def _size(trial: Trial) -> int:
    return sum(math.prod(each.shape) for each in trial.flat if is_array(each))


def _fault_of(subject: Subject, trial: Trial) -> FaultError | None:
    try:
        attempt(subject, trial)
    except FaultError as fault:
        return fault
    return None


def shrink(subject: Subject, trial: Trial, fault: FaultError) -> tuple[Trial, FaultError]:
    """Halve the trial for as long as a half fails in the same way."""
    try:
        for half in _halves(subject, trial):
            smaller_fault = _fault_of(subject, half)
            if smaller_fault and smaller_fault.check == fault.check:
                return shrink(subject, half, smaller_fault)
    except (Error, ValueError, IndexError):
        pass  # the half is no valid call, or the law is what is wrong
    return trial, fault


def literal(array: Array) -> str:
    dtype = array.dtype.name
    if not array.size and dtype != "bfloat16":
        return f'np.empty({array.shape}, "{dtype}")'
    if dtype == "bfloat16":
        return f"{literal(bits_of(array))}.view(ml_dtypes.bfloat16)"
    if array.size > _MAX_PRINTED_ELEMENTS:
        if runs := _as_runs(array):
            return runs
        try:
            with tempfile.NamedTemporaryFile(prefix="opdock-", suffix=".npy", delete=False) as file:
                np.save(file, array)
        except OSError as error:
            return f"...  # {dtype} {array.shape}, which could not be saved: {error.strerror}"
        return f"np.load({file.name!r})"
    with np.errstate(invalid="ignore"):
        words = [str(item).replace("nan", "np.nan").replace("inf", "np.inf") for item in array.flat]
        if not _survives_printing(array):
            bits = bits_of(array)
            return f'np.array({bits.tolist()}, "{bits.dtype}").view("{dtype}")'
    nested = str(np.array(words, object).reshape(array.shape).tolist()).replace("'", "")
    return f'np.array({nested}, "{dtype}")'


def _as_runs(array: Array) -> str | None:
    """If it is a few runs of equal elements."""
    bits = bits_of(array).ravel()
    starts = np.append(0, np.flatnonzero(bits[1:] != bits[:-1]) + 1)
    if starts.size > _MAX_PRINTED_RUNS:
        return None
    lengths = np.diff(starts, append=bits.size).tolist()
    shaped = f".reshape{array.shape}" * (array.ndim > 1)
    return f"{literal(array.ravel()[starts])}.repeat({lengths}){shaped}"


def _survives_printing(array: Array) -> bool:
    """Not so a NaN's sign and payload, or a bool's byte other than 0 and 1."""
    if array.dtype.kind == "b":
        return bool((bits_of(array) < 2).all())
    nans = array[np.isnan(array)]
    return not nans.size or bool((bits_of(nans) == bits_of(np.array(np.nan, array.dtype))).all())


def _source(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"od.Tensor({literal(value.numpy())}, {value.quant})"
    return literal(value) if isinstance(value, np.ndarray) else repr(value)


def program(subject: Subject, trial: Trial) -> str:
    """Python that makes the call, by the public API, and compares it with the reference."""
    op, names = subject.kernel.op, trial.names(subject)
    device = subject.device.name
    where = "" if subject.on_host or not trial.resident else f', "{device}"'
    where += f', edge="{trial.edge}"' if trial.edge else ""
    grouped = [
        f"({', '.join(each)},)" if isinstance(each, tuple) else each
        for each in trial.regroup(names)
    ]
    inputs = ", ".join(grouped)
    arguments = inputs + "".join(f", {name}={value!r}" for name, value in trial.attributes.items())
    forced = f'device="{device}", kernel="{subject.kernel}"'

    lines = ["import numpy as np, opdock as od", "from opdock.testing import assert_same, lay_out"]
    lines += [f"{name} = {_source(each)}" for name, each in zip(names, trial.flat, strict=True)]
    lines.append(f'expected = od.ops.{op}({arguments}, kernel="{subject.reference().kernel}")')
    tolerance = tolerance_of(subject)[0]
    if peer := isinstance(tolerance, Ulps) and subject.peer():
        lines.append(f'peer = od.ops.{op}({arguments}, kernel="{peer.kernel}")')
    for place, (name, each) in enumerate(zip(names, trial.flat, strict=True)):
        layout = trial.layouts.get(place, "plain")
        if is_array(each) and (where or layout != "plain"):
            lines.append(f'{name} = lay_out({name}, "{layout}"{where})')

    info = subject.reference().configure(*trial.inputs, **trial.attributes).out
    infos, out = items_of([info]), ""
    if info and isinstance(trial.out, int):
        own = f"{names[trial.out]}{'[::-1]' * trial.flip_out}"
        outs = (own if place == trial.in_place_of else "None" for place in range(len(infos)))
        out = f", out=({', '.join(outs)})" if infos[1:] else f", out={own}"
    elif info and trial.out:
        fresh = []
        for place, each in enumerate(infos):
            model = f"expected[{place}]" if infos[1:] else "expected"
            stale = f"np.full_like({model}, 77)"
            stale = f"od.Tensor({stale}, {model}.quant)" if each.quant else stale
            fresh.append(f'lay_out({stale}, "{trial.out}"{where})')
        lines.append(f"out = {', '.join(fresh)}")
        out = ", out=out"
    if max(trial.threads) > 1:
        lines.append(f"od.set_num_threads({max(trial.threads)})")
    if trial.parts:
        windows = f"plan.window.split({trial.parts})" + "[::-1]" * (window_order(subject) < 0)
        if trial.tiled:
            whole = subject.reference().configure(*trial.inputs, **trial.attributes).window
            windows = f"[{', '.join(f'od.{each}' for each in windows_of(trial, whole)[::-1])}]"
        merged = isinstance(subject.operator.law, Merged)
        lines.append(f'plan = od.configure("{op}", {arguments}, {forced})')
        lines.append(f"parts = [plan.run({inputs}{out}, window=part) for part in {windows}]")
        lines.append(f"result = {'plan.merge(parts)' if merged else 'parts[-1]'}")
    elif trial.fused:
        lines.append(trial.chain(subject).source)
        lines.append(f'result = chain(np.array(True), {inputs}, device="{device}")[0]')
    elif trial.compiled:
        lines.insert(0, 'import os; os.environ["OPDOCK_COMPILE"] = "wait"')
        lines.append(trial.chain(subject).source)
        lines.append(f"given = np.array(True), {inputs}")
        lines.append("result = chain(*given)[0]")
        lines.append("assert_same(chain(*given), chain.__wrapped__(*given))")
        lines.append("explained = chain.explain(*given)")
        lines.append("assert all(each.compiled for each in explained.passes), explained")
    else:
        lines.append(f"result = od.ops.{op}({arguments}{out}, {forced})")
    lines.append(f"assert_same(result, expected{f', {tolerance}' if tolerance else ''})")
    if peer:
        lines.append("assert_same(result, peer)")
    lines[1:1] = [line for word, line in _IMPORTS.items() if any(word in each for each in lines)]
    return "\n".join(lines)
