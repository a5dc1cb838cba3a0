"""A call like an earlier one follows a remembered route, which must never give a stale answer."""

import gc
import sys
import weakref

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Attribute, Elementwise, Operator, numpy_kernel
from opdock.testing import assert_same

SIDE = 6
X = np.arange(SIDE * SIDE, dtype="float32").reshape(SIDE, SIDE) / 4


def python_calls(function, *args, **keywords):
    seen = []
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code.co_name))
    try:
        function(*args, **keywords)
    finally:
        sys.setprofile(None)
    return seen


def test_a_repeated_call_runs_no_python():
    out, plan = X.copy(), od.configure("sub", X, X)
    calls = [
        (od.ops.floor, [X], {}),
        (od.ops.sub, [X, X[0]], {"out": out}),
        (od.ops.sub, [out, 1.5], {"out": out, "policy": "wrap", "device": "cpu"}),
        (od.ops.sub, [X.T, [1] * SIDE], {}),
        (od.ops.scatter, [out, np.array([[1, 2]]), 3.0], {"reduce": "add", "out": out}),
        (plan.run, [X, X], {"out": out}),
    ]
    for function, args, keywords in calls:
        function(*args, **keywords)
        assert python_calls(function, *args, **keywords) == []
    assert python_calls(od.ops.floor, np.zeros(12345, "float32"))


def view_in(memory, random):
    """A square float32 view of any layout, byte order and alignment, at any place in `memory`."""
    rows, columns = random.choice([(24, 4), (4, 24), (-24, 4), (24, -4), (56, 8), (25, 4), (0, 4)])
    offset = 128 + random.choice([0, 0, 0, 4, 24, 1, 400])
    dtype = random.choice(["<f4", "<f4", "<f4", ">f4"])
    return np.ndarray(X.shape, dtype, memory, offset, (rows, columns))


@pytest.mark.parametrize("through_a_plan", [False, True])
def test_same_shapes_with_other_layouts_and_aliasing(backend, through_a_plan):
    random, options = np.random.default_rng(5), backend("sub")
    run = od.configure("sub", X, X, **options).run if through_a_plan else od.ops.sub
    options = {} if through_a_plan else options
    for _ in range(400):
        # Any four of these bytes are an ordinary float.
        memory = random.integers(0x3C, 0x44, 1024, "uint8")
        state = random.bit_generator.state
        a, b, out = (view_in(memory, random) for _ in range(3))
        random.bit_generator.state, expected = state, memory.copy()
        twin = [view_in(expected, random) for _ in range(3)][-1]
        difference = a.astype("float32") - b.astype("float32")
        assert_same(run(a, b, **options), difference)
        out.flags.writeable = random.random() < 0.9
        if out.flags.writeable and out.strides[0]:
            twin[...] = difference
            assert run(a, b, out=out, **options) is out
        else:
            with pytest.raises(od.ValidationError, match="sub: out: "):
                run(a, b, out=out, **options)
        assert_same(memory, expected)


def test_same_layouts_on_a_device_with_other_aliasing(opencl):
    for shared in (False, True, False, True):
        one = od.Tensor(X).to(opencl)
        two = one if shared else od.Tensor(X).to(opencl)
        od.ops.sub(one[::-1], one[0], out=two)
        assert_same(two.numpy(), X[::-1] - X[0])


def test_other_numbers(backend):
    zeros, options = np.float32([-0.0, 0.0]), backend("sub")
    numbers = [0.0, -0.0, 0, 1, True, False, 2, 2.0, -2, 2**70, np.nan, np.float32(-0.0)]
    numbers += [np.float32(0), np.float32(1), np.int32(0x3F800000), np.int8(-1), np.uint8(255)]
    for number in numbers * 2:
        assert_same(od.ops.sub(zeros, number, **options), zeros - np.float32(number))


def test_a_number_that_does_not_fit_after_one_that_did():
    x = np.uint8([9])
    for fits, does_not in [(1, 257), (1, 1 + 2**64), (1.0, 1.5), (np.uint8(255), np.int8(-1))]:
        od.ops.sub(x, fits)
        with pytest.raises(od.ValidationError, match="cannot hold"):
            od.ops.sub(x, does_not)


@pytest.mark.parametrize("length", [1, 3, 47, 48, 49, 200])
def test_a_list_that_changed(backend, length):
    x, values = np.zeros(length, "float32"), [0.0] * length
    for last in (1.0, 2.0, 1.0):
        values[-1] = last
        assert_same(od.ops.sub(x, values, **backend("sub")), 0 - np.float32(values))


