"""A fused function means what its undecorated self means."""

import collections
import copy
import dataclasses
import enum
import functools
import gc
import json
import pickle
import threading
import time
import tracemalloc
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.float32([1, 2, 3])
TABLE = np.arange(10.0)
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


@case
def scatter_into_a_join(x):
    y = x * 2
    return od.ops.scatter(np.concatenate([y, x]), ([0],), -1)[:3] + y[:3]


@case
def a_copy_of_a_view(x):
    y = x + 1
    return y[:2].copy(), y


@case
def a_scratch_array(x):
    t, w = x * 0, np.ones(len(x))
    for _ in range(3):
        t = t + x * w
        w *= 0.5
    return t


@case
def a_captured_scratch_array(x):
    rng, z, total = np.random.default_rng(0), np.linspace(0, 1, len(x)), x
    for _ in range(10):
        rng.standard_normal(out=z)
        total = total + z
    return total


def refilled(buffer):
    for value in range(3):
        buffer[:] = value
        yield buffer


@case
def an_iterator_that_refills_its_array(x):
    for number, frame in enumerate(refilled(np.arange(len(x)))):
        x = x + frame * number + frame
    return x


@case
def byte_orders(x):
    pairs, big = (x[:2] + 0).astype("u1"), x.astype(">u2")
    return pairs.view(">u2") * 1.0, big, big[:2].tobytes(), big.view("u2") + 0, big.copy()


@case
def memory_orders(x):
    image = np.stack([x, x * 2])[..., None] * X
    planes = (image / 255).transpose(2, 0, 1)
    return planes.copy(), planes + 1, image.astype("f8", order="F"), image.T.copy().view("u1")


@case
def a_write_through_a_row(x):
    y = np.stack([x, x * 3, x]) * 1
    row = y[y.sum(1).argmax()]
    row *= 0
    return y, row


@case
def a_caught_error(x):
    try:
        return x - x[x > 1].min(), x[x > 1e9].min()
    except ValueError:
        return x - x[x > 1].min()


@case
def what_it_is(x):
    y, peak = x + 1, x.max()
    classes = (
        isinstance(y, np.ndarray),
        type(y),
        np.isscalar(x.mean()),
        isinstance(peak, np.float32),
    )
    texts = "%s" % peak, repr(peak), str(y), f"{peak:.1f}"  # noqa: UP031
    layout = y.flags.c_contiguous, y.flags["OWNDATA"], y[::2].strides, y.device, y.nbytes
    return classes, texts, layout, [1, 2] * x.argmax(), {peak: 1}, np.iterable(peak), round(peak)


@case
def following(x):
    lookups = TABLE[(x % 9).astype(int)], np.take(TABLE, (x % 9).astype(int))
    return (
        np.asarray(x, float) * 2,
        np.array([x.min(), 2]),
        np.float64(x),
        np.array([x, x]),
        lookups,
    )


@case
def a_solver(x):
    new = np.zeros(x.shape)
    new[1:-1] = x[1:-1] + 0.25 * (x[2:] - 2 * x[1:-1] + x[:-2])
    new[new < 2] = 0
    x *= 0.9
    return new + x, np.median(new)


@case
def masks(x):
    y, chosen = x - 2, x > 1
    y[chosen] = np.sqrt(x[chosen]) * 2
    kept = y[chosen]
    x[x > 2] += 5
    chosen[0] = True
    y[chosen] = np.arange(chosen.sum())
    return y, kept, x[x > 2].shape


@case
def views_that_numpy_takes(x):
    y, ordered = x * 2, np.sort(x)
    same, square = np.lib.stride_tricks.as_strided(y), ordered[:2, None] * ordered[:2]
    diagonal = square.diagonal()
    same += 1
    square += 1
    return y, diagonal


@case
def a_loop_over_elements(x):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = x[i] * 0.5 + (out[i - 1] if i else x.max())
    return out


@case
def a_growing_array(x):
    joined = x[:3]
    for _ in range(1000):
        joined = np.concatenate([joined, x[:3]])
    return joined, np.shape(a=x), np.concatenate([x[:3] + n for n in range(99)])


