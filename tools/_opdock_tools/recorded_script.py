"""The process of `opdock record`. Its arguments are table or json, SCRIPT, and the script's own."""

from __future__ import annotations

import atexit
import json
import os
import sys
import types
from pathlib import Path
from typing import Any, TextIO

import attrs

from opdock._values import providers
from . import recording


def _as_json(entry: Any) -> dict[str, Any]:
    fields = attrs.asdict(entry, recurse=False)
    names = {name: str(fields[name]) for name in ("kernel", "device") if name in fields}
    return fields | names | {"line": entry.line and f"{entry.line.file}:{entry.line.number}"}


def _report(log: recording.Log, form: str, file: TextIO, process: int) -> None:
    if os.getpid() != process:  # a child that the script forked
        return
    lists = {name: list(map(_as_json, getattr(log, name))) for name in ("calls", "handed_over")}
    if sys.__stdout__ and not sys.__stdout__.closed:
        sys.__stdout__.flush()
    print(json.dumps(lists, indent=2) if form == "json" else log, file=file, flush=True)


def _run(script: Path) -> None:
    """As Python does. runpy would take the module away while the script's threads still need it."""
    sys.modules[__spec__.name] = sys.modules["__main__"]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = str(script)
    sys.path.insert(0, str(script.resolve().parent))
    try:
        exec(compile(script.read_bytes(), script, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        own = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(own), own)
        sys.exit(1)


def _main() -> None:
    """The report comes at the exit, after the script's threads and its own handlers."""
    _, form, *sys.argv = sys.argv
    file = os.fdopen(os.dup(1), "w", errors="backslashreplace")
    if form == "json":
        os.dup2(2, 1)
    providers.logs.append(log := recording.Log())
    atexit.register(_report, log, form, file, os.getpid())
    _run(Path(sys.argv[0]).absolute())


if __name__ == "__main__":
    _main()
