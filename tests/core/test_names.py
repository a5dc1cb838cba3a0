"""Who gets a name that two plugins claim, and plugins that are switched off."""

import shutil

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise

X = np.float32([1.5])


def defines(op, value):
    return f"@hookimpl\ndef opdock_operators(): return [constant({op!r}, {value})]"


def statuses(registry, name):
    return {each.distribution: each.status for each in registry.plugins() if each.name == name}


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@pytest.mark.parametrize("names", [{1: "same", 2: "same"}, {1: "alpha", 2: "beta"}])
def test_a_clash_ends_alike_in_any_order_and_names_both(install, order, names):
    for number in order:
        install(names[number], defines("contested", number), f"fake-{number}")
    registry = od.Registry()
    with pytest.warns(RuntimeWarning, match=r"fake-1.*fake-2") as caught:
        assert registry.ops.contested(X) == 1
    assert len(caught) == 1
    (loser,) = (each for each in registry.plugins() if each.distribution == "fake-2")
    assert loser.status == "shadowed"
    assert "fake-1" in loser.reason
    assert "fake-2" in loser.reason

    registry.unregister(names[1])
    assert registry.ops.contested(X) == 2


def test_registering_a_taken_name_raises_and_names_both(install, plugin):
    install("holder", defines("contested", 1))
    rival = Elementwise("contested", inputs=["x"], dtypes="float32", reference=np.negative)
    registry = od.Registry()
    for name in ("aaa", "zzz"):
        with pytest.raises(od.PluginError, match=name) as caught:
            registry.register(plugin([rival]), name)
        assert "fake-holder" in str(caught.value)
    with pytest.raises(od.PluginError, match="same name"):
        registry.register(plugin(), "HOLDER")
    assert registry.ops.contested(X) == 1


@pytest.mark.parametrize("name", ["sub", "zebra"])
def test_an_installed_plugin_shadows_a_bundled_one_until_it_is_uninstalled(install, name):
    folder = install(name, defines("sub", 7))
    registry = od.Registry()
    assert registry.ops.sub(X) == 7
    assert statuses(registry, "sub")["opdock"] == "shadowed"
    assert [kernel.name for kernel in registry.kernels("sub")] == [f"{name}.numpy"]

    shutil.rmtree(folder)
    assert od.Registry().ops.sub(X, 1) == 0.5


def test_the_bundled_copy_serves_if_its_shadow_is_broken(install):
    install("floor", "import no_such_module")
    registry = od.Registry()
    with pytest.warns(RuntimeWarning, match="fake-floor"):
        assert registry.ops.floor(X) == 1
    assert statuses(registry, "floor") == {"fake-floor": "failed", "opdock": "loaded"}


def test_a_bundled_plugin_that_loses_one_operator_keeps_the_others(install):
    install("mine", defines("bitwise_not", 7))
    registry = od.Registry()
    assert registry.ops.bitwise_not(X) == 7
    assert registry.which("bitwise_and", "uint8").plugin == "bitwise"


def test_a_shadowed_plugins_rules_go_with_it(install):
    install(
        "mine",
        """
        @hookimpl
        def opdock_operators():
            return Elementwise("sub", inputs=["x"], dtypes="qasymm8", reference=lambda x, **_: x)
        """,
    )
    info = od.TensorInfo((3,), "qasymm8", od.Quant(1))
    assert od.Registry().validate("sub", info, out=info)


@pytest.mark.parametrize("setting", ["noisy,floor", " NOISY  Floor "])
def test_a_disabled_plugin_is_never_imported(install, monkeypatch, setting):
    folder = install("noisy", "open(__file__ + '.imported', 'w').close()\n" + defines("loud", 1))
    monkeypatch.setenv("OPDOCK_DISABLE_PLUGINS", setting)
    registry = od.Registry()
    assert statuses(registry, "noisy") == {"fake-noisy": "disabled"}
    with pytest.raises(od.NoKernelError, match="OPDOCK_DISABLE_PLUGINS"):
        registry.ops.floor(X)
    assert not list(folder.glob("*.imported"))

    monkeypatch.delenv("OPDOCK_DISABLE_PLUGINS")
    assert od.Registry().ops.loud(X) == 1
    assert list(folder.glob("*.imported"))


def test_disabling_an_unknown_plugin_suggests_a_name(monkeypatch):
    monkeypatch.setenv("OPDOCK_DISABLE_PLUGINS", "bitwize")
    with pytest.warns(RuntimeWarning, match=r"OPDOCK_DISABLE_PLUGINS.*'bitwise'"):
        od.Registry().plugins()


def test_registries_are_apart():
    one, other = od.Registry(), od.Registry()
    one.unregister("floor")
    assert not hasattr(one.ops, "floor")
    assert other.ops.floor(X) == od.ops.floor(X) == 1
    with pytest.raises(od.PluginError, match="no plugin 'floor'"):
        one.unregister("floor")
