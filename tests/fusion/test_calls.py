"""Arguments, results, plans and kinds of array."""

import collections
import dataclasses
import fractions
import logging
import pathlib
import pickle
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
    outer = od.fuse(lambda x: stretch(x - 1)[0] + stretch(X)[1])
    assert_same(outer(X), (X - 1) * 2 + 1 + 47)
    assert len(outer.explain(X).passes) == 1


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


def test_a_plan_runs_none_of_the_python(device):
    calls, factor = [], 2

    @od.fuse
    def function(x, offset, shift=1):
        calls.append(None)
        return {"y": x * factor + offset + shift}

    plan = function.configure(od.TensorInfo(X.shape, "F32"), np.array(0, "f4"), device=device)
    factor = 100
    assert plan.out == {"y": od.TensorInfo(X.shape, "F32")}
    for offset in (np.array(0, "f4"), np.array(5, "f4")):
        assert_same(plan.run(X, offset), {"y": X * 2 + offset + 1})
        assert_same(
            plan.run(offset=offset, x=np.asfortranarray(X), shift=1), {"y": X * 2 + offset + 1}
        )
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ((X, 3.0), "gain is 3.0, but this plan is for 2.0"),
        ((X, 2), "gain is 2, but"),
        ((X, X), "gain is"),
        ((X.T, 2.0), r"x is float32 \(6, 4\), but this plan is for float32 \(4, 6\)"),
        ((X.astype("i4"), 2.0), "x is int32"),
        ((1.0, 2.0), "x is 1.0"),
        ((), "missing a required argument"),
    ],
)
def test_a_plan_refuses_other_arguments(inputs, words):
    with pytest.raises(od.ValidationError, match=words):
        stretch.configure(X, 2.0).run(*inputs)


def test_a_plan_notices_that_a_record_has_changed():
    settings = types.SimpleNamespace(gain=2, offsets=X)
    plan = od.fuse(lambda x, settings: x * settings.gain + settings.offsets).configure(X, settings)
    assert_same(plan.run(X, settings), X * 3)
    with pytest.raises(od.ValidationError, match="settings is namespace"):
        plan.run(X, types.SimpleNamespace(gain=2, offsets=X + 1))
    settings.gain = 5
    with pytest.raises(od.ValidationError, match=r"Namespace.gain is 5, but this plan is for 2"):
        plan.run(X, settings)
    settings.gain, settings.floor = 2, 1
    with pytest.raises(od.ValidationError, match="floor is 1, but this plan is for unset"):
        plan.run(X, settings)


class Plain:
    def __init__(self, gain):
        self.gain, self.plan, self.log = gain, None, logging.getLogger(__name__)
        self.plans, self.cycle = {}, [self]
        self.cycle.append(self.cycle)


class Defaulted:
    gain = 2


@dataclasses.dataclass(slots=True, unsafe_hash=True)
class Slotted:
    gain: object


CHANGING = {
    "plain": (lambda: Plain(2), lambda x: x),
    "default in the class": (Defaulted, lambda x: x),
    "slots and a hash": (lambda: Slotted(2), lambda x: x),
    "in a list": (lambda: [Slotted(2)], lambda x: x[0]),
    "nested": (lambda: Plain(Slotted([Slotted(2)])), lambda x: x.gain.gain[0]),
}


@pytest.mark.parametrize(("make", "holder"), CHANGING.values(), ids=CHANGING)
def test_a_plan_notices_a_changed_field_of_any_object(make, holder):
    settings = make()
    plan = od.fuse(lambda x, settings: x * holder(settings).gain).configure(X, settings)
    assert_same(plan.run(X, settings), X * 2)
    holder(settings).gain = 5
    with pytest.raises(od.ValidationError, match=r"\.gain is 5, but this plan is for 2"):
        plan.run(X, settings)
    holder(settings).gain = 2
    assert_same(plan.run(X, settings), X * 2)


@pytest.mark.parametrize(
    "make",
    [
        list,
        set,
        bytearray,
        collections.deque,
        collections.Counter,
        collections.OrderedDict.fromkeys,
    ],
)
def test_a_plan_notices_a_changed_container(make):
    items = make([1, 2])
    plan = od.fuse(lambda x, items: x * len(items)).configure(X, items)
    assert_same(plan.run(X, items), X * 2)
    items.clear()
    with pytest.raises(od.ValidationError, match="but this plan is for"):
        plan.run(X, items)


def test_an_object_may_keep_its_plan_and_gain_fields():
    settings, path = Plain(2), pathlib.Path("a", "b")
    settings.plan = od.fuse(lambda x, s, path: x * s.gain).configure(X, settings, path)
    settings.name, settings.plans[X.shape] = str(path), settings.plan
    settings.log.getChild("new").debug("and its logger may change")
    assert_same(settings.plan.run(X, settings, path), X * 2)


def test_a_plan_takes_an_object_whose_public_state_is_unchanged():
    class Doubled(Defaulted):
        gain = property(lambda self: 4)

    log = logging.getLogger("a plan's argument")
    arguments = (X, Doubled(), log, fractions.Fraction(1, 2), np.dtype("f4"), od.Quant(1.0))
    plan = od.fuse(lambda x, settings, *others: x * settings.gain).configure(*arguments)
    log.debug("fills a private cache")
    assert_same(plan.run(*arguments), X * 4)


def test_a_plan_takes_nan_again_and_shares_no_result_between_runs():
    plan = od.fuse(lambda x, fill: (np.where(x > 0, x, fill), np.zeros(2))).configure(X, np.nan)
    plan.run(X, float("nan"))[1][:] = 7
    assert_same(plan.run(X, np.nan), (np.where(X > 0, X, np.nan), np.zeros(2)))


def test_a_plan_has_no_data_to_branch_on():
    with pytest.raises(od.ValidationError, match=r"test_calls.py:\d+: a branch or bool.*np.where"):
        od.fuse(lambda x: x if x.any() else -x).configure(X)
    with pytest.raises(od.ValidationError, match="no data to run on"):
        stretch(od.TensorInfo(X.shape, "F32"))


def test_pytorch():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X.copy())
    assert_same(stretch(x), EXPECTED)
    assert_same(od.fuse(lambda y: x * y)(x), X * X)
    with pytest.raises(od.ValidationError, match=r"test_calls.py:\d+: PyTorch's exp cannot"):
        od.fuse(lambda x: torch.exp(x) + 1)(x)
    version = x._version
    assert stretch(x, out=(x, None))[0] is x
    assert_same(x.numpy(), EXPECTED[0])
    assert x._version > version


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
