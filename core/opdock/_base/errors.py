"""The errors, and the wording that their messages share."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path
from sys import _getframe
from typing import Any

import numpy as np

_warned: set[str] = set()


class Error(Exception):
    """The base of every error that opdock raises."""


class ValidationError(Error, ValueError):
    """A wrong type, shape, attribute or `out`, or an unknown type or device spelling."""


class SignatureError(ValidationError, TypeError):
    """Arguments that do not fit an operator's signature."""


class IndexOutOfRangeError(ValidationError, IndexError):
    """The first bad index of a call. `position` is where it stands in the call's window."""

    def __init__(
        self, op: str, index: int, position: tuple[int, ...], axis: int, axis_size: int
    ) -> None:
        super().__init__(op, int(index), tuple(map(int, position)), int(axis), int(axis_size))

    def __str__(self) -> str:
        op, index, position, axis, size = self.args
        where = position[0] if len(position) == 1 else position
        valid = f"Valid indices are {-size} to {size - 1}" if size else "That axis is empty"
        return (
            f"{op}: index {index} at position {where} is out of range "
            f"for axis {axis} of size {size}. {valid}."
        )

    def shifted(self, start: tuple[int, ...]) -> IndexOutOfRangeError:
        """The same fault, for a part of a window that starts at `start`."""
        op, index, position, axis, size = self.args
        if len(position) == len(start):
            position = tuple(place + offset for place, offset in zip(position, start, strict=True))
        return IndexOutOfRangeError(op, index, position, axis, size)


class NoKernelError(Error):
    """An unknown operator or kernel, or no usable kernel. `explanation` may have verdicts."""

    def __init__(self, message: str, explanation: Any = None) -> None:
        super().__init__(message)
        self.explanation = explanation


class UnknownOperatorError(NoKernelError, AttributeError):
    """An AttributeError too, so that `hasattr(od.ops, name)` works."""


class DeviceError(Error):
    """No such device, out of device memory, or a failed build."""


class OutOfMemoryError(MemoryError, DeviceError):
    """An allocation that cannot be made."""


class PluginError(Error):
    """A plugin broke the rules."""


class errors_about:
    """Say whom a plain ValidationError is about. A class, as a generator costs five times more."""

    __slots__ = ("_subject",)

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is ValidationError and not str(error).startswith(f"{self._subject}: "):
            raise ValidationError(f"{self._subject}: {error}") from None


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or else lists them."""
    import difflib

    by_lowered = {option.lower(): option for option in valid}
    nearest = difflib.get_close_matches(str(name)[:100].lower(), by_lowered, n=1)
    if nearest:
        return f"Did you mean {by_lowered[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lowered.values())}." if by_lowered else "There are none."


def is_own_module(name: object) -> bool:
    """Whether a module of this name is part of opdock, in the core or a layer around it."""
    return f"{name}.".startswith(("opdock.", "_opdock_"))


def describe_exception(error: BaseException) -> str:
    """For a fault in a plugin, with the last place in it that is neither opdock's nor NumPy's."""
    if isinstance(error, Error):
        return str(error)
    place, step = "", error.__traceback__
    while step:
        package = str(step.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if not is_own_module(package) and package not in (np.__name__, "pluggy", "importlib"):
            place = f" ({Path(step.tb_frame.f_code.co_filename).name}, line {step.tb_lineno})"
        step = step.tb_next
    return f"{type(error).__name__}: {error}{place}"


def warn_once(message: str) -> None:
    """Warn once in a process, at the first line outside opdock."""
    if message not in _warned:
        _warned.add(message)
        warn(message)


def warn(message: str) -> None:
    frame, level = _getframe(), 1
    while frame.f_back and is_own_module(frame.f_globals.get("__name__")):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"opdock: {message}", RuntimeWarning, stacklevel=level)