class Bound(enum.IntEnum):
    HIGH = 2


class Aloof:
    __array_ufunc__ = None

    def __radd__(self, other):
        return "mine"


@case
def odd_operands(x):
    return (
        np.clip(x, 0, Bound.HIGH),
        x + Aloof(),
        x * 1j,
        np.abs(x * 1j) + 1,
        x.astype(object)[:2].tolist(),
    )


@case
def numpys_corners(x):
    rounded = (
        np.round(x * np.float32(2.675), np.int64(2)),
        np.round(x / 3, 25),
        np.round(x.astype("f8") / 3, 25),
    )
    joined = np.concatenate([x.astype("u1"), 1], axis=None)
    spread = np.var(1e8 + x[:3].astype("f8"), dtype="f4")
    return rounded, joined, spread, x / np.count_nonzero(x), x ** np.float64(2), x.clip(0)


@case
def an_edited_shape(x):
    y, grown = x + 1, x * 2
    first = y[:2]
    with warnings.catch_warnings(action="ignore"):  # NumPy 2.5 deprecates it
        y.shape = (3, -1)
    grown.resize(len(x) + 4)
    grown.flags.writeable = False
    return (
        y + 1,
        y,
        first,
        grown.shape,
        grown,
        grown + 1,
        copy.deepcopy(y),
        pickle.loads(pickle.dumps(x + 1)),
    )


@case
def writes_by_other_ways(x):
    weights = np.arange(len(x), dtype="f8")
    first = x * weights
    list(map(lambda place: weights.put(place, 7), [0, 1]))  # noqa: C417
    second = x * weights
    weights.flat = 0
    return first, second


@case
def less_usual_spellings(x):
    rows = np.stack([x, x * 2]) * 2
    taken = alias = np.take(x, 2)
    taken += 1
    time.gmtime(x.astype(float).max())
    texts = json.dumps([*range(40), x.astype(float).max()]), (x > 0).all() is np.True_
    made = np.zeros(len(x), ("f4", 2)), x.astype(float, order=None), list(reversed(rows))
    return rows.ravel("f"), rows.reshape(-1, order="f"), alias, texts, made, *{x.argmax(): 1}


@case
def threads_on_rows(x):
    rows, out = np.stack([x + n for n in range(16)]), np.zeros((16, len(x)), "f4")

    def work(n):
        out[n] = rows[n] * 2 + x
        out[n][out[n] > 20] = 0
        return (rows[n] - 1).max()

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, range(16))), out


def flat(value):
    return [y for x in value for y in flat(x)] if isinstance(value, tuple | list) else [value]


@pytest.mark.parametrize("length", [3, 9000])
@pytest.mark.parametrize("name", CASES)
def test_as_undecorated(name, length):
    for _ in range(2):  # the extension serves the second call
        given, own = np.resize(X, length), np.resize(X, length)
        found = [given, *flat(od.fuse(CASES[name])(given))]
        expected = [own, *flat(CASES[name](own))]
        for one, other in zip(found, expected, strict=True):
            assert type(one) is type(other)
            if not isinstance(one, np.ndarray | np.generic):
                assert one == other
                continue
            assert one.dtype == other.dtype
            np.testing.assert_array_equal(one, other, strict=True)
            assert (one.flags.c_contiguous, one.flags.writeable) == (
                other.flags.c_contiguous,
                other.flags.writeable,
            )
        sharing = (
            [np.shares_memory(a, b) for a in each for b in each if type(a) is type(b) is np.ndarray]
            for each in (found, expected)
        )
        assert next(sharing) == next(sharing)


@pytest.mark.filterwarnings("ignore:opdock.*has no kernel")
@pytest.mark.parametrize(
    "name",
    [
        "a_scratch_array",
        "a_write_through_a_row",
        "a_solver",
        "masks",
        "views_that_numpy_takes",
        "a_loop_over_elements",
    ],
)
def test_on_a_device(name, opencl):
    own = np.resize(X, 90)
    given = od.Tensor(own).to(opencl)
    for one, other in zip(flat(od.fuse(CASES[name])(given)), flat(CASES[name](own)), strict=True):
        assert_same(one, other)
    assert_same(given, own)


