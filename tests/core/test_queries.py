"""Queries about this machine, and through a profile about another; and the errors."""

import json

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Attribute, Elementwise, numpy_kernel

ISAS = ["baseline", "sse4", "avx2", "avx512", "neon", "neon_fp16"]


def test_devices():
    cpu, *others = od.devices()
    assert (cpu.name, cpu.kind) == ("cpu", "cpu") and cpu.model and "baseline" in cpu.features
    assert [each.name for each in others] == [f"opencl:{n}" for n in range(len(others))]
    assert all(each.vendor and each.model and each.features for each in others)


def test_plugins_and_operators():
    plugins = {each.name: each for each in od.plugins() if each.status == "loaded"}
    assert {"bitwise", "floor", "minmax", "scatter", "sub"} <= set(plugins)
    assert plugins["floor"].version and "opdock" in plugins["floor"].distribution
    operators = {each.name: each for each in od.operators()}
    assert operators["bitwise_xor"].plugin == "bitwise"
    assert {"float16", "float32", "float64"} <= set(operators["floor"].dtypes)


def test_every_kernel_describes_itself():
    for operator in od.operators():
        kernels = od.kernels(operator.name)
        assert len({each.name for each in kernels}) == len(kernels)
        assert (kernels[-1].backend, kernels[-1].dtypes) == ("numpy", operator.dtypes)
        for kernel in kernels:
            assert kernel.op == operator.name and kernel.name.startswith(kernel.plugin)
            # A fused kernel has its steps' level, which takes a device to tell.
            levels = [None] if kernel.name.endswith(".fused") else ISAS
            assert (
                kernel.isa in {"native": levels, "opencl": [None], "numpy": [None]}[kernel.backend]
            )
    bundled = {each.name for each in od.plugins() if each.distribution == "opdock"}
    assert all(-100 <= each.priority <= 0 for each in od.kernels() if each.plugin in bundled)


def test_kernels_by_type_and_device():
    assert od.kernels("floor", "U8") == []
    assert {each.op for each in od.kernels(dtype="qasymm8")} >= {"sub"}
    assert not any(each.op == "floor" for each in od.kernels(dtype="qasymm8"))
    levels = [isa for isa in ISAS if isa in od.devices()[0].features][::-1]
    assert [each.isa for each in od.kernels("floor", "F16", "cpu")] == [*levels, None]


def test_which_and_explain_agree(device):
    for operator in od.operators():
        for dtype in {operator.dtypes[0], operator.dtypes[-1]}:
            verdicts = od.explain(operator.name, dtype, device).verdicts
            names = [each.name for each in od.kernels(operator.name)]
            assert [each.kernel.name for each in verdicts] == names
            assert all(each.reason for each in verdicts)
            chosen = [each.kernel for each in verdicts if each.chosen and each.usable]
            runnable = od.kernels(operator.name, dtype, device)
            assert chosen == ([od.which(operator.name, dtype, device)] if runnable else [])
            assert {each.kernel for each in verdicts if each.usable} <= set(runnable)


def test_no_kernel_carries_the_explanation():
    with pytest.raises(od.NoKernelError, match=r"floor takes .*float16") as caught:
        od.which("floor", "U8")
    assert caught.value.explanation == od.explain("floor", "U8")
    assert not any(each.usable for each in caught.value.explanation.verdicts)


def test_unknown_names_get_the_nearest():
    for ask in (od.kernels, lambda op: od.which(op, "F32"), lambda op: getattr(od.ops, op)):
        with pytest.raises(od.NoKernelError, match="Did you mean 'floor'"):
            ask("flooor")
    assert hasattr(od.ops, "floor") and not hasattr(od.ops, "flooor")
    with pytest.raises(od.ValidationError, match="Did you mean 'opencl'"):
        od.which("floor", "F32", "opencll")


def test_the_family_of_errors():
    kinds = (od.ValidationError, od.NoKernelError, od.DeviceError, od.PluginError)
    assert all(issubclass(kind, od.Error) for kind in kinds)
    assert issubclass(od.ValidationError, ValueError)
    with pytest.raises(IndexError) as caught:
        od.ops.scatter(np.zeros(3), [3], 1)
    assert isinstance(caught.value, od.ValidationError)


def test_a_registry_is_isolated():
    registry = od.Registry()
    registry.unregister("floor")
    assert not hasattr(registry.ops, "floor") and not registry.validate("floor", 1.5)
    assert od.ops.floor(1.5) == 1 and registry.ops.sub(3, 1) == 2


def profile(**changes):
    board = {"name": "cpu", "kind": "cpu", "vendor": "Arm", "model": "Café"}
    mali = {"name": "opencl:0", "kind": "gpu", "vendor": "Arm", "model": "Mali", "features": []}
    devices = [{**board, "features": ["baseline", "neon", "neon_fp16"]}, mali]
    document = {"format": "opdock-profile", "version": 1, "devices": devices, **changes}
    return json.dumps(document, indent=2, ensure_ascii=False)


@pytest.fixture
def board(tmp_path):
    path = tmp_path / "an arm board.json"
    path.write_text(profile(), "utf-8")
    return path


