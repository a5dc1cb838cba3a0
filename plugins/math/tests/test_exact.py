"""Results that people count on, each in every type that holds it and its inputs."""

import functools

import numpy as np

from opdock.testing import assert_same, input_grid, on_every_kernel

WIDE = ["float32", "float64"]
LIMIT = 1 << 16


def assert_exact(run, *columns):
    """The last column has the results."""
    storage, columns = input_grid(run.dtype, 4)[0].dtype, np.array(columns, np.float64)
    with np.errstate(over="ignore"):
        held = (columns.astype(storage).astype(np.float64) == columns).all(0)
    assert held.sum() > 3
    *inputs, expected = np.ascontiguousarray(columns[:, held]).astype(storage)
    assert_same(run(*inputs), expected)


@on_every_kernel(["exp2", "log2", "power"], device_dtypes=WIDE)
def test_every_power_of_two(run):
    n = np.arange(-1074, 1024)
    powers = np.ldexp(1.0, n)
    columns = {"exp2": (n, powers), "log2": (powers, n), "power": (np.full(n.shape, 2), n, powers)}
    assert_exact(run, *columns[run.kernel.op])


@on_every_kernel("log10", device_dtypes=WIDE)
def test_powers_of_ten(run):
    assert_exact(run, [10**n for n in range(23)], range(23))


@on_every_kernel("log10", *WIDE)
def test_the_nearest_floats_to_the_other_powers_of_ten(run):
    reach = {"float32": 37, "float64": 307}[run.dtype]
    n = np.arange(-reach, reach + 2)
    assert_same(run(np.array([f"1e{each}" for each in n], run.dtype)), n.astype(run.dtype))


@on_every_kernel("log", *WIDE)
def test_the_logarithms_that_convert_bases_are_the_nearest(run):
    nearest = np.array(["0.69314718055994530942", "2.30258509299404568402"], run.dtype)
    assert_same(run(np.array([2, 10], run.dtype)), nearest)


@on_every_kernel("cbrt", device_dtypes=WIDE)
def test_whole_cube_roots(run):
    roots = np.arange(1 - LIMIT, LIMIT)
    assert_exact(run, roots**3, roots)


@functools.cache
def right_triangles():
    """Every one with whole sides under the limit, as a multiple of Euclid's."""
    m, n = np.triu_indices(256, 1)[::-1]
    first = (np.gcd(m, n) == 1) & ((m + n) % 2 == 1)
    primitive = np.array([m * m - n * n, 2 * m * n, m * m + n * n]).T[first]
    return np.concatenate(
        [np.arange(1, (LIMIT - 1) // each[2] + 1)[:, None] * each for each in primitive]
    ).T


@on_every_kernel("hypot", device_dtypes=WIDE)
def test_whole_hypotenuses(run):
    a, b, c = right_triangles()
    assert_exact(run, a, b, c)
    assert_exact(run, -b, a, c)


@on_every_kernel("power", device_dtypes=WIDE)
def test_whole_powers(run):
    pairs = [(a, b) for b in range(2, 16) for a in range(-255, 256) if abs(a) ** b < LIMIT]
    assert_exact(run, *np.transpose([(a, b, a**b) for a, b in [*pairs, (0, 0), (7, 0)]]))
    bases = np.arange(1 - LIMIT, LIMIT)
    assert_exact(run, bases, np.ones_like(bases), bases)
