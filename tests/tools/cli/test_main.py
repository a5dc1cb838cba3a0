"""What every subcommand shares: exit codes, warnings, pipes and safe text."""

import os
import subprocess
import sys

import numpy as np
import pytest

import opdock as od
from _opdock_tools.cli.output import print_table
from opdock.plugin import Elementwise, numpy_kernel

SUBCOMMANDS = (
    "devices plugins operators kernels which explain run doctor new check prebuild bench tune"
)


def test_version(cli):
    assert cli("--version") == (0, f"opdock {od.__version__}\n", "")


@pytest.mark.parametrize("name", SUBCOMMANDS.split())
def test_every_subcommand_has_help(cli, name):
    outcome = cli(name, "--help")
    assert outcome.code == 0
    assert f"opdock {name}" in outcome.out


@pytest.mark.parametrize(
    "line",
    [
        "",
        "nonsense",
        "which sub",
        "explain --dtype F32",
        "devices --jsno",
        "which --dtype F32 --set dtype=U8",
        "bench --set dtype=U8",
        "run sub",
        "run sub 1",
        "run sub 1 2 3",
        "run sub 1 2 --devcie cpu",
        "run sub 1 2 --set policy",
        "run sub 1 2 --set policy=wrap --set policy=wrap",
    ],
)
def test_wrong_usage_exits_with_2(cli, line):
    outcome = cli(*line.split())
    assert outcome.code == 2
    assert "Usage" in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("which sub --dtype flaot32", "float32"),
        ("which sub --dtype f4", "float32"),
        ("which --dtype F32 --device opnecl", "opencl"),
        ("explain flor --dtype F32", "floor"),
        ("which cast --dtype F32 --set dtpye=U8", "dtype"),
        ("explain cast --dtype F32 --set dtype=unit8", "uint8"),
        ("bench cast --dtype F32 --set dtype=unit8", "uint8"),
        ("kernels flor", "floor"),
        ("kernels --device cpuu", "cpu"),
        ("run flor 1.5", "floor"),
        ("run floor 1.5 --kernel floor.nunpy", "floor.numpy"),
        ("run sub 1 2 --set polcy=wrap", "policy"),
        ("run sub 1 2 --set policy=saturat", "saturate"),
        ("run sub 1 2 --dtype unit8", "uint8"),
    ],
)
def test_an_unknown_name_gets_the_nearest(cli, line, nearest):
    cli(*line.split()).refuses(repr(nearest))


def test_ctrl_c_is_quiet(cli, register):
    def interrupted(x):
        raise KeyboardInterrupt

    register(Elementwise("slow", inputs=["x"], dtypes="F64", reference=interrupted))
    outcome = cli("run", "slow", "1.5")
    assert (outcome.code, outcome.out, outcome.err.strip()) == (130, "", "")


@pytest.mark.parametrize("buffering", ["", "1"])
def test_a_broken_pipe_is_quiet(buffering):
    reader, writer = os.pipe()
    os.close(reader)
    child = subprocess.run(
        [sys.executable, "-m", "opdock", "kernels", "floor"],
        env=os.environ | {"PYTHONUNBUFFERED": buffering},
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (child.returncode, child.stderr) == (1, b"")


@pytest.mark.parametrize("closed", [">&-", "2>&-", ">&- 2>&-"])
def test_closed_streams_do_no_harm(tmp_path, closed):
    words = [sys.executable, "-m", "opdock", "run", "cast", "1.5", "BF16", "-o", "out.npy"]
    child = subprocess.run(
        ["sh", "-c", f'"$@" {closed}', "sh", *words], cwd=tmp_path, capture_output=True
    )
    assert child.returncode == 0
    assert b"Traceback" not in child.stderr
    assert b"warning" not in child.stdout
    assert np.load(tmp_path / "out.npy").view(np.uint16) == 0x3FC0


def test_a_noisy_broken_plugin_gives_one_plain_warning_and_clean_json(cli_process, install):
    code = "print('loading')\nraise RuntimeError('[bold]\\x1b[2J\\nsecond line')"
    site = install("guest", code, "opdock-guest")
    outcome = cli_process("plugins", "--json", PYTHONPATH=site)
    guest = next(plugin for plugin in outcome.json() if plugin["name"] == "guest")
    assert (outcome.code, guest["status"]) == (0, "failed")
    noise, warning = outcome.err.splitlines()
    assert noise == "loading"
    assert warning.startswith("opdock: warning: the plugin guest (opdock-guest) is set aside")
    assert warning.endswith(r"[bold]\x1b[2J second line (opdock_opdock_guest.py, line 11)")


def test_tables_keep_text_as_text(capsys):
    print_table(["[b]a"], [["[/oops] :smile: \x1b[2J\r\n\u202e"]], title="[red]\x07")
    lines = capsys.readouterr().out.splitlines()
    assert lines == [r"[red]\x07", "[b]a", r"[/oops] :smile: \x1b[2J\r\n\u202e"]


def test_a_narrow_terminal_wraps_sentences_before_names(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    print_table(["kernel", "reason"], [["guest.a_long_name.avx512", "word " * 9]])
    rows = capsys.readouterr().out.splitlines()[1:]
    assert rows == [f"{name:26}word word word" for name in ("guest.a_long_name.avx512", "", "")]


def test_errors_keep_text_as_text(cli):
    cli("run", "floor", "x[/b]\x1b[2J.npy").refuses(r"x[/b]\x1b[2J.npy")


@pytest.mark.parametrize(
    "line", ["kernels floor", "which --dtype F32", "explain floor --dtype F32"]
)
def test_piped_tables_keep_long_names_whole(cli, register, monkeypatch, line):
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("FORCE_COLOR", "1")
    register(kernels=[numpy_kernel("floor", np.floor, dtypes="F32", name="long" * 40)])
    out = cli(*line.split()).out
    assert f"guest.{'long' * 40}.numpy" in out
    assert "\x1b" not in out


def test_cpu_commands_do_not_import_pyopencl(tmp_path):
    script = """
import sys
from _opdock_tools.cli import main

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as exit:
        assert exit.code == 0, line
assert not {"pyopencl", "PIL", "tifffile", "imagecodecs", "pytest"} & set(sys.modules)
"""
    lines = ["--help", "plugins", "operators", "kernels --device cpu", "which --dtype F32"]
    lines += ["explain sub --dtype U8", "run floor 1.5 -o out.npy"]
    child = subprocess.run(
        [sys.executable, "-c", script, *lines], cwd=tmp_path, capture_output=True
    )
    assert child.returncode == 0, child.stderr.decode()
