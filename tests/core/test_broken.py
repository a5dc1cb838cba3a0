"""A broken plugin is set aside whole, with one warning, and everything else works."""

import warnings

import numpy as np
import pytest

import opdock as od

X = np.float32([1.5, -1.5])

# What must not survive the fault that follows it.
SOUND_PART = """
@hookimpl
def opdock_operators():
    return [constant("seven", 7)]

@hookimpl
def opdock_kernels():
    return [numpy_kernel("floor", np.ceil, dtypes="float32")]
"""


def hook(name, body):
    return f"@hookimpl\ndef {name}: {body}"


def operators(body):
    return hook("opdock_operators()", body)


def kernels(body):
    return hook("opdock_kernels()", body)


AT_LOAD = {
    "missing import": ("import no_such_module", "no_such_module"),
    "syntax": ("def", "SyntaxError"),
    "exit": ("raise SystemExit(3)", "SystemExit"),
    "uses the registry": (kernels("return registry.kernels()"), "while the registry loads"),
    "no version": ("del OPDOCK_API", "OPDOCK_API = 1"),
    "version as text": ("OPDOCK_API = '1'", "'1'"),
    "newer API": ("OPDOCK_API = 99", "version 99 of the plugin API"),
    "misspelt hook": (hook("opdock_kernel()", "pass"), "Did you mean 'opdock_kernels'"),
    "unmarked hook": ("def opdock_validate(call): pass", "@hookimpl"),
    "no hook": ("del opdock_operators, opdock_kernels", "none of the hooks"),
    "hook's argument": (hook("opdock_validate(cal)", "pass"), "cal"),
    "operators raise": (operators("raise KeyError('oops')"), "oops"),
    "kernels raise": (kernels("raise KeyError('oops')"), "oops"),
    "generator raises": (kernels("yield 1 / 0"), "ZeroDivisionError"),
    "not kernels": (kernels("return ['floor.c']"), "'floor.c'"),
    "operator twice": (operators("return [constant('seven', 7)] * 2"), "seven twice"),
    "operator's name": (operators("return [constant('a b', 7)]"), "'a b'"),
    "kernel twice": (kernels("return [numpy_kernel('floor', abs, dtypes='f32')] * 2"), "name="),
    "no source": (kernels("return native_kernels('floor', 'gone.c', dtypes='f32')"), "gone.c"),
    "no types": (kernels("return [numpy_kernel('floor', abs)]"), "dtypes"),
    "unknown type": (kernels("return [numpy_kernel('floor', abs, dtypes='f33')]"), "f33"),
    "unknown option": (kernels("return [numpy_kernel('floor', abs, rank=1)]"), "rank"),
}
IN_A_CALL = {
    "rule raises": (hook("opdock_validate(call)", "return 1 / 0"), "ZeroDivisionError"),
    "rule gives no text": (hook("opdock_validate(call)", "return True"), "True"),
    **{
        f"{condition} raises": (
            kernels(f"yield numpy_kernel('floor', abs, dtypes='f32', {condition}=lambda c: 1 / 0)"),
            "ZeroDivisionError",
        )
        for condition in ("declines", "defers")
    },
}
FAULTS = AT_LOAD | IN_A_CALL


@pytest.mark.parametrize(("code", "reason"), FAULTS.values(), ids=FAULTS)
def test_it_is_set_aside_whole_with_one_warning(install, monkeypatch, code, reason):
    install("broken", SOUND_PART + code)
    install("sound", operators("return [constant('eight', 8)]"))
    registry = od.Registry()
    monkeypatch.setattr("builtins.registry", registry, raising=False)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert registry.ops.floor(X).tolist() == [1, -2]
        assert registry.ops.eight(X).tolist() == [8, 8]
        registry.unregister("sound")
        assert registry.ops.floor(X[:1]).tolist() == [1]

    (warning,) = (str(each.message) for each in caught)
    assert "broken (fake-broken)" in warning
    (outcome,) = (each for each in registry.plugins() if each.name == "broken")
    assert (outcome.status, outcome.distribution, outcome.version) == (
        "failed",
        "fake-broken",
        "1.2",
    )
    assert reason in outcome.reason
    assert not hasattr(registry.ops, "seven")
    assert "broken" not in {kernel.plugin for kernel in registry.kernels()}


def test_asking_for_its_operator_tells_why_it_is_gone(install):
    install("broken", SOUND_PART + "import no_such_module")
    with pytest.warns(RuntimeWarning), pytest.raises(od.NoKernelError, match="no_such_module"):
        od.Registry().ops.seven(X)


def test_a_rule_that_raises_for_its_own_operator_is_a_plugin_error(install):
    install("broken", SOUND_PART + IN_A_CALL["rule raises"][0])
    with pytest.warns(RuntimeWarning), pytest.raises(od.PluginError, match="fake-broken"):
        od.Registry().ops.seven(X)


@pytest.mark.parametrize("line", ["no equals sign", "lost = not a module!", "lost = opdock_gone"])
def test_a_damaged_entry_point_hides_no_other_plugin(tmp_path, announce, line):
    announce(tmp_path, "fake-damaged", line)
    registry = od.Registry()
    with pytest.warns(RuntimeWarning, match="fake-damaged"):
        assert registry.ops.floor(X).tolist() == [1, -2]
    assert [p.status for p in registry.plugins() if p.distribution == "fake-damaged"] == ["failed"]


def test_registering_a_broken_plugin_raises_and_changes_nothing(plugin):
    registry = od.Registry()
    before = registry.plugins()
    with pytest.raises(od.PluginError, match=r"broken.*expected a list of Kernel"):
        registry.register(plugin(kernels=[3]), "broken")
    assert registry.plugins() == before
