"""Indices that are checked later than their line, so that their lookup can join a pass.

A check is a pending value that reads the lookup. So whatever computes all that is pending, or the
readers of some memory, comes to it. A pass only tells that some index was bad; the kernel then runs
by itself, and says which.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import IndexOutOfRangeError
from . import _tracer, refusals, roles
from ._tracer import Value
from .steps import Recipe, info_of_value

_OWN_LINE = "an operator that takes whole arrays checks them at its own line"


class Check(NamedTuple):
    line: refusals.Line | None
    is_subscript: bool


def _needed(roots: list[Value]) -> list[Value]:
    return [value for value, _, _ in _tracer.flatten(roots)[3]]


def _is_whole(value: Value) -> bool:
    return type(value.what) is Recipe and value.what.is_whole


def _may_be_caught(trace: Any) -> bool:
    """Whether code from here out to the fused function has a `try` or a `with`."""
    for frame in refusals.users_frames():
        if frame.f_code.co_exceptiontable:
            return True
        if frame.f_code is getattr(trace.outermost, "__code__", None):
            return False
    return True


def _can_wait(trace: Any, value: Value) -> bool:
    size = max(math.prod(each.shape) for each in value.operands)
    engine = trace.context.engine(value.what, list(map(info_of_value, value.operands)))
    return size >= _tracer.LARGE and bool(roles.role_of(engine))


def check(trace: Any, value: Value, function: Any) -> None:
    """The steps that gave this value have one that may refuse its data."""
    known = {each._value.operands[0] for each in trace.checks}
    new = [x for x in _needed([value]) if _is_whole(x) and x not in known]
    if trace.dask or not all(_can_wait(trace, x) for x in new) or _may_be_caught(trace):
        compute(trace, [value], _OWN_LINE, ())
        return
    what = Check(refusals.current_line(), function is operator.getitem)
    trace.checks += tuple(trace.lazy(Value(what, (x,), np.dtype(bool), ())) for x in new)


def compute(trace: Any, roots: list[Value], why: str, outs: Sequence[Any]) -> None:
    """With the lookups that the roots do not need. After a bad index the checks stay, so that the
    error comes again, whoever catches it."""
    waiting, trace.checks = trace.checks, ()
    checks = {each._value.operands[0]: each._value.what for each in waiting}
    roots = [each for each in roots if type(each.what) is not Check]
    for value in reversed(checks):
        if value.data is None and value not in _needed(roots):
            roots.append(value)
    try:
        trace.run_program(roots, why, outs)
    except BaseException as error:
        try:
            if isinstance(error, IndexError):
                _report(trace, [*checks, *_needed(roots)], checks)
        finally:
            trace.checks = waiting
        raise
    for each in waiting:
        each._value.fill(np.True_)


def _report(trace: Any, values: list[Value], checks: dict[Value, Check]) -> None:
    """Raises for the first bad index."""
    for value in values:
        if not _is_whole(value):
            continue
        trace.run_program(list(value.operands), _OWN_LINE, ())
        try:
            trace.run_program([value], _OWN_LINE, ())
        except IndexOutOfRangeError as error:
            line, is_subscript = checks.get(value, (None, False))
            raised = IndexError(str(error)) if is_subscript else error
            raise (refusals.at_line(raised, line) if line else raised) from None
