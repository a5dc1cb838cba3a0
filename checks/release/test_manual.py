"""The Python examples of a release's manual run on this tree, a page at a time."""

import re
from concurrent.futures import ThreadPoolExecutor


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_examples_still_run(release, current, tmp_path):
    def run(page):
        folder = tmp_path / page.relative_to(release.tree)
        folder.mkdir(parents=True)
        for source in blocks(page, "c"):
            if named := re.match(r"/\* (\S+) \*/", source):
                (folder / named[1]).write_text(source, "utf-8")
        (folder / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
        current.run("-Werror::RuntimeWarning", folder / "page.py", cwd=folder)

    pages = [page for page in sorted(release.tree.rglob("*.md")) if blocks(page, "python")]
    pages = [page for page in pages if "examples" not in page.relative_to(release.tree).parts]
    assert release.tree / "README.md" in pages
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, pages))