def test_a_profile_answers_for_another_machine(board):
    assert od.which("sub", "F16", profile=board).isa == "neon_fp16"
    assert od.which("sub", "F32", profile=str(board)).isa == "neon"
    assert od.which("sub", "F32", "gpu", profile=board).backend == "opencl"
    with pytest.raises(od.NoKernelError, match="cl_khr_fp64"):
        od.which("sub", "F64", "gpu", profile=board)
    assert "flushes" in str(od.explain("sub", "F32", "gpu", profile=board))
    with pytest.raises(od.DeviceError, match="the profile has"):
        od.which("sub", "F32", "opencl:1", profile=board)


def test_attributes_decide_the_winner(plugin):
    def declines(call):
        return None if call["mode"] == "fast" else "is only fast"

    mode = Attribute("mode", "slow", choices=["slow", "fast"])
    own = Elementwise("own", inputs=["x"], dtypes="F32", attributes=[mode], reference=np.copy)
    kernel = numpy_kernel(own, np.copy, name="fast", declines=declines)
    registry = od.Registry()
    registry.register(plugin([own], [kernel]), "guest")
    for attributes in (None, {}, {"mode": "slow"}):
        assert registry.which("own", "F32", attributes=attributes).name == "guest.numpy"
        assert "is only fast" in str(registry.explain("own", "F32", attributes=attributes))
    assert registry.which("own", "F32", attributes={"mode": "fast"}).name == "guest.fast.numpy"


@pytest.mark.parametrize("source", ["F32", "qasymm8"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"dtype": "U8"},
        {"dtype": np.int16, "rounding": "ceil"},
        {"dtype": "BF16"},
        {"dtype": "qsymm16"},
        {"dtype": "QU8", "out_quant": od.Quant(0.5, 3)},
    ],
    ids=str,
)
def test_a_cast_is_asked_about_by_its_target(board, source, attributes):
    kernel = od.which("cast", source, profile=board, attributes=attributes)
    assert kernel.isa == "neon"
    assert od.explain("cast", source, profile=board, attributes=attributes).kernel == kernel


def test_a_target_that_the_device_lacks(board):
    assert od.which("cast", "S32", "gpu", profile=board, attributes={"dtype": "U8"})
    with pytest.raises(od.NoKernelError, match="cl_khr_fp64"):
        od.which("cast", "S32", "gpu", profile=board, attributes={"dtype": "F64"})


@pytest.mark.parametrize("ask", [od.which, od.explain])
@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"dtpye": "U8"}, "Did you mean 'dtype'"),
        ({"dtype": "unit8"}, "Did you mean 'uint8'"),
        ({"dtype": "U8", "rounding": "up"}, "rounding is one of"),
        ({"dtype": "U8", "policy": "wrap"}, "always saturates"),
        ({"dtype": "U8", "out_quant": od.Quant(1)}, "its type is uint8"),
        ({"dtype": "QU8", "out_quant": 0.5}, "od.Quant"),
        ({"device": "gpu"}, "no attribute 'device'"),
        ("dtype=U8", "a dict"),
    ],
    ids=str,
)
def test_bad_attributes(ask, attributes, message):
    with pytest.raises(od.ValidationError, match=message):
        ask("cast", "F32", attributes=attributes)


def test_a_device_of_a_profile_runs_nothing(board):
    remote = od.devices(board)[0]
    assert od.which("sub", "F32", remote).isa == "neon"
    for use in (lambda: od.ops.floor(1.5, device=remote), remote.synchronize):
        with pytest.raises(od.DeviceError, match="profile"):
            use()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_profiles_saved_by_windows_tools(board, encoding):
    expected = od.devices(board)
    board.write_bytes((profile() + "\n").replace("\n", "\r\n").encode(encoding))
    assert od.devices(board) == expected and expected[0].model == "Café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a JSON file"),
        (profile()[:-9], "not a JSON file"),
        ("[" * 100_000, "not a JSON file"),
        ("[]", "format"),
        (profile(version=2), "Upgrade opdock"),
        (profile(version="1"), "version"),
        (profile(devices=[]), "one or more devices"),
        (profile(devices=[{"name": "cpu", "kind": "cpu", "features": "neon"}]), "features"),
        (profile(devices=[{"name": "tpu", "kind": "cpu", "features": []}]), "name"),
    ],
    ids=range(9),
)
def test_bad_profiles_are_refused_by_name(board, text, message):
    board.write_text(text, "utf-8")
    with pytest.raises(od.ValidationError, match=message) as caught:
        od.which("sub", "F32", profile=board)
    assert board.name in str(caught.value)


def test_a_profile_in_an_8_bit_encoding_is_refused_with_its_line(board):
    board.write_text(profile(), "cp1252")
    with pytest.raises(od.ValidationError, match=r"not UTF-8 in line 9\. Save it as UTF-8"):
        od.devices(board)


def test_a_missing_profile(tmp_path):
    for path in (tmp_path / "none.json", tmp_path):
        with pytest.raises(od.ValidationError, match="cannot read"):
            od.devices(path)


@pytest.mark.parametrize(
    ("op", "axis"), [("sum", 2), ("sum", (0, -7)), ("argmax", 31), ("gather", 5), ("scatter", 3)]
)
def test_a_query_may_name_any_axis(op, axis):
    assert od.which(op, "f32", attributes={"axis": axis}).backend == "native"
    with pytest.raises(od.ValidationError, match="axis 32"):
        od.which(op, "f32", attributes={"axis": 32})
