"""`opdock run`: numbers typed in place, attributes, and what is printed and written."""

import os
from pathlib import Path

import numpy as np
import pytest

from opdock.plugin import Attribute, Elementwise, Operator


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("3", 3),
        ("+3", 3),
        ("-1.5", -1.5),
        ("-.5", -0.5),
        ("-1e-3", -0.001),
        ("-0.0", -0.0),
        ("\N{MINUS SIGN}2", -2),
        ("0xFF", 255),
        ("007", 7),
        ("NaN", np.nan),
        ("-inf", -np.inf),
        ("18446744073709551615", np.uint64(2**64 - 1)),
        ("[1,2]", [1, 2]),
        ("[5]", [5]),
        ("5,", [5]),
        ("[]", []),
        ("[[0,1]]", [[0, 1]]),
        ("-1,2,3", [-1, 2, 3]),
        (" [ 1, nan , -inf, ] ", [1, np.nan, -np.inf]),
        ("[[1 2]\n [3 4]]", [[1, 2], [3, 4]]),
        ("(1,2)", [1, 2]),
        ("[True,false]", [True, False]),
    ],
)
def test_numbers_typed_in_place(cli, same, word, expected):
    assert cli("run", "same", word, "-o", "out.npy").code == 0
    actual = np.load("out.npy")
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)
    assert np.array_equal(np.signbit(actual), np.signbit(expected))


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("[1,2", "']' is missing"),
        ("1,,2", "out of place"),
        ("[1,x]", "'x' is not a number"),
        ("[[1],[1,2]]", "not a regular array"),
        ("1,000", "thousands"),
        ("1e999", "too large"),
        ("[" * 5000, "32 axes"),
        ("", "empty"),
        ("None", "got None"),
        ("absent.npy", "absent.npy: No such file"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_numbers(cli, same, word, cause):
    cli("run", "same", word).refuses(cause)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("floor -0", np.float64(-0.0)),
        ("same [-0,0,1.5]", np.float64([-0.0, 0, 1.5])),
        ("same \N{MINUS SIGN}0 --dtype F16", np.float16(-0.0)),
        ("div one.npy -0", np.float32([-np.inf])),
        ("same -0", np.int64(0)),
    ],
)
def test_minus_zero_keeps_its_sign_as_a_float(cli, same, words, expected):
    np.save("one.npy", np.float32([1]))
    assert cli("run", *words.split(), "-o", "out.npy").code == 0
    actual = np.load("out.npy")
    assert (actual.dtype, actual.tobytes()) == (expected.dtype, expected.tobytes())


def test_numbers_take_the_type_of_the_file_beside_them(cli):
    np.save("a.npy", np.uint8([5, 200]))
    assert cli("run", "sub", "a.npy", "9").out.endswith("[252, 191]\n")
    assert cli("run", "sub", "a.npy", "9", "--set", "policy=saturate").out.endswith("[  0, 191]\n")
    cli("run", "sub", "a.npy", "300").refuses("uint8", "300")


def test_dtype_types_numbers_and_casts_no_file(cli):
    heading, value = cli("run", "sub", "-120", "20", "--dtype", "S8").out.splitlines()
    assert (heading.partition(",")[0], value) == ("sub -> int8 ()", "116")
    np.save("a.npy", np.uint8([5]))
    cli("run", "sub", "a.npy", "1", "--dtype", "F32").refuses("uint8", "float32")


def test_numbers_alone_take_a_type_that_the_operator_has(cli, register):
    register(Elementwise("narrow", inputs=["x"], dtypes=["F16", "F32"], reference=np.copy))
    assert cli("run", "narrow", "1.5,2").out.startswith("narrow -> float32 (2,)")
    assert cli("run", "floor", "3").out.startswith("floor -> float64 ()")
    cli("run", "bitwise_not", "1.5").refuses("1.5")


def test_a_number_comes_before_a_file_of_that_name(cli, same):
    for name in ("3", "[a].npy", "-1.npy"):
        with open(name, "wb") as file:
            np.save(file, 7)
    values = [
        cli("run", "same", word).out.split()[-1] for word in ("3", "./3", "[a].npy", "-1.npy")
    ]
    assert values == ["3", "7", "7", "7"]


def test_floats_print_with_every_digit(cli, same):
    assert "0.30000000000000004" in cli("run", "same", "0.30000000000000004,1").out


def test_a_forced_kernel(cli):
    outcome = cli("run", "floor", "-1.5", "--kernel", "floor.numpy")
    assert outcome == (0, "floor -> float64 (), by floor.numpy on cpu\n-2.\n", "")
    cli("run", "floor", "1.5", "--kernel", "floor.opencl").refuses("cannot serve")


