"""What a case is made of.

Calls are written as Python source. So they are timed with no wrapper around them, and the report
shows exactly what ran. Each sees `od`, `np`, `cv2`, `torch`, and the case's arrays in its
library's own form. Of statements joined by "; ", the last is the result.
"""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

OPDOCK, NUMPY, OPENCV, PYTORCH = "opdock", "NumPy", "OpenCV", "PyTorch"
COMPILED, JAX, NUMBA, NUMEXPR = "torch.compile", "JAX", "Numba", "numexpr"
RELEASE, USUAL = "release", "usual data"
"""opdock as its own peer: an earlier one, and this one on other data."""


@attrs.frozen
class Scale:
    size: int
    on_device: bool

    def elements(self, dtype: str) -> int:
        """A GPU needs as many bytes of uint8 as of float32 to reach its memory's speed."""
        return self.size * 4 if self.on_device and dtype == "uint8" else self.size


@attrs.frozen
class Idiom:
    """One way to do a case's work with one library."""

    library: str
    code: str
    setup: str = ""
    """Runs once, untimed."""
    deterministic: bool = False
    """Whether PyTorch's deterministic mode is on."""
    aside: str = ""
    """A label for an idiom that is reported, but is in no ratio to the fastest peer."""
    repeatable: bool = True
    """False if the result depends on a race, so that it cannot be checked."""
    timed: bool = True
    """False for an idiom that only gives the reference."""
    read: str = "result"
    """Brings the result into the reference's form, untimed."""


@attrs.frozen
class Case:
    name: str
    elements: int
    arrays: Callable[[], Mapping[str, Any]]
    """The inputs by name. Under "out" is what the output holds before a call."""
    idioms: tuple[Idiom, ...]
    """opdock's first. The first peer's result is the reference for all the others."""
    traffic: int
    """The bytes that any implementation must read and write."""
    tags: tuple[str, ...] = ()
    """What the targets know the case by."""
    out: bool = False
    setup: str = ""
    """Runs once for each library, untimed, to take views."""
    tolerance: float | tuple[float, ...] = 0.0
    """For peers: absolute for integers, and for floats a share of the largest magnitude. A tuple
    has one for each part of the result."""
    own_tolerance: float = 0.0
    """The same for opdock, where the reference is not exact."""
    group: str = "base"

    @property
    def title(self) -> str:
        return f"{self.name} out=" if self.out else self.name
