"""For operators that bring quantized inputs to the output's scale, and then combine them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from opdock._declare.call import Call
from opdock._values.dtypes import Array
from opdock._values.info import Quant
from opdock._values.tensor import Tensor

# Up to here a 16-bit value times a ratio, plus another, stays finite in float32.
_MAX_RATIO = 2.0**111


def _ratio(quant: Quant, out_quant: Quant) -> np.float32:
    with np.errstate(all="ignore"):
        return np.float32(quant.scale) / np.float32(out_quant.scale)


def _params_of(name: str) -> dict[str, Callable[[Call], float]]:
    def ratio(call: Call) -> float:
        return float(_ratio(call[name].quant, call["out_quant"])) if call[name].quant else 1

    return {f"{name}_zero": lambda call: _zero_point(call[name].quant), f"{name}_ratio": ratio}


def _zero_point(quant: Quant | None) -> int:
    return quant.zero_point if quant else 0


@attrs.frozen
class Rescaling:
    """Each of the named inputs becomes (q - zero) * ratio in float32, in the output's steps."""

    inputs: tuple[str, ...]

    @property
    def params(self) -> dict[str, Callable[[Call], float]]:
        """For a kernel: NAME_zero and NAME_ratio of each input, and out_zero."""
        own = {key: each for name in self.inputs for key, each in _params_of(name).items()}
        return {**own, "out_zero": lambda call: _zero_point(call["out_quant"])}

    def refusal(self, call: Call) -> str | None:
        """For `opdock_validate`: why the scales are too far apart."""
        for name in self.inputs:
            if call[name].quant and _ratio(call[name].quant, call["out_quant"]) > _MAX_RATIO:
                return (
                    f"the scale of {name} ({call[name].quant.scale:g}) is more than 2**111 times "
                    f"the output's ({call['out_quant'].scale:g}). Give the output a larger scale."
                )
        return None

    def reference(self, combine: Callable[..., Any], *inputs: Tensor, out_quant: Quant) -> Array:
        """`combine` of the rescaled inputs, rounded to even and stored with saturation."""
        steps = [
            (x.numpy().astype(np.float32) - x.quant.zero_point) * _ratio(x.quant, out_quant)
            for x in inputs
            if x.quant
        ]
        limits, stored = np.iinfo(inputs[0].dtype), np.rint(combine(*steps)) + out_quant.zero_point
        result: Array = np.clip(stored, limits.min, limits.max).astype(inputs[0].dtype)
        return result
