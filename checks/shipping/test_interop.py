"""The installed wheel among the libraries whose arrays it takes or refuses."""

import re

TESTS = ("tests/adapters", "tests/core/test_advice.py", "tests/fusion/test_calls.py")


def test_no_library_is_missing_and_all_pass(installed, dist, tree):
    (wheel,) = dist.glob("*.whl")
    installed.run("pip", "install", "--no-compile", f"{wheel}[interop]")
    options = ("-q", "-rs", "-pno:cacheprovider", "-m", "not slow")
    report = installed.run("pytest", *options, *TESTS, cwd=tree, PYTHONDONTWRITEBYTECODE="1")
    print(report)
    assert " passed" in report
    assert not re.findall(r"could not import.*", report)
