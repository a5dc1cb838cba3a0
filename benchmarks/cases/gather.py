"""gather of float32 elements and rows, with int64 indices."""

import math
from collections.abc import Iterator
from typing import Any

from _opdock_tools.quantities import show_count
from .. import data
from .case import NUMPY, OPDOCK, PYTORCH, Case, Idiom, Scale


def _case(count: int, shape: tuple[int, ...], out: bool) -> Case:
    result, into = (count, *shape[1:]), ", out=out" * out

    def arrays() -> dict[str, Any]:
        src, i = data.noise("float32", shape), data.indices(count, shape[0])
        return {"src": src, "i": i, "out": data.zeros("float32", result)}

    idioms = [
        Idiom(OPDOCK, f"od.ops.gather(src, i{into})"),
        Idiom(NUMPY, "src.take(i, 0)"),
        # With `out`, the mode that checks the indices goes through a buffer.
        Idiom(NUMPY, f"src.take(i, 0{into}, mode='clip')"),
        Idiom(PYTORCH, f"torch.index_select(src, 0, i{into})"),
        Idiom(PYTORCH, "src[i]"),
    ]
    if not shape[1:]:
        idioms += [
            Idiom(PYTORCH, f"torch.take(src, i{into})"),
            Idiom(PYTORCH, f"torch.gather(src, 0, i{into})"),
        ]
    kind = f"rows of {shape[1]}" if shape[1:] else "elements"
    return Case(
        f"gather {kind} from {show_count(shape[0])}",
        math.prod(result),
        arrays,
        tuple(idioms),
        traffic=8 * count + 4 * (math.prod(result) + min(math.prod(shape), math.prod(result))),
        tags=("gather",),
        out=out,
    )


def cases(scale: Scale) -> Iterator[Case]:
    size, count = scale.size, scale.size // 4
    sources: list[tuple[int, tuple[int, ...]]] = [
        (count, (min(1 << 10, size // 16),)),
        (count, (size,)),
        *((max(2, size // width), (max(2, size // width // 2), width)) for width in (64, 768)),
    ]
    yield from (_case(*source, out) for source in sources for out in (True, False))
