"""When each strategy can serve a call, and when another would do better."""

from opdock.plugin import ALL_FLOATS, Call
from .geometry import of_call


def _order_matters(call: Call) -> bool:
    reduce = call["reduce"]
    return reduce == "update" or (call.dtype in ALL_FLOATS and reduce not in ("max", "min"))


def private_declines(call: Call) -> str | None:
    if _order_matters(call):
        return "private copies need a reduction in which order cannot matter"
    return None


def private_defers(call: Call) -> str | None:
    geometry = of_call(call)
    if geometry.count < 16 * geometry.slots:
        return "private copies pay only when the updates far outnumber the destinations"
    return None


def atomic_declines(call: Call) -> str | None:
    if _order_matters(call) or call["reduce"] == "mul":
        return "atomics serve max and min, and the add and sub of integers"
    extensions = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
    if call.dtype.endswith("64") and not set(extensions) <= set(call.device.features):
        return f"64-bit atomics need {' and '.join(extensions)}"
    return None


def last_declines(call: Call) -> str | None:
    return None if call["reduce"] == "update" else 'the last update decides only reduce="update"'


def last_defers(call: Call) -> str | None:
    geometry = of_call(call)
    if geometry.slots > 4 * geometry.count:
        return "its table would grow with the destination, which is much larger than the updates"
    return None
