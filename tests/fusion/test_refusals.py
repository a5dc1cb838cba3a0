"""Each refusal points at the user's line, names the construct, and gives a remedy that works."""

import collections
import dataclasses

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.arange(6, dtype="u1").reshape(2, 3)
TABLE = np.arange(10.0)

# The statement, words of its refusal, and the remedy that those give.
REFUSED = [
    ("y = np.hypot(x, x)", "no plugin claims np.hypot.*opdock new hypot", None),
    ("y = x.cumsum()", "no plugin claims np.cumsum", None),
    ("y = np.linalg.norm(x)", "no plugin claims np.linalg.norm", None),
    ("y = x @ x.T", "no plugin claims np.matmul", None),
    ("y = np.add.reduce(x)", "np.add.reduce cannot.*np.sum", "y = np.sum(x, 0)"),
    ("y = np.add(x, 1, where=True, order='F')", "np.add cannot be fused with order=", None),
    ("y = np.zeros_like(x, order='F')", "np.zeros_like cannot be fused with order=", None),
    ("y = np.var(x, mean=1)", "np.var cannot be fused with mean=", None),
    ("y = x.ravel('F')", "an order other than C", None),
    ("y = x.take([9], mode='clip')", "mode='clip'.*np.clip", None),
    ("y = np.asarray(x)", "x.copy()", "y = x.copy()"),
    ("y = np.array([x, x])", "np.stack", "y = np.stack([x, x])"),
    ("y = np.float32(x)", r"x.astype\(np.float32\)", "y = x.astype(np.float32)"),
    ("y = TABLE[x]", r"od.ops.gather\(table, \(x,\)\)", "y = od.ops.gather(TABLE, (x,))"),
    ("y = np.take(TABLE, x)", "od.ops.gather", "y = od.ops.gather(TABLE, (x,))"),
    ("y = x[x > 2].sum()", "by a mask.*where=mask", "y = x.sum(where=x > 2)"),
    ("y = np.where(x)", "depends on the data", None),
    ("y = x + 0; y[x > 2] = 1", "item assignment.*np.where", "y = np.where(x > 2, 1, x)"),
    ("y = x + 0; y[[1]] = 7", "od.ops.scatter", "y = od.ops.scatter(x, ([1],), 7)"),
    ("x += 1; y = x", r"did not make.*x = x \+ y", "y = x + 1"),
    ("y = np.zeros(3); y += x[0]", r"not traced.*y = y \+ x", "y = np.zeros(3) + x[0]"),
    ("y = np.zeros(x.shape); y += x", "np.zeros_like", "y = np.zeros_like(x, float); y += x"),
    ("y = np.zeros((2, 3), 'u1'); y[:] = x", r"t\[i\] = a, np.stack", "y = np.stack([*x])"),
    (
        "y = np.divide(1, x, out=np.ones_like(x, float), where=x > 0)",
        r"where=. Write y = np.where\(mask, np.divide",
        "y = np.ones_like(x, float); y = np.where(x > 0, np.divide(1, x), y)",
    ),
    (
        "y = np.zeros_like(x[0], float); np.sum(x.astype('f2') * 12000, 0, out=y)",
        "an out= of float64.*for a result of float16.*dtype=",
        "y = np.zeros_like(x[0], float); np.sum(x.astype('f2') * 12000, 0, dtype=float, out=y)",
    ),
    ("y = np.sum(x, 0, out=x.astype('u8'))", r"an out= of uint64 \(2, 3\)", None),
    ("y = x + 0; np.clip(y, 1, 2, y)", "options by name", "y = x + 0; np.clip(y, 1, 2, out=y)"),
    ("y = x + 0; np.flip(y); y += 1", "a view was taken", "y = x + 1"),
    (
        "y = np.bincount(x[1])",
        r"depends on the data.*od.ops.scatter",
        "y = od.ops.scatter(None, (x[1],), 1, reduce='add', shape=(6,))",
    ),
    (
        "y = np.bincount(x[1], x[0] / 3)",
        "weights in place of 1",
        "y = od.ops.scatter(None, (x[1],), x[0] / 3, reduce='add', shape=(6,))",
    ),
    (
        "y = np.histogram(x, 3, (0, 6))[0]",
        "each element's bin",
        "y = od.ops.scatter(None, (x // 2,), 1, reduce='add', shape=(3,))",
    ),
    ("y = round(x)", r"round\(\) takes a scalar.*np.round", None),
    ("y = f'{x:.2f}'", "takes a scalar", None),
    ("y = {5: 1}[x.max()]", r"a key.*x.item\(\)", "y = {5: 1}[x.max().item()]"),
    ("y = range(x.mean())", "only a 0-d integer", None),
    ("y = od.ops.sub(x, (x[0, 0], 1, 2))", "list of traced values.*np.stack", None),
    ("y = x + 0; y.T; y += 1", "a view was taken", "y = x + 1"),
    ("y = (x + 0)[0]; y += 1", "writes to a view", "y = x[0] + 1"),
    ("y = x + 0; y += 0.5", "does not write float64 into uint8", None),
    ("y = x + 300", "uint8 cannot hold 300", None),
    ("y = np.where(x, x, -1)", "uint8 cannot hold -1", None),
    ("y = x ** x", "constant exponent", None),
    ("y = (x > 0) - (x > 1)", "np.subtract", None),
    ("y = x + x.T", "do not broadcast", None),
    ("y = x[2]", "out of bounds", None),
    ("y = x.sum(2)", "no axis 2", None),
    ("y = x.reshape(4)", "np.reshape", None),
    ("y = x.astype(complex)", "no type for complex128", None),
    ("y = 1 if x else 0", r"needs one element.*np.where", None),
    ("y = x.tolist()", r"has no \.tolist", None),
    ("y = od.ops.sub(x, 1, device='cpu')", "one device", None),
    ("y = od.ops.sum(x, x.max())", "axis is part of the plan", None),
    ("y = [x := x + 1 for _ in range(10001)]", "more than 10,000 steps", None),
]


