"""`opdock tune`."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from _opdock_backends import tuning
from _opdock_backends.native.threads import get_num_threads
from opdock._api.registry import default as registry
from opdock._base.errors import NoKernelError, describe_exception
from opdock._select.explanation import printable
from opdock._values import devices
from opdock._values.device import Device
from opdock._values.devices import backend_named
from .output import aside, complain, print_table, say

if TYPE_CHECKING:
    from ..tuner.trials import Trial

_HEADINGS = ("operator", "kernel", "type", "device", "size", "default", "result")


def _targets(device: str | None) -> list[Device]:
    if device is None:
        found = [each for each in registry.devices() if each.name == "cpu" or each.kind != "cpu"]
    else:
        found = [devices.find_local(device)]
    if get_num_threads() == 1 and any(each.name == "cpu" for each in found):
        complain("leaving out the CPU: with one thread a minimum workload has no effect.")
        return [each for each in found if each.name != "cpu"]
    return found


def _label(trial: "Trial") -> str:
    key = trial.configuration
    return printable(f"{key.op} {key.dtype} by {key.kernel} on {trial.device}")


def _with_progress(trials: "Sequence[Trial]") -> "Iterator[Trial]":
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    # Drawn between trials only: a thread that draws would disturb the timings.
    with progress.Progress(
        *columns,
        console=Console(file=sys.stderr),
        auto_refresh=False,
        redirect_stdout=False,
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("", total=len(trials))
        for done, trial in enumerate(trials):
            bar.update(task, completed=done, description=_label(trial), refresh=True)
            yield trial


def command(
    op: Annotated[str | None, typer.Argument(metavar="OP", help="Default: every operator.")] = None,
    dtype: Annotated[str | None, typer.Option(metavar="T", help="Default: every type.")] = None,
    device: Annotated[
        str | None, typer.Option(metavar="D", help="Default: the CPU and every GPU.")
    ] = None,
) -> None:
    """Measure minimum workloads and work-group sizes, and keep those that beat the defaults.

    Run it on a quiet machine. Each result is saved at once, so Ctrl-C loses nothing. Exits with 1
    if a kernel fails.
    """
    from ..tuner import store
    from ..tuner.trials import find_trials, run_trial
    from ..workload import subjects

    path, rows, failures = tuning.location(), [], 0
    with aside():
        planner = registry._planner
        wanted, targets = subjects(planner, op, dtype), _targets(device)
        earlier = store.current_values(path)
        by_key = {
            trial.configuration: trial  # like devices share their results
            for target in targets
            for name, types in wanted.items()
            for each in types
            for trial in find_trials(planner, name, each, target)
        }
        if not by_key:
            raise NoKernelError("there is nothing to tune: no C or OpenCL kernel serves that here.")
        for trial in _with_progress(list(by_key.values())):
            key = trial.configuration
            try:
                found = run_trial(planner, trial, earlier.get(key))
            except Exception as error:  # anyone's kernel, which must not stop the others
                failures += 1
                complain(f"{_label(trial)} failed: {describe_exception(error)}")
                continue
            store.merge(path, {key: found})
            if found or key in earlier:
                default = f"{backend_named(trial.kernel.backend).tuned} {trial.default}"
                result = (
                    f"{found.value}, {found.speedup:.2f} times as fast"
                    if found
                    else f"dropped {earlier[key]}, which no longer wins"
                )
                rows.append(
                    (key.op, key.kernel, key.dtype, trial.device, key.size_class, default, result)
                )
    if rows:
        print_table(_HEADINGS, rows)
    unbeaten = len(by_key) - len(rows) - failures
    say(f"Configurations measured: {len(by_key) - failures}. Left at the default: {unbeaten}.")
    if rows:
        say(f"Saved in {path}; processes that start from now on use it.")
    raise typer.Exit(1 if failures else 0)