def test_on_opencl(cli, opencl):
    out = cli("run", "floor", "-1.5,2.5", "--dtype", "F32", "--device", "opencl").out
    assert "by floor.opencl on opencl:" in out
    assert out.endswith("[-2.,  2.]\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("omit", "omit"),
        ("a=b c", "a=b c"),
        ("'3'", "3"),
        ("", ""),
        ("-3", -3),
        ("2.5", 2.5),
        ("None", None),
        ("true", True),
        ("0,None", (0, None)),
        ("(4,)", (4,)),
        ("[[1,2],[3]]", ((1, 2), (3,))),
    ],
)
def test_attribute_values(cli, register, text, expected):
    def show(x, value, word):
        return repr((value, word))

    attributes = [Attribute("value", 0), Attribute("word", "all", choices=["all", "none"])]
    register(Operator("show", inputs=["x"], dtypes="S64", attributes=attributes, reference=show))
    out = cli("run", "show", "1", "--set", f"value={text}", "--set", "word=none").out
    assert out.splitlines()[-1] == repr((expected, "none"))


def test_minmax_prints_its_parts_and_saves_them_as_one_array(cli):
    outcome = cli("run", "minmax", "1,nan,-0.5", "--set", "nan=omit", "-o", "out.npy")
    assert outcome.out.splitlines()[1:] == ["min  -0.5", "max  1.0", "wrote out.npy"]
    assert np.load("out.npy").tolist() == [-0.5, 1]


def test_minmax_location_prints_its_parts_and_saves_them_by_name(cli):
    call = ("run", "minmax_location", "[[9,1],[3,9]]", "--set", "limit=0,None")
    assert cli(*call, "-o", "out.npz").out.splitlines()[1:-1] == [
        "min            1",
        "max            9",
        "min_count      1",
        "max_count      2",
        "min_locations  []",
        "max_locations  [[0, 0],",
        "                [1, 1]]",
    ]
    with np.load("out.npz") as saved:
        assert saved["max_locations"].tolist() == [[0, 0], [1, 1]]
        assert saved["min_count"] == 1
    cli(*call, "-o", "out.npy").refuses("out.npy", ".npz")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("None 2,0,2,2 1,5,10,100 --set reduce=add --set shape=3", [5, 0, 111]),
        ("10,20,30 -1,-3 1,2 --set reduce=add", [12, 20, 31]),
        ("10,20,30 -1,-3 1,2 --set out_of_range=skip", [10, 20, 30]),
        ("None [[0,1],[1,1]] 7,8 --set shape=2,2", [[0, 7], [0, 8]]),
        ("None ([0,1],[1,0]) 7,8 --set shape=2,2", [[0, 7], [8, 0]]),
        ("None (rows.npy,[1,0]) 7,8 --set shape=2,2", [[0, 7], [8, 0]]),
        ("None (rows.npy,) 7,8 --set shape=2,2", [[7, 8], [7, 8]]),
        ("None (1,0) 7 --set shape=2,2", [[0, 0], [7, 0]]),
    ],
)
def test_scatter(cli, line, expected):
    np.save("rows.npy", np.uint8([0, 1]))
    assert cli("run", "scatter", *line.split(), "-o", "out.npy").code == 0
    assert np.load("out.npy").tolist() == expected


def test_indices_that_could_be_points_or_axes_are_refused(cli):
    cli("run", "scatter", "[[0,0],[0,0]]", "[0,1],[0,0]", "7").refuses("ambiguous")


def test_a_failed_run_leaves_the_output_as_it_was(cli):
    Path("out.npy").write_bytes(b"precious")
    cli("run", "scatter", "1,2", "[5]", "0", "-o", "out.npy").refuses("index 5")
    assert Path("out.npy").read_bytes() == b"precious"


def test_a_write_that_fails_half_way_leaves_the_output_as_it_was(cli, same, monkeypatch):
    def fill_the_disk(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", fill_the_disk)
    Path("out.npy").write_bytes(b"precious")
    cli("run", "same", "1", "-o", "out.npy").refuses("out.npy: No space left")
    assert os.listdir() == ["out.npy"]
    assert Path("out.npy").read_bytes() == b"precious"


def test_the_output_may_be_an_input_and_keeps_its_links_and_mode(cli):
    np.save("real.npy", [5, 6])
    os.chmod("real.npy", 0o640)
    os.symlink("real.npy", "link.npy")
    assert cli("run", "sub", "link.npy", "1", "-o", "link.npy").code == 0
    assert np.load("real.npy").tolist() == [4, 5]
    assert os.stat("real.npy").st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("output", "cause"),
    [("out.txt", ".npy"), ("out", ".npy"), ("absent/out.npy", "no folder"), (".", "a folder")],
)
def test_bad_outputs(cli, same, output, cause):
    cli("run", "same", "1", "-o", output).refuses(f"cannot write {output}", cause)
    assert not os.listdir()
