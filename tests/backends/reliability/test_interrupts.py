"""Ctrl-C leaves a registry with all of a change, or none of it."""

import itertools
import sys
import types

import numpy as np

import opdock as od
from opdock.plugin import Elementwise, hookimpl


def plugin(offset):
    operator = Elementwise("shifted", inputs=["x"], dtypes="int32", reference=lambda x: x + offset)
    return types.SimpleNamespace(OPDOCK_API=1, opdock_operators=hookimpl(lambda: [operator]))


def interrupted(action, step):
    """Whether Ctrl-C came, at this call or return among those that the registry makes."""
    steps = itertools.count()

    def watch(frame, event, _):
        caller = frame if event.startswith("c_") else frame.f_back
        if caller.f_code.co_name == "_change" and event != "c_call" and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def test_register_and_unregister_are_all_or_nothing():
    registry, x = od.Registry(), np.int32([0])

    def is_there():
        listed = "extra" in [each.name for each in registry.plugins()]
        assert hasattr(registry.ops, "shifted") is listed
        assert not listed or registry.ops.shifted(x) == step
        return listed

    for step in itertools.count():
        register = lambda step=step: registry.register(plugin(step), "extra")  # noqa: E731
        unregister = lambda: registry.unregister("extra")  # noqa: E731
        came = []
        for action, wanted in [(register, True), (unregister, False)]:
            came.append(interrupted(action, step))
            if is_there() != wanted:
                action()
            assert is_there() == wanted
        if not any(came):
            break
    assert step > 8