def test_arrays_inside_a_list_or_tuple(backend):
    row = np.zeros(SIDE, "float32")
    for group in (list, tuple):
        for value in (1, 2):
            row[:] = value
            assert_same(od.ops.sub(X, group([row]), **backend("sub")), X - value)


def test_other_indices_in_a_tuple(device):
    for row, column in [(0, 1), (2, 1), (2, 3), (0, 1)]:
        expected = X.copy()
        expected[row, column] -= 1
        for indices in [(np.array([row]), column), (np.array([row]), np.array([column]))]:
            assert_same(od.ops.scatter(X, indices, -1, reduce="add", device=device), expected)


def test_names_and_places_of_arguments():
    for _ in range(2):
        assert_same(od.ops.sub(a=X, b=X.T), X - X.T)
        assert_same(od.ops.sub(b=X, a=X.T), X.T - X)
        out = X.copy()
        assert od.ops.sub(X.T, out=out, b=X) is out
        assert_same(out, X.T - X)
        assert_same(od.ops.sub(X, X.T, out=None), X - X.T)


def test_an_array_that_changed_its_shape_or_type():
    x = np.arange(8, dtype="int32")
    for each in (x, x.reshape(2, 4), x.reshape(4, 2), x.view("uint32"), x.view("float32")) * 2:
        assert_same(od.ops.sub(each, 1), each - each.dtype.type(1))


def test_quantizations_that_reuse_an_address():
    stored = np.uint8([200])
    for scale in [1, 2, 4, 5] * 3:
        a, zero = od.Tensor(stored, od.Quant(1)), od.Tensor(stored * 0, od.Quant(1))
        result = od.ops.sub(a, zero, out_quant=od.Quant(scale))
        assert (result.numpy()[0], result.quant.scale) == (200 // scale, scale)
        out = od.Tensor.empty(1, "qasymm8", quant=od.Quant(scale))
        assert od.ops.sub(a, zero, out=out).numpy()[0] == 200 // scale


def test_strings_that_reuse_an_address():
    for policy, expected in [("wrap", 255), ("saturate", 0)] * 5:
        assert od.ops.sub(np.uint8([0]), 1, policy="".join(policy))[0] == expected


def test_more_calls_than_the_caches_hold():
    data = np.arange(700, dtype="float32") / 2
    for length in [*range(700), *range(0, 700, 7)]:
        assert np.array_equal(od.ops.floor(data[:length]), np.floor(data[:length]))


def test_no_operand_is_kept_alive(device):
    a, out = X.copy(), od.Tensor(X.copy()).to(device)
    plan = od.configure("sub", a, a, out=out)
    for _ in range(2):
        plan.run(a, a, out=out)
        od.ops.sub(a, a, out=out)
    references = [weakref.ref(a), weakref.ref(out)]
    del a, out
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_attributes_that_are_equal_but_not_the_same(plugin):
    echo = Operator(
        "echo",
        inputs=["x"],
        dtypes="F32",
        attributes=[Attribute("value")],
        reference=lambda x, value: repr(value),
    )
    registry = od.Registry()
    registry.register(plugin(operators=[echo]), "echo")
    values = [1, True, 1.0, np.int8(1), 0.0, -0.0, (1,), (True,), [1], [1.0], (0.0,), (-0.0,)]
    values += [np.array([1]), np.array([2]), (np.array(1),), (np.array(2),), "1", None]
    for value in values * 2:
        assert registry.ops.echo(X, value=value) == repr(value)
    mutable = [1]
    registry.ops.echo(X, value=mutable)
    mutable[0] = 2
    assert registry.ops.echo(X, value=[1]) == "[1]"


def test_a_function_that_was_held_follows_the_registry(plugin):
    same = Elementwise("same", inputs=["x"], dtypes="F32", reference=lambda x: x)
    registry = od.Registry()
    registry.register(plugin(operators=[same]), "same")
    function = registry.ops.same
    assert_same(function(X), X)
    registry.register(plugin(kernels=[numpy_kernel(same, np.negative)]), "rival")
    assert_same(function(X), -X)
    registry.unregister("rival")
    assert_same(function(X), X)
    registry.unregister("same")
    with pytest.raises(od.NoKernelError):
        function(X)
