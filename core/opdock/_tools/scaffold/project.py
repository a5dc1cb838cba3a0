"""Choosing templates, filling them in, and writing the project whole or not at all."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from string import Template

from ..._api import registry
from ..._base.errors import ValidationError
from ..._declare.elementwise import Elementwise
from ..._declare.operator import Operator
from .names import check_free

TEMPLATES = Path(__file__).parent / "templates"

# Where each template goes. A project takes it from the first of its folders that has one.
_DESTINATIONS = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "opdock_{name}/__init__.py",
    "kernel.c": "opdock_{name}/{name}.c",
    "kernel.cl": "opdock_{name}/{name}.cl",
    "tests.py": "tests/test_{name}.py",
}


def _describe(operator: Operator) -> dict[str, str]:
    """What the templates of an extension know of its operator."""
    inputs = [operand.name for operand in operator.inputs]
    # Input names such as `signed` or `local` are fine in Python, but not in C or OpenCL.
    in_c = [name if len(name) == 1 else f"{name}_value" for name in inputs]
    attributes = [f"{attribute.name}=..." for attribute in operator.attributes]
    return {
        "op": operator.name,
        "dtype": "float32" if "float32" in operator.dtypes else operator.dtypes[0],
        "priority": str(max(0, registry.default.kernels(operator.name)[0].priority) + 10),
        "dtypes": ", ".join(operator.dtypes),
        "inputs": ", ".join(inputs),
        "signature": ", ".join(inputs + attributes),
        "c_inputs": ", ".join(in_c),
        "c_first": in_c[0],
        "c_output": "Write the result to call->out."
        if operator.infer
        else "Give each value of the result with od_result.",
        "run_output": "out, which it fills" if operator.infer else "no out: it returns the result",
    }


def _render(name: str, extended: Operator | None) -> dict[str, str]:
    fields, folders = {"name": name}, ["operator", "project"]
    if extended:
        fields |= _describe(extended)
        shape = "elementwise" if isinstance(extended, Elementwise) else "general"
        folders = [shape, "extension", "project"]
    files = {}
    for template, destination in _DESTINATIONS.items():
        paths = (TEMPLATES / folder / f"{template}.in" for folder in folders)
        text = next(path for path in paths if path.exists()).read_text(encoding="utf-8")
        files[destination.format(name=name)] = Template(text).substitute(fields)
    return files


def write_project(name: str, folder: Path, extends: str | None = None) -> Path:
    """Write `folder`/opdock-`name`, with a new operator or with a kernel for `extends`."""
    check_free(name, registry.default)
    extended = None if extends is None else registry.default._planner.catalog.operator(extends)
    files, folder = _render(name, extended), Path(os.path.expanduser(folder))
    project = folder / f"opdock-{name}"
    if os.path.lexists(project):
        raise ValidationError(
            f"{project} exists already. Move it, or choose another name or --dir."
        )
    if folder.exists() and not folder.is_dir():
        raise ValidationError(f"{folder} is not a folder. Choose another --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".opdock-", dir=folder) as staging:
        draft = Path(staging, project.name)
        for relative, text in files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            (draft / relative).write_text(text, encoding="utf-8")
        draft.rename(project)  # fails if files have appeared there meanwhile
    return project
