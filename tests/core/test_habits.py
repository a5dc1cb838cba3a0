"""What Python's own tools do with opdock: help, completion, pickle, repr and logging."""

import copy
import inspect
import logging
import pickle
import pydoc
import rlcompleter

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.float32([[1.5, -2.5, 3.0], [0.25, 7.75, -0.0]])
QUANT = od.Quant(0.5, 3)


def repickled(value):
    return pickle.loads(pickle.dumps(value))


def test_signatures():
    assert str(inspect.signature(od.ops.sub)) == (
        "(a, b, *, policy=None, out=None, out_quant=None, device=None, kernel=None)"
    )
    assert str(inspect.signature(od.configure("floor", X).run)) == "(x, *, out=None, window=None)"


def test_help():
    text = pydoc.render_doc(od.ops.sub, renderer=pydoc.plaintext)
    assert "sub(a, b, *, policy=None" in text and "a - b" in text and "qasymm8" in text
    module = pydoc.render_doc(od.ops, renderer=pydoc.plaintext)
    assert all(f"{each.name}(" in module for each in od.operators())
    assert "sub(a, b, *, policy=None" in module


def test_completion_and_star_import():
    assert rlcompleter.Completer({"od": od}).complete("od.ops.flo", 0) == "od.ops.floor("
    assert dir(od.ops) == [each.name for each in od.operators()]
    names = {}
    exec("from opdock.ops import *", names)
    assert names["floor"] is od.ops.floor


@pytest.mark.parametrize("duplicate", [repickled, copy.deepcopy])
def test_values_pickle(duplicate):
    plan = od.configure("floor", X)
    info = od.TensorInfo((2, 3), "qasymm8", QUANT)
    status = od.validate("floor", info)
    for value in (QUANT, info, plan.window, plan.device, plan.kernel, plan.explain(), status):
        assert duplicate(value) == value
    assert duplicate(od.plugins()) == od.plugins()
    assert duplicate(od.ops.floor) is od.ops.floor


def test_methods_are_plain_functions():
    tensor = repickled(od.Tensor.quantize)(X, QUANT, "qasymm8")
    assert_same(repickled(od.Tensor.dequantize)(tensor), repickled(tensor.dequantize)())
    assert inspect.isfunction(od.Tensor.to) and "Validate" in inspect.getsource(od.configure)


def test_host_results_pickle():
    found = repickled(od.ops.minmax_location(X))
    assert (found.min, found.max_locations.tolist()) == (-2.5, [[1, 1]])
    assert repickled(od.ops.minmax(X)) == (-2.5, 7.75)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_tensors_and_plans_pickle(device):
    if device == "opencl" and len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    tensor = od.Tensor.quantize(X, QUANT, "qasymm8").to(device)[::-1]
    loaded = repickled(tensor)
    assert (loaded.info, loaded.device) == (tensor.info, tensor.device)
    assert_same(loaded.numpy(), tensor.numpy())
    plan = od.configure("sub", X, 1, device=device)
    assert (repickled(plan).kernel, repickled(plan).device) == (plan.kernel, plan.device)
    assert_same(repickled(plan.run)(X, 2), X - 2)


def test_a_plan_keeps_its_attributes_and_forced_kernel():
    x, kernel = np.uint8([1, 9]), repickled(od.kernels("sub")[-1])
    plan = repickled(od.configure("sub", x, 5, policy="saturate", kernel=kernel))
    assert plan.kernel == kernel and plan.run(x, 5).tolist() == [0, 4]


FAILURES = {
    "validation": lambda: od.ops.sub(X, X.T),
    "signature": lambda: od.ops.sub(X),
    "slice": lambda: od.Tensor(X)[5],
    "index": lambda: od.ops.scatter(X, [[9]], 0),
    "operator": lambda: od.ops.flor,
    "kernel": lambda: od.which("floor", "U8"),
    "device": lambda: od.which("floor", "F32", "opencl:99"),
    "memory": lambda: od.Tensor.empty(2**55, "U8"),
    "plugin": lambda: od.unregister("nobody"),
}


@pytest.mark.parametrize("fail", FAILURES.values(), ids=FAILURES)
def test_errors_pickle(fail):
    with pytest.raises(od.Error) as caught:
        fail()
    loaded = repickled(caught.value)
    assert type(loaded) is type(caught.value) and str(loaded) == str(caught.value)
    assert getattr(loaded, "explanation", None) == getattr(caught.value, "explanation", None)


def test_errors_pickle_as_a_cluster_sends_them(python):
    """distributed installs tblib's pickling, which rebuilds an error through its __new__."""
    pytest.importorskip("tblib")
    script = """
        import pickle, opdock as od, tblib.pickling_support
        tblib.pickling_support.install()
        try:
            od.Tensor.empty(2**55, "U8")
        except MemoryError as error:
            print(repr(pickle.loads(pickle.dumps(error))) == repr(error))
    """
    assert python(script) == "True"


def test_reprs():
    tensor = od.Tensor(np.uint8([1, 2]), QUANT)
    assert repr(tensor) == "Tensor([1, 2], shape=(2,), dtype=qasymm8, quant=Quant(0.5, 3))"
    assert len(repr(od.Tensor(np.zeros((999, 999))))) < 500
    assert eval(repr(tensor.info), vars(od)) == tensor.info
    plan = od.configure("sub", X, X[0], policy="wrap")
    assert repr(plan) == (
        "<Plan sub(a: float32 (2, 3), b: float32 (3,), policy='wrap') -> float32 (2, 3), "
        f"by {plan.kernel.name} on cpu>"
    )
    assert "floor" in repr(od.ops.floor)


def test_an_explanation_is_a_table_in_a_terminal_and_a_notebook():
    explanation = od.explain("sub", "F16")
    lines, html = str(explanation).splitlines(), explanation._repr_html_()
    for verdict in explanation.verdicts:
        assert any(verdict.kernel.name in line and verdict.reason in line for line in lines)
        assert f">{verdict.kernel.name}" in html
    assert html.count("<tr>") == len(explanation.verdicts) + 1


def test_the_logger_tells_what_was_selected(caplog):
    with caplog.at_level(logging.DEBUG, "opdock"):
        plan = od.Registry().configure("floor", X)
    assert f"selected {plan.kernel.name} for floor of float32 on cpu" in caplog.messages


def test_the_logger_tells_what_was_built(python, tmp_path):
    (tmp_path / "twice.c").write_text("OD_ELEMENTWISE(x) { return x + x; }\n")
    script = f"""
        import logging, sys, types, numpy as np, opdock as od
        from opdock.plugin import Elementwise, hookimpl, native_kernels
        twice = Elementwise("twice", inputs=["x"], dtypes="F32", reference=lambda x: x + x)
        od.register(types.SimpleNamespace(
            OPDOCK_API=1,
            opdock_operators=hookimpl(lambda: [twice]),
            opdock_kernels=hookimpl(lambda: native_kernels(twice, {str(tmp_path / "twice.c")!r})),
        ), "twice")
        logging.basicConfig(level="INFO", stream=sys.stdout)
        od.ops.twice(np.float32([1]))
    """
    printed = python(script, OPDOCK_CACHE_DIR=str(tmp_path / "cache"))
    assert printed.startswith("INFO:opdock:") and "twice.c" in printed
