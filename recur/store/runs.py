"""Runs: their history, and the lines in which they wait for their locks."""

from collections.abc import Iterable
from typing import NamedTuple

from recur.model.declared import Instant, Slot
from recur.model.recorded import Run, RunState
from recur.store.database import Database, where
from recur.store.table import Table

TABLE = Table("runs", Run)
PROGRESS = (
    "job",
    "state",
    "reason",
    "blocker",
    "lock",
    "queue",
    "line",
    "patient",
    "ready",
    "attempts",
    "renewed",
    "stop",
    "ended",
)
"""The fields that change after a run is made."""

# Spelt as in the partial indexes, or SQLite would not use those.
SLOTTED = "origin <> 'trigger'"
UNSUCCESSFUL = "state <> 'succeeded'"
_STARTABLE = "state = 'pending' AND line = 'turn' AND queue = ? AND (host IS NULL OR host = ?)"


class LineUp(NamedTuple):
    """The unfinished runs under one lock, less those that a pause holds."""

    first: int
    waiting: int
    is_all_backfill: bool = False


def save(db: Database, runs: Iterable[Run]) -> None:
    TABLE.update(db, runs, *PROGRESS)


def get(db: Database, run_id: int) -> Run | None:
    return TABLE.first(db, "WHERE id = ?", [run_id]) if 0 < run_id < 2**63 else None


def by_id(db: Database, ids: Iterable[int]) -> dict[int, Run]:
    return {run.id: run for run in TABLE.among(db, "WHERE id IN (…)", ids)}


def history(
    db: Database,
    *,
    schedule: str | None = None,
    job: str | None = None,
    state: RunState | None = None,
    since: Instant | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Newest first."""
    clause, values = where(
        ("schedule = ?", schedule),
        ("job = ?", job),
        ("state = ?" if state == "succeeded" else f"state = ? AND {UNSUCCESSFUL}", state),
        ("created >= ?", since),
        ("id < ?", before_id),
    )
    # Ordering by the column that bounds the search lets one index do both.
    order = "created DESC, id DESC" if since is not None and not (schedule or state) else "id DESC"
    return TABLE.select(db, f"{clause} ORDER BY {order} LIMIT ?", [*values, limit or 2**62])


def unfinished(db: Database) -> list[Run]:
    return sorted(TABLE.select(db, "WHERE line IS NOT NULL"))


def unfinished_of(db: Database, schedules: Iterable[str]) -> list[Run]:
    return sorted(TABLE.among(db, "WHERE schedule IN (…) AND line IS NOT NULL", schedules))


def under_lock(db: Database, lock: str) -> list[Run]:
    return TABLE.select(db, "WHERE lock = ? AND line IS NOT NULL ORDER BY ready, id", [lock])


def slots_between(
    db: Database, schedule: str, series: int, first: Instant, last: Instant = 2**62
) -> list[Slot]:
    sql = f"SELECT slot FROM runs WHERE schedule = ? AND series = ? AND slot BETWEEN ? AND ? AND {SLOTTED}"
    return [
        slot
        for (slot,) in db.rows(f"{sql} ORDER BY slot", [schedule, series, -int(-first // 1), int(last // 1)])
    ]


def line_ups(db: Database, locks: Iterable[str]) -> dict[str, LineUp]:
    rows = db.among(
        "SELECT lock, COALESCE(MIN(CASE line WHEN 'turn' THEN id END), MIN(id)),"
        " COUNT(CASE line WHEN 'waiting' THEN 1 END), COUNT(NULLIF(origin, 'backfill'))"
        " FROM runs WHERE lock IN (…) AND line IS NOT NULL AND line <> 'held' GROUP BY lock",
        locks,
    )
    return {lock: LineUp(first, waiting, not others) for lock, first, waiting, others in rows}


def locks_in_use(db: Database, locks: Iterable[str]) -> set[str]:
    sql = (
        "SELECT lock FROM runs WHERE lock IN (…) AND line IS NOT NULL AND line = 'turn' AND state = 'running'"
    )
    return {lock for (lock,) in db.among(sql, locks)}


def pass_turns(db: Database, locks: Iterable[str]) -> None:
    """Give each lock that is free to the first run that waits for it."""
    db.execute_many(
        "UPDATE runs SET line = 'turn'"
        " WHERE id = (SELECT id FROM runs WHERE lock = ? AND line = 'waiting' ORDER BY ready, id LIMIT 1)"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE lock = ? AND line = 'turn')",
        [(lock, lock) for lock in locks],
    )


def take_startable(
    db: Database, queue: str, host: str, now: Instant, limit: int, lock: str | None
) -> list[Run]:
    only, values = ("AND lock = ?", [lock]) if lock else ("", [])
    clauses = f"WHERE {_STARTABLE} AND ready <= ? {only} ORDER BY ready, id LIMIT ?{db.skip_locked}"
    return TABLE.select(db, clauses, [queue, host, now, *values, limit])


def next_ready(db: Database, queue: str, host: str, after: Instant) -> Instant | None:
    sql = f"SELECT MIN(ready) FROM runs WHERE {_STARTABLE} AND ready > ?"
    ready: Instant | None = db.value(sql, [queue, host, after])
    return ready


def running_in(db: Database, queue: str) -> int:
    sql = f"SELECT COUNT(*) FROM runs WHERE state = 'running' AND {UNSUCCESSFUL} AND queue = ?"
    return int(db.value(sql, [queue]))
