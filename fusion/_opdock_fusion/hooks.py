"""What the extension needs of Python. Importing this hands it over."""

import operator

import numpy as np

from opdock._base.errors import ValidationError
from opdock._select.choices import scope_in_use
from opdock._values import providers
from . import _tracer, gate, handover, lazy, refusals, rules, statements, updates, views, writes
from .steps import NUMBER
from .trace import Trace

PLAIN_CLASSES: set[type] = set()
"""Of arguments that are no arrays, and hold none that would be traced."""

_FUNCTIONS = (
    *(views.value_of, rules.make_rule, rules.capture, refusals.current_line),
    *(handover.hand_over, handover.read, handover.expose, handover.why_errors_matter),
    *(writes.getitem, writes.setitem, writes.update, writes.on_selections),
    *(gate.judge, statements.judge_class, statements.target, statements.look_up, statements.Turns),
    *(statements.may_write, statements.before_attribute, statements.before_write),
    *(statements.Gated, statements.manager, updates.begin_updates, updates.end_updates),
    *(statements.call_labelled, statements.operate_labelled),
)
_ERROR_STATE = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]

# In the order of `known` in tracer.h.
_tracer.install(
    *({each.__name__: each for each in _FUNCTIONS}, Trace, lazy.LazyArray, lazy.LazyScalar),
    *(lazy.OPERATORS, NUMBER, providers.number_as_array, _ERROR_STATE, *gate.DISPATCHED, {}),
    *(operator.getitem, operator.setitem, PLAIN_CLASSES, "_usual", "_current", "__getattr__()"),
    *("__serve__", ValidationError, scope_in_use, providers.logs),
)
