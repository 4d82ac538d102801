"""What some schedules did, and will do, in the hours around now."""

from bisect import bisect_left
from collections.abc import Sequence
from math import floor

from msgspec import Struct

from recur.engine import cursor, heartbeats
from recur.model.run import MissedSlots
from recur.model.runner import RunnerState
from recur.model.schedule import Schedule, ScheduleState
from recur.model.timing import Instant, Seconds, Slot
from recur.queries.status import ScheduleStatus
from recur.queries.upcoming import known_timeline
from recur.session import Session
from recur.store import activity, missed_slots, runners
from recur.store.activity import RunGroup
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.timing import search
from recur.timing.timeline import Timeline

__all__ = ["Activity", "Lane", "LaneLimits", "Period", "RunGroup", "Window", "activity_of"]

_STEPS = 72  # on each side of now

Period = tuple[Instant, Instant]


class Window(Struct, frozen=True):
    now: Instant
    reach: Seconds  # each way

    @property
    def start(self) -> Instant:
        return self.now - self.reach

    @property
    def end(self) -> Instant:
        return self.now + self.reach

    @property
    def resolution(self) -> Seconds:
        """Things closer together than this are drawn as one."""
        return self.reach // _STEPS


class LaneLimits(Struct, frozen=True, kw_only=True):
    single_runs: int = 100  # a lane with this many has its runs grouped
    grouped_runs: int = 12_000  # shared by those lanes: a day of eight every-minute schedules
    ranges: int = 50


_LIMITS = LaneLimits()


class Lane(Struct, frozen=True, kw_only=True):
    row: ScheduleStatus
    runs: list[RunGroup]
    cut: Instant | None  # runs or ranges before this are left out, because there are too many
    not_run: list[MissedSlots]
    owed: Slot | None  # slots from here to now are due, and nothing has been decided about them
    coming: list[Period]  # single slots, and stretches of slots closer than the resolution


class Activity(Struct, frozen=True, kw_only=True):
    window: Window
    lanes: list[Lane]
    outages: list[Period]  # when no runner was up


def activity_of(
    session: Session, rows: Sequence[ScheduleStatus], window: Window, limits: LaneLimits = _LIMITS
) -> Activity:
    db = session.db
    with db.reading():
        names = [row.record.name for row in rows]
        dense = {name for name in names if activity.nth_newest(db, name, limits.single_runs, window.start)}
        share = limits.grouped_runs // max(len(dense), 1)
        lanes = [
            _lane(session, row, window, limits, share if row.record.name in dense else None) for row in rows
        ]
        return Activity(window=window, lanes=lanes, outages=_outages(db, window))


def _lane(
    session: Session, row: ScheduleStatus, window: Window, limits: LaneLimits, share: int | None
) -> Lane:
    """`share` is how many runs it may have, if it has too many to draw singly."""
    db, schedule, state = session.db, row.stored, row.record.state
    runs, cut = _runs(db, row, window, limits, share)
    not_run = missed_slots.newest_touching(
        db, schedule.name, int(window.start), int(window.end), limits.ranges
    )
    if len(not_run) == limits.ranges:
        cut = max(cut or 0, min(not_run[-1].first, window.now))
    may_owe = state.is_on_schedule or state in (ScheduleState.PAUSED, ScheduleState.HALTED)
    start = schedule.due_time(schedule.next_run) if may_owe and schedule.next_run is not None else None
    coming = _coming(session, schedule, window) if isinstance(schedule, Schedule) else []
    owed = schedule.next_run if start is not None and start < window.now - 1 else None
    return Lane(row=row, runs=runs, cut=cut, not_run=not_run, owed=owed, coming=coming)


def _runs(
    db: Database, row: ScheduleStatus, window: Window, limits: LaneLimits, share: int | None
) -> tuple[list[RunGroup], Instant | None]:
    name, now = row.record.name, window.now
    limit = activity.nth_newest(db, name, share, window.start) if share else None
    # The last run from before the window is wanted too, since it may have gone on into it.
    first_id, cut = limit or (activity.id_before(db, name, row.record.series, window.start), None)
    if share:
        groups = activity.grouped(db, name, first_id, now, window.resolution)
    else:
        groups = activity.singly(db, name, first_id, now)
    older = [run for run in row.unfinished if run.id < first_id][: limits.single_runs]
    groups += [
        RunGroup(run=run.id, state=run.state, owed=run.ready_at, ended=now, busy_seconds=now - run.ready_at)
        for run in older
    ]
    return [group for group in groups if group.ended >= window.start], cut


def _coming(session: Session, schedule: Schedule, window: Window) -> list[Period]:
    next_run, free_from = schedule.next_run, _free_from(schedule, window.now)
    if next_run is None or free_from is None or next_run > window.end:
        return []
    if known_timeline(schedule) is None:
        return [(next_run, next_run)] if next_run >= free_from else []
    line = cursor.slots_after(Snapshot(session.db, window.now), schedule, next_run - 1, next_run - 1).timeline
    end = _end_of_series(line, next_run, schedule.runs_left, floor(window.end))
    periods: list[Period] = []
    slot = line.after(max(window.now, free_from - 1, next_run - 1))
    while slot is not None and slot <= end:
        last, following = slot, line.after(slot)
        if following is not None and following - slot < window.resolution:
            last, following = _end_of_dense(line, slot, window.resolution, end)
        periods.append((slot, last))
        slot = following
    return periods


def _free_from(schedule: Schedule, now: Instant) -> Instant | None:
    """When its slots can run again. None if that takes a command."""
    if schedule.state.is_on_schedule:
        return now
    pause = schedule.hold.pause
    ends_by_itself = schedule.state is ScheduleState.PAUSED and schedule.hold.halted_at is None
    return pause.until if pause and ends_by_itself else None


def _end_of_series(line: Timeline, next_run: Slot, runs_left: int | None, end: Slot) -> Slot:
    """The last slot that `max_runs` allows, or `end` if that is sooner."""
    if runs_left is None or search.count(line, next_run, end, runs_left) < runs_left:
        return end
    seconds = range(next_run, end + 1)
    return seconds[
        bisect_left(seconds, runs_left, key=lambda last: search.count(line, next_run, last, runs_left))
    ]


def _end_of_dense(line: Timeline, last: Slot, resolution: Seconds, end: Slot) -> tuple[Slot, Slot | None]:
    """Jumps ahead by the resolution while slots stay close. Returns the last of them, and the next slot."""
    while True:
        jump = min(last + resolution - 1, end)
        following = line.after(jump)
        if following is None or following > end or following - last >= 2 * resolution:
            return search.latest(line, last, jump) or last, following
        last = following


def _outages(db: Database, window: Window) -> list[Period]:
    """Since the first runner on record."""
    permanent = [runner for runner in runners.up_since(db, 0) if runner.keeps_schedules]
    periods, covered = [], permanent[0].started if permanent else window.now
    for runner in permanent:
        periods.append((covered, runner.started))
        is_up = heartbeats.state_of(db, runner, window.now) is RunnerState.UP
        covered = max(covered, window.now if is_up else runner.stopped or runner.seen)
    periods.append((covered, window.now))
    return [(start, end) for start, end in periods if end - start >= 1 and end > window.start]
