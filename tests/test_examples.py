"""The fused jobs in examples/, each against its undecorated self."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import opdock as od

motion, ccd, quantize, heat = (
    SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "examples" / f"{name}.py"))
    for name in ("motion", "ccd", "quantize", "heat")
)
SIZE = 67, 301


@pytest.mark.parametrize(
    ("example", "function"),
    [(motion, motion.detect), (ccd, ccd.calibrate), (quantize, quantize.quantize)],
    ids=["motion", "ccd", "quantize"],
)
def test_the_bits_are_numpys(example, function, device):
    inputs = example.make_inputs(*SIZE)
    found, expected = function(*inputs, device=device), function.__wrapped__(*inputs)
    assert [(x.dtype, x.shape, x.tobytes()) for x in found] == [
        (x.dtype, x.shape, x.tobytes()) for x in expected
    ]


def test_motion_finds_the_square_in_one_pass(device, capsys):
    motion.main(device, *SIZE)
    out = capsys.readouterr().out
    assert ": 1 pass\n" in out
    assert out.count(f": {(SIZE[0] // 8) ** 2} pixels move") == 4


def test_bad_pixels_are_black_and_leave_the_stretch_alone():
    raw = np.uint16([[110, 135, 210, ccd.SATURATED, 0]])
    dark, flat = np.full((1, 5), 10, np.float32), np.float32([[1, 1, 1, 1, 0]])
    picture, black, white = ccd.calibrate(raw, dark, flat)
    assert (picture.tolist(), black, white) == ([[0, 128, 255, 0, 0]], 100, 200)


def test_each_channel_has_its_own_scale():
    codes, scale, error = quantize.quantize(np.float32([[254, -3], [0, 0], [10, -127]]))
    assert codes.tolist() == [[127, -2], [0, 0], [10, -127]]
    assert (scale.tolist(), error) == ([[2], [1], [1]], 1)


@pytest.mark.parametrize(("example", "said"), [(ccd, "became 0 to 255"), (quantize, "20,435")])
def test_main_reports_and_stays_in_float32(example, said, capsys):
    example.main("cpu", *SIZE)
    out = capsys.readouterr().out
    assert said in out
    assert "float64" not in out


def test_the_plate_settles_as_in_numpy(device, capsys):
    plate, heater = heat.make_inputs(*SIZE)
    own = od.Tensor(plate.copy()).to(device)
    turns = heat.relax(own, heater, 1.0)
    assert heat.TURNS_FOR_EACH_TEST < turns == heat.relax.__wrapped__(plate, heater, 1.0)
    assert np.array_equal(own.numpy(), plate)
    heat.main(device, 9, 11)
    assert "turns the plate is at" in capsys.readouterr().out
