"""A plugin author's usual mistakes are found, and located."""

import re

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Attribute,
    Elementwise,
    fused_kernel,
    hookimpl,
    native_kernels,
    numpy_kernel,
    portable_kernels,
)
from opdock.testing import check

X = np.float32([1.5, -2.5])


def guest(**hooks):
    marked = {f"opdock_{name}": staticmethod(hookimpl(hook)) for name, hook in hooks.items()}
    return type("Guest", (), {"OPDOCK_API": 1, **marked})


def outcome(registry):
    return next(each for each in registry.plugins() if each.name == "guest")


def test_params_that_raise_set_the_plugin_aside(opdock_registry):
    params = {"factor": lambda call: call["absent"]}
    kernels = native_kernels("floor", "sources/scale.c", dtypes="F32", params=params)
    opdock_registry.register(guest(kernels=lambda: kernels))
    with pytest.warns(RuntimeWarning, match=r"KeyError.*\(test_mistakes.py, line"):
        assert opdock_registry.ops.floor(X).tolist() == [1, -3]
    assert outcome(opdock_registry).status == "failed"


def test_the_kit_finds_a_rule_that_raises_for_other_operators(opdock_registry):
    opdock_registry.register(guest(validate=lambda call: call["slope"]))
    with pytest.warns(RuntimeWarning), pytest.raises(od.PluginError, match="KeyError"):
        check("guest", registry=opdock_registry)


def test_explain_shows_another_plugins_rule(opdock_registry):
    opdock_registry.register(guest(validate=lambda call: "not today"))
    assert "refused: not today (a rule of guest" in str(opdock_registry.explain("floor", "F32"))


def test_a_misspelt_hook_without_its_mark(opdock_registry):
    plugin = guest(validate=lambda call: None)
    plugin.opdock_kernel = list
    with pytest.raises(od.PluginError, match="mean 'opdock_kernels'"):
        opdock_registry.register(plugin)


def test_a_reference_that_raises(opdock_registry):
    operator = Elementwise("odd", inputs=["x"], dtypes="F32", reference=lambda x: x.absent)
    opdock_registry.register(guest(operators=lambda: [operator]))
    with pytest.raises(od.PluginError, match=r"plugin guest, raised AttributeError"):
        opdock_registry.ops.odd(X)


def test_a_reference_that_runs_out_of_memory(opdock_registry):
    operator = Elementwise("odd", inputs=["x"], dtypes="F32", reference=lambda x: np.empty(2**59))
    opdock_registry.register(guest(operators=lambda: [operator]))
    with pytest.raises(od.DeviceError, match="out of memory"):
        opdock_registry.ops.odd(X)


@pytest.mark.parametrize("default", [(2,), ()], ids=["optional", "required"])
def test_examples_catch_a_kernel_that_ignores_an_attribute(opdock_registry, default):
    factor = Attribute("factor", *default, examples=[2, 3])
    operator = Elementwise(
        "times",
        inputs=["x"],
        dtypes="int8",
        attributes=[factor],
        reference=lambda x, factor: x * factor,
    )
    kernel = numpy_kernel(operator, lambda x, factor: x * 2, name="lazy")
    opdock_registry.register(guest(operators=lambda: [operator], kernels=lambda: [kernel]))
    (failure,) = check("guest", devices="cpu", registry=opdock_registry).failures
    assert "factor=3" in failure.reproducer


def test_a_log_that_ignores_line_marks_gets_the_sources_lines():
    from _opdock_backends.opencl.program_text import restore_lines

    text = 'core\n#line 1 "a.cl"\none\n#line 7 "b.h"\nseven\neight\n'
    log = "<kernel>:1:2: x\n<kernel>:3:4: y\n<kernel>:6:9: z"
    assert restore_lines(log, text) == "<kernel>:1:2: x\na.cl:1:4: y\nb.h:8:9: z"


BRANCHES = r"""#if 0
#include "long.h"
#elif 1 && \
    1
#error here
#endif
#if 0
#include <opdock/math.h>
#else /* a comment
  that goes on */
#error here
#endif
#if 0
#if 1
#include "long.h"
#endif
#endif // no /* comment starts
#error here
/*
#include "long.h"
#else
*/
#error here
#define OPENS "/*"
#include "long.h" /* a comment
  that goes on */
#error here
OD_ELEMENTWISE(x) { return x; }
"""


def test_errors_keep_their_lines_after_an_include_that_is_skipped(opdock_registry, tmp_path):
    (tmp_path / "long.h").write_text("/* a header */\n" * 50)
    (tmp_path / "branches.c").write_text(BRANCHES)
    kernels = portable_kernels("floor", tmp_path / "branches.c", dtypes="F32")
    opdock_registry.register(guest(kernels=lambda: kernels))
    wrong = {n for n, line in enumerate(BRANCHES.splitlines(), 1) if line == "#error here"}
    for device in od.devices():
        with pytest.raises(od.DeviceError) as raised:
            opdock_registry.ops.floor(X, device=device)
        assert set(map(int, re.findall(r"branches\.c:(\d+)", str(raised.value)))) == wrong


def test_a_fused_kernel_whose_result_has_the_wrong_type(opdock_registry):
    kernel = fused_kernel("floor", lambda x: x > 0, dtypes=["float32"])
    opdock_registry.register(guest(kernels=lambda: [kernel]), "guest")
    with pytest.warns(RuntimeWarning, match=r"function of guest\.fused failed: it returns bool"):
        assert opdock_registry.ops.floor(X).tolist() == [1, -3]
