"""Each NumPy function and method that the manual lists, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

RNG = np.random.default_rng(0)
# Small whole numbers, so that NumPy's own sums are exact too.
X = RNG.integers(-8, 9, (4, 2, 8)).astype("f4")
N = RNG.integers(0, 200, (4, 2, 8)).astype("u1")
TABLE = np.arange(256, dtype="f4") / 4

SAME = """
np.reciprocal(x); np.positive(n); np.fabs(x); divmod(x, 3); divmod(n, 7); np.round(x / 3)
np.round(x / 3, 1)
n.round(); np.floor(n > 9); (n > 9) ** 2; n**0; n**1; np.power(n, 3); np.logical_and(n, 300); 3 - x
2 // x
x.clip(-1, 2); np.clip(n, None, 9); np.clip(n, 3, None); np.clip(n, 0.5, 9)
np.clip(n > 9, False, n > 50)
np.clip(3, x, 5); np.where(n, x, n); np.where(n > 9, 1, 0); np.where(n > 9, 1.5, n)
np.where(True, x, 0)
np.where(n > 9, [1] * 8, x); np.add(n, n, dtype="f4"); np.astype(x, "i2"); x.astype(float)
n.astype("u8")
x.sum(); x.sum((0, 2), keepdims=True); n.sum(1); (n > 9).sum(); n.sum(dtype="u1"); n.sum(dtype="f4")
n.sum(dtype=bool)
x.sum(0, initial=3); n.sum(where=x > 0); np.sum(x, 2, where=np.arange(8) < 3); x.sum(())
x[:0].sum(0)
x.mean(); n.mean(0); x.astype("f2").mean(2); n.mean(dtype="f4"); n.mean(dtype="i4")
x.mean(2, where=np.arange(8) < 4)
x.var(); n.var(2); x.std(0); np.var(x, 1, ddof=1); x.astype("f2").var(1)
np.std(x, 2, where=np.arange(8) < 4)
x.max(); n.min(1); np.amax(n, (0, 1), keepdims=True); n.max(0, initial=100); x[:0].min(0, initial=2)
np.ptp(n, 2)
x.max(2, where=n > 150, initial=-9); np.nanmax(np.where(n > 50, x, np.nan))
np.nanmin(np.where(n > 50, x, np.nan), 2)
x.argmax(); n.argmin(1); np.argmax(x, axis=-1, keepdims=True); (n > 190).any(0); x.all()
np.all(x, 2, where=n > 9)
np.count_nonzero(x, 1); np.any(n > 9, where=x > 9)
np.take(x, [1, -1], 2); x.take([[3, 50]]); np.take(x, 1, 0); x[[1, 0]]; x[n[0] % 4]; x[:, 0, [1, 2]]
x[[1], :, [2, 3]]
x[0, :, [1, 2]]; x[..., [0], None]; x[None, [1, 3], 1:]; x[[]]; x[x.argmax() % 4]
x[[0, 1], ..., [0, 1], [1, 2]]
np.stack([x, n]); np.stack((x * 2, x, x), -1); np.concatenate([x + 1, x, X], 1)
np.concatenate([x, n], None)
np.stack([np.stack([x + 1, x + 2]), np.stack([x, x + 1])], 1); np.split(x * 2, 2)
np.split(x, [1, 5], -1)
x.reshape(8, -1); (x + n[0]).reshape((64,)); (x.T * 2).ravel(); x.flatten()
(x * 2).transpose(1, 2, 0); x.swapaxes(0, 1)
np.moveaxis(x - n[0], [0, 1], [2, 0]); np.expand_dims(x + 1, (0, 2)); np.squeeze(x[:1, :, None])
x[0, 0, 0]; x[()]
np.broadcast_to(x[0] + 1, (3, 2, 8)); (x * n[:, :1])[1:, ::-1, None, 2]; (x + n[0, 0])[0, 0, 0]
(x + n[:, :1])[:, :0]
x.view("u4") >> 31; (x * 2).view("u1"); (n + 1).view("i1") >> 1; n.copy(); [a - b for a, b in x]
len(x); x.size; x.ndim
np.shape(x); np.result_type(n, 1.5); np.zeros_like(n, "f4"); np.ones_like(x, shape=3)
np.full_like(n, x.max()); x + X
x * TABLE[:8]; x + [1, 2, 3, 4, 5, 6, 7, 8]; x.sum() / x.max(); 3 in x; x - x.mean(2, keepdims=True)
np.flip(x); np.flip(x + 1, (0, -1)); np.flipud(n); np.fliplr(x); np.flip(x.max()); x.nbytes
np.outer(x[0], n[1]); np.add(x, n, None); np.diff(x); np.roll(x, 3, 2); np.append(x, n); np.rot90(x)
np.atleast_3d(x[0]); np.dstack([x, n]); np.column_stack([x[0], n[0]]); np.array_split(x, 3)
np.hstack([x, n]); np.hstack([x[0, 0], x.max(), 1]); np.vstack([x[0], n[0, 0]]); np.vstack(x)
round(x.max() / 7); round(x.max() / 7, 2); round(n.max(), -1); math.trunc(n.mean())
f"{x.max() / 7:.2f} {x.max() / 7} {n.max():03d}"; x.item(9); x.item(1, 0, -1); x.item((1, 0, 2))
od.ops.sub(x[0, :, :3], (1, 2, 3)); od.ops.sub(((1,), (2,)), x); od.ops.gather(x, ((0, 3), (1, 0)))
od.ops.scatter(x[..., 0], ((0, 1),), (5, 6)); np.clip(x.astype(ml_dtypes.bfloat16), 0, 1.3)
"""
EXPRESSIONS = [each.strip() for line in SAME.strip().splitlines() for each in line.split(";")]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_equals_numpy(expression):
    function = eval(
        f"lambda x, n: {expression}", {**globals(), "math": math, "ml_dtypes": ml_dtypes}
    )
    with np.errstate(all="ignore"):
        expected = function(X, N)
    for fused in (od.fuse(function), od.fuse(function, strict=expression != "(n > 9) ** 2")):
        result = fused(X, N)
        assert type(result) is type(expected)
        assert_same(result, expected)


def test_operators_take_traced_values(device):
    def function(x, n):
        counts = od.ops.scatter(None, n.ravel() // 50, 1, reduce="add", shape=(4,))
        marked = od.ops.scatter(x * 2, [[0, 1]], 9)
        return od.ops.sub(n, 100, policy="saturate"), od.ops.gather(TABLE, (n,)), counts, marked

    assert_same(od.fuse(function)(X, N, device=device), function(X, N))


def test_quantized_values_go_through_operators():
    @od.fuse
    def requantize(q):
        real = od.ops.cast(q[::2], "float32") * 2
        return od.ops.cast(real, "qasymm8_signed", out_quant=od.Quant(2, -1))

    result = requantize(od.Tensor(np.uint8([10, 0, 14]), od.Quant(0.5, 10)))
    assert_same(result, od.Tensor(np.int8([-1, 1]), od.Quant(2, -1)))


def test_updates_in_place_as_numpy_does():
    def function(x, n):
        total = np.zeros_like(x)
        alias, before = total, total.copy()
        total += n
        total *= np.float64(0.1)
        np.negative(total, out=total)
        od.ops.sub(total, 1, out=total)
        peak = n.max()
        same = peak
        peak += 0.5
        return alias, before, peak, same

    assert_same(od.fuse(function)(X, N), function(X, N))


@pytest.mark.parametrize(
    "start",
    [
        "np.zeros_like(s)",
        "np.full_like(x, 3, shape=())",
        "np.where(s > 0, s, 0)",
        "np.copy(x.max())",
        "s.copy()",
        "s.astype('f2')",
        "np.astype(s, 'f2')",
        "x[0, 0, 0, ...].copy()",
        "s + 0",
        "+s",
        "x.max().copy()",
        "x.max().astype('f2')",
        "x[0, 0, 0]",
    ],
)
def test_with_no_axes_an_array_is_updated_and_a_scalar_replaced(start):
    def function(x, s):
        total = alias = eval(start)
        total += np.float64(0.1)
        return total, alias

    s = np.array(2, "f4")
    assert_same(od.fuse(function)(X, s), function(X, s))


def test_what_numpy_does_not_copy_is_the_same_value():
    def function(x):
        y = np.empty_like(x)
        same = np.astype(y, "f4", copy=False)
        np.add(x, 1, out=same)
        return y

    assert_same(od.fuse(function)(X), X + 1)


def test_branches_compute_then_and_there(device):
    def function(x, n):
        count = (n > 100).sum()
        low, _ = od.ops.minmax(x * 2)
        return (x / int(count) if count else x) - low, float(x[0, 0, 0]), x.max().item()

    assert_same(od.fuse(function)(X, N, device=device), function(X, N))
    assert_same(od.fuse(function)(X, N * 0, device=device), function(X, N * 0))


def test_a_loop_that_tests_its_data():
    def halvings(x):
        turns = 0
        while x.max() > 1e-200:
            x, turns = x / 2 + 0, turns + 1
        return x, turns

    assert_same(od.fuse(halvings)(np.abs(X, dtype="f8")), halvings(np.abs(X, dtype="f8")))
