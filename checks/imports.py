"""Imports point one way, with no exceptions.

Usage: python -m checks.imports [ROOT]
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from importlinter.cli import lint_imports

# Each may import only those after it; those that share a line may not import one another.
LAYERS = [
    "__main__",
    "_tools",
    "testing",
    "ops | plugin | _adapters | _bundled",
    "_api",
    "_fusion",
    "_plans",
    "_select",
    "_backends",
    "_declare",
    "_values",
    "_base",
    "_runtime",
]
PUBLIC = ("plugin", "testing")


def contracts(plugins: list[str]) -> dict[str, dict[str, Any]]:
    names = [name for layer in LAYERS for name in layer.split(" | ")]
    return {
        "Imports point one way": {
            "type": "layers",
            "containers": ["opdock"],
            "layers": LAYERS,
            "exhaustive": True,
        },
        "No layer imports the package above it": {
            "type": "protected",
            "protected_modules": ["opdock"],
            "allowed_importers": [*plugins, *(f"{name}.**" for name in plugins)],
            "as_packages": False,
        },
        "No circles within a layer": {"type": "acyclic_siblings", "ancestors": ["opdock"]},
        "Plugins use the public API alone": {
            "type": "forbidden",
            "source_modules": plugins,
            "forbidden_modules": [
                *(f"opdock.{name}" for name in names if name not in PUBLIC),
                "opdock.testing.*",
            ],
            "allow_indirect_imports": True,
        },
        "Plugins do not import one another": {"type": "independence", "modules": plugins},
    }


def check(root: Path) -> int:
    folders = sorted(path.parent for path in root.glob("plugins/*/opdock_*/__init__.py"))
    plugins = [folder.name for folder in folders]
    sys.path[:0] = [str(root / "core"), *(str(folder.parent) for folder in folders)]
    lines = ["[tool.importlinter]", f"root_packages = {json.dumps(['opdock', *plugins])}"]
    for name, options in contracts(plugins).items():
        lines.append("[[tool.importlinter.contracts]]")
        lines += [f"{key} = {json.dumps(each)}" for key, each in {"name": name, **options}.items()]
    with tempfile.TemporaryDirectory() as folder:
        configuration = Path(folder, "imports.toml")
        configuration.write_text("\n".join(lines), encoding="utf-8")
        return lint_imports(str(configuration), no_cache=True)


if __name__ == "__main__":
    sys.exit(check(Path(*sys.argv[1:]).resolve()))
