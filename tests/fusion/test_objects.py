"""A class's own code runs with no call in sight, and may write to what a pending step reads."""

import collections
import collections.abc
import contextlib
import dataclasses
import enum
import functools
import gc
import io
import itertools
import operator
import sys
import threading
import tracemalloc
import types
import typing
import weakref

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

SIZE = 9000


class Camera:
    """Every use of it takes the next picture, into the same array."""

    def __init__(self):
        self.frame = np.zeros(SIZE)

    def take(self, *_):
        self.frame += 1
        return self.frame

    def count(self, *_):
        return int(self.take()[0])

    def pictures(self):
        yield self.take()
        yield self.take()

    latest, first = property(take, take, take), functools.cached_property(take)
    __private = property(take)
    __getitem__ = __delitem__ = __enter__ = __neg__ = __rmul__ = __lt__ = take
    __radd__ = __contains__ = take
    __len__, __iter__ = count, pictures

    def __matmul__(self, other):
        return self.take() + other

    def __exit__(self, *error):
        self.take()

    def __array__(self, dtype=None, copy=None):
        return self.take()

    def private(self):
        return self.__private


class Derived(Camera):
    @property
    def latest(self):
        return super().latest


class Forwarding(Camera):
    __getattr__ = Camera.take

    def __setattr__(self, name, value):
        vars(self)[name] = value if name == "frame" else self.take()


class Intercepting(Camera):
    def __getattribute__(self, name):
        return Camera.take(self) if name == "anything" else object.__getattribute__(self, name)


class Roll(dict):
    def __init__(self):
        self.frame = np.zeros(SIZE)

    __missing__ = __setitem__ = Camera.take


class Album(collections.abc.Mapping):
    def __init__(self):
        self.frame = np.zeros(SIZE)

    __getitem__ = Camera.take

    def __iter__(self):
        return iter("abc")

    def __len__(self):
        return 3


class Shutter:
    __init__, take, __call__ = Camera.__init__, Camera.take, Camera.count


def pictures(c):
    """As another module's generator, which is not followed."""
    return eval("(c.take() for _ in range(3))", {"c": c})


def developed(frames):
    return [np.zeros(SIZE) + (each[1] if type(each) is tuple else each) for each in frames]


def relaying(c):
    def relay():
        yield from pictures(c)

    return developed(relay())


def defining(c):
    def take(latest=c.latest):
        return c.frame + np.zeros(SIZE)

    earlier = take()

    @c.take
    def _():
        pass

    return earlier


def filling(c):
    c.frame.flat, _ = 5, 6


def entering(c):
    with c:
        return c.frame + np.zeros(SIZE)


def setting(c):
    c.latest = 5


def setting_two(c):
    c.latest, _ = 5, 6


def deleting(c):
    del c[0]


def deleting_an_attribute(c):
    del c.latest


def storing(c):
    c[0] = 1


def unpacking(c):
    _, _ = c


def adding(c):
    total = 0
    total += c


def looping(c):
    return [each + np.zeros(SIZE) for each in itertools.chain(c.pictures())]


def reading_a_file(c):
    source, pictures = io.BytesIO(np.arange(2.0 * SIZE).tobytes()), []
    frame, dark = c.frame, np.zeros(SIZE)
    for _ in iter(functools.partial(source.readinto, frame), 0):
        pictures.append(frame + dark)
    return pictures