def a_new_shape(x):
    y = x + 1
    first = y[:2]
    y.shape = (-1, 1)
    y += 1
    return y + x[:3], y, first


def a_view_s_new_shape(x):
    y = x + 1
    view = y[3:]
    view.shape = (3, -1)
    view[1] = 9
    return view * 2, y


def an_argument_s_new_shape(x):
    x.shape = (3, -1)
    x[1] = 9
    return x, x.sum(1)


def a_new_type(x):
    y = x.copy()
    y.dtype = "u1"
    return y, y.dtype == "u1", y[2:] + 1


def resized(x):
    y, z, some = x * 2, x * 3, x[x > 1]
    y.resize(len(x) + 2)
    z.resize(3, len(x) // 3)
    some.resize(2)
    return y + 1, z + 1, some


def read_only_for_a_while(x):
    y = x + 1
    y.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        y[:2] = 5
    y.flags["W"] = True
    y[1:] = 7
    return y


@pytest.mark.filterwarnings("ignore:opdock.*has no kernel", "ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["array", "large array", "pytorch", "tensor", "device="])
@pytest.mark.parametrize(
    "function",
    [
        a_new_shape,
        a_view_s_new_shape,
        an_argument_s_new_shape,
        a_new_type,
        resized,
        read_only_for_a_while,
    ],
)
def test_a_layout_changes_in_place(function, kind, request):
    own = np.resize(X, 9000 if kind == "large array" else 90)
    given, options = own.copy(), {}
    if kind == "pytorch":
        given = pytest.importorskip("torch").from_numpy(given)
    elif kind == "tensor":
        given = od.Tensor(given).to(request.getfixturevalue("opencl"))
    elif kind == "device=":
        options = {"device": request.getfixturevalue("opencl")}
    found = flat(od.fuse(function)(given, **options))
    for one, other in zip(found, flat(function(own)), strict=True):
        assert_same(one, other)
    assert_same(given.reshape(-1), own.reshape(-1))


@pytest.mark.parametrize("options", [{}, {"sparse": True}, {"indexing": "ij"}])
def test_a_grid(options, device):
    def function(x, y):
        return np.meshgrid(x + 1, y, [4, 5, 6, 7], **options), np.meshgrid(x, **options)

    fused = od.fuse(function, strict=True)
    assert_same(fused(X, X[:2], device=device), function(X, X[:2]))
    assert fused.configure(X, X[:2]).out[0][0].shape == function(X, X[:2])[0][0].shape


@pytest.mark.parametrize(
    "expression",
    [
        "m * [1, 2, 3]",
        "np.where([1, 0, 1], m, 0)",
        "m.clip((0, 1, 2), 9)",
        "m.clip(max=[0, 1, 2])",
        "m + range(3)",
    ],
)
def test_the_memory_order_beside_a_list(expression):
    function, m = eval(f"lambda m: {expression}"), np.ones((6, 3), order="F")
    assert od.fuse(function)(m).strides == function(m).strides


def test_a_time_stepping_loop_stays_on_its_device(opencl):
    def heat(u):
        for _ in range(30):
            u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
            u[0], u[u > 2.5] = 0, 2.5
        u[[3, 5]] = -1
        return u

    own = np.resize(X, 90)
    given = od.Tensor(own).to(opencl)
    assert od.fuse(heat, strict=True)(given) is given
    assert_same(given, heat(own))


def test_a_round_trip_warns_once_for_each_line(opencl):
    @od.fuse
    def function(x):
        for _ in range(3):
            x[1:].sort()
            x = np.cumsum(x) * -1
        return x

    with pytest.warns(RuntimeWarning, match=r"test_meaning.py:\d+: .* leaves opencl") as seen:
        assert_same(function(od.Tensor(X).to(opencl)), function.__wrapped__(X.copy()))
    assert len(seen) == 2


def test_exact_values():
    assert_same(od.fuse(scatter_into_a_join)(X), np.float32([1, 8, 12]))
    assert_same(od.fuse(a_scratch_array)(X), [1.75, 3.5, 5.25])
    assert_same(od.fuse(lambda x: x.view(">u2") * 1.0)(np.uint8([1, 2])), [258.0])
    assert_same(
        od.fuse(lambda x: np.round(x, np.int64(2)))(np.float32([2.675])), np.float32([2.68])
    )
    assert_same(
        od.fuse(np.std)(np.float16([0, 600])), np.float16(300)
    )  # as the manual's table says


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="new in NumPy 2.4")
def test_casting_by_value():
    cast = od.fuse(lambda x: x.astype("u1", casting="same_value"))
    assert_same(cast(X), np.uint8([1, 2, 3]))
    with pytest.raises(ValueError, match="same_value"):
        cast(X / 2)


def test_errstate():
    def divide(x):
        with np.errstate(all="raise"):
            return x / 0

    for run in (od.fuse(divide), np.errstate(all="raise")(od.fuse(lambda x: x / 0))):
        with pytest.raises(FloatingPointError):
            run(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.ones(4),
        lambda x: x[3],
        lambda x: x[np.array([7])] is None,
        lambda x: (x > 0) - (x > 1),
        lambda x: x.astype("u1") + 300,
        lambda x: np.add(x, 1, out=x.astype(int)),
        lambda x: x.reshape(2, 2),
        lambda x: x.sum(1),
        lambda x: 1 if x else 0,
        lambda x: np.broadcast_to(x + 1, (2, 3)).fill(0),
        lambda x: x.nothing,
    ],
)
def test_it_raises_as_numpy_does(function):
    with pytest.raises(Exception) as expected:
        function(X)
    with pytest.raises(expected.type):
        od.fuse(function)(X)


