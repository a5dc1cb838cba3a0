"""An elementwise operator's own C and OpenCL, as the start of a plugin that extends it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from _opdock_backends import sources
from _opdock_backends.native.kernels import MicroKernel
from _opdock_backends.native.library import with_local_headers
from _opdock_backends.opencl.kernels import Source
from opdock._api.registry import Registry
from opdock._base.errors import Error
from opdock._declare.call import Call
from opdock._declare.kernel import Kernel, Requires
from opdock._declare.operator import Operator
from opdock._plans.operands import bind_call


@attrs.frozen
class Copy:
    fields: dict[str, str]
    """For the templates."""
    files: dict[str, str]
    """By their names in the package."""


def _calls(registry: Registry, operator: Operator, dtype: str) -> Iterator[Call]:
    """The typical call in several shapes, and with each input as a scalar."""
    for shape in [(67,), (1024, 1024)]:
        sample = next(operator.sample_calls(dtype, shape))
        for scalar in range(-1, len(sample.inputs)):
            infos = [
                type(info)((), info.dtype, info.quant) if place == scalar else info
                for place, info in enumerate(sample._described(dtype))
            ]
            bound = bind_call(operator, tuple(infos), sample.attributes)
            yield registry._engine(operator.name, bound)[0].call


def _macro(text: str) -> int | float | str:
    """The reverse of `sources.define_lines`."""
    return text if text.isidentifier() else float.fromhex(text) if "x" in text else int(text)


def _literal(value: Any) -> str:
    """Raises ValueError or SyntaxError for a value that has none."""
    ast.literal_eval(text := repr(value))
    return text


def _options(kernel: Kernel, operator: Operator, call: Call) -> str | None:
    """The arguments that declare the kernel again for this call. None if no literals can."""
    source = kernel._implementation
    if not kernel.exact or kernel._requires != Requires():
        return None
    if kernel._declines and kernel._declines(call):
        return None
    if isinstance(source, MicroKernel) and source.level.name == "baseline":
        lines, options = source.defines, {"libraries": source.linked}
    elif isinstance(source, Source) and not source.run:
        lines, options = source.configure(operator, call)[1], {}
    else:
        return None
    macros = {name: _macro(text) for _, name, text in map(str.split, lines.splitlines())}
    given = {"defines": macros, **options, "divides": getattr(source, "divides", False)}
    words = [f"{name}={_literal(value)}," for name, value in given.items() if value]
    params = [
        f"    {name!r}: lambda call: {_literal(np.asarray(function(call)).item())},"
        for name, function in source.params.items()
    ]
    words += ["params={", *params, "},"] if params else []
    return "".join(f"        {line}\n" for line in words)


def _files(c: Path, opencl: Path, name: str) -> dict[str, str] | None:
    c, opencl = c.resolve(), opencl.resolve()
    paths = dict.fromkeys([*with_local_headers(c), *with_local_headers(opencl)])
    names = {path.name: path.name for path in paths}
    names |= {opencl.name: f"{name}.cl", c.name: f"{name}.c"}
    packaged = all(x.parent == c.parent and x.suffix in (".c", ".h", ".cl") for x in paths)
    if not packaged or len(set(names.values())) < len(names):
        return None
    files = {f"{name}.cl": f'#include "{name}.c"\n'}
    for path in paths:
        files[names[path.name]] = sources.LOCAL_INCLUDE.sub(
            lambda match: f'#include "{names.get(match[1], match[1])}"', sources.read(path)
        )
    return files


def copy_of(registry: Registry, operator: Operator, dtype: str, name: str) -> Copy | None:
    """None if the operator has no such pair of sources, or their options depend on shapes."""
    found: dict[str, tuple[Any, str]] = {}
    try:
        calls = list(_calls(registry, operator, dtype))
        attributes = _literal(dict(calls[0].attributes))
        for kernel in registry.kernels(operator.name):
            if kernel.plugin == operator.plugin and dtype in kernel.dtypes:
                first, *others = {_options(kernel, operator, call) for call in calls}
                if first is not None and not others:
                    found.setdefault(kernel.backend, (kernel._implementation, first))
    except (Error, ValueError, SyntaxError, AttributeError, RuntimeError):
        return None  # its samples or its attributes are of a kind that cannot be written down
    if found.keys() != {"native", "opencl"}:
        return None
    (c, c_options), (opencl, opencl_options) = found["native"], found["opencl"]
    files = _files(c.source, opencl.path, name)
    fields = {"c_options": c_options, "opencl_options": opencl_options, "origin": operator.plugin}
    return Copy(fields | {"attributes": attributes}, files) if files else None
