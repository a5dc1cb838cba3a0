"""Names, signatures, kernels, flags and JSON fields: all may grow, and none may go."""

import json

import pytest
from checks.release.surface import breaks, signature_of

QUERIES = [
    "devices",
    "plugins",
    "operators",
    "kernels floor",
    "which floor --dtype F32",
    "explain floor --dtype F32",
    "bench floor --dtype F32 --size 1K",
    "doctor",
]

PLANTED = """
import runpy
import opdock as od
from _opdock_tools.cli import app

od.__all__.remove("which")
del od.Tensor.dequantize
od.Window.split = lambda self, pieces: None
od.unregister("floor")
app.registered_commands.pop()
od.explain = lambda *_, explain=od.explain: explain("sub", "float32")
runpy.run_path("surface.py", run_name="__main__")
"""


@pytest.fixture(scope="session")
def offered(release):
    return json.loads(release.python.run("surface.py"))


def test_all_that_was_offered_is_still_there(offered, current):
    assert "--profile" in offered["the command opdock which"]["has"]
    assert list(breaks(offered, json.loads(current.run("surface.py")))) == []


def test_planted_breaks_are_found(offered, release):
    found = "\n".join(breaks(offered, json.loads(release.python.run("-c", PLANTED))))
    assert "opdock.which is gone" in found
    assert "opdock.Tensor.dequantize is gone" in found
    assert "opdock.Window.split now requires pieces" in found
    assert "opdock.ops.floor is gone" in found
    assert "the kernel floor.opencl of floor is gone" in found
    assert "the command opdock tune is gone" in found


@pytest.mark.parametrize(
    ("later", "fault"),
    [
        (lambda a, b=1, *, c=None: 0, None),
        (lambda a, b=1, d=2, *, e=3, c=None, **more: 0, None),
        (lambda a=0, b=1, c=None: 0, None),
        (lambda a, b=1: 0, "lost the parameter c"),
        (lambda a, d=2, b=1, *, c=None: 0, "no longer takes b in place 1"),
        (lambda a, *, b=1, c=None: 0, "no longer takes b in place 1"),
        (lambda a, /, b=1, *, c=None: 0, "no longer takes a by name"),
        (lambda a, b, *, c=None: 0, "now requires b"),
        (lambda a, b=1, *, c=None, d: 0, "now requires d"),
        (lambda a, b=2, *, c=None: 0, "changed the default of b from 1 to 2"),
    ],
)
def test_a_signature_may_only_gain_optional_things(later, fault):
    old, new = ({"f": signature_of(each)} for each in (lambda a, b=1, *, c=None: 0, later))
    assert list(breaks(old, new)) == ([f"f {fault}"] if fault else [])


def fields(value, path=""):
    """Each field's path, with the type of its value."""
    if isinstance(value, dict):
        return {each for name, item in value.items() for each in fields(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {(path, "list"), *(each for item in value for each in fields(item, f"{path}[]"))}
    return {(path, "present")} | (set() if value is None else {(path, type(value).__name__)})


def answer(python, query):
    # These two would compile every plugin, or every ISA level.
    if query == "doctor":
        plugins = json.loads(python.run("-m", "opdock", "plugins", "--json"))
        others = ",".join(each["name"] for each in plugins if each["name"] != "floor")
        python = python.having(OPDOCK_DISABLE_PLUGINS=others)
    elif query.startswith("bench"):
        python = python.having(OPDOCK_DISABLE_ISA="sse4,neon")
    return json.loads(python.run("-m", "opdock", *query.split(), "--json"))


@pytest.mark.parametrize("query", QUERIES)
def test_json_keeps_its_fields(release, current, query):
    old, new = (fields(answer(python, query)) for python in (release.python, current))
    assert len(old) > 4
    assert old - new == set()