def test_writes_before_an_error_have_happened(device):
    def function(x, state):
        x += 1
        state["twice"] = x * 2
        x[np.array([0, 9])] = 0

    x, state = od.Tensor(X.copy()).to(device), {}
    with pytest.raises(IndexError) as caught:
        od.fuse(function)(x, state)
    assert "x[np.array([0, 9])] = 0" in [str(each.statement).strip() for each in caught.traceback]
    assert_same((x, state["twice"]), (X + 1, (X + 1) * 2))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_objects_with_a_meaning_of_their_own():
    matrix, masked = np.matrix([[1, 2], [3, 4]]), np.ma.array(X, mask=[0, 1, 0])
    for product in (
        od.fuse(lambda x: x * matrix)(np.eye(2)),
        od.fuse(lambda m: m * np.eye(2))(matrix),
    ):
        assert (type(product), product.tolist()) == (np.matrix, [[1, 2], [3, 4]])
    for result in od.fuse(lambda m, x: (m + x * 2, x * 2 + m, np.add(m, x + x)))(masked, X):
        assert result.tolist() == [3, None, 9]


def test_a_view_of_a_memory_map_is_one(tmp_path):
    @od.fuse
    def function(m):
        rest = m[1:].T
        rest += 1
        rest.flush()
        return m, rest, rest.filename, rest * 2

    mapped = np.memmap(tmp_path / "map", "f4", "w+", shape=(3, 2))
    same, rest, name, twice = function(mapped)
    assert (same is mapped, type(rest), type(twice)) == (True, np.memmap, np.ndarray)
    assert name == rest.filename == mapped.filename
    assert np.fromfile(name, "f4").tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_memory_map_s_layout_changes_in_place(tmp_path):
    @od.fuse
    def function(m):
        m.shape = (6,)
        m.flags.writeable = False
        return m, np.lib.stride_tricks.sliding_window_view(m, 2, subok=True)

    mapped = np.memmap(tmp_path / "map", "f4", "w+", shape=(3, 2))
    same, windows = function(mapped)
    assert (same is mapped, mapped.shape, mapped.flags.writeable) == (True, (6,), False)
    assert (type(windows), windows.shape) == (np.memmap, (5, 2))


@pytest.mark.parametrize(
    "function", [lambda x: np.add(x, 1, None, out=x), lambda x: np.add(x, 1, None, None)]
)
def test_two_outs_are_refused(function):
    with pytest.raises(TypeError):
        od.fuse(function)(X.copy())


