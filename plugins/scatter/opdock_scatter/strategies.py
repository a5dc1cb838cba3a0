"""When each strategy can serve a call, and when another would do better."""

from opdock.plugin import FLOATS, Call

from .geometry import of_call

# Under this many destinations, a GPU's atomics queue up for longer than a sort takes.
_FEW_DESTINATIONS = 1 << 14


def private_declines(call: Call) -> str | None:
    if call["reduce"] == "update" or (
        call.dtype in FLOATS and call["reduce"] not in ("max", "min")
    ):
        return "private copies need a reduction in which order cannot matter"
    return None


def private_defers(call: Call) -> str | None:
    geometry = of_call(call)
    if geometry.count < 16 * geometry.slots:
        return "private copies pay only when the updates far outnumber the destinations"
    return None


def atomic_declines(call: Call) -> str | None:
    if call["reduce"] in ("update", "mul"):
        return "atomics serve add, sub, max and min"
    extensions = ("cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
    if call.dtype.endswith("64") and not set(extensions) <= set(call.device.features):
        return f"64-bit atomics need {' and '.join(extensions)}"
    return None


def atomic_defers(call: Call) -> str | None:
    geometry = of_call(call)
    crowded = geometry.slots * geometry.width < _FEW_DESTINATIONS < geometry.count // 256
    if crowded and call.device.kind == "gpu":
        return "with so few destinations, atomics would wait for one another"
    return None


def last_declines(call: Call) -> str | None:
    return None if call["reduce"] == "update" else 'the last update decides only reduce="update"'


def last_defers(call: Call) -> str | None:
    geometry = of_call(call)
    if geometry.slots > 2 * geometry.count:
        return "its table would grow with the destination, which is much larger than the updates"
    return None
