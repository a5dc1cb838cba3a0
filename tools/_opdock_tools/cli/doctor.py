"""`opdock doctor`."""

import attrs
import typer

from .options import AsJson
from .output import aside, print_json, print_table, say


def command(as_json: AsJson = False) -> None:
    """Check the compiler, cache, plugins and devices.

    Also checks the settings and the tuning results, and gives a remedy for each fault. Exits with
    1 if there is a fault; a note is none.
    """
    from ..doctor import examine

    with aside():
        findings = examine()
    faults = sum(finding.status == "fault" for finding in findings)
    if as_json:
        print_json([attrs.asdict(finding) for finding in findings])
    else:
        rows = []
        for finding in findings:
            first, *more = finding.detail.splitlines() or [""]
            more += [f"Remedy: {finding.remedy}"] if finding.remedy else []
            rows += [(finding.status, finding.name, first), *(("", "", line) for line in more)]
        print_table(("status", "check", "finding"), rows)
        say(f"\n{faults or 'No'} fault{'s' * (faults != 1)} found.")
    if faults:
        raise typer.Exit(1)
