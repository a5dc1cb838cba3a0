"""Arguments, results, plans and kinds of array."""

import collections
import pickle
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.arange(24, dtype="f4").reshape(4, 6)
Pair = collections.namedtuple("Pair", "low high")


@od.fuse
def stretch(x, gain=2.0):
    """Stretches."""
    scaled = x * gain + 1
    return scaled, scaled.max()


EXPECTED = stretch.__wrapped__(X)


class Camera:
    gain = 3

    @od.fuse
    def expose(self, x):
        return x * self.gain


def test_it_passes_for_the_function():
    assert (stretch.__name__, stretch.__doc__) == ("stretch", "Stretches.")
    assert pickle.loads(pickle.dumps(stretch)) is stretch
    assert_same(pickle.loads(pickle.dumps(od.fuse(np.negative)))(X), -X)
    assert_same(Camera().expose(X), X * 3)
    assert len(Camera().expose.explain(X).passes) == 1


def test_containers_in_and_out():
    @od.fuse
    def function(pair, table, log):
        log.append(type(pair))
        return {"both": Pair(pair.low + table["k"][0], [pair.high]), "note": "kept"}

    log = []
    result = function(Pair(X, X.T), table={"k": [np.float32([1])]}, log=log)
    assert_same(result, {"both": Pair(X + 1, [X.T]), "note": "kept"})
    assert (log, type(result["both"])) == ([Pair], Pair)


def test_its_own_out_and_device_win():
    assert_same(od.fuse(lambda x, out, device: x * out + device)(X, out=2, device=X), X * 3)


def test_fused_functions_nest():
    outer = od.fuse(lambda x: stretch(x - 1)[0] + stretch(x * 0 + X)[1])
    assert_same(outer(X), (X - 1) * 2 + 1 + 47)
    assert len(outer.explain(X).passes) == 2


def test_results_are_of_the_arguments_kind(device):
    assert list(map(type, stretch(X, device=device))) == [np.ndarray, np.float32]
    results = stretch(od.Tensor(X).to(device))
    assert [each.device for each in results] == [od.Tensor(X).to(device).device] * 2
    assert_same(results, EXPECTED)
    out = np.zeros((6, 4), "f4").T
    assert stretch(od.Tensor(X).to(device), out=(out, None))[0] is out
    assert_same(out, EXPECTED[0])


def test_a_captured_tensor_draws_the_call_to_its_device(opencl):
    resident = od.Tensor(X).to(opencl)
    result = od.fuse(lambda x: x + resident)(X)
    assert result.device == resident.device
    assert_same(result, X * 2)
    with pytest.raises(od.ValidationError, match="never moves unasked"):
        stretch(resident, device="cpu")


def test_from_many_threads(device):
    def work(n):
        x = np.full(3000 + n % 3, n, "f4")
        assert_same(stretch(x, n, device=device), stretch.__wrapped__(x, n))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(120)))


def test_a_plan_cannot_go_stale(device):
    class Model:
        def __init__(self):
            self.gain, self.params, self.rng = 2, {"g": 1}, np.random.default_rng(0)

        @od.fuse
        def apply(self, x, shift=1):
            return {
                "y": np.where(
                    mask, x * self.gain * self.params["g"] * factor, shift + self.rng.normal()
                )
            }

    model, mask, factor = Model(), X > 3, 2
    plan = model.apply.configure(od.TensorInfo(X.shape, "F32"), device=device)
    assert plan.out == {"y": od.TensorInfo(X.shape, "F32")}
    twin = np.random.default_rng(0)
    for turn in range(3):
        model.gain, model.params["g"], mask[turn], factor = turn, turn + 5, False, turn + 7
        expected = np.where(mask, X * turn * (turn + 5) * (turn + 7), turn + twin.normal())
        assert_same(plan.run(shift=turn, x=np.asfortranarray(X)), {"y": expected})


def test_a_plan_pickles():
    plan = pickle.loads(pickle.dumps(stretch.configure(X)))
    assert_same(plan.run(X), EXPECTED)
    assert len(plan.explain().passes) == 1


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ((X, X), r"gain is float32 \(4, 6\), but this plan is for no array"),
        ((X.T, 2.0), r"x is float32 \(6, 4\), but this plan is for float32 \(4, 6\)"),
        ((X.astype("i4"), 2.0), "x is int32"),
        ((1.0, 2.0), "x is no array"),
        ((), "missing a required argument"),
    ],
)
def test_a_plan_refuses_other_arrays(inputs, words):
    with pytest.raises(od.ValidationError, match=words):
        stretch.configure(X, 2.0).run(*inputs)


