"""Every Python block of the manual runs, a page at a time, as a reader would type it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import opdock as od
from opdock import plugin, testing

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=page_name)
def test_the_examples_run(page, tmp_path):
    # PyTorch is not in the `test` extra. tools/adapters/test_custom_op.py runs its example.
    code = "\n".join(x for x in blocks(page, "python") if not x.startswith("import torch\n"))
    if "opencl" in code and len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    for source in blocks(page, "c"):
        if named := re.match(r"/\* (\S+) \*/", source):
            (tmp_path / named[1]).write_text(source, "utf-8")
    (tmp_path / "page.py").write_text(code, "utf-8")
    command = [sys.executable, "-Werror::RuntimeWarning", "page.py"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=300)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_all_that_a_plugin_can_import():
    page = (ROOT / "docs/plugin-reference.md").read_text("utf-8")
    assert [name for name in plugin.__all__ if not re.search(rf"`@?{name}\b", page)] == []


@pytest.mark.parametrize("module", [od, testing])
def test_each_public_name_is_on_some_page(module):
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in module.__all__ if not re.search(rf"[`.@]{name}\b", text)] == []
