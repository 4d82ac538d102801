"""A schedule's recent runs and ranges, in a bulk that is bounded however often it fires."""

from typing import NamedTuple

from recur.model.declared import Instant, Slot
from recur.model.recorded import RangeReason, RunState, Schedule
from recur.store.database import Database
from recur.store.runs import SLOTTED


class Bunch(NamedTuple):
    """One run, or several that were created close together and are in one state."""

    run: int  # the newest
    size: int
    state: RunState
    owed: Instant  # when the first was created, or requeued
    started: Instant | None  # known for a single run
    ended: Instant  # now, if it has not
    busy: float  # the seconds from owed to ended, summed over the runs


class Passed(NamedTuple):
    """The outline of a range."""

    first: Slot
    last: Slot
    size: int
    exact: bool
    reason: RangeReason


def nth_newest(db: Database, schedule: str, n: int, since: Instant) -> tuple[int, Instant] | None:
    """The id and time of that run, if so many were created since."""
    sql = "SELECT id, created FROM runs WHERE schedule = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    return next(
        ((run, created) for run, created in db.rows(sql, [schedule, n - 1]) if created >= since), None
    )


def one_before(db: Database, schedule: Schedule, instant: Instant) -> int:
    """The id of a run that was created shortly before an instant, or 0."""
    # The index of slots finds the place. The addition keeps the planners off the index of all times.
    near = (
        f"SELECT id FROM runs WHERE schedule = ? AND series = ? AND slot < ? AND {SLOTTED} ORDER BY slot DESC"
    )
    sql = (
        f"SELECT id FROM runs WHERE schedule = ? AND id <= COALESCE(({near} LIMIT 1), {2**62})"
        " AND created + 0 < ? ORDER BY id DESC LIMIT 1"
    )
    return db.value(sql, [schedule.name, schedule.name, schedule.series, int(instant), instant]) or 0


def singly(db: Database, schedule: str, first_id: int, now: Instant) -> list[Bunch]:
    rows = db.rows(
        "SELECT id, state,"
        " CASE WHEN patient AND ready > created AND attempts <= renewed + 1 THEN ready ELSE created END,"
        " (SELECT started FROM attempts WHERE run = id AND attempts.number = renewed + 1), COALESCE(ended, ?)"
        " FROM runs WHERE schedule = ? AND id >= ? ORDER BY id",
        [now, schedule, first_id],
    )
    return [
        Bunch(run, 1, state, owed, started, ended, ended - owed) for run, state, owed, started, ended in rows
    ]


def bunched(db: Database, schedule: str, first_id: int, now: Instant, grain: int) -> list[Bunch]:
    """Runs that were created in the same `grain` seconds are one bunch."""
    rows = db.rows(
        "SELECT MAX(id), COUNT(*), state, MIN(created), NULL, MAX(COALESCE(ended, ?)),"
        " SUM(COALESCE(ended, ?) - created) FROM runs WHERE schedule = ? AND id >= ?"
        " GROUP BY CAST(created AS BIGINT) / ?, state ORDER BY 1",
        [now, now, schedule, first_id, grain],
    )
    return list(map(Bunch._make, rows))


def passed(db: Database, schedule: str, first: Instant, last: Instant, most: int) -> list[Passed]:
    """The newest ranges that reach into the time from `first` to `last`."""
    rows = db.rows(
        "SELECT first, last, size, exact, reason FROM ranges"
        " WHERE schedule = ? AND last >= ? AND first <= ? ORDER BY last DESC LIMIT ?",
        [schedule, int(first), int(last), most],
    )
    return list(map(Passed._make, rows))
