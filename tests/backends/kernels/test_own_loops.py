"""Kernels that run their own loops and launches, and sources that do not build."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Attribute,
    Elementwise,
    Independent,
    Operator,
    View,
    native_kernels,
    opencl_kernel,
)

X = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
LAYOUTS = {
    "plain": lambda x: x.copy(),
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.ndarray(x.shape, x.dtype, bytearray(b"\0" + x.tobytes()), 1),
}
PARAMS = {
    name: lambda call, name=name: call.attributes.get(name, 0) for name in ("factor", "scratch")
}
SCALE = Operator(
    "scale",
    inputs=["x"],
    dtypes="int32",
    attributes=[Attribute("factor", 3), Attribute("scratch", 0)],
    reference=lambda x, factor, scratch: x * factor,
    infer=lambda call: call["x"],
    law=Independent(),
)


def peek(name, **options):
    def reference(x):
        return x.ravel()[:2], x.ndim

    return Operator(name, inputs=["x"], dtypes="int32", reference=reference, **options)


def launch(launcher, x, out):
    groups = launcher.groups_for(x.size)
    launcher.launch("scale", groups, View(x), View(out), x.size, launcher.params)


def native(op, **options):
    return native_kernels(op, "sources/scale.c", params=PARAMS, isas="baseline", **options)


def on_opencl(run, **options):
    return opencl_kernel(SCALE, "sources/scale.cl", params=PARAMS, run=run, **options)


@pytest.fixture(scope="module")
def registry(plugin):
    peeks = [peek("peek"), peek("peek_named", result=lambda first, rank: {"rank": rank})]
    kernels = [
        *native(SCALE),
        *native(SCALE, name="any", any_layout=True),
        *native(peeks[0]),
        *native(peeks[1]),
        on_opencl(launch),
        on_opencl(launch, name="any", any_layout=True),
    ]
    registry = od.Registry()
    registry.register(plugin([SCALE, *peeks], kernels), "own")
    return registry


@pytest.mark.parametrize("source", LAYOUTS)
@pytest.mark.parametrize("target", LAYOUTS)
def test_reading_and_writing_hide_the_layout(registry, every_kernel, source, target):
    for options in every_kernel(registry, "scale", "int32"):
        out = LAYOUTS[target](np.zeros_like(X))
        assert registry.ops.scale(LAYOUTS[source](X), factor=5, out=out, **options) is out
        assert out.tolist() == (X * 5).tolist()


def test_an_input_that_is_out_is_read_as_it_was(registry, every_kernel):
    for options in every_kernel(registry, "scale", "int32"):
        x = X.copy()
        registry.ops.scale(x[::-1], out=x, **options)
        assert x.tolist() == (X[::-1] * 3).tolist()


@pytest.mark.parametrize("kernel", ["own.opencl", "own.any.opencl"])
def test_views_on_the_device(registry, opencl, kernel):
    x, out = od.Tensor(X).to(opencl), od.Tensor(np.zeros_like(X)).to(opencl)
    registry.ops.scale(x[1:, ::-2], out=out[:2, 1:3], kernel=kernel)
    expected = np.zeros_like(X)
    expected[:2, 1:3] = X[1:, ::-2] * 3
    assert out.numpy().tolist() == expected.tolist()


def test_results_on_the_host(registry):
    first, rank = registry.ops.peek(X.T)
    assert (first.tolist(), first.dtype, rank, type(rank)) == ([0, 20], np.int32, 3, np.int64)
    assert registry.ops.peek_named(X) == {"rank": 3}


def test_a_micro_kernels_failures_become_errors(registry):
    with pytest.raises(od.ValidationError, match="scale: x has a -1, which is 100%s wrong"):
        registry.ops.scale(np.int32([1, -1]))
    with pytest.raises(IndexError, match=r"index -9 at position \(1, 0\)"):
        registry.ops.scale(np.int32([[1, 2], [-9, 4]]))
    with pytest.raises(MemoryError, match="scale"):
        registry.ops.scale(X, scratch=2**62)
    assert registry.ops.scale(np.int32([2])) == 6


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda launcher, x, out: launcher.launch("scales", 1), "Did you mean 'scale'"),
        (lambda launcher, x, out: launcher.launch("scale", 1, x), "takes 6 arguments"),
        (lambda launcher, x, out: launcher.launch("scale", 1, 1.5), "np.float32"),
    ],
)
def test_a_wrong_launch_is_explained(plugin, opencl, run, message):
    registry = od.Registry()
    registry.register(plugin([SCALE], [on_opencl(run)]), "own")
    with pytest.raises(od.PluginError, match=message):
        registry.ops.scale(X, device=opencl)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize(
    ("source", "inputs", "log"),
    [
        ("faulty.c", "abc", r"faulty\.c:3.*not_declared_anywhere"),
        ("many.c", "ab", r"many\.c"),
    ],
)
def test_a_failed_build_has_the_log_and_no_fallback(request, plugin, device, source, inputs, log):
    if device == "opencl":
        request.getfixturevalue("opencl")
    op = Elementwise("faulty", inputs=list(inputs), dtypes="float32", reference=max)
    options = {"source": f"sources/{source}", "defines": {"INPUTS": 3}}
    registry = od.Registry()
    kernels = [*native_kernels(op, **options), opencl_kernel(op, **options)]
    registry.register(plugin([op], kernels), "faulty")
    with pytest.raises(od.DeviceError, match=log):
        registry.ops.faulty(*[np.float32([1])] * len(inputs), device=device)
    assert registry.ops.floor(np.float32([1.5])) == 1


@pytest.mark.parametrize("defines", [{"A": "1\n#error"}, {"A B": 1}, {"A": float("nan")}])
def test_text_never_becomes_code(defines):
    with pytest.raises(od.PluginError, match="macro"):
        native_kernels(SCALE, "sources/scale.c", defines=defines)
