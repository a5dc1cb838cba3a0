"""What each library's user would put on a NumPy function. A library is imported when it is used."""

import importlib
import types
from typing import Any

import numpy as np
import torch


def ported(function: Any, module: Any) -> Any:
    """With another module in NumPy's place."""
    names = function.__globals__ | {"np": module}
    return types.FunctionType(function.__code__, names, argdefs=function.__defaults__)


def by_numba(function: Any) -> Any:
    return importlib.import_module("numba").njit(parallel=True)(function)


def jax_module() -> Any:
    jax = importlib.import_module("jax")
    # Otherwise it would take float64 arrays as float32. Python's numbers stay weakly typed.
    jax.config.update("jax_enable_x64", True)
    return jax


def by_jax(function: Any) -> Any:
    """It waits for its result."""
    jax = jax_module()
    jitted = jax.jit(ported(function, jax.numpy))
    return lambda *arrays: jax.block_until_ready(jitted(*arrays))


def by_torch_compile(function: Any) -> Any:
    return torch.compile(function, dynamic=False)


def by_torch_compile_on_tensors(function: Any) -> Any:
    """The function sees them as NumPy arrays, so they may be on a GPU. It must be taken whole,
    since what is left to NumPy would run on the host."""
    wrapper = torch.compiler.wrap_numpy(function)
    # Dynamo gives up on a code object after eight functions, and all wrappers share theirs.
    wrapper.__code__ = wrapper.__code__.replace()
    return torch.compile(wrapper, dynamic=False, fullgraph=True)


def by_pytorch(function: Any) -> Any:
    """Step by step, on the layer that torch.compile puts in NumPy's place."""
    layer = importlib.import_module("torch._numpy")
    eager = ported(function, layer)

    def call(*tensors: Any) -> Any:
        result = eager(*map(layer.asarray, tensors))
        return [x.tensor for x in result] if type(result) is tuple else result.tensor

    return call


def copied(array: Any) -> Any:
    """Of any library's array, for a function that writes to it."""
    if hasattr(array, "copy_from"):
        return type(array)(np.array(array.numpy())).to(array.device.name)
    return array.clone() if isinstance(array, torch.Tensor) else array.copy()
