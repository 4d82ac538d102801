"""A schedule's recent runs, in a bulk that is bounded however often it fires."""

from collections.abc import Collection

from msgspec import Struct

from recur.model.run import RunState
from recur.model.timing import Instant
from recur.store.database import NO_LIMIT, Database, Row, marks
from recur.store.runs import SLOTTED


class RunGroup(Struct, frozen=True, kw_only=True):
    """One run, or several that were created close together and are in one state."""

    run: int  # the newest
    size: int = 1
    state: RunState
    owed: Instant  # when the first was created, or requeued
    started: Instant | None = None  # known for a single run
    ended: Instant  # now, if it has not
    busy_seconds: float  # from owed to ended, summed over the runs


def nth_newest(db: Database, schedule: str, n: int, since: Instant) -> tuple[int, Instant] | None:
    """The id and time of that run, if so many were created since."""
    sql = "SELECT id, created FROM runs WHERE schedule = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
    return next(
        ((run, created) for run, created in db.rows(sql, [schedule, n - 1]) if created >= since), None
    )


def id_before(db: Database, schedule: str, series: int, instant: Instant) -> int:
    """Of a run that was created shortly before an instant, or 0."""
    # The index of slots finds the place. The addition keeps the planners off the index of all times.
    near = (
        f"SELECT id FROM runs WHERE schedule = ? AND series = ? AND slot < ? AND {SLOTTED} ORDER BY slot DESC"
    )
    sql = (
        f"SELECT id FROM runs WHERE schedule = ? AND id <= COALESCE(({near} LIMIT 1), {NO_LIMIT})"
        " AND created + 0 < ? ORDER BY id DESC LIMIT 1"
    )
    return db.value(sql, [schedule, schedule, series, int(instant), instant]) or 0


def singly(db: Database, schedule: str, first_id: int, now: Instant) -> list[RunGroup]:
    first_attempt = "attempts_before_requeue + 1"
    is_put_off = f"always_queue AND ready_at > created AND attempts <= {first_attempt}"
    owed = f"CASE WHEN {is_put_off} THEN ready_at ELSE created END"
    started = f"SELECT started FROM attempts WHERE run = id AND attempts.number = {first_attempt}"
    sql = (
        f"SELECT id, 1, state, {owed}, ({started}), COALESCE(ended, ?), COALESCE(ended, ?) - {owed}"
        " FROM runs WHERE schedule = ? AND id >= ? ORDER BY id"
    )
    return _groups(db.rows(sql, [now, now, schedule, first_id]))


def grouped(db: Database, schedule: str, first_id: int, now: Instant, seconds: int) -> list[RunGroup]:
    """Runs that were created in the same period of so many seconds are one group."""
    sql = (
        "SELECT MAX(id), COUNT(*), state, MIN(created), NULL, MAX(COALESCE(ended, ?)),"
        " SUM(COALESCE(ended, ?) - created) FROM runs WHERE schedule = ? AND id >= ?"
        " GROUP BY CAST(created AS BIGINT) / ?, state ORDER BY 1"
    )
    return _groups(db.rows(sql, [now, now, schedule, first_id, seconds]))


def first_failures(db: Database, heads: Collection[int]) -> list[int]:
    """For each of these flows in which a follower failed or was cancelled, the id of the first."""
    # The addition keeps the planners on the index of unsuccessful runs, and off that of all followers.
    sql = (
        "SELECT MIN(id) FROM runs WHERE state IN ('failed', 'cancelled') AND state <> 'succeeded'"
        f" AND id > ? AND head + 0 IN ({marks(heads)}) GROUP BY head + 0"
    )
    return [run_id for (run_id,) in db.rows(sql, [min(heads), *heads])]


def _groups(rows: list[Row]) -> list[RunGroup]:
    return [
        RunGroup(
            run=run,
            size=size,
            state=RunState(state),
            owed=owed,
            started=started,
            ended=ended,
            busy_seconds=busy,
        )
        for run, size, state, owed, started, ended, busy in rows
    ]
