"""All 8-bit and 16-bit values, and arrays large enough for many threads and work-groups."""

import numpy as np
import pytest

from opdock.testing import assert_same, lay_out, on_every_kernel

ON_DEVICES = ["uint8", "int16", "float16", "float32"]
LARGE = (701, 1031)


@on_every_kernel("minmax", "uint8", "int8", "uint16", "int16", "float16", device_dtypes=ON_DEVICES)
def test_runs_of_all_values_in_order(run):
    size = np.dtype(run.dtype).itemsize
    values = np.arange(256**size, dtype=f"u{size}").view(run.dtype)
    ordered = np.array(
        sorted((v for v in values.tolist() if v == v), key=lambda v: (v, str(v)[0] != "-")),
        run.dtype,
    )
    rng = np.random.default_rng(0)
    assert_same(run(rng.permutation(values), nan="omit"), (ordered[0], ordered[-1]))
    for piece in np.array_split(ordered, 100):
        assert_same(run(rng.permutation(piece)), (piece[0], piece[-1]))


@pytest.mark.parametrize("layout", ["plain", "fortran", "cropped"])
@on_every_kernel("minmax_location", "uint8", "float32")
def test_few_and_many_ties_in_a_large_image(run, layout):
    rng = np.random.default_rng(0)
    x = rng.integers(10, 200, LARGE).astype(run.dtype)
    x[[0, 350, 700], [0, 515, 1030]] = 250
    minima, maxima = np.argwhere(x == 10), np.argwhere(x == 250)
    x = lay_out(x, layout, run.device)
    for count, limit in [(1, None), (2, 300), (7, None), (7, 2)]:
        result = run.on_threads(count)(x, limit=limit)
        assert (result.min, result.max, result.min_count, result.max_count) == (
            10,
            250,
            len(minima),
            3,
        )
        assert_same((result.min_locations, result.max_locations), (minima[:limit], maxima[:limit]))


@on_every_kernel(["minmax", "minmax_location"], "float16", "float32")
def test_one_element_decides_wherever_it_is(run):
    x = np.zeros(LARGE[0] * LARGE[1] // 2, run.dtype)
    options = {"limit": 1} if run.kernel.op == "minmax_location" else {}
    for place, count, value, expected in [
        (0, 2, -0.0, (-0.0, 0.0)),
        (x.size // 2, 7, np.nan, (np.nan, np.nan)),
        (x.size - 1, 7, 3, (0.0, 3)),
    ]:
        x[place] = value
        result = run.on_threads(count)(x, **options)
        assert_same((result.min, result.max), expected)
        x[place] = 0


@on_every_kernel("minmax_location", "uint8", "float32")
def test_a_new_extreme_discards_the_earlier_ties(run):
    x = np.repeat(np.arange(200).astype(run.dtype), 2003)
    for count in (1, 7):
        result = run.on_threads(count)(x)
        assert_same(result.min_locations, np.arange(2003)[:, None])
        assert_same(result.max_locations, np.arange(x.size - 2003, x.size)[:, None])


@on_every_kernel("minmax_location", "uint8", "float32")
def test_every_pixel_ties(run):
    x = np.zeros(LARGE, run.dtype)
    everywhere = np.indices(LARGE).reshape(2, -1).T
    for count, limit in [(1, (5, 2000)), (2, (0, None)), (7, (100_000, 1))]:
        result = run.on_threads(count)(x, limit=limit)
        assert (result.min_count, result.max_count) == (x.size, x.size)
        assert_same(result.min_locations, everywhere[: limit[0]])
        assert_same(result.max_locations, everywhere[: limit[1]])
