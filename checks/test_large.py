"""Over 2**31 elements, on each device that has the memory. Needs 10 GB."""

import gc

import numpy as np
import pytest

import opdock as od
from opdock._values import devices

ROWS, COLUMNS = 2**15 + 3, 2**16 + 1
SIZE = ROWS * COLUMNS
MARKS = np.array([0, 12345, 2**31 - 1, 2**31, 2**31 + 77, SIZE - 1])
PERIOD = 251  # a prime, so that a position which is off by a power of two gives another value
PIECE = PERIOD << 16
CYCLE = np.arange(PERIOD, dtype=np.uint8)


@pytest.fixture
def place(device):
    """Moves an array to the device, or skips the test if the device cannot hold one so large."""
    session = None if device.name == "cpu" else devices.session_of(device)

    def place(array):
        if session and array.nbytes > session._max_bytes:
            pytest.skip(f"{device.model} allocates at most {session._max_bytes:,} bytes")
        return od.Tensor(array).to(device)

    yield place
    gc.collect()
    if session:
        session._pool.free_held()


def repeated(cycle):
    return np.tile(np.tile(cycle, PIECE // PERIOD), SIZE // PIECE + 1)[:SIZE]


def assert_repeats(tensor, cycle):
    flat, piece = tensor.numpy().reshape(-1), np.tile(cycle, PIECE // PERIOD)
    assert (flat.size, flat.dtype) == (SIZE, cycle.dtype)
    for start in range(0, SIZE, PIECE):
        actual = flat[start : start + PIECE].view(np.uint8)
        assert np.array_equal(actual, piece.view(np.uint8)[: actual.size]), start


def test_floor(place):
    cycle = CYCLE.astype(np.float16) - np.float16(100.5)
    x = place(repeated(cycle))
    assert_repeats(od.ops.floor(x, out=x), np.floor(cycle))


def test_sub(place):
    x = place(repeated(CYCLE))
    assert_repeats(od.ops.sub(x, 9, policy="saturate"), np.maximum(CYCLE, 9) - 9)
    backwards = CYCLE[(SIZE - 1 - np.arange(PERIOD)) % PERIOD]
    assert_repeats(od.ops.sub(x, x[::-1]), CYCLE - backwards)


def test_sub_with_broadcasting(place):
    out = place(np.empty((ROWS, COLUMNS), np.uint8))
    column, row = np.resize(CYCLE, (ROWS, 1)), np.resize(CYCLE, COLUMNS)
    result = od.ops.sub(column, row, out=out).numpy()
    for start in range(0, ROWS, 256):
        assert np.array_equal(result[start : start + 256], column[start : start + 256] - row)


def test_bitwise(place):
    x = place(repeated(CYCLE))
    od.ops.bitwise_xor(x, 0x55, out=x)
    od.ops.bitwise_and(x, 0xFD, out=x)
    od.ops.bitwise_or(x, 0x40, out=x)
    assert_repeats(od.ops.bitwise_not(x, out=x), ~((CYCLE ^ 0x55) & 0xFD | 0x40))


@pytest.mark.parametrize("shape", [(SIZE,), (ROWS, COLUMNS)], ids=["flat", "matrix"])
def test_minmax_and_locations(place, shape):
    data = repeated(CYCLE + 1)
    data[MARKS], data[2**31 + 5] = 255, 0
    x = place(data.reshape(shape))
    assert od.ops.minmax(x) == (0, 255)
    found = od.ops.minmax_location(x)
    assert (found.min_count, found.max_count) == (1, MARKS.size)
    assert np.array_equal(found.min_locations, [np.unravel_index(2**31 + 5, shape)])
    assert np.array_equal(found.max_locations, np.transpose(np.unravel_index(MARKS, shape)))


def test_counts_when_every_element_ties(place):
    found = od.ops.minmax_location(place(np.zeros(SIZE, np.uint8)), limit=2)
    assert (found.min_count, found.max_count) == (SIZE, SIZE)
    assert found.min_locations.tolist() == found.max_locations.tolist() == [[0], [1]]


@pytest.mark.parametrize("shape", [(SIZE,), (ROWS, COLUMNS)], ids=["flat", "matrix"])
def test_scatter_into_a_large_destination(place, shape):
    x, updates = place(np.zeros(shape, np.uint8)), np.arange(1, 7, dtype=np.uint8)
    points = np.unravel_index(MARKS, shape)
    od.ops.scatter(x, tuple(axis.astype(np.uint32) for axis in points), updates, out=x)
    from_the_end = np.transpose(points) - shape
    with pytest.raises(IndexError, match=f"size {shape[0]}"):
        od.ops.scatter(x, (np.array([0, shape[0]]),), 9, out=x)
    result = od.ops.scatter(x, from_the_end, updates, reduce="add").numpy().reshape(-1)
    assert np.array_equal(result[MARKS], 2 * updates)
    assert np.count_nonzero(result) == MARKS.size


def test_scatter_of_rows(place):
    updates, indices = place(repeated(CYCLE).reshape(ROWS, COLUMNS)), np.arange(ROWS) % 1000
    result = od.ops.scatter(None, (indices,), updates, reduce="add", shape=(1000, COLUMNS)).numpy()
    rows = updates.numpy()
    for row in (0, 767, 768, 770, 999):  # the last updates, past 2**31, go to rows 768 to 770
        assert np.array_equal(result[row], rows[row::1000].sum(axis=0, dtype=np.uint8))


def test_scatter_of_many_updates(place, device):
    if device.name != "cpu" and device.kind == "cpu":
        pytest.skip("this takes minutes through OpenCL on a CPU")
    indices = place(repeated(CYCLE))
    counts = od.ops.scatter(np.zeros(PERIOD, np.int32), (indices,), 1, reduce="add").numpy()
    assert np.array_equal(counts, SIZE // PERIOD + (np.arange(PERIOD) < SIZE % PERIOD))
    indices[2**31 + 5].copy_from(255)
    with pytest.raises(IndexError, match=f"index 255 at position {2**31 + 5} "):
        od.ops.scatter(np.zeros(PERIOD, np.int32), (indices,), 1, reduce="add")


def test_an_output_that_cannot_fit_is_refused(device):
    column = np.zeros((2**23, 1), np.uint8)
    for too_much in [
        lambda: od.ops.sub(column, column[:, 0], device=device),
        lambda: od.ops.scatter(None, [0], column[0], shape=(2**46,), device=device),
        lambda: od.Tensor.empty(2**46, "uint8", device),
    ]:
        with pytest.raises(od.DeviceError, match="bytes"):
            too_much()
