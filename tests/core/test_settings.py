"""The environment variables, the size of the pool, and what an import loads."""

import os

import pytest

import opdock as od


def test_nothing_loads_before_it_is_needed(python):
    script = """
        import sys, opdock as od, opdock.plugin, numpy as np
        def loaded(*prefixes):
            return [name for name in sys.modules if name.startswith(prefixes)]
        repr(od.ops), hasattr(od.ops, "__wrapped__"), od.Tensor(np.ones(3)).device
        print(loaded("opdock._bundled.", "opdock_"))
        x = od.Tensor.empty(3, "F32").copy_from(1.5).to("cpu")
        od.ops.floor(x, device="cpu"), od.explain("sub", "U8"), od.kernels(), od.plugins()
        od.validate("floor", x), x.device.synchronize()
        tools = (f"_opdock_tools.{name}" for name in ("adapters", "cli", "kit"))
        print(loaded("pyopencl", "dask", "torch", "PIL", "typer", "rich", *tools))
        print(loaded("_opdock_fusion.trace"))
    """
    assert python(script).split() == ["[]"] * 3


def test_the_number_of_threads():
    before = od.get_num_threads()
    try:
        od.set_num_threads(3)
        for bad in (0, -1, 1.5, "2", None, True, 10**9):
            with pytest.raises(od.ValidationError, match="number of threads"):
                od.set_num_threads(bad)
        assert od.get_num_threads() == 3
    finally:
        od.set_num_threads(before)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
@pytest.mark.parametrize(("value", "expected"), [(" 5 ", "5"), ("", "1")])
def test_threads_follow_the_variable_or_else_the_affinity(python, value, expected):
    script = """
        import os, opdock as od
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(od.get_num_threads())
    """
    assert python(script, OPDOCK_NUM_THREADS=value) == expected


def test_masking_a_level_masks_those_built_on_it(python):
    script = """
        import opdock as od
        print(*[each.isa for each in od.kernels("sub", "F16", "cpu")])
        print(od.explain("sub", "F16"))
    """
    usable, explanation = python(script, OPDOCK_DISABLE_ISA=" SSE4, Neon ").split("\n", 1)
    assert usable == "baseline None"
    assert ("OPDOCK_DISABLE_ISA" in explanation) == (od.which("sub", "F16").isa != "baseline")


def test_disabled_plugins_are_never_imported(python):
    script = """
        import sys, opdock as od
        print(*[each.name for each in od.plugins() if each.status == "disabled"])
        print([name for name in sys.modules if name.endswith(("bundled.floor", "bundled.sub"))])
        print(od.validate("floor", 1.5).reason)
    """
    names, imported, reason = python(script, OPDOCK_DISABLE_PLUGINS="FLOOR sub,").splitlines()
    assert (names, imported) == ("floor sub", "[]") and "OPDOCK_DISABLE_PLUGINS" in reason


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPDOCK_NUM_THREADS", "many"),
        ("OPDOCK_NUM_THREADS", "0"),
        ("OPDOCK_DISABLE_ISA", "avx3"),
        ("OPDOCK_DISABLE_PLUGINS", "flor"),
    ],
)
def test_a_senseless_value_is_reported_by_its_variable(python, variable, value):
    script = """
        import warnings, opdock as od
        warnings.simplefilter("error", RuntimeWarning)
        try:
            od.ops.floor(1.5)
        except (od.Error, RuntimeWarning) as error:
            print(error)
    """
    printed = python(script, **{variable: value})
    assert variable in printed and repr(value) in printed
