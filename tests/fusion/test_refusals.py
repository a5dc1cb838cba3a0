"""What has no kernel is handed over. With strict=True it is refused, with a remedy that works."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.arange(6, dtype="u1").reshape(2, 3)

# The statement, words of its refusal, and the remedy that those give.
HANDED_OVER = [
    ("y = np.gcd(x, x)", "no plugin claims np.gcd.*opdock new gcd", None),
    ("y = x.cumsum()", "no plugin claims np.cumsum", None),
    ("y = np.linalg.pinv(x)", "no plugin claims np.linalg.pinv", None),
    ("y = np.linalg.norm(x, 2)", "ord=2 over 2 axes", None),
    ("y = x @ x.T", "no plugin claims np.matmul", None),
    ("y = np.multiply.reduce(x)", "no plugin claims np.multiply.reduce", None),
    ("y = np.add.reduce(x, initial=None)", "initial=None", "y = np.add.reduce(x)"),
    ("y = np.add(x, 1, where=True, order='F')", "np.add cannot be fused with order=", None),
    ("y = np.var(x, mean=1)", "np.var cannot be fused with mean=", None),
    ("y = x.take([9], mode='clip')", "mode='clip'.*np.clip", None),
    ("y = x[x > 2].sum()", "by a mask.*where=mask", "y = x.sum(where=x > 2)"),
    ("y = np.where(x)", "depends on the data", None),
    ("y = np.sum(x, 0, out=np.zeros(3))", "an out= of another type", None),
    ("y = np.bincount([3, 4, 5], x[0] / 3)", "with these arguments", None),
    (
        "y = np.histogram(x, [0, 2, 4, 6])[0]",
        "equal bins.*each bin as an integer",
        "y = od.ops.scatter(None, (x // 2,), 1, reduce='add', shape=(3,))",
    ),
    ("y = np.pad(x, 1, 'mean')", "mode='mean'", None),
    ("y = x ** x", "constant exponent", None),
    ("y = np.abs(x.astype(complex))", "no type for complex128", None),
    ("y = x.tolist()", "tolist", None),
]
REFUSED = [
    ("y = od.ops.sub(x, 1, device='cpu')", "one device"),
    ("y = od.ops.sum(x, x.max())", "axis is part of the plan"),
    ("y = od.ops.sub(x, 300)", "uint8 cannot hold 300"),
]


def define(statement, folder):
    path = folder / "job.py"
    path.write_text(f"def job(x):\n    {statement}\n    return y\n")
    scope = {"np": np, "od": od, "__name__": "job"}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    return scope["job"]


@pytest.mark.parametrize(("statement", "words", "remedy"), HANDED_OVER)
def test_handed_over_or_refused(statement, words, remedy, tmp_path):
    job = define(statement, tmp_path)
    assert_same(od.fuse(job)(X), job(X))
    assert {each.line.number for each in od.fuse(job).explain(X).handed_over} == {2}
    with pytest.raises(od.ValidationError, match=words) as refusal:
        od.fuse(job, strict=True)(X)
    assert str(refusal.value).startswith("job.py:2: ")
    assert str(refusal.value).endswith(statement)
    if remedy:
        assert_same(od.fuse(define(remedy, tmp_path), strict=True)(X), job(X))


@pytest.mark.parametrize(("statement", "words"), REFUSED)
def test_an_operator_refuses_as_ever(statement, words, tmp_path):
    with pytest.raises(od.ValidationError, match=f"job.py:2: .*{words}"):
        od.fuse(define(statement, tmp_path))(X)


def test_strict_refuses_even_if_the_function_catches_it():
    @od.fuse(strict=True)
    def function(x):
        try:
            return np.sort(x)
        except Exception:
            return x

    for run in (function, od.fuse(lambda x: function(x + 1))):
        with pytest.raises(
            od.ValidationError, match=r"test_refusals.py:\d+: no plugin claims np.sort"
        ):
            run(X)


def test_quantized_values_are_no_numpy_arrays():
    for function in (lambda q: q + 1, np.sum, lambda q: q.astype("f4")):
        with pytest.raises(od.ValidationError, match=r"no meaning for qasymm8.*od.ops.cast"):
            od.fuse(function)(od.Tensor(X, od.Quant(0.5)))


def test_a_call_without_arrays_runs():
    assert_same(od.fuse(lambda n: np.ones(n) * X)(3), X * 1.0)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (np.zeros((2, 3), "u1"), "returns 2 arrays, but out has 1"),
        ((np.zeros((2, 3), "i1"), None), "out is int8"),
        ((np.broadcast_to(X, X.shape), None), "read-only"),
        ((X.copy(),) * 2, "overlap"),
    ],
)
def test_a_bad_out(out, words):
    with pytest.raises(od.ValidationError, match=words):
        od.fuse(lambda x: (x + 1, x + 2))(X, out=out)


def test_a_bad_index_leaves_out_as_it_was(device):
    out = od.Tensor(np.zeros((2, 3), "u1")).to(device)
    with pytest.raises(IndexError, match="index 2"):
        od.fuse(lambda x: (x + 1, x[x + 1]))(X, out=(out, None))
    assert not out.numpy().any()


def test_a_result_too_large_for_memory_is_refused_quickly():
    wide = np.broadcast_to(np.float32(1), (2**22, 2**22))
    with pytest.raises(MemoryError) as refusal:
        od.fuse(lambda x: x + 1)(wide)
    assert isinstance(refusal.value, od.Error)
