"""Trials: single calls, with their data and layouts, that hold a kernel against the reference."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from opdock._base.errors import Error, NoKernelError, ValidationError, describe_exception
from opdock._base.trees import map_within
from opdock._declare.call import grouped_like, items_of
from opdock._declare.laws import Merged, Ordered
from opdock._declare.tolerance import Tolerance, Ulps, tolerance_for
from opdock._plans.plan import Plan
from opdock._values import devices
from opdock._values.dtypes import ALL_FLOATS, INTEGERS
from opdock._values.info import TensorInfo
from opdock._values.tensor import Tensor
from opdock._values.window import Window
from .chains import Chain
from .compare import bits_of, difference
from .memory import Edge, Placed
from .subjects import Subject, thread_count

# For a kernel with exact=False whose operator states no tolerance. Integers may be 1 apart.
_INEXACT_TOLERANCES = {"bfloat16": 8e-2, "float16": 1e-2, "float32": 1e-3, "float64": 1e-6}


class FaultError(Exception):
    """A kernel or its operator is wrong. `check` names the fault, if the trial's does not."""

    def __init__(self, message: str, check: str | None = None) -> None:
        super().__init__(message)
        self.check = check


@attrs.frozen(eq=False)
class Trial:
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    layouts: dict[int, str] = attrs.field(factory=dict)
    """By place among the flattened inputs. The others are plain."""
    out: str | int | None = "plain"
    """The layout of `out`, the place of the input that serves as `out`, or None for a new one."""
    in_place_of: int = 0
    """Which of several results that input takes. The others are new."""
    flip_out: bool = False
    """Whether it serves with its first axis reversed."""
    edge: Edge = None
    resident: bool = True
    """Whether the operands are put on the kernel's device before the call."""
    parts: int = 0
    tiled: bool = False
    """Whether each axis is cut into that many parts."""
    fused: bool = False
    """Whether the call is a step of a fused function."""
    compiled: bool = False
    """Whether it is a step of a compiled pass."""
    threads: tuple[int, ...] = (1,)
    """The call runs once for each of these pool sizes."""
    relaid: tuple[str, ...] = ()
    """Other layouts of the inputs. In those, and on all of the pool sizes, the bits must agree."""
    judged: bool = True
    """False if any result will do, so long as memory is respected."""
    doubtful: bool = False
    """Whether the call may be invalid, so that `validate` is on trial too."""

    def chain(self, subject: Subject) -> Chain:
        return Chain(subject, self.inputs, self.attributes, self.compiled)

    @property
    def flat(self) -> list[Any]:
        return items_of(self.inputs)

    def regroup(self, flat: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(grouped_like(self.inputs, flat))

    def names(self, subject: Subject) -> list[str]:
        """One for each flattened input."""
        found = []
        for operand, each in zip(subject.operator.inputs, self.inputs, strict=False):
            many = isinstance(each, tuple)
            found += [f"{operand.name}_{n}" for n in range(len(each))] if many else [operand.name]
        return found


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | Tensor)


def tolerance_of(subject: Subject) -> tuple[Tolerance, int]:
    """For all numbers, and in steps for integers."""
    tolerance = tolerance_for(subject.operator.tolerance, subject.dtype)
    if subject.kernel.exact or tolerance:
        return tolerance, 0
    return _INEXACT_TOLERANCES.get(subject.dtype, 0.0), 1