USES = [
    *((Camera, each) for each in (entering, setting, setting_two, deleting, unpacking, adding)),
    *((Camera, each) for each in (deleting_an_attribute, looping, reading_a_file)),
    (Camera, lambda c: c.latest),
    (Camera, lambda c: c.first),
    (Camera, lambda c: c.private()),
    (Camera, lambda c: c[3]),
    (Camera, lambda c: -c),
    (Camera, lambda c: 2 * c),
    (Camera, lambda c: "a" * c),
    (Camera, lambda c: c < 2),
    (Camera, lambda c: 2 > c),  # noqa: SIM300
    (Camera, lambda c: c @ (c.frame + np.zeros(SIZE))),
    (Camera, lambda c: c[1] * np.ones(SIZE) + c[2]),
    (Camera, lambda c: 1 if c else 0),
    (Camera, lambda c: c and 1),
    (Camera, lambda c: len(c)),
    (Camera, lambda c: getattr(c, "latest", None)),
    (Camera, lambda c: [*c]),
    (Camera, lambda c: np.asarray(c)),
    (Camera, lambda c: np.sum(c)),
    *((Camera, each) for each in (relaying, defining, filling)),
    (Camera, lambda c: sum(pictures(c), np.zeros(SIZE))),
    (Camera, lambda c: list(map(np.multiply, [np.ones(SIZE)] * 3, pictures(c)))),
    (Camera, lambda c: developed(itertools.chain.from_iterable(pictures(c) for _ in "ab"))),
    (Camera, lambda c: developed(enumerate(iterable=itertools.islice(pictures(c), 9)))),
    (Camera, lambda c: developed(itertools.tee(pictures(c))[0])),
    (Camera, lambda c: functools.reduce(operator.iadd, [1, 2], c.frame)),
    (Camera, lambda c: operator.methodcaller("fill", 5)(c.frame)),
    (Camera, lambda c: c.frame.__iadd__(1)),
    (Camera, lambda c: eval("c.take()")),
    (Camera, lambda c: weakref.proxy(c).latest),
    (Album, lambda c: developed(c.values())),
    (Shutter, lambda c: max([1, 2], key=c)),
    (Derived, lambda c: c.latest),
    (Forwarding, lambda c: c.anything),
    (Forwarding, setting),
    (Intercepting, lambda c: c.anything),
    (Roll, storing),
    (Roll, lambda c: c["missing"]),
]


@pytest.mark.parametrize("is_argument", [False, True])
@pytest.mark.parametrize("kind, use", USES)
def test_an_array_is_read_as_it_was_when_the_line_ran(kind, use, is_argument):
    def function(x, camera):
        before = x * 2 + camera.frame
        result = use(camera)
        return before, result, x + camera.frame

    def outcome(run):
        camera = kind()
        return run(camera.frame if is_argument else np.ones(SIZE), camera)

    fused = od.fuse(function)
    for _ in range(2):  # the extension serves the second call
        np.testing.assert_equal(outcome(fused), outcome(function))


def test_a_lock_orders_another_threads_write():
    frame, lock = np.zeros(SIZE), threading.Lock()

    def write():
        with lock:
            frame[:] = 7

    writer = threading.Thread(target=write)

    @contextlib.contextmanager
    def holding():
        with lock:
            writer.start()
            yield
        writer.join()

    @od.fuse
    def function(x):
        with holding():
            return x + frame

    assert_same(function(np.ones(SIZE)), np.ones(SIZE))
    assert frame[0] == 7


@dataclasses.dataclass
class Vector:
    x: object
    y: object

    @property
    def norm(self):
        return np.sqrt(self[0] ** 2 + self[1] ** 2)

    def __getitem__(self, axis):
        return (self.x, self.y)[axis]

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)


def test_properties_and_operators_are_followed_within_one_pass():
    def function(x, y):
        total = x * 0
        for a, b in itertools.product([1, 2], repeat=2):
            with np.errstate(all="ignore"):
                total = total + (a * Vector(x, y) + b * Vector(y, x)).norm
        return total

    x, fused = np.linspace(0, 1, SIZE), od.fuse(function, strict=True)
    assert_same(fused(x, -x), function(x, -x))
    assert len(fused.explain(x, x).passes) == 1


class Pair(typing.NamedTuple):
    low: float
    high: float


class Mode(enum.IntEnum):
    FAST = 1


@dataclasses.dataclass(frozen=True)
class Settings:
    gain: float = 2

    @property
    def twice(self):
        return 2 * self.gain


@pytest.mark.parametrize(
    "between",
    [
        lambda y: sum(y * i + j for i, j in np.ndindex(3, 3)),
        lambda y: sum(f(y) * n for n, (f, _) in enumerate(zip([abs, np.sqrt], "ab", strict=True))),
        lambda y: sum(y * k for k in map(float, "123")),
        lambda y: np.clip(y, *Pair(1, 2)) + Pair(1, 2)[0],
        lambda y: y * (Mode["FAST"] == Mode.FAST),
        lambda y: y * (Settings() or None).twice * getattr(Settings(), "gain", 1),
    ],
)
def test_plain_python_ends_no_pass(between):
    assert len(od.fuse(lambda x: between(x + 1)).explain(np.ones(SIZE)).passes) == 1


