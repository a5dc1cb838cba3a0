import pytest
from checks.release import releases


@pytest.fixture(scope="session", params=releases.RELEASES)
def release(request):
    built = releases.build(request.param)
    imported = built.python.run(
        "-c", "import _opdock_backends.native._runtime as r; print(r.__file__)"
    )
    assert imported.startswith(str(built.site))
    return built


@pytest.fixture(scope="session")
def current():
    """Runs the opdock of this tree."""
    return releases.Python()


@pytest.fixture(scope="session")
def prebuilt_plugin(release, tmp_path_factory):
    """The folder in which plugin/ is installed, as the release prebuilt it."""
    return releases.prebuilt_plugin(release, tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def no_compiler(tmp_path):
    """Variables for `Python.having` that leave nothing to compile with, and nothing compiled."""
    return {"PATH": tmp_path / "empty", "CC": "", "OPDOCK_CACHE_DIR": tmp_path / "cache"}
