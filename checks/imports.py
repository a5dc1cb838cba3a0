"""Imports point one way, with no exceptions, and the core is small and names no back end.

Usage: python -m checks.imports [ROOT]
"""

from __future__ import annotations

import ast
import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from importlinter.cli import lint_imports

FOLDERS = ("core", "backends", "fusion", "tools")
BACKENDS, FUSION, TOOLS = AROUND = [f"_opdock_{each}" for each in FOLDERS[1:]]
FACADE = ["__main__", "_bundled", "_wiring", "ops", "plugin", "testing"]
# Each may import only those after it.
CORE = ["_api", "_plans", "_select", "_declare", "_values", "_base"]
PUBLIC = ("plugin", "testing")
MAX_CORE_LINES = 6000

_SOURCES = (".py", ".pyi", ".c", ".h", ".cl")
# As words of a name or of a text. NumPy is also the library, so only its bare name counts.
_BACK_END = re.compile(r"(?<![a-z])(native(?! byte)|opencl)(?![a-z])|^numpy$", re.IGNORECASE)


def _inside(names: Iterable[str]) -> list[str]:
    return [f"opdock.{name}" for name in names]


def _forbidden(importers: list[str], imported: list[str]) -> dict[str, Any]:
    return {
        "type": "forbidden",
        "source_modules": importers,
        "forbidden_modules": imported,
        "allow_indirect_imports": True,
    }


def contracts(plugins: list[str]) -> dict[str, dict[str, Any]]:
    facade = _inside(FACADE)
    return {
        "The core's imports point one way": {
            "type": "layers",
            "containers": ["opdock"],
            "layers": [" | ".join(FACADE), *CORE],
            "exhaustive": True,
        },
        "Only the facade imports the layers around the core": _forbidden(_inside(CORE), AROUND),
        "Back ends import only the core": _forbidden([BACKENDS], [FUSION, TOOLS, *facade]),
        "Fusion imports only the core": _forbidden([FUSION], [BACKENDS, TOOLS, *facade]),
        "Tools do not import the facade": _forbidden([TOOLS], facade),
        "No module takes names from the facade": {
            "type": "protected",
            "protected_modules": ["opdock"],
            "allowed_importers": [*AROUND, *plugins, *(f"{name}.**" for name in plugins)],
            "as_packages": False,
        },
        "No circles within a layer": {"type": "acyclic_siblings", "ancestors": ["opdock", *AROUND]},
        "Plugins use the public API alone": _forbidden(
            plugins, [*_inside(name for name in (*FACADE, *CORE) if name not in PUBLIC), *AROUND]
        ),
        "Plugins do not import one another": {"type": "independence", "modules": plugins},
    }


def back_ends_named(root: Path) -> Iterator[str]:
    """In the core's names and texts. Docstrings may describe the public declarations with them."""
    for path in sorted(
        path for name in CORE for path in (root / "core/opdock" / name).rglob("*.py")
    ):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant)
            words = [each for _, each in ast.iter_fields(node) if isinstance(each, str)]
            for word in words if node not in docstrings else ():
                if _BACK_END.search(word) and (is_text or word != "numpy"):
                    yield f"{path.relative_to(root)}:{getattr(node, 'lineno', 0)}: {word!r}"


def lines_of_core(root: Path) -> int:
    sources = (path for path in (root / "core").rglob("*") if path.suffix in _SOURCES)
    return sum(path.read_bytes().count(b"\n") for path in sources)


def check(root: Path) -> int:
    folders = sorted(path.parent for path in root.glob("plugins/*/opdock_*/__init__.py"))
    plugins = [folder.name for folder in folders]
    sys.path[:0] = [
        *(str(root / each) for each in FOLDERS),
        *(str(folder.parent) for folder in folders),
    ]
    lines = ["[tool.importlinter]", f"root_packages = {json.dumps(['opdock', *AROUND, *plugins])}"]
    for name, options in contracts(plugins).items():
        lines.append("[[tool.importlinter.contracts]]")
        lines += [f"{key} = {json.dumps(each)}" for key, each in {"name": name, **options}.items()]
    with tempfile.TemporaryDirectory() as folder:
        configuration = Path(folder, "imports.toml")
        configuration.write_text("\n".join(lines), encoding="utf-8")
        status = lint_imports(str(configuration), no_cache=True)
    named, size = list(back_ends_named(root)), lines_of_core(root)
    too_large = size > MAX_CORE_LINES
    print(*named, f"The core names no back end {'BROKEN' if named else 'KEPT'}", sep="\n")
    print(f"The core has {size:,} lines: its budget {'BROKEN' if too_large else 'KEPT'}")
    return status or bool(named) or too_large


if __name__ == "__main__":
    sys.exit(check(Path(*sys.argv[1:]).resolve()))
