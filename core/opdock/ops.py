"""The operators of every loaded plugin, each as a function."""

import sys as _sys

from ._api.registry import default as _default

_default._serve(_sys.modules[__name__])
