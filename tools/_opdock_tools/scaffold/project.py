"""Choosing templates, filling them in, and writing the project whole or not at all."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from string import Template

from opdock._api import registry
from opdock._base.errors import ValidationError, suggest
from opdock._declare.elementwise import Elementwise
from opdock._declare.operator import Operator
from .copying import copy_of
from .names import check_free

TEMPLATES = Path(__file__).parent / "templates"
KINDS = ("elementwise", "reduction", "stencil", "fused")

# Where each template goes. A project takes it from the first of its folders that has one, if any.
_DESTINATIONS = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "opdock_{name}/__init__.py",
    "kernel.c": "opdock_{name}/{name}.c",
    "kernel.cl": "opdock_{name}/{name}.cl",
    "tests.py": "tests/test_{name}.py",
}
_RUN = '''\
def run(launcher, *operands):
    """Launches the kernels of {}.cl. It gets {}, and {}."""
    raise NotImplementedError("call launcher.launch(KERNEL, GROUPS, *ARGUMENTS) here")


'''


def _describe(name: str, operator: Operator) -> dict[str, str]:
    """What the templates of an extension know of its operator."""
    inputs = [operand.name for operand in operator.inputs]
    # Input names such as `signed` or `local` are fine in Python, but not in C or OpenCL.
    in_c = [each if len(each) == 1 else f"{each}_value" for each in inputs]
    attributes = [f"{attribute.name}=..." for attribute in operator.attributes]
    output = "out, which it fills" if operator.infer else "no out: it returns the result"
    launches = not isinstance(operator, Elementwise)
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
        "run_function": _RUN.format(name, ", ".join(inputs), output) * launches,
        "run_option": ", run=run" * launches,
    }


def _render(name: str, kind: str, extended: Operator | None) -> dict[str, str]:
    fields, start, files = {"name": name}, [kind], {}
    if extended:
        fields |= _describe(name, extended)
        if not isinstance(extended, Elementwise):
            start = ["general_stub", "extension"]
        elif copy := copy_of(registry.default, extended, fields["dtype"], name):
            start, fields = ["copied", "extension"], fields | copy.fields
            files = {f"opdock_{name}/{file}": text for file, text in copy.files.items()}
        else:
            start = ["elementwise_stub", "extension"]
    for template, destination in _DESTINATIONS.items():
        paths = (TEMPLATES / folder / f"{template}.in" for folder in [*start, "project"])
        if path := next(filter(Path.exists, paths), None):
            text = path.read_text(encoding="utf-8")
            files[destination.format(name=name)] = Template(text).substitute(fields)
    return files


def write_project(
    name: str, folder: Path, extends: str | None = None, kind: str | None = None
) -> Path:
    """Write `folder`/opdock-`name`, with a new operator of a `kind`, or kernels for `extends`."""
    if kind is not None and extends is not None:
        raise ValidationError("--kind is for a new operator, and --extends is not. Leave one out.")
    if kind is not None and kind not in KINDS:
        raise ValidationError(f"there is no kind {kind!r}. {suggest(kind, KINDS)}")
    check_free(name, registry.default)
    extended = None if extends is None else registry.default._planner.catalog.operator(extends)
    files, folder = _render(name, kind or KINDS[0], extended), Path(os.path.expanduser(folder))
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
