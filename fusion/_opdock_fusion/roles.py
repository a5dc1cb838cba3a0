"""The calls that a pass can do in their kernel's place: reading a table, and counting into one."""

from __future__ import annotations

from opdock._base.errors import PluginError, describe_exception
from opdock._declare.call import items_of
from opdock._plans.engine import Engine
from opdock._values.chain import MAX_COUNTERS, Count, Lookup
from opdock._values.dtypes import INTEGERS
from opdock._values.info import TensorInfo

# A slot has 32 bits, and half of them are for negative indices.
_MAX_TABLE = 2**31 - 1


def _inputs(engine: Engine) -> list[TensorInfo]:
    return [each for each in items_of(engine.call.inputs.values()) if each]


def _fits(role: object, inputs: list[TensorInfo], out: TensorInfo | None) -> bool:
    if len(inputs) != 2 or not out:
        return False
    if type(role) is Lookup:
        table, indices = inputs
        fits = table.ndim == 1 and (out.shape, out.dtype) == (indices.shape, table.dtype)
        return fits and indices.dtype in INTEGERS
    indices, number = inputs
    fits = out.ndim == 1 and not number.shape and number.dtype == out.dtype
    return type(role) is Count and fits and {indices.dtype, out.dtype} <= {*INTEGERS}


def role_of(engine: Engine) -> Lookup | Count | None:
    """As the kernel declares it, within what a pass can hold."""
    kernel, call = engine.kernel, engine.call
    try:
        role = kernel._role(call) if kernel._role else None
    except Exception as error:
        raise PluginError(f"the role of {kernel}: {describe_exception(error)}") from error
    if role is None:
        return None
    if call.outs or not (call.out and _fits(role, inputs := _inputs(engine), call.out)):
        raise PluginError(
            f"{kernel} gives the role {role!r} to a call that has no such form. A Lookup takes a "
            "table of one axis and indices, and a Count indices and one integer."
        )
    size, most = (
        (inputs[0].size, _MAX_TABLE) if type(role) is Lookup else (call.out.size, MAX_COUNTERS)
    )
    return role if 0 < size <= most else None


def may_fail(engine: Engine) -> bool:
    """Whether a call that takes whole arrays may refuse some data."""
    if not (role := role_of(engine)):
        return True
    first, second = _inputs(engine)
    table, indices = (first, second) if type(role) is Lookup else (engine.call.out, first)
    assert table
    covers_all = indices.storage.kind == "u" and table.size >= 256**indices.storage.itemsize
    return not (role.skips or covers_all)
