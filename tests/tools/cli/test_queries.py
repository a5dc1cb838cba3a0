"""The queries, about this machine and about profiles of others."""

import json
from pathlib import Path

import numpy as np
import pytest

import opdock as od
from opdock._values.dtypes import TABLE
from opdock.plugin import Elementwise

BOARD = {
    "format": "opdock-profile",
    "version": 1,
    "devices": [
        {
            "name": "cpu",
            "kind": "cpu",
            "vendor": "Arm",
            "model": "Cortex-A76 \N{REGISTERED SIGN}",
            "features": ["baseline", "neon", "neon_fp16"],
        },
        {"name": "opencl:0", "kind": "gpu", "vendor": "Arm", "model": "Mali", "features": []},
    ],
}


@pytest.fixture
def board(tmp_path):
    path = tmp_path / "board.json"
    path.write_text(json.dumps(BOARD))
    return path


@pytest.mark.parametrize(
    ("query", "fields"),
    [
        ("plugins", "name version distribution status reason"),
        ("operators", "name plugin dtypes"),
        ("kernels", "name op plugin backend isa dtypes priority exact"),
    ],
)
def test_lists_agree_with_python(cli, query, fields):
    items, records = getattr(od, query)(), cli(query, "--json").json()
    for field in fields.split():
        expected = json.loads(json.dumps([getattr(item, field) for item in items]))
        assert [record[field] for record in records] == expected
    rows = cli(query).out.splitlines()[1:]
    assert all(item.name in row.split() for item, row in zip(items, rows, strict=True))


def test_this_machines_profile_gives_this_machines_answers(cli):
    Path("here.json").write_text(cli("devices", "--json").out)
    described = [(each.name, each.model, each.features) for each in od.devices("here.json")]
    assert described == [(each.name, each.model, each.features) for each in od.devices()]
    for device in od.devices():
        assert device.model in cli("devices").out
        query = ("which", "--dtype", "F16", "--device", device, "--json")
        assert cli(*query, "--profile", "here.json").json() == cli(*query).json()


def test_kernels_filters(cli):
    found = cli("kernels", "sub", "--dtype", "U8", "--device", "cpu", "--json").json()
    assert [each["name"] for each in found] == [
        each.name for each in od.kernels("sub", "U8", "cpu")
    ]
    nothing = cli("kernels", "floor", "--dtype", "U8", "--json")
    assert nothing == (1, "[]\n", "opdock: there is no kernel of floor for uint8.\n")


def test_which_gives_one_winner_for_each_operator_that_takes_the_type(cli):
    outcome = cli("which", "--dtype", "u8", "--json")
    takers = [each.name for each in od.operators() if "uint8" in each.dtypes]
    assert outcome.code == 0
    assert "floor" not in takers
    winners = [(each["op"], each["name"]) for each in outcome.json()]
    assert winners == [(op, od.which(op, "uint8").name) for op in takers]


def test_which_says_no(cli):
    cli("which", "floor", "--dtype", "U8").refuses("floor", "uint8")
    assert cli("which", "floor", "--dtype", "U8", "--json")[:2] == (1, "[]\n")


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        *((name, 0, "") for name in ("sub", "native", "NEON_FP16", "sub.neon_fp16")),
        *((name, 1, "but sub runs sub.neon_fp16") for name in ("neon", "numpy", "floor")),
        ("natvie", 1, "Did you mean 'native'?"),
    ],
)
def test_expect(cli, board, name, code, message):
    outcome = cli("which", "sub", "--dtype", "F16", "--profile", board, "--expect", name, "--json")
    assert outcome.code == code
    assert message in outcome.err
    assert outcome.json()[0]["name"] == "sub.neon_fp16"


def test_an_operator_without_a_winner_fails_only_an_expectation(cli, register, board):
    register(Elementwise("plain", inputs=["x"], dtypes="F32", reference=np.copy))
    query = ("which", "--dtype", "F32", "--device", "gpu", "--profile", board)
    outcome = cli(*query)
    assert outcome.code == 0
    assert "no kernel of plain" in outcome.err
    assert cli(*query, "--expect", "opencl").code == 1


def test_explain_agrees_with_python(cli):
    explanation = od.explain("sub", "F16")
    assert cli("explain", "sub", "--dtype", "half") == (0, f"{explanation}\n", "")
    records = cli("explain", "sub", "--dtype", "half", "--json").json()
    assert [
        (each["kernel"], each["chosen"], each["usable"], each["reason"]) for each in records
    ] == [
        (each.kernel.name, each.chosen, each.usable, each.reason) for each in explanation.verdicts
    ]


def test_queries_take_attributes(cli, board):
    query = ("cast", "--dtype", "S32", "--device", "gpu", "--profile", board, "--set")
    assert "cast.opencl" in cli("which", *query, "dtype=U8").out
    assert cli("which", *query, "dtype=QU8", "--set", "out_quant=0.5,3").code == 0
    cli("which", *query, "dtype=F64").refuses("cl_khr_fp64")
    explanation = od.explain("cast", "S32", "gpu", profile=board, attributes={"dtype": "F64"})
    assert cli("explain", *query, "dtype=double") == (1, f"{explanation}\n", "")


@pytest.mark.parametrize(
    ("types", "summary"),
    [
        (["F64", "BF16", "F32", "F16", "bool", "U8"], "bool uint8 floats bfloat16"),
        (list(TABLE), "all"),
    ],
)
def test_types_are_summarized(cli, register, types, summary):
    register(Elementwise("plain", inputs=["x"], dtypes=types, reference=np.copy))
    assert cli("kernels", "plain").out.endswith(f"  {summary}\n")


def test_explain_says_what_another_machine_lacks(cli, board):
    outcome = cli("explain", "sub", "--dtype", "F64", "--device", "gpu", "--profile", board)
    assert outcome.code == 1
    assert "cl_khr_fp64" in outcome.out
    assert "denormals" in outcome.out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_profiles_from_windows_open(cli, encoding):
    text = json.dumps(BOARD, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    Path("board.json").write_bytes(text.encode(encoding))
    out = cli("which", "floor", "--dtype", "F32", "--profile", "board.json").out
    assert "floor.neon " in out
    assert "Cortex-A76 \N{REGISTERED SIGN}" in out


@pytest.mark.parametrize("text", [None, "", "[]", json.dumps(BOARD | {"version": 99})])
def test_a_bad_profile_is_refused_by_name(cli, text):
    if text is not None:
        Path("board.json").write_text(text)
    cli("which", "--dtype", "F32", "--profile", "board.json", "--json").refuses("board.json")
