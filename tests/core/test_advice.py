"""Mistakes get an od.Error whose advice is safe to follow."""

from fractions import Fraction

import numpy as np
import pytest

import opdock as od
from opdock._base import limits

BYTES = np.arange(3, dtype="uint8")
HUGE = (1 << 22, 1 << 22)


@pytest.mark.parametrize(
    ("a", "b", "advice"),
    [
        ("float64", "uint8", 'one of them, e.g. od.ops.cast(b, "float64").'),
        ("uint8", "int16", 'one of them, e.g. od.ops.cast(a, "int16").'),
        ("uint8", "int8", 'both, e.g. od.ops.cast(a, "int16") and od.ops.cast(b, "int16").'),
    ],
)
def test_the_suggested_cast_loses_nothing(a, b, advice):
    assert od.validate("sub", BYTES.astype(a), BYTES.astype(b)).reason.endswith(advice)


def test_sum_is_not_taken_for_sub():
    assert "Did you mean" not in od.validate("scatter", BYTES, [0], 1, reduce="sum").reason
    assert "mean 'update'" in od.validate("scatter", BYTES, [0], 1, reduce="updat").reason


def test_literals_that_numpy_has_no_type_for():
    assert od.ops.floor([2**70, 0.5]).tolist() == [2**70, 0]
    assert od.ops.floor(Fraction(3, 2)) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: od.ops.sub(BYTES, list(np.ma.masked_array(BYTES, [0, 1, 0]))), "mask"),
        (lambda: od.ops.sub(BYTES, np.zeros((1,) * 40).tolist()), "32"),
        (lambda: od.ops.scatter(BYTES, np.zeros((1,) * 40).tolist(), 1), "32"),
        (lambda: od.configure("minmax", BYTES).window.contains((0, 3)), "Window"),
        (lambda: od.Tensor(np.broadcast_to(BYTES[0], HUGE), od.Quant(1)).dequantize(), "bytes"),
    ],
)
def test_no_raw_exception(call, words):
    with pytest.raises(od.Error, match=words):
        call()


def test_a_host_result_past_the_memory_limit(monkeypatch, opdock_registry):
    monkeypatch.setattr(limits, "usable_memory", lambda: 1 << 20)
    flat = np.zeros((300, 300), "uint8")
    with pytest.raises(od.DeviceError, match="out of memory"):
        opdock_registry.ops.minmax_location(flat)
    assert opdock_registry.ops.minmax_location(flat, limit=9).max_count == flat.size


def test_explain_names_the_type_before_the_device():
    assert all("floor takes" in each.reason for each in od.explain("floor", "U8").verdicts)


def test_a_palette_image_is_not_taken_for_its_indices():
    image = pytest.importorskip("PIL.Image").new("P", (2, 2))
    with pytest.raises(od.ValidationError, match="convert"):
        od.ops.minmax(image)


def test_a_lazy_result_as_an_operand():
    lazy = pytest.importorskip("dask.array").from_array(BYTES)
    with pytest.raises(od.ValidationError, match="from_delayed"):
        od.ops.sub(lazy, od.ops.minmax(lazy)[0])
