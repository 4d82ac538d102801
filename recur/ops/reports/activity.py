"""What some schedules did, and will do, in the hours around now."""

from collections.abc import Sequence
from typing import NamedTuple

from recur.errors import RecurError
from recur.model.declared import Instant, Seconds, Slot
from recur.model.recorded import Schedule
from recur.ops.engine import course
from recur.ops.engine.presence import standing
from recur.ops.reports import upcoming
from recur.ops.reports.overview import ScheduleRow
from recur.ops.shared.session import Session
from recur.ops.shared.view import View
from recur.store import activity, runners
from recur.store.activity import Bunch, Passed
from recur.store.database import Database
from recur.timing import search
from recur.timing.timeline import Timeline

_GRAINS = 72  # on each side of now
_MOST_SINGLE_RUNS = 100
_MOST_BUNCHED_RUNS = 12_000  # shared by the lanes: a day of eight every-minute schedules
_MOST_RECENT_RUNS = 1500
_MOST_RANGES = 50

Period = tuple[Instant, Instant]


class Window(NamedTuple):
    now: Instant
    reach: Seconds  # each way

    @property
    def start(self) -> Instant:
        return self.now - self.reach

    @property
    def end(self) -> Instant:
        return self.now + self.reach

    @property
    def grain(self) -> Seconds:
        """Things closer together than this are not told apart."""
        return self.reach // _GRAINS


class Lane(NamedTuple):
    row: ScheduleRow
    runs: list[Bunch]
    cut: Instant | None  # before this, runs or ranges are left out, there being too many
    passed: list[Passed]
    owed: Slot | None  # slots from here to now are due, and nothing has been decided about them
    coming: list[Period]  # single slots, and stretches of slots less than a grain apart


def lanes(session: Session, rows: Sequence[ScheduleRow], window: Window) -> list[Lane]:
    db = session.db
    names = [row.schedule.name for row in rows]
    dense = {name for name in names if activity.nth_newest(db, name, _MOST_SINGLE_RUNS, window.start)}
    share = _MOST_BUNCHED_RUNS // max(len(dense), 1)
    return [_lane(session, row, window, share if row.schedule.name in dense else None) for row in rows]


def _lane(session: Session, row: ScheduleRow, window: Window, share: int | None) -> Lane:
    """`share` is how many runs it may draw, if it has too many to draw singly."""
    db, schedule = session.db, row.schedule
    runs, cut = _runs(db, row, window, share)
    passed = activity.passed(db, schedule.name, window.start, window.end, _MOST_RANGES)
    if len(passed) == _MOST_RANGES:
        cut = max(cut or 0, min(passed[-1].first, window.now))
    cursor = schedule.cursor if row.state in ("active", "paused", "halted") else None
    owed = cursor if cursor is not None and cursor + schedule.jitter_offset < window.now - 1 else None
    try:
        coming = _coming(session, schedule, window) if row.state == "active" else []
    except (RecurError, TypeError, ValueError):
        coming = []  # broken, though no runner has found that out yet
    return Lane(row, runs, cut, passed, owed, coming)


def _runs(
    db: Database, row: ScheduleRow, window: Window, share: int | None
) -> tuple[list[Bunch], Instant | None]:
    name, now = row.schedule.name, window.now
    limit = activity.nth_newest(db, name, share, window.start) if share else None
    # The last run from before the window is wanted too, since it may have gone on into it.
    first_id, cut = limit or (activity.one_before(db, row.schedule, window.start), None)
    if share:
        found = activity.bunched(db, name, first_id, now, window.grain)
    else:
        found = activity.singly(db, name, first_id, now)
    older = [run for run in row.unfinished if run.id < first_id][:_MOST_SINGLE_RUNS]
    found += [Bunch(run.id, 1, run.state, run.ready, None, now, now - run.ready) for run in older]
    return [bunch for bunch in found if bunch.ended >= window.start], cut


def recent_past(db: Database, name: str, reach: Seconds) -> Instant:
    """`reach` ago, or later if the schedule has had too many runs since to look through."""
    since = db.now() - reach
    limit = activity.nth_newest(db, name, _MOST_RECENT_RUNS, since)
    return limit[1] if limit else since


def known_slots(session: Session, schedule: Schedule, count: int) -> list[Slot]:
    """The next slots, as far as they are known without running a provider: a look runs no user's code."""
    now, cursor = session.db.now(), schedule.cursor
    if "provider" in schedule.timing:
        return [cursor] if cursor is not None and cursor > now else []
    return upcoming.slots_of(session, schedule, count, now if cursor is not None and cursor <= now else None)


def _coming(session: Session, schedule: Schedule, window: Window) -> list[Period]:
    if schedule.cursor is None or schedule.cursor > window.end:
        return []
    if schedule.timing.keys() & {"provider", "max_runs"}:
        return [(slot, slot) for slot in known_slots(session, schedule, 2 * _GRAINS) if slot <= window.end]
    start = max(window.now, schedule.cursor - 1)
    line = course.course_of(View(session.db, window.now), schedule, start, start).line
    found: list[Period] = []
    slot = line.after(start)
    while slot is not None and slot <= window.end:
        last, following = slot, line.after(slot)
        if following is not None and following - slot < window.grain:
            last, following = _dense_stretch(line, slot, window)
        found.append((slot, last))
        slot = following
    return found


def _dense_stretch(line: Timeline, last: Slot, window: Window) -> tuple[Slot, Slot | None]:
    """Leap a grain at a time while slots stay close. Returns the last of them, and the next slot."""
    while True:
        leap = min(last + window.grain - 1, window.end)
        following = line.after(leap)
        if following is None or following > window.end or following - last >= 2 * window.grain:
            return search.latest(line, last, leap) or last, following
        last = following


def outages(db: Database, window: Window) -> list[Period]:
    """The times at which no runner was up, since the first one that is remembered."""
    keepers = [one for one in runners.up_since(db, 0) if one.keeps_schedules]
    found, covered = [], keepers[0].started if keepers else window.now
    for runner in keepers:
        found.append((covered, runner.started))
        is_up = standing(db, runner, window.now) == "up"
        covered = max(covered, window.now if is_up else runner.stopped or runner.seen)
    found.append((covered, window.now))
    return [(start, end) for start, end in found if end - start >= 1 and end > window.start]
