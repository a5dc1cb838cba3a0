"""Why something cannot be fused, and the user's own line for each such message."""

from __future__ import annotations

import linecache
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import Error, ValidationError, is_own_module
from opdock._select.catalog import imported
from opdock._select.explanation import printable

ERRORS = ValueError, TypeError, IndexError, OverflowError
"""With one of these from tracing, the call is handed over, and NumPy raises its own if any."""
MASK = (
    "indexing by a mask gives a shape that depends on the data. Write np.where(mask, x, 0), or "
    "give a reduction where=mask."
)
NO_DATA = (
    "{} needs the data, and there is none to trace with. Write np.where(condition, a, b) instead "
    "of a branch, or give configure and explain arrays in place of TensorInfos."
)
OTHER_REGISTRY = (
    "{} comes from a registry with other plugins or choices, so it cannot be fused here. Take it "
    "from the fused function's own."
)
QUANTIZED = (
    'NumPy has no meaning for {} data. Write od.ops.cast(x, "float32") for the real values, or '
    "x.view(x.dtype) for the stored ones."
)
# They make calls for the user, whose own line says more.
_GO_BETWEENS = {"dask", "distributed", "xarray", "concurrent", "threading", "contextlib"}


class NoDataError(ValidationError):
    """The elements of a mere description were asked for."""


def name_of(function: Any) -> str:
    if isinstance(function, str):  # as a claim may name it
        return printable(function)
    owner = getattr(function, "__self__", None)
    if callable(owner) and hasattr(function, "__name__"):  # as np.add.reduce is
        return f"{name_of(owner)}.{function.__name__}"
    if type(function) is np.ufunc and not hasattr(function, "__module__"):  # only NumPy's have one
        name = f"scipy.special.{function.__name__}"
        return name if imported(name) is function else printable(function.__name__)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    module = f"{getattr(function, '__module__', None) or 'builtins'}.".lstrip("_")
    return printable(module.replace("numpy.", "np.", 1).removeprefix("builtins.") + name)


def unclaimed(function: Any) -> str:
    plugin = "_".join(name_of(function).split(".")[-2:]).removeprefix("np_")
    return (
        f"no plugin claims {name_of(function)}, so it cannot be fused. Write it with functions "
        "that are claimed, call it outside the fused function, or add it: `opdock new "
        f"{plugin}` starts a plugin, whose hook opdock_numpy_functions claims it."
    )


def option(function: Any, name: str) -> str:
    return (
        f"{name_of(function)} cannot be fused with {name}. Do without that, or make the call "
        "outside the fused function."
    )


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return printable(f"{Path(self.file).name}:{self.number}")


def is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return not (is_own_module(package) or package == "numpy")


def users_frames() -> Any:
    """The innermost first."""
    return (frame for frame, _ in traceback.walk_stack(sys._getframe()) if is_users(frame))


def current_line() -> Line | None:
    for frame in users_frames():
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _GO_BETWEENS:
            return Line(frame.f_code.co_filename, frame.f_lineno)
    return None


def locate(error: BaseException) -> None:
    """Start the message of one of opdock's errors with the user's innermost line."""
    places = [x for x in traceback.walk_tb(error.__traceback__) if is_users(x[0])]
    if places and isinstance(error, Error) and "line" not in vars(error):
        at_line(error, Line(places[-1][0].f_code.co_filename, places[-1][1]))


def at_line(error: BaseException, line: Line) -> BaseException:
    vars(error)["line"] = line
    quoted = f"\n    {printable(linecache.getline(*line).strip())}".rstrip()
    if len(error.args) == 1:
        error.args = (f"{line}: {error.args[0]}{quoted}",)
    else:
        error.add_note(f"at {line}{quoted}")
    return error
