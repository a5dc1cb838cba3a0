"""A library prebuilt against other headers may give other bits, so it is the last resort."""

import json
import sys

import pytest

pytestmark = pytest.mark.slow

NO_COMPILER = {"PATH": "nowhere", "CC": ""}


@pytest.fixture
def prebuilt(start, sources):
    command = sys.executable, "-m", "_opdock_tools.prebuild", sources, "offset=offset"
    start(*command).wait()
    (library,) = (sources / "_prebuilt").iterdir()
    return library


@pytest.fixture(params=[".0123abcd.so", ".so"], ids=["other headers", "unknown headers"])
def outdated(prebuilt, request):
    return prebuilt.rename(prebuilt.with_name(prebuilt.name.partition(".")[0] + request.param))


def use(child):
    """Whether it compiled, and what it loaded."""
    report = child.report()
    assert (report["added"], report["backend"], report["warnings"]) == (1, "native", [])
    return report["built"], *report["loaded"]


def test_one_for_these_headers_is_used_as_it_is(offset, prebuilt):
    assert use(offset()) == (False, str(prebuilt))


def test_an_outdated_one_is_rebuilt_once(offset, outdated, cache):
    built, loaded = use(offset())
    assert built
    assert loaded.startswith(str(cache))
    assert use(offset()) == use(offset(**NO_COMPILER)) == (False, loaded)


@pytest.mark.parametrize("variables", [NO_COMPILER, {"CC": "false"}, {"CC": "cc -Dod_row=+"}])
def test_it_serves_where_it_cannot_be_rebuilt(offset, outdated, variables):
    assert use(offset(**variables)) == (False, str(outdated))


DOCTOR = """
import offset, opdock as od
from _opdock_tools.cli import main
od.register(offset, "offset")
main()
"""


def test_the_doctor_tells_of_it(start, sources, cache, outdated):
    variables = {"PYTHONPATH": sources, "OPDOCK_CACHE_DIR": cache, **NO_COMPILER}
    child = start(sys.executable, "-c", DOCTOR, "doctor", "--json", **variables)
    findings = json.loads(child.process.communicate()[0])
    (own,) = (each for each in findings if each["name"] == "plugin offset")
    assert own["status"] == "note"
    assert "prebuilt for another opdock" in own["detail"]