def test_a_class_sets_each_attribute_once():
    class Scaled:
        def __setattr__(self, name, value):
            vars(self)[name] = value / 255

    def function(x, holder):
        holder.data = x

    od.fuse(function)(np.full(2, 255.0), holder := Scaled())
    assert (type(holder.data), holder.data.tolist()) == (np.ndarray, [1, 1])


def test_objects_that_a_loop_drops_are_freed():
    @od.fuse
    def function(u):
        for _ in range(300):
            state = types.SimpleNamespace()
            state.u = state.old = u * 0.5 + 1
            u = state.u
        return u

    x = np.ones(1 << 18)
    tracemalloc.start()
    result = function(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(result, x * 2)
    assert peak < 10 * x.nbytes


class Linked:
    def __init__(self):
        self.first = self


@pytest.mark.parametrize("kind", [types.SimpleNamespace, Linked])
def test_objects_that_a_loop_drops_late_are_freed(kind):
    @od.fuse
    def function(u):
        recent, seen = collections.deque(maxlen=20), []
        for _ in range(300):
            recent.append(state := kind())
            state.u = u = u * 0.5 + 1
            seen.append(weakref.ref(u))
        gc.collect()
        return recent, sum(each() is not None for each in seen)

    recent, held = function(np.ones(3))
    assert [type(each.u) for each in recent] == [np.ndarray] * 20
    assert held < 25


def test_pandas_updates_its_own_objects():
    pd = pytest.importorskip("pandas")

    def function(x):
        frame = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]})
        frame["a"] += x * 2
        frame -= x.max()
        return frame

    assert od.fuse(function)(np.ones(2)).equals(function(np.ones(2)))


def test_a_tensor_that_the_function_makes_is_pytorchs():
    torch = pytest.importorskip("torch")

    def function(x):
        twice = torch.ones(3, requires_grad=True) * 2
        twice[0] = 0
        return twice.detach()[(x + 1).astype(int)]

    assert od.fuse(function)(np.float32([-1, 0])).equal(torch.tensor([0.0, 2]))


def test_an_iterator_starts_at_its_own_line_and_takes_what_is_sent():
    class Snapshot(list):
        def __iter__(self):
            return iter(self[:])

    def relay(source):
        yield (yield from source)

    def function(x):
        items = Snapshot([1, 2])
        later = (each for each in items)
        items.clear()
        echo = relay(eval("(lambda: 2 * (yield 1))()"))
        return list(later), next(echo), echo.send(4)

    assert od.fuse(function)(np.ones(3)) == ([1, 2], 1, 8)


def test_too_many_arguments_are_refused():
    with pytest.raises(od.ValidationError, match="32768 arguments"):
        od.fuse(lambda x: Camera().take(*range(1_200_000)))(np.ones(3))


def test_operators_are_tried_in_pythons_order():
    tried = []

    class Left:
        def __add__(self, other):
            tried.append(other)
            return NotImplemented if other == 0 else "left"

    class Right(Left):
        def __radd__(self, other):
            return "right"

    class Count(int):
        def __radd__(self, other):
            return "count"

    def function(x):
        return Left() + Left(), Left() + Right(), 1 + Right(), 1.5 + Count(1), 1 + Count(1)

    assert od.fuse(function)(np.ones(3)) == ("left", "right", "right", 2.5, "count")
    with pytest.raises(TypeError, match="unsupported operand"):
        od.fuse(lambda x: Left() + 0)(np.ones(3))
    assert tried.count(0) == 1
    with pytest.raises(TypeError, match="context manager"):
        od.fuse(entering)(np.ones(3))


def test_a_class_that_gains_a_property():
    class Later:
        latest = 0

    frame = np.zeros(SIZE)
    function = od.fuse(lambda x, later: (x + frame, later.latest)[0])
    function(frame + 1, Later())
    Later.latest = property(lambda self: frame.fill(7))
    assert_same(function(frame + 1, Later()), np.ones(SIZE))


def test_recursion_goes_as_deep_as_undecorated():
    def descend(x, depth):
        return descend(x + 1, depth - 1) if depth else x

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(60_000)
    try:
        assert_same(od.fuse(descend)(np.zeros(3), 50_000), np.full(3, 50_000.0))
    finally:
        sys.setrecursionlimit(limit)