def test_configure_and_explain_change_no_argument(device):
    @od.fuse
    def function(x, state, holder):
        x[0] += 1
        state["sums"].append(x.sum())
        holder.buffer[...] = holder.count = 5
        return -x if x.max() > 0 else x

    x, state = od.Tensor(X.copy()).to(device), {"sums": []}
    holder = types.SimpleNamespace(buffer=np.zeros(3), count=0, lock=threading.Lock())
    assert function.explain(x, state, holder).passes[-1].steps[0].op == "neg"
    assert_same((x, state["sums"], holder.buffer, holder.count), (X, [], np.zeros(3), 0))


def test_a_plan_takes_nan_again_and_shares_no_result_between_runs():
    plan = od.fuse(lambda x, fill: (np.where(x > 0, x, fill), np.zeros(2))).configure(X, np.nan)
    plan.run(X, float("nan"))[1][:] = 7
    assert_same(plan.run(X, np.nan), (np.where(X > 0, X, np.nan), np.zeros(2)))


def test_a_description_has_no_data():
    info = od.TensorInfo(X.shape, "F32")
    with pytest.raises(od.ValidationError, match=r"test_calls.py:\d+: a branch or bool.*np.where"):
        od.fuse(lambda x: x if x.any() else -x).configure(info)
    with pytest.raises(od.ValidationError, match=r"np.median needs the data"):
        od.fuse(lambda x: np.median(x + 1)).explain(info)
    with pytest.raises(od.ValidationError, match="no data to run on"):
        stretch(od.TensorInfo(X.shape, "F32"))


def step(u):
    u[1:] += u[:-1]
    u[u > 30] = 0
    u[[0], [1]] = 9
    return (u * 2).T[1:]


def test_pytorch():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X.copy())
    assert_same(stretch(x), EXPECTED)
    assert_same(od.fuse(lambda y: x * y)(x), X * X)
    assert_same(od.fuse(lambda x: torch.flip(x + 1, (0,)) + 1)(x), X[::-1] + 2)
    for method in (lambda t: t.std(), lambda t: t.transpose(0, 1), lambda t: (t + 1).max(0)):
        with pytest.raises(od.ValidationError, match=r"test_calls.py:\d+: a PyTorch.*Write np\."):
            od.fuse(method)(x)
    for function, writes in [
        (np.median, False),
        (step, True),
        (lambda t: np.putmask(t, t > 3, 0), True),
    ]:
        own, tensor = X.copy(), torch.from_numpy(X.copy())
        assert_same(od.fuse(function)(tensor), function(own))
        assert_same(tensor.numpy(), own)
        assert bool(tensor._version) == writes
    version = x._version
    assert stretch(x, out=(x, None))[0] is x
    assert_same(x.numpy(), EXPECTED[0])
    assert x._version > version


@pytest.mark.parametrize(
    "view_of",
    [
        lambda t, torch: t[1:],
        lambda t, torch: torch.flatten(t),
        lambda t, torch: torch.unbind(t)[1],
        lambda t, torch: np.trim_zeros(t[1]),
        lambda t, torch: np.asarray(od.Tensor(t)),
        lambda t, torch: np.lib.stride_tricks.as_strided(t, (2,), (4,)),
    ],
)
def test_autograd_learns_of_a_write_to_a_view(view_of):
    torch = pytest.importorskip("torch")

    @od.fuse
    def function(t):
        view = view_of(t, torch)
        view *= -1

    tensor = torch.ones(2, 3)
    function(tensor)
    assert (tensor.min(), tensor._version > 0) == (-1, True)
    with torch.inference_mode():
        for each in (torch.ones(2, 3), tensor.fill_(1)):
            function(each)
            assert each.min() == -1


def test_pyopencl(opencl):
    import pyopencl as cl
    import pyopencl.array

    # Intel's driver does not keep a queue's context alive.
    context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
    queue = cl.CommandQueue(context)
    x = cl.array.to_device(queue, X)
    for run in (stretch, stretch.configure(x).run):
        assert_same([each.get() for each in run(x)], list(EXPECTED))
    assert_same(od.fuse(lambda x: x / float(x.max()))(x).get(), X / 23)
    assert stretch(x, out=(x, None))[0] is x
    assert_same(x.get(), EXPECTED[0])
    own = EXPECTED[0].copy()
    result = od.fuse(step, strict=True)(x)
    assert_same((result.base_data.size, x.get()), (step(own).base.nbytes, own))
    assert_same(od.Tensor(result), (own * 2).T[1:])
