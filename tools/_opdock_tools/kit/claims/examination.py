"""Putting one claim through its calls, up to the first failure."""

from __future__ import annotations

import contextlib
import pkgutil
import textwrap
import warnings
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from _opdock_backends.native.loops import tiers
from _opdock_fusion.refusals import name_of
from opdock._api.registry import Registry
from opdock._base.errors import ValidationError, describe_exception
from opdock._base.trees import find_within, map_within
from opdock._declare.operator import as_dtypes
from opdock._declare.tolerance import Tolerances
from opdock._select.catalog import imported
from opdock._values.dtypes import FLOATS, INTEGERS, DTypeLike
from ..compare import difference
from ..reproducer import literal
from .agreement import Judge
from .calls import Arrays, Call, calls_of

_TYPES = (*reversed(FLOATS), *INTEGERS, "bool")


@attrs.frozen
class ClaimOutcome:
    """What the kit found for one claim.

    `status` is "passed", "failed" or "unchecked": then `message` says why no call reached it.
    """

    plugin: str
    function: str
    status: str
    message: str = ""
    reproducer: str = ""
    """A program that makes the call that failed."""
    calls: int = 0
    refused: int = 0
    """How many calls the claim handed over to NumPy."""
    dtypes: tuple[str, ...] = ()
    """The types for which it was compared."""

    check = "claims"

    def __str__(self) -> str:
        verdict = {"passed": "passed", "failed": "fails: ", "unchecked": "was not checked: "}
        told = f"{self.plugin}'s claim on {self.function} {verdict[self.status]}{self.message}"
        return f"{told}\n{textwrap.indent(self.reproducer, '    ')}".rstrip()


@attrs.frozen(eq=False)
class Claimed:
    """What is tested: one plugin's claim on a function, or on its dotted name."""

    registry: Registry
    plugin: str
    key: Any
    dtypes: tuple[str, ...]

    @property
    def name(self) -> str:
        return name_of(self.key)

    def outcome(self, status: str, message: str = "", **details: Any) -> ClaimOutcome:
        return ClaimOutcome(self.plugin, self.name, status, message, **details)

    def function(self) -> Any:
        """With its module imported. None if its name means nothing here."""
        if not isinstance(self.key, str):
            return self.key
        with contextlib.suppress(ImportError, AttributeError):
            pkgutil.resolve_name(self.key)
        return imported(self.key)

    def tolerances(self, target: Any) -> list[Tolerances]:
        if isinstance(target, str):
            known = self.registry._planner.catalog.operators.get(target)
            return [known.tolerance] if known else []
        return [each.tolerance for each in self.registry.operators() if each.plugin == self.plugin]


def claims_of(registry: Registry, plugin: str, dtypes: Iterable[DTypeLike] = ()) -> list[Claimed]:
    wanted = as_dtypes(dtypes)
    types = tuple(each for each in _TYPES if each in (wanted or _TYPES))
    claims = registry._planner.catalog.claims.items()
    return [
        Claimed(registry, claim.plugin, key, types)
        for key, claim in claims
        if claim.plugin.lower() == plugin.lower()
    ]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)


class _Source(str):
    def __repr__(self) -> str:
        return str(self)


def program(name: str, call: Call) -> str:
    """Python that makes the call, fused and as it is."""
    given = call.args, call.keywords
    arrays = find_within(given, _is_array)
    names = {id(array): _Source(x) for array, x in zip(arrays, "abcdefgh", strict=False)}
    args, keywords = map_within(given, _is_array, lambda array: names[id(array)])
    words = [*map(repr, args), *(f"{key}={value!r}" for key, value in keywords.items())]
    text, inputs = ", ".join(words).replace("=inf", "=np.inf"), ", ".join(names.values())
    lines = ["import numpy as np, opdock as od", "from opdock.testing import assert_same"]
    module = name.removesuffix(".reduce").rpartition(".")[0]
    lines += [f"import {module}"] if module and not name.startswith("np.") else []
    lines += [f"{names[id(array)]} = {literal(array)}" for array in arrays]
    lines.append(f"call = lambda {inputs}: ({name}({text.replace('=-inf', '=-np.inf')}), {inputs})")
    copies = ", ".join(f"{each}.copy()" for each in names.values())
    lines.append(f"assert_same(od.fuse(call, strict=True)({copies}), call({inputs}))")
    return "\n".join(lines)


