import json

import numpy as np
import pytest

import opdock as od
from _opdock_backends import limits
from opdock.plugin import Elementwise, Independent, Operator, Sample, Values, numpy_kernel


def twice_with(*kernels):
    """An operator `twice` whose typical sample has two axes, and whose other has one."""
    twice = Elementwise(
        "twice",
        inputs=["x"],
        dtypes=["int16", "float32"],
        reference=lambda x: x + x,
        samples=lambda dtype, shape: [Sample(Values(shape)), Sample(Values(np.prod(shape)))],
    )
    return [twice], [numpy_kernel(twice, function, **options) for function, options in kernels]


def test_every_usable_kernel_is_timed(cli, registry):
    done = cli("bench", "floor", "--dtype", "F32", "--size", "1,000", "--json")
    rows = json.loads(done.out)
    assert {row["kernel"] for row in rows} == {
        k.name for k in registry.kernels("floor", "F32", "cpu")
    }
    assert [row["kernel"] for row in rows if row["chosen"]] == [registry.which("floor", "F32").name]
    assert all(row["seconds"] > 0 and row["elements"] == 1000 for row in rows)


@pytest.mark.parametrize("defers", [None, lambda call: "is never the best"])
def test_a_kernel_that_declines_the_typical_sample_gets_another(cli, registry, plugin, defers):
    def declines(call):
        return "takes one axis" if len(call.shape) > 1 else None

    options = {"name": "flat", "declines": declines, "defers": defers}
    registry.register(plugin(*twice_with((lambda x: 2 * x, options))), "own")
    rows = json.loads(cli("bench", "twice", "--size", "64", "--json").out)
    assert [(row["dtype"], row["call"]) for row in rows if row["kernel"] == "own.flat.numpy"] == [
        ("int16", "x=(64,)"),
        ("float32", "x=(64,)"),
    ]
    assert len(rows) == 6


def test_operands_of_other_types(cli):
    done = cli("bench", "where", "--dtype", "F32", "--size", "64")
    assert "where(condition=bool (8, 8), a=(8, 8), b=(8, 8)), float32" in done.out
    for target, name in [("F16", "float16"), ("QU8", "qasymm8")]:
        done = cli("bench", "cast", "--dtype", "U8", "--size", "64", "--set", f"dtype={target}")
        assert done.code == 0
        assert f"dtype='{name}'" in done.out


def test_a_wider_output_counts_towards_the_memory(cli, monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 8000)
    done = cli("bench", "cast", "--dtype", "U8", "--size", "1000", "--set", "dtype=F64")
    assert (done.code, done.out) == (1, "")
    assert "9,000 bytes" in done.err


@pytest.mark.parametrize("table", [(1,), (100_000,)])
def test_a_row_wise_operator_counts_elements(cli, registry, plugin, table):
    row_sums = Operator(
        "row_sums",
        inputs=["x", "table"],
        dtypes="F32",
        reference=lambda x, table: x.sum(-1) + table[0],
        infer=lambda call: od.TensorInfo(call["x"].shape[:-1], call.dtype),
        law=Independent(slices=lambda call, window: dict.fromkeys(["x", "out"], window.slices)),
        samples=lambda dtype, shape: [Sample(Values(shape), Values(table))],
    )

    registry.register(plugin([row_sums]), "rows")
    (row,) = json.loads(cli("bench", "row_sums", "--size", "4K", "--json").out)
    assert row["elements"] == 4096


def test_a_failing_kernel_does_not_hide_the_others(cli, registry, plugin):
    def broken(x):
        raise RuntimeError("[red]no\x1b[2J")

    registry.register(plugin(*twice_with((broken, {"name": "broken"}))), "own")
    done = cli("bench", "twice", "--dtype", "i16", "--size", "64")
    assert done.code == 1
    assert "own.numpy" in done.out
    assert "[red]no" in done.out
    assert "\x1b" not in done.out
    assert "own.broken.numpy" in done.err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["bench", "flor"], 1, "Did you mean 'floor'?"),
        (["tune", "flor"], 1, "Did you mean 'floor'?"),
        (["bench", "floor", "--dtype", "u8"], 1, "but not uint8"),
        (["tune", "floor", "--device", "tpu"], 1, "unknown device"),
        (["bench", "floor", "--size", "0"], 2, "such as 1000"),
        (["bench", "floor", "--size", "1e15"], 1, "but this process has"),
    ],
)
def test_mistakes_are_named(cli, arguments, status, message):
    done = cli(*arguments)
    assert (done.code, done.out) == (status, "")
    assert message in done.err