@pytest.mark.parametrize("kind", ["memory map", "tensor"])
def test_a_long_loop_lets_go_of_the_rows_that_it_captured(kind, tmp_path):
    table = np.memmap(tmp_path / "map", "f4", "w+", shape=(400, 3))
    table[:] = 1
    table = pytest.importorskip("torch").from_numpy(table) if kind == "tensor" else table
    seen = []

    @od.fuse
    def function(x):
        for number in range(len(table)):
            seen.append(weakref.ref(row := table[number]))
            x = np.sort(np.add(x, row))
        return x, sum(each() is not None for each in seen)

    total, held = function(np.float32([1, 2, 3]))
    assert total.tolist() == [401, 402, 403]
    assert held < 5


def test_pandas_and_xarray():
    pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    series = pd.Series([1, np.nan, 3], list("abc"))

    def function(s, x):
        frame = pd.DataFrame({"twice": x * 2}, s.index)
        frame["more"] = x + 1
        return s - s.mean(), s * (x + 1), (x + 1) * s, frame, xr.DataArray(X) + x * 2

    for one, other in zip(od.fuse(function)(series, X), function(series, X), strict=True):
        assert one.equals(other)
        assert type(one.values) is np.ndarray


@dataclasses.dataclass(frozen=True, slots=True)
class Box:
    content: object


class Average:
    def __init__(self):
        self.mean, self.history, self.lock = np.zeros(3), collections.deque(), threading.Lock()
        self.buffer = np.zeros(9000)

    @od.fuse
    def update(self, x):
        self.mean = 0.9 * self.mean + 0.1 * x
        self.history.append({"box": Box(x + 1)})
        return Box((x * 2, 5))

    @od.fuse
    def clear(self, x):
        before = x + 1
        self.buffer[:] = 7
        self.buffer += 1
        return before, x * 1, x is self.buffer

    @od.fuse
    @staticmethod
    def double(x):
        return x * 2

    @od.fuse
    @classmethod
    def named(cls, x):
        return cls.__name__, x * 2


def test_real_arrays_replace_those_that_outlive_the_call():
    average = Average()
    for _ in range(2):
        result = average.update(X)
    for each in (average.mean, average.history[1]["box"].content, result.content[0]):
        assert type(each) is np.ndarray
    assert_same(average.mean, 0.9 * (0.9 * np.zeros(3) + 0.1 * X) + 0.1 * X)


def test_one_that_cannot_be_replaced_works_as_an_array():
    x = X.copy()
    rows = od.fuse(lambda x: (row + 1 for row in [x * 2, x * 3]))(x)
    x[:] = 0
    assert_same(list(rows), [X * 2 + 1, X * 3 + 1])


def test_an_argument_that_the_function_also_reaches_another_way():
    average = Average()
    assert_same(average.clear(average.buffer), (np.ones(9000), np.full(9000, 8.0), True))
    scope = {"buffer": np.zeros(9000)}
    exec("def clear(x):\n y = x + 1\n buffer[:] = 7\n return y", scope)
    assert_same(od.fuse(scope["clear"])(scope["buffer"]), np.ones(9000))


def test_a_function_with_no_source_is_still_right():
    scope = {"np": np}
    exec(
        "def f(x): y = x + 1; z = y * 2; a = np.asarray(y); t = y * 3; a += 5; return z, t, y",
        scope,
    )
    x = np.resize(X, 9000)
    assert_same(od.fuse(scope["f"])(x), scope["f"](x))


def test_a_source_that_has_changed_is_not_used(tmp_path):
    path, scope = tmp_path / "edited.py", {"np": np}
    exec(compile("def f(x):\n    return np.asarray(x) + 1\n", str(path), "exec"), scope)
    path.write_text("def f(x):\n    return np.asarray(x) + 2\n")
    assert_same(od.fuse(scope["f"])(X), X + 1)


