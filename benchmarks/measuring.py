"""Checking and timing one case."""

import ast
import re
import statistics
import time
import timeit
from typing import Any

import attrs

from _opdock_backends.native.loops import background
from _opdock_tools.timing import Batch, Race, batch_of
from . import checking
from .cases import GROUPS
from .cases.case import OPDOCK, PYTORCH, Case, Idiom
from .libraries import Libraries, Namespace, set_deterministic
from .targets import Record

BATCH_SECONDS = 0.003
# A peer whose best time is this many times the leading peer's cannot win, and gets no more rounds.
_HOPELESS, _QUALIFYING_ROUNDS = 2.5, 2
# A case whose round takes longer than this gets fewer rounds, which bounds the whole run's time.
_ROUND_SECONDS = {"cpu": 0.25, "cuda": 0.08}
# A fused function is called until its passes have had this long to get hot, with no build going on.
_QUIET_SECONDS = 0.6
_HOST_CALLS = 31


class Entrant:
    """An idiom with its data."""

    def __init__(self, idiom: Idiom, case: Case, space: Namespace, libraries: Libraries) -> None:
        self.idiom, self._space, self._libraries = idiom, dict(space), libraries
        exec(f"{case.setup}\n{idiom.setup}", self._space)
        self.first_seconds = 0.0
        """Of the first call, with whatever the library compiles for it."""

    def result(self) -> Any:
        set_deterministic(self.idiom.deterministic)
        self._space["reset"]()
        space = dict(self._space)
        steps, _, last = self.idiom.code.rpartition("; ")
        started = time.perf_counter()
        exec(steps, space)
        made = eval(last, space)
        self._libraries.waiter(self.idiom.library)()
        self.first_seconds = self.first_seconds or time.perf_counter() - started
        result = eval(self.idiom.read, {"result": made})
        return checking.parts_of(result, self._libraries.torch_device)

    def kernel(self) -> str | None:
        """The kernel that serves an idiom that is one call of opdock."""
        code, found = re.subn(r"^od\.ops\.(\w+)\(", r"od.configure('\1', ", self.idiom.code)
        return eval(code, self._space).kernel.name if found else None

    def host_seconds(self) -> float:
        """Until a call on an idle device returns."""
        timer, times = timeit.Timer(self.idiom.code, globals=self._space), []
        for _ in range(_HOST_CALLS):
            self._libraries.waiter(self.idiom.library)()
            times.append(timer.timeit(1))
        return statistics.median(times)

    def batch(self) -> Batch:
        # Every call frees what it made before the next, as a lone expression does.
        assigned = {
            name.id
            for statement in ast.parse(self.idiom.code).body
            if isinstance(statement, ast.Assign)
            for name in ast.walk(statement)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        code = self.idiom.code + "".join(f"; del {name}" for name in assigned)
        wait = self._libraries.waiter(self.idiom.library)
        timed = batch_of(timeit.Timer(code, globals=self._space), wait)

        def batch(calls: int) -> float:
            set_deterministic(self.idiom.deterministic)
            return timed(calls)

        return batch


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def checked_peers(
    case: Case, spaces: dict[str, Namespace], libraries: Libraries
) -> tuple[list[Entrant], list[Record], list[Any]]:
    """Those whose result is right; those that are left out, with why; and the first's result."""
    peers, left_out, expected = [], [], None
    for idiom in case.idioms:
        if idiom.library == OPDOCK or idiom.library not in spaces or (expected and not idiom.timed):
            continue
        fault = None
        try:
            entrant = Entrant(idiom, case, spaces[idiom.library], libraries)
            result = entrant.result()
            if idiom.repeatable and expected is None:
                expected = [part.clone() for part in result]
            elif idiom.repeatable and expected:
                fault = checking.difference(result, expected, case.tolerance)
        except Exception as error:
            fault = _describe(error)
        if fault:
            left_out.append({"library": idiom.library, "code": idiom.code, "reason": fault})
        else:
            peers.append(entrant)
    if expected is None:
        raise AssertionError(f"no peer can run it: {left_out}")
    return peers, left_out, expected


def spaces_of(case: Case, libraries: Libraries) -> dict[str, Namespace]:
    return libraries.namespaces(case.arrays(), {idiom.library for idiom in case.idioms})


def checked_entrants(case: Case, libraries: Libraries) -> tuple[list[Entrant], list[Record]]:
    """Those whose result is right, opdock's first; and the peers that are left out, with why."""
    spaces = spaces_of(case, libraries)
    peers, left_out, expected = checked_peers(case, spaces, libraries)
    own = [
        Entrant(each, case, spaces[OPDOCK], libraries)
        for each in case.idioms
        if each.library == OPDOCK
    ]
    # PyTorch's timed idioms, which are the reference on a device, round and sum in their own way.
    loose = peers[0].idiom.library == PYTORCH and peers[0].idiom.timed
    tolerance = case.tolerance if loose else case.own_tolerance
    for entrant in own:
        if fault := checking.difference(entrant.result(), expected, tolerance):
            raise AssertionError(
                f"{entrant.idiom.code} disagrees with {peers[0].idiom.code}: {fault}"
            )
    if not (timed := [each for each in peers if each.idiom.timed]):
        raise AssertionError(f"no peer is left to time: {left_out}")
    return own + timed, left_out


def _until_compiled(batch: Batch) -> float:
    """Keeps calling, as a busy program would. Returns when the last loop came, or 0 if none did."""
    started = last_built = time.perf_counter()
    while time.perf_counter() - last_built < _QUIET_SECONDS:
        batch(1)
        last_built = time.perf_counter() if background.is_busy() else last_built
    return last_built - started


def _measure(case: Case, libraries: Libraries, rounds: int) -> Record:
    entrants, left_out = checked_entrants(case, libraries)
    batches = {entrant: entrant.batch() for entrant in entrants}
    compiles = GROUPS[case.group].is_fused and not libraries.on_device
    compiled_seconds = _until_compiled(batches[entrants[0]]) if compiles else None
    race = Race(batches, BATCH_SECONDS, settles=libraries.torch_device == "cpu")
    timings = race.run(min(rounds, _QUALIFYING_ROUNDS))
    peers = [each for each in entrants if each.idiom.library != OPDOCK]
    rivals = [each for each in peers if not each.idiom.aside]
    lead = min(timings[each].median for each in rivals)
    for peer in peers:
        if min(timings[peer].samples) > _HOPELESS * lead:
            race.retire(peer)
    deadline = time.perf_counter() + rounds * _ROUND_SECONDS[libraries.torch_device]
    for _ in range(rounds - _QUALIFYING_ROUNDS):
        timings = race.run(1)
        if time.perf_counter() > deadline:
            break
    runs = [
        attrs.asdict(entrant.idiom)
        | {"seconds": timing.median, "noise": timing.noise, "rounds": len(timing.samples)}
        | {"first_seconds": entrant.first_seconds}
        for entrant, timing in timings.items()
    ]
    if libraries.on_device and GROUPS[case.group].is_fused:
        for run, entrant in zip(runs, timings, strict=True):
            run["host_seconds"] = entrant.host_seconds()
    seconds = timings[entrants[0]].median
    fastest = min(rivals, key=lambda each: timings[each].median)
    return {
        "kernel": entrants[0].kernel(),
        "seconds": seconds,
        "compiled_seconds": compiled_seconds,
        "peer": fastest.idiom.library,
        "peer_seconds": timings[fastest].median,
        "ratio": timings[fastest].median / seconds,
        "noise": max(each.noise / each.median for each in (timings[entrants[0]], timings[fastest])),
        "bytes_per_second": case.traffic / seconds,
        "runs": runs,
        "left_out": left_out,
    }


def measure(case: Case, size: int, libraries: Libraries, rounds: int) -> Record:
    """A case that fails has an "error" in place of its figures."""
    record = {
        "name": case.name,
        "group": case.group,
        "size": size,
        "elements": case.elements,
        "out": case.out,
        "tags": list(case.tags),
    }
    try:
        return record | _measure(case, libraries, rounds)
    except Exception as error:
        return record | {"error": _describe(error)}
