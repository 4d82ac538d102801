"""What some schedules did, and will do, in the hours around now."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil, floor

from msgspec import Struct

from recur.engine import cursor, heartbeats
from recur.model.run import MissedSlots
from recur.model.runner import RunnerState
from recur.model.schedule import Schedule, ScheduleState
from recur.model.timing import Instant, Seconds, Slot
from recur.queries import find
from recur.queries.outlook import blackouts_of
from recur.queries.status import ScheduleStatus
from recur.queries.upcoming import known_timeline
from recur.rules.holds import hold_at
from recur.rules.starts import firings, start_of
from recur.session import Session
from recur.store import activity, missed_slots, runners
from recur.store.activity import RunGroup
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.timing import search
from recur.timing.timeline import Timeline

__all__ = ["Activity", "Coming", "Lane", "LaneLimits", "Period", "RunGroup", "Window", "activity_of"]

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


class Coming(Struct, frozen=True):
    """When a slot's run starts, or those of a stretch of slots that are closer than the resolution."""

    slot: Slot  # the first
    first: Instant
    last: Instant


class Lane(Struct, frozen=True, kw_only=True):
    row: ScheduleStatus
    runs: list[RunGroup]
    cut: Instant | None  # runs or ranges before this are left out, because there are too many
    not_run: list[MissedSlots]
    owed: Slot | None  # slots from here to now are due, and nothing has been decided about them
    coming: list[Coming]
    blackouts: list[Period]


class Activity(Struct, frozen=True, kw_only=True):
    window: Window
    lanes: list[Lane]
    outages: list[Period]  # when no runner was up


def activity_of(
    session: Session, rows: Sequence[ScheduleStatus], window: Window, limits: LaneLimits = _LIMITS
) -> Activity:
    db = session.db
    with db.reading():
        names = [row.schedule.name for row in rows]
        dense = {name for name in names if activity.nth_newest(db, name, limits.single_runs, window.start)}
        share = limits.grouped_runs // max(len(dense), 1)
        lanes = [
            _lane(session, row, window, limits, share if row.schedule.name in dense else None) for row in rows
        ]
        return Activity(window=window, lanes=lanes, outages=_outages(db, window))


def _lane(
    session: Session, row: ScheduleStatus, window: Window, limits: LaneLimits, share: int | None
) -> Lane:
    """`share` is how many runs it may have, if it has too many to draw singly."""
    db, schedule, state = session.db, row.schedule, row.schedule.state
    runs, cut = _runs(db, row, window, limits, share)
    not_run = missed_slots.newest_touching(
        db, schedule.name, int(window.start), int(window.end), limits.ranges
    )
    if len(not_run) == limits.ranges:
        cut = max(cut or 0, min(not_run[-1].first, window.now))
    may_owe = state.is_on_schedule or state in (ScheduleState.PAUSED, ScheduleState.HALTED)
    start = schedule.due_time(schedule.next_run) if may_owe and schedule.next_run is not None else None
    timed = find.schedule(db, schedule.root) if schedule.root and state.is_on_schedule else schedule
    coming = _coming(session, timed, window) if isinstance(timed, Schedule) else []
    owed = schedule.next_run if start is not None and start < window.now - 1 else None
    blackouts: list[Period] = (
        blackouts_of(schedule, window.start, window.end) if schedule.hold.blackout else []
    )
    return Lane(row=row, runs=runs, cut=cut, not_run=not_run, owed=owed, coming=coming, blackouts=blackouts)


def _runs(
    db: Database, row: ScheduleStatus, window: Window, limits: LaneLimits, share: int | None
) -> tuple[list[RunGroup], Instant | None]:
    name, now = row.schedule.name, window.now
    limit = activity.nth_newest(db, name, share, window.start) if share else None
    # The last run from before the window is wanted too, since it may have gone on into it.
    first_id, cut = limit or (activity.id_before(db, name, row.schedule.series.number, window.start), None)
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


def _coming(session: Session, schedule: Schedule, window: Window) -> list[Coming]:
    """After jitter. The slots that a pause or a blackout holds are at its end, if they get a run then."""
    now, next_run, jitter = window.now, schedule.next_run, schedule.cursor.jitter_offset
    is_paused = schedule.state is ScheduleState.PAUSED and schedule.hold.halted_at is None
    if next_run is None or next_run > window.end or not (schedule.state.is_on_schedule or is_paused):
        return []
    start = start_of(schedule, next_run, now=now).at
    if start is None or known_timeline(schedule) is None:
        return [Coming(next_run, start, start)] if start and now < start <= window.end else []
    snapshot = Snapshot(session.db, now)
    line = cursor.slots_after(snapshot, schedule, next_run - 1, next_run - 1).timeline
    end = _end_of_series(line, next_run, schedule.runs_left, floor(window.end - jitter))
    coming: list[Coming] = []
    slot = next_run if start > now else line.after(now - jitter)
    while slot is not None and slot <= end:
        hold = hold_at(schedule, max(slot + jitter, now)) if schedule.hold.pauses else schedule.hold
        if hold.pause:
            firing = next(
                firings(schedule, snapshot.job_or_default(schedule.job, schedule), line, slot, now=now)
            )
            if (start := firing.start.at) is None or start > window.end or firing.halts:
                break
            coming += [Coming(slot, start, start)] if firing.runs else []
            slot = line.after(start - jitter)
            continue
        last, following = slot, line.after(slot)
        if following is not None and following - slot < window.resolution:
            free_through = end if hold.changes_at is None else min(end, ceil(hold.changes_at - jitter) - 1)
            last, following = _end_of_dense(line, slot, window.resolution, free_through)
        coming.append(Coming(slot, slot + jitter, last + jitter))
        slot = following
    return coming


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
