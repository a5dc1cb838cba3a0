"""Prints what the importable opdock offers, as JSON. `breaks` compares two such descriptions.

Each entry has "parameters", which may gain optional ones; "has", a set that may grow; or "is", a
value that stays.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import io
import json
import re
import runpy
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import opdock as od

Entry = dict[str, Any]
Entries = Iterator[tuple[str, Entry]]

_MODULES = ("opdock", "opdock.plugin", "opdock.testing")
# Programs get these from opdock and never make them, so their constructors are private.
_HANDED_OUT = {
    *("Call", "DeviceArray", "Explanation", "Kernel", "Launcher"),
    *("Outcome", "Plan", "Report", "Run", "Status"),
}
_PROTOCOLS = {
    *("__array__", "__bool__", "__call__", "__contains__", "__getitem__", "__iter__", "__len__"),
    *("__dlpack__", "__enter__", "__setitem__"),
}
_MAY_GROW = {"LAYOUTS"}
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")
_OPAQUE = "..."


def _default(parameter: inspect.Parameter) -> str | None:
    if parameter.default is parameter.empty:
        return None
    plain = isinstance(parameter.default, str | int | float | tuple | None)
    return repr(parameter.default) if plain else _OPAQUE


def signature_of(function: Any) -> Entry:
    parameters = inspect.signature(function).parameters.values()
    return {"parameters": [[each.name, each.kind.name, _default(each)] for each in parameters]}


def _assigned_to_self(kind: type) -> Iterator[str]:
    for base in kind.__mro__:
        with contextlib.suppress(OSError, TypeError):  # built in, or made by a function
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        yield name


def _members(path: str, kind: type) -> Entries:
    for name in {*dir(kind), *_assigned_to_self(kind)}:
        if not name.startswith("_") or name in _PROTOCOLS:
            member = getattr(kind, name, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            yield f"{path}.{name}", signature_of(member) if is_method and name[0] != "_" else {}


def _public_names() -> Entries:
    for module in map(importlib.import_module, _MODULES):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                bases = [each.__name__ for each in value.__mro__]
                yield path, {"has": bases} if issubclass(value, Exception) else {}
                if name not in _HANDED_OUT and inspect.isfunction(value.__init__):
                    yield f"{path}()", signature_of(value)
                yield from _members(path, value)
            elif isinstance(value, tuple):
                yield path, {"has" if name in _MAY_GROW else "is": list(value)}
            else:
                yield path, signature_of(value) if inspect.isroutine(value) else {}


def _results() -> Entries:
    """The classes that no module exports, but whose objects public functions return."""
    x = np.zeros(1, "float32")
    for path, result in {
        "plugins()[0]": od.plugins()[0],
        "explain().verdicts[0]": od.explain("floor", "float32").verdicts[0],
        "ops.minmax_location()": od.ops.minmax_location(x, kernel="minmax.numpy"),
    }.items():
        yield from _members(f"opdock.{path}", type(result))


def _operators() -> Entries:
    for operator in od.operators():
        entry: Entry = {"has": list(operator.dtypes), "is": operator.plugin}
        yield f"opdock.ops.{operator.name}", entry | signature_of(getattr(od.ops, operator.name))
    for kernel in od.kernels():
        entry = {"has": list(kernel.dtypes), "is": [kernel.backend, kernel.isa, kernel.exact]}
        yield f"the kernel {kernel.name} of {kernel.op}", entry


def _help(*command: str) -> str:
    sys.argv = ["opdock", *command, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        runpy.run_module("opdock", run_name="__main__")
    return text.getvalue()


def _commands() -> Entries:
    names = re.findall(r"^  (\w+)", _help().partition("Commands:")[2], re.M)
    for command in [[], *([name] for name in names)]:
        options = re.findall(r"^  (-\S+(?: \S+)*)", _help(*command), re.M)
        flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(options))
        yield " ".join(["the command opdock", *command]), {"has": flags}


def _parameter_breaks(old: list[list[Any]], new: list[list[Any]]) -> Iterator[str]:
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    kept = set()
    for place, (name, kind, default) in enumerate(old):
        if kind in _VARIADIC:
            if kind not in (each[1] for each in new):
                yield f"no longer takes any number of {name}"
            continue
        if kind == "POSITIONAL_ONLY" and place < len(new):
            name = new[place][0]  # no caller knows its name
        if name not in by_name:
            yield f"lost the parameter {name}"
            continue
        kept.add(name)
        new_place, new_kind, new_default = by_name[name]
        if kind in _POSITIONAL and (new_kind not in _POSITIONAL or new_place != place):
            yield f"no longer takes {name} in place {place}"
        elif kind != "POSITIONAL_ONLY" and new_kind in ("POSITIONAL_ONLY", *_VARIADIC):
            yield f"no longer takes {name} by name"
        if default is not None and new_default is None:
            yield f"now requires {name}"
        elif default not in (None, _OPAQUE, new_default):
            yield f"changed the default of {name} from {default} to {new_default}"
    for name, kind, default in new:
        if name not in kept and kind not in _VARIADIC and default is None:
            yield f"now requires {name}"


def breaks(old: Mapping[str, Entry], new: Mapping[str, Entry]) -> Iterator[str]:
    for path, before in sorted(old.items()):
        if (after := new.get(path)) is None:
            yield f"{path} is gone"
            continue
        if before.get("is") != after.get("is"):
            yield f"{path} was {before.get('is')}, and is {after.get('is')}"
        if lost := sorted({*before.get("has", ())} - {*after.get("has", ())}):
            yield f"{path} lost {', '.join(lost)}"
        if "parameters" in before and "parameters" not in after:
            yield f"{path} is no longer a function"
        elif "parameters" in before:
            faults = _parameter_breaks(before["parameters"], after["parameters"])
            yield from (f"{path} {fault}" for fault in faults)


if __name__ == "__main__":
    print(json.dumps(dict([*_public_names(), *_results(), *_operators(), *_commands()])))
