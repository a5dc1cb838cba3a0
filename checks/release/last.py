"""The last release, or any other commit, built from the history."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

from .. import staging

COMMIT = "c2cf356"


def build(commit: str = COMMIT) -> Path:
    """A folder under build/ with the commit's `tree`, and a `site` in which it is installed as by
    its wheel, but with no micro-kernel built."""
    status, whole = staging.attempt("git", "rev-parse", "--verify", f"{commit}^{{commit}}")
    if status:
        sys.exit(
            f"this checkout has no commit {commit}. A shallow clone needs git fetch --unshallow."
        )
    kept = staging.workspace("release") / f"{whole[:12]}-{sys.implementation.cache_tag}"
    if not kept.exists():
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            archive, folder = Path(scratch, "tree.zip"), Path(scratch, "built")
            staging.run("git", "archive", "--output", archive, whole.strip())
            shutil.unpack_archive(archive, folder / "tree")
            steps = [("build_py", "-d"), ("build_ext", "-b"), ("egg_info", "-e")]
            words = (word for step in steps for word in (*step, "../site"))
            staging.run("env", "-C", folder / "tree", sys.executable, "setup.py", *words)
            folder.rename(kept)
    return kept