def attempt(subject: Subject, trial: Trial) -> bool:
    """Raise FaultError, or return whether the kernel ran."""
    if trial.doubtful and not _validate_truthfully(subject, trial):
        return False
    plan = subject.reference().configure(*trial.inputs, **trial.attributes)
    try:
        expected = plan.run(*trial.inputs)
    except ValidationError as refusal:
        expected = refusal
    except Exception as error:
        problem = f"validate accepts this call, but {describe_exception(error).rstrip('.')}"
        raise FaultError(
            f"{problem}. Refuse the call, or mend the reference", "validation"
        ) from None
    if trial.parts and (isinstance(expected, ValidationError) or plan.window.size < 2):
        return False

    earlier: dict[int, Any] = {}
    for count in trial.threads:
        try:
            with thread_count(count):
                result = _run_once(subject, trial, plan.out, expected)
        except NoKernelError:
            return False  # it declines a part of the window
        except FaultError as fault:
            raise (
                FaultError(f"on {count} threads, {fault}", fault.check) if count > 1 else fault
            ) from None
        if (
            count in earlier
            and subject.kernel.exact
            and (found := difference(result, earlier[count]))
        ):
            raise FaultError(f"a second run differs from the first: {found}")
        earlier[count] = result
    if trial.relaid and subject.kernel.exact:
        _compare_orders(subject, trial, plan.out, expected, list(earlier.values()))
    if result is not None and trial.judged:
        _compare_with_peer(subject, trial, result)
    return True


def _compare_orders(
    subject: Subject, trial: Trial, info: Any, expected: Any, results: list[Any]
) -> None:
    for layout in trial.relaid:
        relaid = attrs.evolve(trial, layouts=dict.fromkeys(range(len(trial.flat)), layout))
        results.append(_run_once(subject, relaid, info, expected))
    for result in results[1:]:
        if found := difference(result, results[0]):
            raise FaultError(f"its bits depend on the layout or the threads: {found}")


def _compare_with_peer(subject: Subject, trial: Trial, result: Any) -> None:
    """Under Ulps the reference does not fix the bits, so exact kernels are held to one another."""
    peer = subject.peer() if isinstance(tolerance_of(subject)[0], Ulps) else None
    if peer and peer.validate(*trial.inputs, **trial.attributes):
        theirs = peer.call(*trial.inputs, **trial.attributes)
        if found := difference(result, theirs):
            raise FaultError(
                f"it differs from {peer.kernel}, and both are exact: {found}", "same bits"
            )


def _refusal_of(action: Callable[[], Any]) -> str | None:
    try:
        action()
    except Error as error:
        return str(error)
    return None


def _validate_truthfully(subject: Subject, trial: Trial) -> bool:
    """Whether the call is valid, if `validate` and `configure` agree on that."""
    infos = trial.regroup(Tensor(each).info if is_array(each) else each for each in trial.flat)
    said = subject.validate(*infos, **trial.attributes).reason
    outcomes = {
        "configure": _refusal_of(lambda: subject.configure(*infos, **trial.attributes)),
        "validate on the arrays": subject.validate(*trial.inputs, **trial.attributes).reason,
    }
    for other, reason in outcomes.items():
        if reason != said:
            first, second = (
                f"says {each!r}" if each else "accepts the call" for each in (said, reason)
            )
            raise FaultError(f"validate {first}, but {other} {second}")
    return said is None


def _unlike(expected: Any, info: TensorInfo) -> Any:
    """An `out` in which every element is wrong, so that one left unwritten shows."""
    if isinstance(expected, ValidationError):
        array = np.ones(info.shape, info.storage)
    else:
        array = np.asarray(~bits_of(np.asarray(expected))).view(info.storage)
    return Tensor(array, info.quant) if info.quant else array


