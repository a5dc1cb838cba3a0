"""The tutorial's blocks, as a reader would save and run them."""

import re
import subprocess
import sys
from pathlib import Path

from opdock import plugin

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial_runs(tmp_path):
    page = (DOCS / "writing-a-plugin.md").read_text(encoding="utf-8")
    script = tmp_path / "tutorial.py"
    script.write_text("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), "utf-8")
    for block in re.findall(r"^```c\n(.*?)^```", page, re.M | re.S):
        (tmp_path / re.match(r"/\* (\S+) \*/", block)[1]).write_text(block, "utf-8")
    assert "assert" in script.read_text("utf-8")
    subprocess.run([sys.executable, "-Werror::RuntimeWarning", script], check=True, timeout=300)


def test_the_reference_names_all_that_a_plugin_can_import():
    page = (DOCS / "plugin-reference.md").read_text(encoding="utf-8")
    assert [name for name in plugin.__all__ if not re.search(rf"`@?{name}\b", page)] == []
