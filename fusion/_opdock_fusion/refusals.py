"""What a fused function cannot do, and the user's own line in each error."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from opdock._base.errors import Error, ValidationError, is_own_module
from opdock._select.explanation import printable

MAX_STEPS = 10_000

CONVERSION = (
    "NumPy asked for the elements of a traced value, which has none yet. That happens where it "
    "does not dispatch. For np.asarray(x) or np.array(x), write x or x.copy(); for "
    "np.array([a, b]), any other list of traced values, or an array that is filled by t[i] = a, "
    "np.stack([a, b]); for np.float32(x), x.astype(np.float32); and for table[x] or "
    "np.take(table, x) of an array that is no argument, od.ops.gather(table, (x,))."
)
MASK = (
    "indexing by a mask gives a shape that depends on the data. Write np.where(mask, x, 0), or "
    "give a reduction where=mask."
)
ASSIGNMENT = (
    "a traced value takes no item assignment. For x[mask] = y write x = np.where(mask, y, x); for "
    "x[indices] = y, x = od.ops.scatter(x, (indices,), y); and join slices with np.concatenate."
)
WRITE_TO_ARGUMENT = (
    "this writes to an array that the function did not make. Write x = x + y for x += y, return "
    "the result, and to overwrite an argument pass it as the call's out=."
)
WRITE_TO_UNTRACED = (
    "this writes a traced value into an array that is not traced, such as np.zeros(x.shape). Start "
    "from np.zeros_like(x, dtype) or np.full_like, which also take shape=, or write y = y + x for "
    "y += x."
)
WRITE_TO_CONTAINER = (
    "the function changes a {0} that it was given arrays in. It has a copy, so the change would be "
    "lost. Work on {0}(argument), and return what the caller needs."
)
HIDDEN_RESULT = (
    "the result has a traced value inside a {}, where no array can take its place. Return arrays "
    "alone or in a tuple, named tuple, list or dict, and build the object from those."
)
WRITE_TO_VIEW = (
    "this writes to a view, or to a value that a view was taken of. Write x = x + y for x += y."
)
STALE = (
    "this traced value belongs to another call of a fused function. Return it from that function, "
    "or pass it as an argument, instead of keeping it."
)
TOO_LONG = (
    f"the function has more than {MAX_STEPS:,} steps. Fuse the body of the loop, and loop outside."
)
NO_DATA = (
    "{} needs the data while the function is traced, and {}. Write np.where(condition, a, b) "
    "instead of a branch, and np.min and np.max for extremes, or return the value."
)
QUANTIZED = (
    'NumPy has no meaning for {} data. Write od.ops.cast(x, "float32") for the real values, or '
    "x.view(x.dtype) for the stored ones."
)


class NoAttributeError(ValidationError, AttributeError):
    """An AttributeError too, so that `hasattr` works."""


class NotSupportedError(ValidationError, TypeError):
    """A TypeError too, as Python's protocols expect."""


def name_of(function: Any) -> str:
    module = str(getattr(function, "__module__", None) or "numpy")
    return f"{module.replace('numpy', 'np', 1)}.{function.__name__}"


def unclaimed(function: Any) -> ValidationError:
    return ValidationError(
        f"no plugin claims {name_of(function)}, so it cannot be fused. Write it with functions "
        "that are claimed, call it outside the fused function, or add it: `opdock new "
        f"{function.__name__}` starts a plugin, whose hook opdock_numpy_functions claims it."
    )


def option(function: Any, name: str, remedy: str = "Do without that") -> ValidationError:
    return ValidationError(
        f"{name_of(function)} cannot be fused with {name}. {remedy}, or make the call outside the "
        "fused function."
    )


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return printable(f"{Path(self.file).name}:{self.number}")

    @property
    def text(self) -> str:
        return printable(linecache.getline(self.file, self.number).strip())


def is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return not (is_own_module(package) or package == "numpy")


def current_line() -> Line | None:
    frame: FrameType | None = sys._getframe()
    while frame and not is_users(frame):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno) if frame else None


def _frames(error: BaseException) -> Iterable[tuple[FrameType, int]]:
    step = error.__traceback__
    while step:
        yield step.tb_frame, step.tb_lineno
        step = step.tb_next


def locate(error: Error) -> None:
    """Start the message with the user's innermost line. A plugin's claim is not the user's."""
    found = None
    for frame, number in _frames(error):
        if frame.f_code.co_name == "as_plugin" and not is_users(frame):
            break
        found = Line(frame.f_code.co_filename, number) if is_users(frame) else found
    if found and len(error.args) == 1 and not vars(error).get("line"):
        vars(error)["line"] = found
        quoted = f"\n    {found.text}" if found.text else ""
        error.args = (f"{found}: {error.args[0]}{quoted}",)