def _run_once(subject: Subject, trial: Trial, info: Any, expected: Any) -> Any:
    session = devices.session_of(subject.device if trial.resident else devices.host())
    operands, placed = trial.flat, {}
    names = trial.names(subject)
    for place, each in enumerate(operands):
        if is_array(each):
            layout = trial.layouts.get(place, "plain")
            placed[names[place]] = Placed(each, layout, session, trial.edge, place + 1)
            operands[place] = placed[names[place]].operand
    infos, written = items_of([info]) if info else [], []
    outs: list[Any] = [None] * len(infos)
    if info and isinstance(trial.out, int):
        written, out = [names[trial.out]], operands[trial.out]
        outs[trial.in_place_of] = out[::-1] if trial.flip_out else out
    elif info and isinstance(trial.out, str):
        written = [f"out[{place}]" for place in range(len(infos))] if infos[1:] else ["out"]
        is_several = isinstance(expected, tuple)
        for place, name in enumerate(written):
            stale = _unlike(expected[place] if is_several else expected, infos[place])
            placed[name] = Placed(stale, trial.out, session, trial.edge)
            outs[place] = placed[name].operand
    given = {"out": tuple(outs) if infos[1:] else outs[0]} if written else {}

    try:
        result = _call(subject, trial, trial.regroup(operands), given)
    except (NoKernelError, FaultError):
        raise
    except Exception as error:
        result = error
    changed = [name for name, each in placed.items() if _check_memory(name, each, written)]
    if isinstance(result, Exception) or isinstance(expected, Exception):
        _check_refusals(result, expected)
        if changed:
            raise FaultError(f"the kernel raises {str(result)!r}, but has changed out")
        return None
    result = map_within(result, lambda x: isinstance(x, Tensor), lambda x: x.to("cpu"))
    if trial.judged and (found := _difference(subject, result, expected, infos)):
        raise FaultError(
            f"in {trial.parts} parts{' on each axis' * trial.tiled}, {found}"
            if trial.parts
            else found
        )
    return result


def _difference(subject: Subject, result: Any, expected: Any, infos: list[Any]) -> str | None:
    """Among several results of floats, a tolerance excuses no wrong index or exponent."""
    tolerance = tolerance_of(subject)
    if not infos[1:]:
        return difference(result, expected, *tolerance)
    for place, info in enumerate(infos):
        is_exact = subject.kernel.exact and subject.dtype in ALL_FLOATS and info.dtype in INTEGERS
        allowed = (0.0, 0) if is_exact else tolerance
        if found := difference(result[place], expected[place], *allowed, f"result[{place}]"):
            return found
    return None


def _call(subject: Subject, trial: Trial, inputs: tuple[Any, ...], out: dict[str, Any]) -> Any:
    if trial.fused or trial.compiled:
        result, fault = trial.chain(subject).run(inputs)
        if fault:
            raise FaultError(fault)
        return result
    if not trial.parts:
        return subject.call(*inputs, **trial.attributes, **out)
    plan: Plan = subject.configure(*inputs, **trial.attributes)
    windows = windows_of(trial, plan.window)[:: window_order(subject)]
    results = [plan.run(*inputs, **out, window=window) for window in windows]
    if not isinstance(subject.operator.law, Merged):
        return out["out"]
    return plan.merge([*results[2:], plan.merge(results[:2])])


def windows_of(trial: Trial, whole: Window) -> list[Window]:
    if not trial.tiled:
        return whole.split(trial.parts)
    cuts = (sorted({n * k // trial.parts for k in range(trial.parts + 1)}) for n in whole.shape)
    tiles = itertools.product(*map(itertools.pairwise, cuts))
    return [Window(*zip(*sides, strict=True)) for sides in tiles]


def window_order(subject: Subject) -> int:
    """The step through a list of parts: backwards, if the law allows any order."""
    return 1 if isinstance(subject.operator.law, Ordered) else -1


def _check_memory(name: str, placed: Placed, written: list[str]) -> bool:
    """Whether its elements have changed, which only those of `written` may."""
    changed, stray = placed.damage()
    if stray:
        raise FaultError(f"the kernel wrote {stray} of {name}", "guard bytes")
    if changed and name not in written:
        raise FaultError(f"the kernel changed its input {name}", "inputs unchanged")
    return changed


def _check_refusals(result: Any, expected: Any) -> None:
    """Data that the reference refuses, a kernel refuses too; a bad index in the same words."""
    if isinstance(result, ValidationError) and isinstance(expected, ValidationError):
        about_index = isinstance(result, IndexError) or isinstance(expected, IndexError)
        if not about_index or str(result) == str(expected):
            return
    ours, theirs = (
        f"raises {describe_exception(each)!r}" if isinstance(each, Exception) else "gives a result"
        for each in (result, expected)
    )
    raise FaultError(f"the kernel {ours}, but the reference {theirs}")
