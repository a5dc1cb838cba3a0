"""Whatever the state of the kernel cache, results are right and only intact, trusted code loads."""

import fcntl
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from _opdock_backends import disk_cache
from _opdock_backends.native import compiler

pytestmark = pytest.mark.slow


def entries(cache):
    return sorted((cache / "kernels").iterdir())


def served(child, built):
    """The report of a process that got the right result from a compiled kernel."""
    report = child.report()
    assert (report["added"], report["built"]) == (1, built), report
    assert report["backend"] != "numpy"
    return report


def script(path, *lines):
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


def test_eight_processes_start_together_on_an_empty_cache(offset, cache, device, tmp_path):
    (driver_cache := tmp_path / "pocl").mkdir()
    children = [offset(device, POCL_CACHE_DIR=driver_cache) for _ in range(8)]
    for report in [child.report() for child in children]:
        assert (report["added"], report["warnings"]) == (1, [])
        assert report["backend"] != "numpy"
    assert not [entry for entry in entries(cache) if "partial" in entry.name]
    served(offset(device, POCL_CACHE_DIR=driver_cache), built=False)


def test_eight_processes_start_together_on_the_drivers_empty_cache(offset, pocl, tmp_path):
    children = [offset(pocl, POCL_CACHE_DIR=tmp_path / "pocl", AS_IT_IS=1) for _ in range(8)]
    assert [child.report()["added"] for child in children] == [1] * 8


def impatiently(sources, device):
    import sys

    sys.path.insert(0, sources)
    import offset

    from _opdock_backends.opencl import pocl

    pocl._TURN_SECONDS = 0.1
    print(json.dumps(offset.report(device)))


def test_builds_on_pocl_take_turns_but_outwait_a_stopped_process(apart, sources, pocl, tmp_path):
    def report():
        options = {"POCL_CACHE_DIR": tmp_path / "pocl", "AS_IT_IS": 1}
        return apart(impatiently, sources, pocl, **options).report()

    assert "out of turn" not in report()["log"]
    with (tmp_path / "pocl/opdock.lock").open("ab") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        blocked = report()
    assert blocked["added"] == 1
    assert "out of turn" in blocked["log"]


def trying_the_lock(path):
    with open(path, "ab") as file, pytest.raises(BlockingIOError):
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_turn_lasts_as_long_as_the_build(apart, monkeypatch, tmp_path):
    from _opdock_backends.opencl import pocl

    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pocl, "_temporary_folders", {})
    monkeypatch.setattr(pocl, "_is_pocl", lambda device: True)
    with pocl.turn_to_build(None, "a program"):
        apart(trying_the_lock, tmp_path / "opdock.lock").wait()
    apart(trying_the_lock, tmp_path / "opdock.lock").wait(1)


def test_an_emptied_program_of_pocls_names_the_folder(offset, pocl, tmp_path):
    options = {"POCL_CACHE_DIR": tmp_path / "pocl", "AS_IT_IS": 1}
    offset(pocl, **options).report()
    for program in tmp_path.glob("pocl/**/program.bc"):
        program.write_bytes(b"")
    assert f"delete {tmp_path / 'pocl'}" in offset(pocl, **options).wait(1).errors


def killed_while_storing(sources):
    import sys

    sys.path.insert(0, sources)
    import offset

    def die_at_the_rename(event, arguments):
        if event == "os.rename" and "partial" in str(arguments[0]):
            os.truncate(arguments[0], 999)
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die_at_the_rename)
    offset.report()


def test_a_process_that_is_killed_as_it_stores_leaves_nothing_to_load(
    offset, apart, sources, cache
):
    apart(killed_while_storing, sources, OPDOCK_CACHE_DIR=cache).wait(-signal.SIGKILL)
    assert [entry.stat().st_size for entry in entries(cache)] == [999]
    served(offset(), built=True)


def test_a_damaged_entry_is_rebuilt_and_never_loaded(offset, cache, device):
    damages = [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),  # which a loader would not notice
    ]
    served(offset(device), built=True)
    for damage in damages:
        (entry,) = entries(cache)
        entry.write_bytes(damage(entry.read_bytes()))
        assert "discarding" in served(offset(device), built=True)["log"]
    served(offset(device), built=False)


def test_an_intact_entry_that_does_not_load_is_replaced(offset, cache, device):
    served(offset(device), built=True)
    (entry,) = entries(cache)
    entry.unlink()
    junk = b"built for another system" * 9
    entry.with_suffix(f".{disk_cache.digest(junk)}").write_bytes(junk)
    assert "cannot load" in served(offset(device), built=True)["log"]
    served(offset(device), built=False)


def test_a_build_that_is_killed_half_way_leaves_nothing_to_load(offset, cache, tmp_path):
    cc = script(
        tmp_path / "cc",
        f'{compiler.find()} "$@" || exit',
        'if [ "$DIE" ] && grep -q OFFSET unit.c; then truncate -s 999 unit.so; kill -9 $PPID; fi',
    )
    offset(CC=cc, DIE=1, TMPDIR=tmp_path).wait(-signal.SIGKILL)
    served(offset(CC=cc), built=True)


def test_the_key_covers_the_source_and_its_headers(offset, sources, device):
    served(offset(device), built=True)
    (sources / "offset.h").write_text("#define OFFSET 2\n")
    assert offset(device).report()["added"] == 2
    for source in (sources / "offset.c", sources / "offset.cl"):
        source.write_text(source.read_text().replace("x +", "x -"))
    assert offset(device).report()["added"] == -2


def test_the_key_covers_the_compiler_and_its_flags(offset, tmp_path):
    cc = script(tmp_path / "cc", f'exec {compiler.find()} "$@"')
    served(offset(CC=cc), built=True)
    served(offset(CC=f"{shlex.quote(str(cc))} -g"), built=True)
    served(offset(CC=cc), built=False)
    script(cc, "# upgraded", f'exec {compiler.find()} "$@"')
    served(offset(CC=cc), built=True)