def define(statement, folder):
    path = folder / "job.py"
    path.write_text(f"def job(x):\n    {statement}\n    return y\n")
    scope = {"np": np, "od": od, "TABLE": TABLE, "__name__": "job"}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    return scope["job"]


@pytest.mark.parametrize(("statement", "words", "remedy"), REFUSED)
def test_refused(statement, words, remedy, tmp_path):
    job = define(statement, tmp_path)
    with pytest.raises(od.ValidationError, match=words) as refusal:
        od.fuse(job)(X.copy())
    assert str(refusal.value).startswith("job.py:2: ")
    assert str(refusal.value).endswith(statement)
    if remedy:
        assert_same(od.fuse(define(remedy, tmp_path))(X), job(X.copy()))


def test_a_value_that_outlives_its_call():
    kept = []
    od.fuse(lambda x: kept.append(x + 1))(X)
    for use in (
        lambda: kept[0] * 2,
        lambda: np.asarray(kept[0]),
        lambda: int(kept[0][0, 0]),
        lambda: od.fuse(lambda x: x + kept[0])(X),
        lambda: od.fuse(lambda x: kept[0])(X),
    ):
        with pytest.raises(od.ValidationError, match="belongs to another call"):
            use()


@dataclasses.dataclass
class Box:
    content: object


@pytest.mark.parametrize(
    "hide",
    [
        Box,
        lambda y: [1, Box({"y": Box(y)})],
        lambda y: collections.deque([y]),
        lambda y: (row for row in y),
        lambda y: lambda: y,
    ],
)
def test_a_result_inside_another_object(hide):
    for run in (od.fuse(lambda x: hide(x + 1)), od.fuse(lambda x: hide(x + 1)).configure):
        with pytest.raises(od.ValidationError, match=r"traced value inside a.*named tuple"):
            run(X)
    other = hide(X)
    assert od.fuse(lambda x: (x + 1, other))(X)[1] is other


@pytest.mark.parametrize(
    ("state", "change"),
    [
        ({"sum": X}, lambda state, x: state.update(sum=state["sum"] + x)),
        ({"sum": X, "count": 0}, lambda state, x: state.update(count=1)),
        ([X], lambda state, x: state.append(x)),
        (([X, X],), lambda state, x: state[0].reverse()),
    ],
)
def test_a_change_to_a_container_of_arrays_is_not_lost_in_silence(state, change):
    inner = od.fuse(change)
    for run in (lambda: inner(state, X), lambda: od.fuse(lambda x: inner(state, x))(X)):
        with pytest.raises(od.ValidationError, match="the change would be lost"):
            run()


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_matrix_is_not_multiplied_by_element():
    with pytest.raises(od.ValidationError, match=r"np\.matrix"):
        od.fuse(lambda x: x * x)(np.matrix([[1, 2], [3, 4]]))


def test_quantized_values_are_no_numpy_arrays():
    for function in (lambda q: q + 1, np.sum, lambda q: q.astype("f4")):
        with pytest.raises(od.ValidationError, match=r"no meaning for qasymm8.*od.ops.cast"):
            od.fuse(function)(od.Tensor(X, od.Quant(0.5)))


def test_a_call_without_arrays_warns():
    with pytest.warns(RuntimeWarning, match="no array argument"):
        assert_same(od.fuse(lambda k: X * k)(2), X * 2)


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
    with pytest.raises(IndexError, match="index 2 at position"):
        od.fuse(lambda x: (x + 1, x[x + 1]))(X, out=(out, None))
    assert not out.numpy().any()


def test_a_result_too_large_for_memory_is_refused_quickly():
    wide = np.broadcast_to(np.float32(1), (2**22, 2**22))
    with pytest.raises(MemoryError) as refusal:
        od.fuse(lambda x: x + 1)(wide)
    assert isinstance(refusal.value, od.Error)
