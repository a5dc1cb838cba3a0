"""The tasks of one call, for each window law."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from operator import getitem
from typing import Any, TypeAlias

import attrs
import dask.array as da
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from opdock._declare import laws
from opdock._declare.call import flatten
from opdock._declare.laws import ranges
from opdock._declare.reduction import Reduction, reduced_axes
from opdock._values import arrays
from opdock._values.info import Shape
from opdock._values.window import Window
from .arrays import from_graph, from_memory
from .job import Job
from .pieces import Pieces

Chunks: TypeAlias = tuple[tuple[int, ...], ...]
Edges: TypeAlias = Sequence[Sequence[int]]

_MERGE_WIDTH = 8
# A large state takes the room of several elements, and the time of more. So where a chunk has many
# outputs, as in a stack of images, a task takes chunks until each output has this many elements.
_MIN_FOLDED = 24
_MANY_OUTPUTS = 1024


def _cells(edges: Edges) -> Iterator[Window]:
    """The boxes of a grid, in row-major order."""
    for sides in itertools.product(*map(itertools.pairwise, edges)):
        yield Window(tuple(side[0] for side in sides), tuple(side[1] for side in sides))


def _runs(edges: Edges, box: Window, axis: int = 0) -> Iterator[Window]:
    """Row-major runs along a grid. Only a slab that is one element thick can be cut further."""
    if axis == len(edges):
        yield box
        return
    for start, stop in itertools.pairwise(edges[axis]):
        slab = _narrowed(box, axis, start, stop)
        yield from _runs(edges, slab, axis + 1) if stop - start == 1 else [slab]


def _narrowed(box: Window, axis: int, start: int, stop: int) -> Window:
    return Window(
        (*box.start[:axis], start, *box.start[axis + 1 :]),
        (*box.stop[:axis], stop, *box.stop[axis + 1 :]),
    )


def _in_groups(cells: Sequence[Window], outputs: int) -> list[list[Window]]:
    """Consecutive cells of the same outputs. The last group takes what is left over too."""
    groups: list[list[Window]] = []
    least, size, left = _MIN_FOLDED * outputs, math.inf, sum(cell.size for cell in cells)
    for cell in cells:
        if not groups or min(size, left) >= least:
            groups.append([])
            size = 0
        groups[-1].append(cell)
        size, left = size + cell.size, left - cell.size
    return groups


def _chunks(edges: Edges) -> Chunks:
    return tuple(tuple(stop - start for start, stop in itertools.pairwise(each)) for each in edges)


def _tiling(
    shape: Shape, regions: Sequence[tuple[range, ...]]
) -> tuple[Chunks, list[Shape]] | None:
    """The chunks and each region's place among them, if the regions are a grid, as Dask needs."""
    sides = [sorted(set(each), key=lambda side: side.start) for each in zip(*regions, strict=True)]
    edges = [[0, *itertools.accumulate(map(len, each))] for each in sides]
    tiles = [list(itertools.starmap(range, itertools.pairwise(each))) for each in edges]
    covered = tuple(each[-1] for each in edges) == shape
    if not (covered and tiles == sides and len(set(regions)) == math.prod(map(len, sides))):
        return None
    numbers = [{side: number for number, side in enumerate(each)} for each in sides]
    return _chunks(edges), [tuple(map(getitem, numbers, region)) for region in regions]