def _run(function: Any, call: Call) -> tuple[Any, list[Any]]:
    """On copies: its result or its error, and what became of the arrays."""
    args, keywords = map_within((call.args, call.keywords), _is_array, np.copy)
    try:
        result = function(*args, **keywords)
    except Exception as error:
        result = error
    return result, find_within((args, keywords), _is_array)


class _Comparison:
    def __init__(self, claimed: Claimed, function: Any, target: Any) -> None:
        def call(args: Any, keywords: Any) -> Any:
            return function(*args, **keywords)

        self._function, self._declared = function, claimed.tolerances(target)
        self._fused = claimed.registry.fuse(call, strict=True)
        self.calls = self.refused = 0
        self.refusal = "the function takes none of the calls that the kit can guess."

    def fault(self, call: Call) -> str | None:
        with warnings.catch_warnings(record=True, action="always") as said, np.errstate(all="warn"):
            expected, as_left = _run(self._function, call)
        if any("invalid value encountered in cast" in str(each.message) for each in said):
            return None  # NumPy's result is undefined, and opdock's saturates
        # Other errors say that the guess was no call of this function at all.
        if isinstance(expected, Exception) and not isinstance(expected, ValueError | IndexError):
            return None
        actual, arrays = _run(lambda *args, **keywords: self._fused(args, keywords), call)
        if isinstance(expected, Exception):
            raised = f"it gives a result, but the function raises {describe_exception(expected)!r}"
            return None if isinstance(actual, Exception) else raised
        if isinstance(actual, ValidationError):
            self.refused, self.refusal = self.refused + 1, str(actual).partition("\n")[0]
            return None
        if isinstance(actual, Exception):
            return f"it raises {describe_exception(actual)!r}, but the function gives a result"
        self.calls += 1
        judge = Judge(self._function, call, self._declared)
        return judge.difference(actual, expected) or difference(arrays, as_left, name="input")


def _elements(call: Call) -> Iterator[Call]:
    """Of a ufunc's call on flat arrays, the two halves."""
    size = max(np.size(each) for each in call.args)
    if size > 1 and all(np.shape(each) in ((), (size,)) for each in call.args):
        for half in (slice(size // 2), slice(size // 2, None)):
            yield Call(tuple(x[half] if np.ndim(x) else x for x in call.args))


def _shrunk(comparison: _Comparison, call: Call, fault: str) -> tuple[Call, str]:
    for half in _elements(call):
        if smaller := comparison.fault(half):
            return _shrunk(comparison, half, smaller)
    return call, fault


def examine_claim(claimed: Claimed) -> Iterator[Call | ClaimOutcome]:
    """Each call before it runs, and then the outcome."""
    if (function := claimed.function()) is None:
        yield claimed.outcome("unchecked", "that name means nothing here.")
        return
    claim = claimed.registry._planner.catalog.claim(function)
    if claim is None or claim.plugin != claimed.plugin:
        yield claimed.outcome("unchecked", f"the claim of {claim and claim.plugin} replaces it.")
        return
    comparison, reached = _Comparison(claimed, function, claim.target), []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), tiers.forced("off"):
        for dtype in claimed.dtypes:
            rng = np.random.default_rng(zlib.crc32(f"{claimed.name} {dtype}".encode()))
            before = comparison.calls
            for call in calls_of(function, claim.target, Arrays(np.dtype(dtype), rng)):
                yield call
                if fault := comparison.fault(call):
                    if isinstance(function, np.ufunc):
                        call, fault = _shrunk(comparison, call, fault)
                    code = program(claimed.name, call)
                    yield claimed.outcome("failed", fault, reproducer=code, calls=comparison.calls)
                    return
            reached += [dtype] * (comparison.calls > before)
    counts: dict[str, Any] = {"calls": comparison.calls, "refused": comparison.refused}
    if reached:
        yield claimed.outcome("passed", dtypes=tuple(reached), **counts)
    else:
        reason = comparison.refusal if claimed.dtypes else "NumPy has none of these types."
        yield claimed.outcome("unchecked", reason, **counts)