def after_an_upgrade(sources, device, part):
    import sys

    sys.path.insert(0, sources)
    import offset

    if part == "headers":
        own, *shared = compiler.INCLUDES
        compiler.INCLUDES = (shutil.copytree(own, Path("include").absolute()), *shared)
        with (compiler.INCLUDES[0] / "opdock/row.h").open("a") as header:
            header.write("/* changed */\n")
    elif part == "flags":
        compiler.FLAGS += ("-O2",)
    else:
        import pyopencl

        pyopencl.Device.driver_version = "the next one"
    assert offset.report(device)["built"]


def test_the_key_covers_the_core_and_the_driver(offset, apart, sources, cache, device):
    served(offset(device), built=True)
    for part in ["headers", "flags"] if device == "cpu" else ["driver"]:
        apart(after_an_upgrade, sources, device, part, OPDOCK_CACHE_DIR=cache).wait()


def test_missing_folders_with_spaces_and_accents(offset, tmp_path, device):
    (temporary := tmp_path / "t\u00e9mp o'rary").mkdir()
    folder = tmp_path / "caf\u00e9 $HOME" / "-d \u65e5\u672c"
    for built in (True, False):
        report = served(offset(device, OPDOCK_CACHE_DIR=folder, TMPDIR=temporary), built)
        assert not report["warnings"]
    assert len(entries(folder)) == 1
    assert not list(temporary.glob("opdock-*"))


def test_a_read_only_cache_serves_what_it_has(offset, cache, sources, unprivileged):
    served(offset(), built=True)
    (cache / "kernels").chmod(0o500)
    assert not served(offset(under=unprivileged), built=False)["warnings"]
    (sources / "offset.h").write_text("#define OFFSET (1)\n")
    (warning,) = served(offset(under=unprivileged), built=True)["warnings"]
    assert "Permission denied" in warning
    assert "OPDOCK_CACHE_DIR" in warning


def test_a_cache_folder_that_cannot_exist(offset, cache, device):
    cache.write_text("a file")
    (warning,) = served(offset(device), built=True)["warnings"]
    assert "cannot write to the kernel cache" in warning


def test_a_full_disk(offset, cache):
    cache.mkdir()
    mount = 'mount -t tmpfs -o size=4k,mode=700 none "$0" && "$@" && ! ls "$0"/kernels | grep .'
    under = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid()), "sh", "-c"]
    if not shutil.which("unshare") or subprocess.call([*under, 'mount -t tmpfs none "$0"', cache]):
        pytest.skip("this process cannot mount a small file system")
    (warning,) = served(offset(under=[*under, mount, cache]), built=True)["warnings"]
    assert "No space left" in warning


def test_a_write_that_fails_half_way_leaves_nothing(cache, monkeypatch):
    """As on a full disk, but for a process that cannot mount one."""
    monkeypatch.setenv("OPDOCK_CACHE_DIR", str(cache))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.warns(RuntimeWarning, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, limits[1]))
        try:
            assert disk_cache.store("c-large", bytes(1 << 25)) is None
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not entries(cache)


def test_a_compiler_that_recovers_is_used_again(tmp_path, monkeypatch):
    cc = script(tmp_path / "cc", '[ -z "$BROKEN" ] || exit 1', f'exec {compiler.find()} "$@"')
    monkeypatch.setenv("CC", str(cc))
    monkeypatch.setenv("BROKEN", "yes")
    assert "does not work" in compiler.fault(probe=True)
    monkeypatch.delenv("BROKEN")
    monkeypatch.setattr(compiler, "_FAULT_SECONDS", 0)
    assert compiler.fault(probe=True) is None


@pytest.mark.parametrize("exposure", ["folder", "parent", "owner"])
def test_no_code_comes_from_where_others_can_write(offset, cache, exposure):
    served(offset(), built=True)
    if exposure != "owner":
        (cache / "kernels" if exposure == "folder" else cache).chmod(0o777)
    elif os.geteuid():
        pytest.skip("only root can give a folder away")
    else:
        os.chown(cache / "kernels", 12345, -1)
    report = served(offset(), built=True)
    assert not report["loaded"]
    (warning,) = report["warnings"]
    assert "other users can write" in warning


def test_an_entry_that_others_can_write_is_not_loaded(offset, cache):
    served(offset(), built=True)
    entries(cache)[0].chmod(0o666)
    served(offset(), built=True)


def test_nothing_is_built_in_a_temporary_folder_that_others_control(offset, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o777)
    cc = script(tmp_path / "cc", 'pwd >> "$PLACES"', f'exec {compiler.find()} "$@"')
    served(offset(CC=cc, TMPDIR=shared, PLACES=tmp_path / "places"), built=True)
    assert str(shared) not in (tmp_path / "places").read_text()


def test_the_bound_evicts_what_was_used_least_recently_and_only_our_files(cache, monkeypatch):
    monkeypatch.setenv("OPDOCK_CACHE_DIR", str(cache))
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 3500)
    for age, key in enumerate(["c-new", "c-old", "c-oldest"]):
        os.utime(disk_cache.store(key, bytes(1000)), (0, 1000 - age))
    own, abandoned = cache / "kernels/blur.c", cache / f"kernels/partial-{'0' * 16}"
    for file in (own, abandoned):
        file.write_bytes(bytes(9999))
        os.utime(file, (0, 0))
    assert disk_cache.find("c-oldest")
    disk_cache.store("c-newest", bytes(1000))
    assert [entry.stem for entry in entries(cache)] == ["blur", "c-new", "c-newest", "c-oldest"]
