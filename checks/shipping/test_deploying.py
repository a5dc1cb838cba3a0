"""The commands of the page on deploying, from a test machine to a container with no compiler."""

import json
import re
import shutil
import sys

from checks import staging
from checks.shipping.conftest import Environment

PAGE = (staging.ROOT / "docs/deploying.md").read_text("utf-8")


def blocks(heading, language):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n## ")[0]
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S))


def test_what_was_tested_runs_compiled_with_no_compiler(installed, dist, tmp_path):
    (wheel,), shell = dist.glob("*.whl"), shutil.which("sh")
    (tmp_path / "app.py").write_text(blocks("Deploying", "python"))
    try:
        commands = blocks("On the test machine", "sh")
        installed.run(shell, "-ec", commands, cwd=tmp_path, WHEEL=str(wheel))
    finally:
        installed.run("pip", "uninstall", "--yes", "opdock-glow")

    theirs = json.loads((tmp_path / "release/opdock.lock").read_text())
    ours = json.loads(staging.run(sys.executable, "-m", "opdock", "lock"))
    theirs["plugins"] = [each for each in theirs["plugins"] if each["name"] != "glow"]
    assert ours == theirs  # a checkout and its wheel have one lock

    container = Environment(tmp_path / "container")
    shutil.copytree(tmp_path / "release", container.folder / "release")
    container.variables.pop("OCL_ICD_VENDORS", None)
    commands = blocks("In the container", "sh")
    output = container.run(shell, "-ec", commands, compiler=False, PIP_NO_COMPILE="0")
    assert "compiled: True" in output and "no micro-kernel in use needs to be built" in output
    assert re.search(r"3 +np\.median +handed over +app\.py:8", output)
    assert re.search(r"3 +sqrt +float32 +arithmetic\.(?!numpy)", output)
