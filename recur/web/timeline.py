"""The geometry of the timeline. Places and widths are percentages of the window."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from urllib.parse import quote

from msgspec import Struct

from recur.model.run import RunState
from recur.model.schedule import ScheduleState
from recur.model.timing import Instant
from recur.queries.status import ScheduleStatus
from recur.queries.timeline import Activity, Coming, Lane, Period, RunGroup
from recur.render.words import counted
from recur.structs import replace
from recur.units import HOUR, MINUTE, format_elapsed, plural
from recur.wording import exact_time, in_zone

_THINNEST = 0.3
_MOST_LINKS = 30  # in a lane; past that, only runs that did not succeed get a link and a title
_CELLS = 12  # in a lane, so that each is as wide as a fingertip on a phone


class Mark(Struct, frozen=True, kw_only=True):
    kind: str
    x: float
    width: float
    title: str
    link: str = ""  # within the dashboard


class Track(Struct, frozen=True, kw_only=True):
    row: ScheduleStatus
    paths: dict[str, str]  # by kind, for marks too many to be elements of their own
    marks: list[Mark]
    coming: list[Mark]  # unless they are too many
    blackouts: list[Mark]
    cells: list[Mark]  # equal parts of the lane, which lead to all that is in them
    summary: str


class Tick(Struct, frozen=True):
    x: float
    label: str
    major: bool


class Load(Struct, frozen=True):
    path: str
    peak: float


class Chart:
    def __init__(self, activity: Activity) -> None:
        window, lanes = activity.window, activity.lanes
        self._window = window
        self._start, self._scale = window.start, 50 / window.reach
        zones = Counter(
            lane.row.schedule.zone for lane in lanes if lane.row.schedule.state is not ScheduleState.BROKEN
        )
        commonest = [zone for zone, count in zones.items() if count == max(zones.values())]
        self.zone = commonest[0] if len(commonest) == 1 else "UTC"
        edges = pairwise(window.start + 2 * window.reach * index / _CELLS for index in range(_CELLS + 1))
        self._cells = [
            (self._mark("cell", start, end, self._span(start, end)), start, end) for start, end in edges
        ]
        self.tracks = list(map(self._track, lanes))
        self.outages = [
            self._mark("outage", start, end, f"No runner from {self._span(start, end)}")
            for start, end in activity.outages
        ]
        self.is_cut = any(lane.cut is not None for lane in lanes)
        self.ticks = self._ticks()
        self.load = self._load(lanes)

    def _place(self, start: Instant, end: Instant) -> tuple[float, float]:
        left = max((start - self._start) * self._scale, 0)
        right = min((end - self._start) * self._scale, 100)
        return left, max(right - left, _THINNEST)

    def _mark(self, kind: str, start: Instant, end: Instant, title: str, link: str = "") -> Mark:
        x, width = self._place(start, end)
        return Mark(kind=kind, x=round(x, 2), width=round(width, 2), title=title, link=link)

    def _time(self, instant: Instant) -> str:
        return _day_and_time(int(instant // MINUTE * MINUTE), self.zone)

    def _span(self, start: Instant, end: Instant) -> str:
        return self._time(start) if start == end else f"{self._time(start)} to {self._time(end)}"

    def _path(self, periods: Iterable[Period]) -> str:
        """Level strokes, joined where they touch."""
        joined: list[list[float]] = []
        for start, end in sorted(periods):
            if joined and (start - joined[-1][1]) * self._scale < _THINNEST:
                joined[-1][1] = max(joined[-1][1], end)
            else:
                joined.append([start, end])
        return "".join("M{:.2f} 12h{:.2f}".format(*self._place(start, end)) for start, end in joined)

    def _track(self, lane: Lane) -> Track:
        now = self._window.now
        periods: dict[str, list[Period]] = {"waiting": []}
        are_few = sum(group.size for group in lane.runs) <= _MOST_LINKS
        linked = [group for group in lane.runs if are_few or group.state is not RunState.SUCCEEDED][
            -_MOST_LINKS:
        ]
        links = {group.run for group in linked}
        runs: Counter[str] = Counter()
        for group in lane.runs:
            runs[group.state] += group.size
            start, end = self._extent(group)
            if start - group.owed > self._window.resolution / 10:
                periods["waiting"].append((group.owed, start))
            if group.run not in links:
                periods.setdefault(group.state, []).append((start, end))
        marks = [*self._marks_without_runs(lane), *(self._bar(lane, group) for group in linked)]
        coming = [self._coming(lane, each) for each in lane.coming[:_MOST_LINKS]]
        periods["coming"] = [(each.first, each.last) for each in lane.coming[_MOST_LINKS:]]
        unlinked = [group for group in lane.runs if group.run not in links]
        summary = [f"{count:,} {state}" for state, count in runs.items()]
        summary += (
            [f"{plural(sum(slots.size for slots in lane.not_run), 'slot')} not run"] if lane.not_run else []
        )
        summary += [f"next {self._time(max(lane.coming[0].first, now))}"] if lane.coming else []
        summary += [f"blackout {self._span(*period)}" for period in lane.blackouts]
        paths = {kind: self._path(spans) for kind, spans in periods.items() if spans}
        return Track(
            row=lane.row,
            paths=paths,
            marks=marks,
            coming=coming,
            blackouts=[
                self._mark(
                    "blackout", start, end, f"Blackout: {self._span(start, end)}", _why_link(lane, end - 1)
                )
                for start, end in lane.blackouts
            ],
            cells=[*self._past_cells(lane, marks, unlinked), *self._coming_cells(lane)],
            summary=", ".join(summary) or "nothing in this time",
        )

    def _past_cells(self, lane: Lane, marks: Sequence[Mark], unlinked: Sequence[RunGroup]) -> Iterator[Mark]:
        for cell, start, end in self._cells[: _CELLS // 2]:
            inside = [
                mark for mark in marks if cell.x <= mark.x + mark.width and mark.x <= cell.x + cell.width
            ]
            is_sole = any(group.owed <= end and group.ended >= start for group in unlinked)
            if is_sole or len(inside) > 1:
                begun = [group.owed for group in lane.runs if group.owed < start <= group.ended]
                yield _linked(cell, _runs_link(lane, min([start, *begun]), end), is_sole=is_sole)
            elif inside:
                yield _linked(cell, inside[0].link, is_sole=False)

    def _coming_cells(self, lane: Lane) -> Iterator[Mark]:
        for cell, start, end in self._cells[_CELLS // 2 :]:
            if ahead := next(
                (each for each in lane.coming if each.first <= end and each.last >= start), None
            ):
                is_sole = len(lane.coming) > _MOST_LINKS and lane.coming[_MOST_LINKS].first <= end
                yield _linked(
                    cell, _why_link(lane, ahead.slot + max(start - ahead.first, 0)), is_sole=is_sole
                )

    def _coming(self, lane: Lane, coming: Coming) -> Mark:
        first, last = coming.first, coming.last
        title = f"Coming: {self._span(first, last)}"
        if self._time(coming.slot) != self._time(first):
            title += f", for the slot of {self._time(coming.slot)}"
        return self._mark("coming", first, last, title, _why_link(lane, coming.slot))

    def _extent(self, group: RunGroup) -> Period:
        start = group.owed if group.state is RunState.PENDING else group.started or group.owed
        return min(start, group.ended), group.ended

    def _bar(self, lane: Lane, group: RunGroup) -> Mark:
        start, end = self._extent(group)
        what = f"Run {group.run}" if group.size == 1 else plural(group.size, "run")
        took = f", {format_elapsed(end - start)}" if group.started else ""
        title = f"{what} {group.state}: {self._time(start)}{took}"
        link = (
            f"/runs/{group.run}"
            if group.size == 1
            else _runs_link(lane, group.owed, group.owed + self._window.resolution, group.state)
        )
        return self._mark(group.state, start, end, title, link)

    def _marks_without_runs(self, lane: Lane) -> Iterable[Mark]:
        if lane.cut is not None:
            title = "Too much to draw it all: narrow the search, or the span"
            yield self._mark("undrawn", self._start, lane.cut, title, _runs_link(lane, self._start, lane.cut))
        for slots in lane.not_run:
            first, last = slots.first, slots.last
            title = (
                f"{counted(slots.size, 'slot', exact=slots.exact)} {slots.reason}: {self._span(first, last)}"
            )
            yield self._mark("missed", first, last, title, _why_link(lane, first))
        if lane.owed is not None:
            title = f"Owed since {self._time(lane.owed)}"
            yield self._mark("owed", lane.owed, self._window.now, title, _why_link(lane, lane.owed))

    def _ticks(self) -> list[Tick]:
        window = self._window
        step = window.reach // (4 if window.reach <= HOUR else 6 if window.reach <= 6 * HOUR else 8)
        quarter = 15 * MINUTE  # every zone's offset is a multiple of it
        ticks = []
        for instant in range(int(window.start // quarter + 1) * quarter, int(window.end), quarter):
            local = in_zone(instant, self.zone)
            second = local.hour * HOUR + local.minute * MINUTE
            if second % step == 0:
                label = f"{local:%H:%M}" if second else f"{local:%a} {local.day}"
                ticks.append(
                    Tick(round(self._place(instant, instant)[0], 2), label, second % (4 * step) == 0)
                )
        return ticks

    def _load(self, lanes: Sequence[Lane]) -> Load:
        """How many runs were running or waiting, on average, in each step of time."""
        resolution = self._window.resolution
        steps = self._window.reach // resolution
        means = [0.0] * steps
        for lane in lanes:
            for group in lane.runs:
                start, end = (group.owed - self._start) / resolution, (group.ended - self._start) / resolution
                if end <= start:
                    continue
                density = group.busy_seconds / resolution / (end - start)
                for step in range(max(int(start), 0), min(int(end) + 1, steps)):
                    means[step] += density * (min(end, step + 1) - max(start, step))
        peak, width = max(means), 50 / steps
        path = "".join(
            f"M{(step + 0.5) * width:.2f} 40v{-max(36 * mean / max(peak, 1), 0.5):.1f}"
            for step, mean in enumerate(means)
            if mean
        )
        return Load(path, peak)


def _linked(cell: Mark, link: str, *, is_sole: bool) -> Mark:
    """A `sole-cell` is the only way to something in it. The others are shown only for fingers."""
    return replace(cell, kind="sole-cell" if is_sole else "cell", link=link)


@lru_cache(maxsize=4096)
def _day_and_time(minute: int, zone: str) -> str:
    return f"{in_zone(minute, zone):%a %H:%M}"


def _why_link(lane: Lane, time: Instant) -> str:
    schedule = lane.row.schedule
    return f"/schedules/{schedule.name}/why?at={_in_query(time, schedule.zone)}"


def _runs_link(lane: Lane, start: Instant, end: Instant, state: RunState | None = None) -> str:
    name, zone = lane.row.schedule.name, lane.row.schedule.zone
    link = f"/runs?schedule={name}&from={_in_query(start, zone)}&to={_in_query(end + 1, zone)}"
    return f"{link}&state={state}" if state else link


@lru_cache(maxsize=4096)  # lanes share most of their times
def _in_query(time: Instant, zone: str) -> str:
    """A page has a thousand links, so they are not built by `url`. No name needs quoting."""
    return quote(exact_time(time, zone), safe=":")
