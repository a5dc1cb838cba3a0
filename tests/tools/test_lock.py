"""A lock: running exactly the plugins that were tested."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import opdock as od

X = np.float32([0.5])
FLOOR = """
@hookimpl
def opdock_kernels():
    return [numpy_kernel("floor", lambda x: x * 0 + 5, dtypes="float32"),
            numpy_kernel("ceil", np.ceil, dtypes="float32", priority=-50)]
"""
TAKES_ALL = f"""{FLOOR}
@hookimpl
def opdock_operators():
    return [constant("tanh", 7), constant("own", 1)]

@hookimpl
def opdock_numpy_functions():
    return {{np.exp: lambda x: x}}
"""


@pytest.fixture(autouse=True)
def default_registry_is_loaded_first():
    """Or it would keep the plugins that a test installs."""
    od.plugins()


@pytest.fixture
def lock(cli, tmp_path):
    def write():
        assert cli("lock", "-o", "opdock.lock").code == 0
        for name in [name for name in sys.modules if name.startswith("opdock_fake")]:
            del sys.modules[name]
        return tmp_path / "opdock.lock"

    return write


def test_the_format(cli, lock, install):
    install("guest", FLOOR)
    text = lock().read_text()
    assert cli("lock").out == text
    document = json.loads(text)
    assert [document[key] for key in ("format", "version", "opdock")] == [
        "opdock-lock",
        1,
        od.__version__,
    ]
    (guest,) = (each for each in document["plugins"] if each["name"] == "guest")
    assert guest.pop("digest").startswith("sha256:")
    assert guest == {"name": "guest", "distribution": "fake-guest", "version": "1.2"}
    assert len(document["plugins"]) == len(od.plugins()) + 1
    assert "avx" not in text and "baseline" not in text
    assert cli("lock", "--check", "opdock.lock").code == 0


@pytest.mark.parametrize("name", ["guest", "floor"])
def test_a_plugin_that_is_not_listed_is_never_imported(cli, lock, install, monkeypatch, name):
    path = lock()
    install(name, "raise SystemExit('imported')")
    monkeypatch.setenv("OPDOCK_LOCK", str(path))
    for registry in od.Registry(lock=path), od.Registry():
        assert registry.ops.floor(X) == 0
        (found,) = (each for each in registry.plugins() if each.distribution != "opdock")
        assert (found.status, found.reason) == ("disabled", f"the lock {path} does not list it.")
    outcome = cli("lock", "--check", path)
    assert (outcome.code, outcome.err) == (1, "")
    assert f"{name} (fake-{name}) is installed, but the lock does not list it" in outcome.out


def _append(pattern, text):
    def change(folder):
        with next(folder.glob(pattern)).open("a") as file:
            file.write(text)

    return change


def _upgrade(folder):
    (metadata,) = folder.glob("*/METADATA")
    metadata.write_text(metadata.read_text().replace("1.2", "1.3"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (shutil.rmtree, "is not installed"),
        (_upgrade, "is 1.3, but the lock has 1.2"),
        (_append("*.py", "raise SystemExit('imported')"), "has other files"),
        (_append("k.c", "/* */"), "has other files"),
        (_append("k.cl", "/* */"), "has other files"),
        (_append("inner.h", "/* */"), "has other files"),
        (lambda folder: next(folder.glob("*.py")).unlink(), "cannot be read"),
    ],
)
def test_a_listed_plugin_that_is_missing_or_different(cli, lock, install, change, words):
    folder = install("guest", FLOOR + "SOURCE = 'k.c'\n")
    for name, text in {"k.c": '#include "inner.h"', "k.cl": "", "inner.h": ""}.items():
        (folder / name).write_text(text)
    path = lock()
    (folder / "anothers.c").touch()
    assert od.Registry(lock=path).ops.floor(X) == 5
    del sys.modules["opdock_fake_guest"]
    change(folder)
    with pytest.raises(od.PluginError, match=rf"guest \(fake-guest\).*{words}"):
        od.Registry(lock=path)
    outcome = cli("lock", "--check", path)
    assert outcome.code == 1 and words in outcome.out
    assert "opdock_fake_guest" not in sys.modules


def test_a_package_counts_whole_but_for_what_depends_on_the_machine(
    cli, lock, install, announce, tmp_path
):
    code = next(install("first", FLOOR).glob("*.py")).read_text()
    package = tmp_path / "site" / "opdock_fake_space" / "tool"
    (package / "_prebuilt").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "plugin.py").write_text(code)
    announce(tmp_path / "site", "tool", "tool = opdock_fake_space.tool.plugin")
    path = lock()
    (package / "_prebuilt" / "k-aarch64.so").touch()
    assert cli("lock", "--check", path).code == 0
    (package / "table.bin").touch()
    assert "tool (tool) has other files" in cli("lock", "--check", path).out
    del sys.modules["opdock_fake_space"]


@pytest.mark.parametrize("changed", ["kernels/any.c", "sibling.py"])
def test_an_editable_module_counts_with_its_project(cli, lock, install, changed):
    folder = install("guest", FLOOR)
    (info,) = folder.glob("*.dist-info")
    (info / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
    for name in "kernels", "tests":
        (folder / name).mkdir()
    path = lock()
    (folder / "tests/test_more.py").touch()
    assert cli("lock", "--check", path).code == 0
    (folder / changed).touch()
    assert "guest (fake-guest) has other files" in cli("lock", "--check", path).out


def test_opdock_s_own_headers_count(lock, monkeypatch):
    path, read = lock(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda x: read(x) + b" " * (x.name == "exp.h"))
    with pytest.raises(od.PluginError, match="opdock has other files"):
        od.Registry(lock=path)


def test_a_listed_plugin_that_fails_or_is_disabled(cli, lock, install, monkeypatch):
    install(
        "guest",
        """
        import os
        assert not os.environ.get("BROKEN")

        @hookimpl
        def opdock_validate(call):
            assert call.shape != (1,)
        """,
    )
    path = lock()
    for variable in "BROKEN", "OPDOCK_DISABLE_PLUGINS":
        with monkeypatch.context() as patch:
            patch.setenv(variable, "guest")
            with pytest.raises(od.PluginError, match=r"guest\) (has failed|is disabled)"):
                od.Registry(lock=path)
            assert cli("lock", "--check", path).code == 1
    with pytest.raises(od.PluginError, match="opdock_validate failed"):
        od.Registry(lock=path).ops.floor(X)


def test_what_was_set_aside_stays_so(cli, lock, install):
    """A bundled plugin that has lost its operators keeps its claims, so it must be listed."""
    install("broken", "raise ImportError")
    names = [each.name for each in od.operators() if each.plugin == "floor"]
    install("guest", f"opdock_operators = hookimpl(lambda: [constant(x, 5) for x in {names}])")
    registry = od.Registry(lock=lock())
    assert cli("lock", "--check", "opdock.lock").code == 0
    assert registry.ops.floor(X) == 5
    assert registry.fuse(lambda x: np.floor(x), strict=True)(X) == 0


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "not a JSON file"),
        (lambda text: text[:-40], "not a JSON file"),
        (lambda text: "{}", "not in the opdock-lock format"),
        (lambda text: text.replace('"version": 1,', '"version": 2,'), "Upgrade opdock"),
        (lambda text: text.replace('"plugins"', '"plugin"'), 'under "plugins"'),
        (lambda text: text.replace('"digest"', '"sum"'), 'number 1 needs a text as "digest"'),
        (lambda text: text.replace('"opdock": ', '"core": '), 'needs a text as "opdock"'),
        (lambda text: text.replace('"opdock": "', '"opdock": "9'), "but the lock has 9"),
        (lambda text: text.replace("sha256:", "sha256:0", 1), "opdock has other files"),
        (lambda text: text.replace('"name": "sub"', '"name": "cast"'), "twice"),
        (None, "cannot read"),
    ],
)
def test_a_bad_lock_never_means_no_lock(cli, lock, monkeypatch, damage, words):
    path = lock()
    path.write_text(damage(path.read_text())) if damage else path.unlink()
    monkeypatch.setenv("OPDOCK_LOCK", str(path))
    registry = od.Registry()
    uses = registry.plugins, lambda: registry.ops.floor, lambda: registry.fuse(np.floor)(X)
    for use in *uses, lambda: od.Registry(lock=path):
        with pytest.raises(od.PluginError, match=words):
            use()
    outcome = cli("lock", "--check", path)
    assert outcome.code == 1 and words in outcome.out + outcome.err
    assert od.Registry(lock=lock()).plugins()  # the remedy works while the variable is set


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_as_windows_saves_it(lock, encoding):
    path = lock()
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert od.Registry(lock=path).plugins() == od.plugins()


def test_a_lock_that_cannot_be_written(cli):
    cli("lock", "-o", "absent/opdock.lock").refuses("cannot write absent/opdock.lock")
    cli("lock", "-o", ".").refuses("is not a file")


@pytest.mark.slow
def test_doctor_and_plugins_say_what_is_overridden(cli_process, install, tmp_path):
    folder = install("guest", TAKES_ALL)
    path = {
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "OCL_ICD_VENDORS": str(tmp_path),
    }
    plugins = {x["name"]: x["overrides"] for x in cli_process("plugins", "--json", **path).json()}
    assert plugins["guest"] == {"kernels": ["floor"], "operators": ["tanh"], "claims": ["np.exp"]}
    assert plugins["math"] == {"kernels": [], "operators": [], "claims": []}
    words = "kernels: floor; operators: tanh; claims: np.exp"
    assert words in cli_process("doctor", **path).out
    outcome = cli_process("doctor", OPDOCK_LOCK="absent.lock", **path)
    assert outcome.code == 1 and "cannot read absent.lock" in outcome.out