def test_kinds_of_callable():
    class Base:
        __gain = 3

        def __call__(self, x, offset=1, *, more=0):
            return np.asarray(x) * self.__gain + offset + more

    class Derived(Base):
        def __call__(self, x):
            return super().__call__(x, more=1)

    for function in (Derived(), functools.partial(Base(), offset=2), Derived().__call__):
        assert_same(od.fuse(function, strict=True)(X), X * 3 + 2)
    assert_same(
        (Average.double(X), Average().double(X), Average().named(X)),
        (X * 2, X * 2, ("Average", X * 2)),
    )


def test_nested_functions_and_identity():
    same = od.fuse(lambda x: x)

    @od.fuse
    def function(a, b):
        c = same(a)
        c += 1
        return a is b, c

    x = X.copy()
    is_same, result = function(x, x)
    assert is_same and result is x
    assert_same(x, X + 1)


def test_containers_keep_their_classes_and_get_the_changes():
    class Settings(dict):
        def __init__(self, name, **items):
            super().__init__(items)
            self.name = name

    @od.fuse
    def function(state, log):
        state["total"] = state["total"] + state["step"]
        log.append(state.name)
        return state, collections.Counter(low=(state["total"] < 9).sum())

    step = X.copy()
    state, log = Settings("mine", total=X, step=step), [X]
    returned, counts = function(state, log)
    assert returned is state and state["step"] is step and log[0] is X and log[1] == "mine"
    assert (type(state["total"]), counts) == (np.ndarray, collections.Counter(low=3))
    assert_same(state["total"], X * 2)


def test_threads_share_a_container(device):
    weights = {"w": od.Tensor(X).to(device), "b": od.Tensor(X + 1).to(device)}
    layer = od.fuse(lambda x, p: p["w"] * p["b"] + x)
    with ThreadPoolExecutor(4) as pool:
        for n, result in enumerate(pool.map(lambda n: layer(X + n, weights), range(100))):
            assert_same(result, X * (X + 1) + X + n)


def test_a_refused_call_keeps_no_argument():
    x = X.copy()
    reference = weakref.ref(x)
    with pytest.raises(od.ValidationError):
        od.fuse(lambda x: np.median(x * 2), strict=True)(x)
    del x
    gc.collect()
    assert reference() is None


def test_keys_sets_and_many_objects_get_real_values():
    def function(x, layers, best, seen):
        for layer in layers:
            layer.total = x + 1
        best[x.argmax()] = x.max()
        seen.add(x.min())

    layers, best, seen = [types.SimpleNamespace() for _ in range(1500)], {}, set()
    od.fuse(function)(X, layers, best, seen)
    assert {type(each.total) for each in layers} == {np.ndarray}
    assert list(map(type, [*best, *best.values(), *seen])) == [np.intp, np.float32, np.float32]


def test_a_plan_sees_that_arguments_overlap():
    def function(a, b):
        a[0] = 9
        return b.sum() if b[0] == 9 else b

    assert od.fuse(function).configure(X, X[:2]).out.shape == ()
    assert X[0] == 1


def swapping(x, turns):
    a, b = x * 2, np.zeros(x.shape)
    for _ in range(turns * 20):
        b[:] = a
        a[:] = b
    return a


def normalizing(x, turns):
    total = x * 0
    for turn in range(turns):
        step = x + turn
        total = total + step / step.max()
    return total


def noisy(x, turns):
    rng = np.random.default_rng(0)
    for _ in range(turns):
        x = x + rng.random(len(x))
    return x


def converging(x, turns):
    state = types.SimpleNamespace(fields={"u": x})
    for _ in range(turns):
        new = state.fields["u"] * 0.999 + 1
        if abs(new - state.fields["u"]).max() < 0:
            break
        state.fields["u"] = new
    return state.fields["u"]


@pytest.mark.slow
@pytest.mark.parametrize("function", [normalizing, noisy, converging, swapping])
def test_a_long_loop_runs_in_level_memory_and_linear_work(function):
    x, fused = np.linspace(1, 2, 1 << 18), od.fuse(function)
    tracemalloc.start()
    result = fused(x, 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(result, function(x, 200))
    assert peak < 10 * x.nbytes
    steps = [sum(len(each.steps) for each in fused.explain(x[:9], n).passes) for n in (100, 400)]
    assert steps[1] < 4.5 * steps[0]
