"""`opdock run` with operands and results of different types, and the casts that it advises."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from opdock.plugin import Attribute, Operator


def result(cli, line):
    outcome = cli("run", *shlex.split(line), "-o", "out.npy")
    assert outcome.code == 0, outcome.err
    return np.load("out.npy")


def assert_gives(cli, line, expected):
    np.testing.assert_array_equal(result(cli, line), expected, strict=True)


def follow(cli, outcome):
    """Runs each command that a refusal advises, and returns their words."""
    outcome.refuses()
    assert "od." not in outcome.err
    commands = [shlex.split(each) for each in re.findall(r"`opdock (run .*?)`", outcome.err)]
    for words in commands:
        assert cli(*words).code == 0, words
    return commands


@pytest.fixture(autouse=True)
def files(cli):
    np.save("bytes.npy", np.uint8([5, 200]))
    np.save("it's signed.npy", np.int8([-5, 100]))
    np.save("reals.npy", np.float32([-1.5, 300.7]))
    np.save("mask.npy", [True, False])


@pytest.mark.parametrize(
    "target", ["uint8", "U8", "--set dtype=u8", "--set 'dtype = UINT8'", "--dtype U8"]
)
def test_cast_takes_its_type_in_any_way(cli, target):
    assert_gives(cli, f"cast reals.npy {target}", np.uint8([0, 255]))


def test_cast_of_typed_numbers(cli):
    assert_gives(cli, "cast -1,300 U8", np.uint8([255, 44]))
    assert_gives(cli, "cast -1,300 U8 --set policy=saturate", np.uint8([0, 255]))
    assert_gives(cli, "cast -1.5 S8 --set rounding=floor", np.array(-2, np.int8))
    assert_gives(cli, "cast 2049 F64 --dtype F16", np.array(2048.0))


def test_mistakes_in_a_cast(cli):
    cli("run", "cast", "reals.npy").refuses("Pass --set dtype=TYPE.")
    cli("run", "cast", "reals.npy", "unit8").refuses("'uint8'")
    cli("run", "cast", "reals.npy", "U8", "--set", "dtype=S8").refuses("twice", code=2)
    cli("run", "cast", "reals.npy", "U8", "S8").refuses("x [dtype]", code=2)


@pytest.mark.parametrize(("word", "axis"), [("-1", -1), ("0,1", (0, 1)), ("None", None)])
def test_any_positional_attribute_may_follow_the_inputs(cli, register, word, axis):
    attributes = [Attribute("axis", 7, positional=True)]
    options = {"attributes": attributes, "reference": lambda x, axis: repr(axis)}
    register(Operator("show", inputs=["x"], dtypes="S64", **options))
    assert cli("run", "show", "1", word).out.splitlines()[-1] == repr(axis)


def test_a_mask_keeps_its_own_type(cli):
    assert_gives(cli, "where mask.npy bytes.npy 0", np.uint8([5, 0]))
    assert_gives(cli, "where 0,1 bytes.npy 9", np.uint8([9, 200]))
    assert_gives(cli, "where true,false 1.5 2 --dtype F16", np.float16([1.5, 2]))
    assert_gives(cli, "where mask.npy 255 0 --dtype U8", np.uint8([255, 0]))
    assert_gives(cli, "where mask.npy 255 0", np.int64([255, 0]))


def test_bool_and_bfloat16_on_the_terminal(cli):
    assert cli("run", "greater", "bytes.npy", "9").out.endswith("[False,  True]\n")
    heading, values = cli("run", "cast", "-0.5,257", "bf16").out.splitlines()
    assert (heading.partition(", by")[0], values) == ("cast -> bfloat16 (2,)", "[ -0.5, 256. ]")


@pytest.mark.parametrize("quant", ["0.5,10", "'Quant(0.5, 10)'", "'od.Quant(0.5,10)'"])
def test_an_npz_keeps_a_quantization(cli, quant):
    line = f"run cast reals.npy QU8 --set out_quant={quant} -o q.npz"
    assert "qasymm8 (2,) with Quant(0.5, 10)" in cli(*shlex.split(line)).out
    with np.load("q.npz") as saved:
        parts = {name: part.tolist() for name, part in saved.items()}
    assert parts == {"result": [7, 255], "scale": 0.5, "zero_point": 10}
    assert_gives(cli, "cast q.npz F32", np.float32([-1.5, 122.5]))
    assert cli("run", "sub", "q.npz", "q.npz", "--set", "out_quant=1,3").out.endswith("[3, 3]\n")


def test_other_formats_get_the_stored_integers_with_a_warning(cli):
    outcome = cli("run", "cast", "reals.npy", "QS16", "--set", "out_quant=0.5", "-o", "q.npy")
    assert "stored integers alone" in outcome.err
    np.testing.assert_array_equal(np.load("q.npy"), np.int16([-3, 601]), strict=True)


def test_mistakes_in_a_quantization(cli):
    cast = ("run", "cast", "reals.npy", "qasymm8")
    cli(*cast).refuses("Pass --set out_quant=SCALE,ZERO_POINT.")
    for text, cause in [("x", "such as"), ("1,2,3", "such as"), ("0", "above 0"), ("1,300", "255")]:
        cli(*cast, "--set", f"out_quant={text}").refuses(cause)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('sub bytes.npy "it\'s signed.npy"', np.int16([10, 100])),
        ("sub bytes.npy reals.npy", np.float32([5, 200]) - np.float32([-1.5, 300.7])),
        ("sub bytes.npy 300", np.int16([-295, -100])),
        ("greater bytes.npy 5.5", np.array([False, True])),
        ("bitwise_or bytes.npy 256", np.int16([261, 456])),
        ("floor bytes.npy", np.float32([5, 200])),
        ("sub bytes.npy 9 --dtype F32", np.float32([-4, 191])),
        ("where bytes.npy 1 0", np.int64([1, 1])),
        ("scatter 1,2,3 positions.npy 9", np.int64([9, 2, 9])),
    ],
)
def test_an_advised_cast_makes_the_call_work(cli, line, expected):
    np.save("positions.npy", [0.0, 2.0])
    words = shlex.split(line)
    commands = follow(cli, cli("run", *words))
    made = {command[2]: command[-1] for command in commands}
    assert_gives(cli, shlex.join(made.get(word, word) for word in words), expected)


def test_advice_overwrites_no_file(cli):
    Path("bytes-float32.npy").write_bytes(b"precious")
    assert follow(cli, cli("run", "floor", "bytes.npy"))[0][-1] == "bytes-float32-2.npy"


def test_a_mask_beside_an_image_is_advised_to_select(cli):
    commands = follow(cli, cli("run", "bitwise_and", "bytes.npy", "mask.npy"))
    assert_gives(cli, shlex.join(commands[0][1:]), np.uint8([5, 0]))


def test_a_number_beside_quantized_data_is_advised_its_quantization(cli):
    cli("run", "cast", "4,6", "QU8", "--set", "out_quant=0.5,10", "-o", "q.npz")
    (command,) = follow(cli, cli("run", "sub", "q.npz", "1.5", "--set", "out_quant=0.5"))
    assert_gives(cli, f"sub q.npz {command[-1]} --set out_quant=0.5", np.uint8([5, 9]))


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("sub 300 1 --dtype U8", "or --dtype int16."),
        ("floor 1 --dtype U8", "--dtype float32."),
        ("bitwise_not 1.5", "to 18446744073709551615."),
        ("where 2 bytes.npy 0", "from 0 to 1."),
        ("scatter 1,2 0.5 9", "Use whole numbers."),
    ],
)
def test_typed_numbers_are_advised_no_cast(cli, line, ending):
    outcome = cli("run", *line.split())
    assert not follow(cli, outcome)
    assert outcome.err.endswith(f"{ending}\n")


@pytest.mark.parametrize(
    ("dtype", "name", "expected"),
    [
        ("F32", "out.png", np.uint8([[0, 255]])),
        ("S16", "out.png", np.uint8([[0, 255]])),
        ("BF16", "out.tif", np.float32([[-1, 300]])),
    ],
)
def test_a_result_that_an_image_cannot_hold_is_advised_a_cast(cli, dtype, name, expected):
    pytest.importorskip("imagecodecs")
    outcome = cli("run", "cast", "[[-1,300]]", dtype, "-o", name)
    cli("run", "cast", "[[-1,300]]", dtype, "-o", re.search(r"After -o (\S+),", outcome.err)[1])
    assert follow(cli, outcome)
    assert_gives(cli, f"cast {name} {expected.dtype}", expected)


def test_a_mask_goes_through_an_image(cli):
    pytest.importorskip("imagecodecs")
    assert cli("run", "greater", "[[1,9]]", "5", "-o", "mask.png").code == 0
    cli("run", "where", "mask.png", "255", "0", "-o", "out.png").refuses("--dtype uint8")
    assert_gives(cli, "where mask.png 255 0 --dtype uint8", np.uint8([[0, 255]]))
