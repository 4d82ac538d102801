"""The pipeline on a schedule's page: its graph in pixels, its grid, and where slots stopped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

from msgspec import Struct

from recur.errors import Invalid, Unreadable
from recur.model.run import Run, RunState
from recur.queries.explain import Explanation, explain
from recur.queries.pipeline import Graph, PipelineGrid, grid
from recur.queries.status import ScheduleStatus, status_of
from recur.web.context import RequestContext

MOST_STEPS = 20
SLOTS = 12
_MOST_STOPS = 4

_LONGEST_LABEL = 22
_CHARACTER = 7.4
_AROUND_LABEL = 44
_GAP = 44
_PITCH = 42
_MARGIN = 16


class Node(Struct, frozen=True, kw_only=True):
    row: ScheduleStatus
    label: str
    x: int  # of its left side
    y: int  # of its middle
    width: int


class Edge(Struct, frozen=True, kw_only=True):
    path: str
    is_followed: bool  # otherwise the later step only waits for the earlier


class _Place(NamedTuple):
    """Of a step or, in a later column, of the edges from it that pass through."""

    name: str
    column: int


class Drawing:
    """It reads from left to right."""

    def __init__(self, of: Graph, rows: Sequence[ScheduleStatus]) -> None:
        depth = {step.name: step.depth for step in of.steps}
        edges = [(upstream, step) for step in of.steps for upstream in step.after]
        routes = [
            [
                *(_Place(upstream, column) for column in range(depth[upstream], step.depth)),
                _Place(step.name, step.depth),
            ]
            for upstream, step in edges
        ]
        steps = {row.schedule.name: row for row in rows}
        self._y, self.height = _stack([_Place(*each) for each in depth.items()], routes)
        labels = {name: _label(name) for name in steps}
        self._sides: list[tuple[int, int]] = []
        for column in range(max(depth.values()) + 1):
            longest = max(len(labels[name]) for name in steps if depth[name] == column)
            left = self._sides[-1][1] + _GAP if self._sides else _MARGIN
            self._sides.append((left, left + round(longest * _CHARACTER) + _AROUND_LABEL))
        self.width = self._sides[-1][1] + _MARGIN
        self.nodes = [
            Node(
                row=steps[name],
                label=labels[name],
                x=left,
                y=self._y[_Place(name, column)],
                width=right - left,
            )
            for name, column in depth.items()
            for left, right in [self._sides[column]]
        ]
        self.edges = [
            Edge(path=self._path(route), is_followed=upstream == step.leader)
            for (upstream, step), route in zip(edges, routes, strict=True)
        ]

    def _path(self, route: list[_Place]) -> str:
        path = f"M{self._sides[route[0].column][1]} {self._y[route[0]]}"
        for earlier, later in pairwise(route):
            start, end = self._sides[earlier.column][1], self._sides[later.column][0]
            middle, y = (start + end) // 2, self._y[later]
            path += f"H{start}C{middle} {self._y[earlier]} {middle} {y} {end - 6} {y}"
        return path + "h5"  # level, so that the arrow is


class StoppedRun(Struct, frozen=True, kw_only=True):
    run: Run
    explanation: Explanation


class Pipeline(Struct, frozen=True, kw_only=True):
    drawing: Drawing
    is_cut: bool
    grid: PipelineGrid
    stops: list[StoppedRun]  # the newest few
    more_stops: int


def pipeline_of(context: RequestContext, name: str, near: Graph) -> Pipeline:
    db = context.db
    with db.reading():
        slots = grid(db, near, name, count=SLOTS, before=context.number("before"))
        stopped = [
            run
            for slot in reversed(slots.slots)
            if (run := slot.stopped_at)
            and run.state in (RunState.FAILED, RunState.CANCELLED, RunState.BLOCKED)
        ]
        return Pipeline(
            drawing=Drawing(near, status_of(db, [step.schedule for step in near.steps]).schedules),
            is_cut=near.is_cut,
            grid=slots,
            stops=list(_explained(context, stopped[:_MOST_STOPS])),
            more_stops=len(stopped[_MOST_STOPS:]),
        )


def _explained(context: RequestContext, stopped: Sequence[Run]) -> Iterator[StoppedRun]:
    for run in stopped:
        with suppress(Invalid, Unreadable):  # a broken step must not take the page with it
            yield StoppedRun(run=run, explanation=explain(context.db, run.name, run.slot))


def _stack(of_steps: list[_Place], routes: list[list[_Place]]) -> tuple[dict[_Place, int], int]:
    """Each place's height, and the whole's. A column is ordered by where its edges come from."""
    sources: dict[_Place, set[_Place]] = {place: set() for place in of_steps}
    for earlier, later in (pair for route in routes for pair in pairwise(route)):
        sources.setdefault(later, set()).add(earlier)
    columns: dict[int, list[_Place]] = defaultdict(list)
    for place in sources:
        columns[place.column].append(place)
    height = max(map(len, columns.values())) * _PITCH + _MARGIN
    y: dict[_Place, int] = {}
    for _, places in sorted(columns.items()):
        places.sort(key=lambda place: mean([y[source] for source in sources[place]] or [0]))
        top = (height - (len(places) - 1) * _PITCH) // 2
        y |= {place: top + index * _PITCH for index, place in enumerate(places)}
    return y, height


def _label(name: str) -> str:
    """Steps' names tend to differ at their ends, so a long one loses its middle."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