class Graph:
    """Chunks of the result have the keys (name, *numbers), and a result on the host has `name`."""

    def __init__(self, name: str, job: Job, operands: Sequence[Any]) -> None:
        self.tasks: dict[Any, Any] = {}
        self._name, self._job = name, job
        self._pieces: list[tuple[Chunks, dict[Shape, Any]]] = []
        """For each result: its chunks, and by place the task that gives each."""
        self._call, self._law = job.engine.call, job.engine.operator.law
        self._window = job.engine.window
        self._chunked = list(map(arrays.is_dask, operands))
        self._inputs = [
            None if each is None else Pieces(each if chunked else from_memory(each))
            for each, chunked in zip(operands, self._chunked, strict=True)
        ]
        self.dependencies = [each.array for each in self._inputs if each]

    def fill(self) -> Chunks:
        """Make the tasks. Returns the chunks of the result."""
        if (
            isinstance(operator := self._job.engine.operator, Reduction)
            and self._job.has_partials()
        ):
            return self._reduced(operator)
        if isinstance(self._law, laws.Ordered):
            return self._ordered(self._law)
        if isinstance(self._law, laws.Merged) and self._window.size > 1:
            return self._merged()
        if isinstance(self._law, laws.Independent) and self._window.size > 1:
            return self._independent()
        return self._unsplit()

    def _add(self, key: Any, method: Any, *args: Any) -> TaskRef:
        self.tasks[key] = Task(key, method, self._job, *args)
        return TaskRef(key)

    def _take(self, slices: Sequence[laws.Index], without: int | None = None) -> Any:
        pairs = enumerate(zip(self._inputs, slices, strict=False))
        return List(*(each.take(at) if each and n != without else None for n, (each, at) in pairs))

    def _grid(self, without: int | None = None) -> Edges:
        """Cuts of the window that follow the chunks of the inputs.

        Any cuts give the same result; these spare most tasks from joining chunks. The law shows
        which axes of an input go with an axis of the window: those that a thin part narrows.
        """
        law = self._law
        if isinstance(law, laws.Independent):
            law = attrs.evolve(law, halo=0)  # with it, a thin part may span a short axis
        grid, entire = [], law.part_slices(self._call, self._window)
        for axis, extent in enumerate(self._window.shape):
            cuts = {0, extent}
            thin = law.part_slices(self._call, _narrowed(self._window, axis, 0, 1))
            for place, each in enumerate(self._inputs):
                if each and self._chunked[place] and place != without:
                    shape = each.array.shape
                    sides = ranges(shape, entire[place]), ranges(shape, thin[place]), each.edges
                    for wide, narrow, edges in zip(*sides, strict=True):
                        if wide != narrow:
                            cuts.update(edge * extent // edges[-1] for edge in edges)
            grid.append(sorted(cuts))
        return grid

    def _unsplit(self) -> Chunks:
        infos, inputs = self._call._results, self._take([()] * len(self._inputs))
        key = (self._name, *[0] * infos[0].ndim) if infos else self._name
        self._add(key, Job.run_whole, inputs)
        chunks = [tuple((extent,) for extent in info.shape) for info in infos]
        self._pieces = [(each, {(0,) * len(each): key}) for each in chunks]
        return chunks[0] if chunks else ()

    def _independent(self) -> Chunks:
        infos, windows = self._call._results, list(_cells(self._grid()))
        slices = [self._law.part_slices(self._call, window) for window in windows]
        regions = [
            [ranges(info.shape, each[place]) for each in slices]
            for place, info in enumerate(infos, -len(infos))
        ]
        tilings = [
            x for info, each in zip(infos, regions, strict=True) if (x := _tiling(info.shape, each))
        ]
        if len(tilings) < len(infos) or (infos[1:] and len(set(regions[0])) < len(windows)):
            return self._unsplit()
        keys = [(self._name, *place) for place in tilings[0][1]]
        for number, key in enumerate(keys):
            shapes = [tuple(map(len, each[number])) for each in regions]
            self._add(key, Job.run_part, windows[number], shapes, self._take(slices[number]))
        self._pieces = [(chunks, dict(zip(at, keys, strict=True))) for chunks, at in tilings]
        return tilings[0][0]

    def picked(self, layers: HighLevelGraph) -> list[Any]:
        """The arrays of several results. The tasks in `layers` give a tuple each."""
        found = []
        for result, (chunks, sources) in enumerate(self._pieces):
            name = self._key(f"result{result}")[0]
            tasks = {
                (name, *place): Task((name, *place), getitem, TaskRef(source), result)
                for place, source in sources.items()
            }
            graph = HighLevelGraph(
                {**layers.layers, name: tasks}, {**layers.dependencies, name: {self._name}}
            )
            found.append(from_graph(graph, name, chunks, self._call.outs[result].storage))
        return found

    def _merged(self) -> Chunks:
        results = []
        for number, window in enumerate(_cells(self._grid())):
            inputs = self._take(self._law.part_slices(self._call, window))
            results.append(self._add(self._key("part", number), Job.run_part, window, [], inputs))
        self._add(self._name, Job.merge, self._few(results, Job.merge))
        return ()

    def _few(self, results: list[TaskRef], merge: Any, *numbers: int) -> Any:
        """Merged in a tree, until one task can take them."""
        while len(results) > _MERGE_WIDTH:
            results = [
                self._add(
                    self._key("merge", *numbers, len(results), first),
                    merge,
                    List(*results[first : first + _MERGE_WIDTH]),
                )
                for first in range(0, len(results), _MERGE_WIDTH)
            ]
        return List(*results)

    def _reduced(self, operator: Reduction) -> Chunks:
        """Each chunk leaves states, which are joined along the reduced axes."""
        (x,), axes = self._inputs, reduced_axes(self._call)
        assert x and self._call.out
        shape, edges = x.array.shape, [sorted(set(each)) for each in x.edges]
        # Positions rise evenly only through pieces that are whole on the later reduced axes.
        for axis in axes[1:] if operator.positions else ():
            edges[axis] = [0, shape[axis]]
        if not math.prod(shape) or all(len(edges[axis]) == 2 for axis in axes):
            return self._independent() if self._window.size > 1 else self._unsplit()
        shown = [n for n in range(len(shape)) if n not in axes or self._call["keepdims"]]
        step = math.prod(shape[axis] for axis in axes[1:])
        by_place: dict[tuple[int, ...], list[Window]] = {}
        for cell in _cells(edges):
            place = tuple(0 if n in axes else edges[n].index(cell.start[n]) for n in shown)
            by_place.setdefault(place, []).append(cell)
        for place, cells in by_place.items():
            outputs = math.prod(each for n, each in enumerate(cells[0].shape) if n not in axes)
            gathers = outputs >= _MANY_OUTPUTS and self._job.has_large_states()
            groups = _in_groups(cells, outputs) if gathers else [[cell] for cell in cells]
            pieces = [List(*(x.take(cell.slices) for cell in group)) for group in groups]
            if len(groups) == 1:
                self._add((self._name, *place), Job.reduce, *pieces)
                continue
            states = [
                self._add(
                    self._key("part", *place, n), Job.fold, each, group[0].start[axes[0]] * step
                )
                for n, (group, each) in enumerate(zip(groups, pieces, strict=True))
            ]
            self._add((self._name, *place), Job.finish, self._few(states, Job.join, *place))
        return _chunks([[0, 1] if axis in axes else edges[axis] for axis in shown])

    def _key(self, stage: str, *numbers: int) -> tuple[Any, ...]:
        op, _, token = self._name.rpartition("-")
        return f"{op}-{stage}-{token}", *numbers

    def _target_edges(self, law: laws.Ordered, target: Pieces | None) -> Edges:
        out = self._call.out
        assert out
        if not (law.restrict and out.size):
            return [[0, extent] for extent in out.shape]
        if target is None:
            target = Pieces(da.empty(out.shape, dtype=out.storage))  # for Dask's default chunks
        return [sorted(set(edges)) for edges in target.edges]

    def _ordered(self, law: laws.Ordered) -> Chunks:
        """A chain of tasks for each chunk of the target, which passes it through every part."""
        place = [name for name, _ in flatten(self._call.inputs)].index(law.target)
        target = self._inputs[place]
        edges = self._target_edges(law, target)
        regions = list(_cells(edges))
        steps = self._steps(place, max(region.size for region in regions))
        numbered = itertools.product(*(range(len(each) - 1) for each in edges))
        for numbers, region in zip(numbered, regions, strict=True):
            state = target and target.take(region.slices)
            for step, (windows, parts) in enumerate(steps, 1):
                last = step == len(steps)
                key = (self._name, *numbers) if last else self._key("step", *numbers, step)
                state = self._add(key, Job.apply, region, state, List(*windows), List(*parts))
        return _chunks(edges)

    def _steps(self, target: int, region_size: int) -> list[tuple[list[Window], list[Any]]]:
        """The parts, in groups. A task copies its chunk of the target, since Dask may run it
        again; with as many elements to apply, that copy at most doubles its work."""
        steps: list[tuple[list[Window], list[Any]]] = [([], [])]
        size = 0
        for window in _runs(self._grid(target), self._window) if self._window.size else []:
            if size >= region_size:
                steps.append(([], []))
                size = 0
            slices = self._law.part_slices(self._call, window)
            steps[-1][0].append(window)
            steps[-1][1].append(self._take(slices, without=target))
            for place, (each, index) in enumerate(zip(self._inputs, slices, strict=False)):
                if each and place != target:
                    size += math.prod(map(len, ranges(each.array.shape, index)))
        return steps
