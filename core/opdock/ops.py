"""The operators of every loaded plugin, each as a function."""

import sys as _sys
import typing as _typing

from ._api.registry import default as _default

if _typing.TYPE_CHECKING:
    from _opdock_tools.bundled_ops import *  # noqa: F403

    def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]:
        """The operators of other plugins."""


_default._serve(_sys.modules[__name__])
