"""Shows the thread pool to threadpoolctl, under the name "opdock"."""

from __future__ import annotations

import threadpoolctl

from opdock._base.errors import ValidationError
from opdock._base.version import VERSION
from . import _runtime, threads


class PoolController(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "opdock"
    filename_prefixes = ("_runtime",)
    check_symbols = ("opdock_abi_version",)  # other packages have a _runtime too

    def get_num_threads(self) -> int | None:
        try:
            return threads.get_num_threads()
        except ValidationError:
            # Any library may be asking. A bad OPDOCK_NUM_THREADS is for our own calls to report.
            return None

    def set_num_threads(self, num_threads: int | None) -> None:
        if num_threads is not None:
            threads.set_num_threads(min(max(num_threads, 1), _runtime.MAX_THREADS))

    def get_version(self) -> str:
        return VERSION


def register() -> None:
    threadpoolctl.register(PoolController)
