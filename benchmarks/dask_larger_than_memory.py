"""opdock beside Dask's own functions, on an array several times a worker's memory limit.

The array is never stored: each case generates it chunk by chunk, which the first row times alone.
"""

from __future__ import annotations

import argparse
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
import psutil

import opdock as od

MIB = 1 << 20
COLUMNS = 4096
BINS = 1024
SAMPLE_SECONDS = 0.005

Case = Callable[[Any], Any]


def first_element(chunk: Any) -> Any:
    return chunk[:1, :1].copy()


def corners(x: Any) -> Any:
    """Has every chunk made, adds next to no work, and leaves something to compare."""
    return x.map_blocks(first_element, chunks=(1, 1))


def bins_of(x: Any) -> Any:
    return x.ravel().astype("int32")


def brightest_by_opdock(x: Any) -> Any:
    return od.ops.minmax_location(x, limit=(0, 1)).max_locations[0]


def brightest_by_dask(x: Any) -> Any:
    return dask.delayed(np.unravel_index)(x.argmax(), x.shape)


def histogram_by_opdock(x: Any) -> Any:
    return od.ops.scatter(None, bins_of(x), np.int64(1), reduce="add", shape=(BINS,))


ROW = np.linspace(0, 9, COLUMNS, dtype="float32")
CASES: dict[str, tuple[Case, Case]] = {
    "floor(x - row)": (
        lambda x: corners(od.ops.floor(od.ops.sub(x, ROW))),
        lambda x: corners(da.floor(x - ROW)),
    ),
    "min and max": (lambda x: od.ops.minmax(x), lambda x: (x.min(), x.max())),
    "first maximum's location": (brightest_by_opdock, brightest_by_dask),
    "histogram": (histogram_by_opdock, lambda x: da.bincount(bins_of(x), minlength=BINS)),
}


def generate(mebibytes: int, chunk_mebibytes: int) -> Any:
    """float32 values from 0 up to BINS."""
    rows_per_mebibyte = MIB // (COLUMNS * 4)
    shape = (mebibytes * rows_per_mebibyte, COLUMNS)
    chunks = (chunk_mebibytes * rows_per_mebibyte, COLUMNS)
    return da.random.default_rng(0).random(shape, dtype="float32", chunks=chunks) * BINS


def measure(case: Case, x: Any, workers: Sequence[psutil.Process]) -> tuple[Any, str]:
    """The result, and the time with the highest resident size that any worker reached."""
    sizes, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            sizes.extend(worker.memory_info().rss for worker in workers)

    sampler = threading.Thread(target=sample)
    sampler.start()
    start = time.perf_counter()
    try:
        (result,) = dask.compute(case(x))
        seconds = time.perf_counter() - start
    finally:
        done.set()
        sampler.join()
    return result, f"{seconds:7.2f} s {max(sizes) / MIB:6.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096, help="of the array, in MiB")
    parser.add_argument("--chunk", type=int, default=32, help="of a chunk, in MiB")
    parser.add_argument("--memory-limit", type=int, default=768, help="of a worker, in MiB")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    with (
        distributed.LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            memory_limit=options.memory_limit * MIB,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
        # Imports and builds happen here, on every worker, and so are in no row's time.
        small = generate(8 * options.workers, 1)
        for pair in CASES.values():
            dask.compute([case(small) for case in pair])

        x = generate(options.size, options.chunk)
        print(
            f"{options.size} MiB of float32 in chunks of {options.chunk} MiB; {options.workers} "
            f"workers of one thread and {options.memory_limit} MiB on {od.devices()[0].model}"
        )
        print(f"{'time, peak worker memory':26}{'opdock':>22}{'Dask':>22}")
        print(f"{'generating alone':26}{'':22}{measure(corners, x, workers)[1]:>22}")
        for name, pair in CASES.items():
            (ours, our_cost), (theirs, their_cost) = (measure(case, x, workers) for case in pair)
            np.testing.assert_array_equal(ours, theirs, err_msg=name)
            print(f"{name:26}{our_cost:>22}{their_cost:>22}", flush=True)


if __name__ == "__main__":
    main()
