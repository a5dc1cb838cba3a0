"""Indices that are checked later than their line, so that their lookup can join a pass.

A check is a pending value that reads the lookup. So whatever computes all that is pending, or the
readers of some memory, comes to it. A pass only tells that some index was bad; the kernel then runs
by itself, and says which.
"""

from __future__ import annotations

import math
import operator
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
    new = [x for x, _, _ in _tracer.flatten([value])[3] if _is_whole(x) and x not in known]
    if trace.dask or not all(_can_wait(trace, x) for x in new) or _may_be_caught(trace):
        trace.compute([value], _OWN_LINE)
        return
    what = Check(refusals.current_line(), function is operator.getitem)
    trace.checks += tuple(trace.lazy(Value(what, (x,), np.dtype(bool), ())) for x in new)


def take_up(trace: Any, roots: list[Value]) -> tuple[list[Value], dict[Value, Check]]:
    """The roots, with the lookups that they do not need in place of the checks; and each's check."""
    waiting, trace.checks = [each._value for each in trace.checks], ()
    checks = {each.operands[0]: each.what for each in waiting}
    roots = [each for each in roots if type(each.what) is not Check]
    for each in waiting:
        each.fill(np.True_)
    for value in reversed(checks):
        if value.data is None and all(value is not x for x, _, _ in _tracer.flatten(roots)[3]):
            roots.append(value)
    return roots, checks


def report(trace: Any, steps: Any, checks: dict[Value, Check]) -> None:
    """Raises for the first bad index among the steps."""
    for value in [*checks, *(x for x, _, _ in steps)]:
        if not _is_whole(value):
            continue
        trace.compute(list(value.operands), _OWN_LINE)
        try:
            trace.compute([value], _OWN_LINE)
        except IndexOutOfRangeError as error:
            line, is_subscript = checks.get(value, (None, False))
            raised = IndexError(str(error)) if is_subscript else error
            raise (refusals.at_line(raised, line) if line else raised) from None
