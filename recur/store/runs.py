"""Runs: their history, their slots, and the queues in which they wait for their locks."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import ceil, floor

from msgspec import Struct, field

from recur.model.job import Arguments
from recur.model.run import Run, RunState
from recur.model.timing import Instant, Slot
from recur.store.database import NO_LIMIT, Database, SqlCondition, marks, where
from recur.store.table import Codec, Table, json_codec

_ARGUMENTS: Codec[Arguments] = json_codec(Arguments)  # type: ignore[arg-type]
TABLE = Table("runs", Run, {"labels": json_codec(dict[str, str]), "args": _ARGUMENTS})

# Spelt as in the partial indexes, or SQLite would not use those.
SLOTTED = "origin <> 'trigger'"
UNFINISHED = "lock_state IS NOT NULL"
_UNSUCCESSFUL = "state <> 'succeeded'"
STARTABLE = "state = 'pending' AND lock_state = 'holding' AND queue = ? AND (host IS NULL OR host = ?)"
_IN_LINE = f"{UNFINISHED} AND lock_state IN ('holding', 'waiting')"
_IN_SERIES = f"schedule = ? AND series = ? AND {SLOTTED}"

_CHANGING_FIELDS = (
    *("job", "state", "reason", "blocker", "lock", "lock_state", "queue", "always_queue", "ready_at"),
    *("attempts", "attempts_before_requeue", "stop_reason", "ended", "covered_by", "in_backlog", "awaits"),
    "condition_deadline",
)


def save(db: Database, runs: Iterable[Run]) -> None:
    TABLE.update(db, runs, *_CHANGING_FIELDS)


# History


def get(db: Database, run_id: int) -> Run | None:
    return by_id(db, [run_id]).get(run_id)


def by_id(db: Database, ids: Iterable[int]) -> dict[int, Run]:
    storable = (run_id for run_id in ids if 0 < run_id < 2**63)
    return {run.id: run for run in TABLE.among(db, "WHERE id IN (…)", storable)}


def in_state(state: RunState | None) -> tuple[str, RunState | None]:
    """A condition for `where`. Its second part follows from the first, and lets an index serve it."""
    return f"state = ? AND {'attempts > 0' if state == RunState.SUCCEEDED else _UNSUCCESSFUL}", state


def history(
    db: Database,
    *,
    schedule: str | None = None,
    job: str | None = None,
    state: RunState | None = None,
    since: Instant | None = None,
    before_id: int | None = None,
    among: SqlCondition | None = None,
    limit: int | None = None,
) -> list[Run]:
    """Newest first."""
    clause, values = where(
        ("schedule = ?", schedule),
        ("job = ?", job),
        in_state(state),
        ("created >= ?", since),
        ("id < ?", before_id),
        also=among,
    )
    # Ordering by the column that bounds the search lets one index do both.
    order = "created DESC, id DESC" if since is not None and not (schedule or state or among) else "id DESC"
    return TABLE.select(db, f"{clause} ORDER BY {order} LIMIT ?", [*values, limit or NO_LIMIT])


def latest_begun(db: Database, among: SqlCondition, *, pending_too: bool) -> list[Run]:
    """One, or none."""
    begun = "(attempts > 0 OR lock_state = 'holding')" if pending_too else "attempts > 0"
    return TABLE.select(db, f"WHERE {among.sql} AND {begun} ORDER BY id DESC LIMIT 1", among.values)


def count_failed(db: Database, schedule: str, created_since: Instant) -> int:
    sql = "SELECT COUNT(*) FROM runs WHERE schedule = ? AND state = 'failed' AND created >= ?"
    return int(db.value(sql, [schedule, created_since]))


def count_states(db: Database, ids: Iterable[int]) -> Counter[RunState]:
    counts = Counter[RunState]()
    for state, count in db.among("SELECT state, COUNT(*) FROM runs WHERE id IN (…) GROUP BY state", ids):
        counts[RunState(state)] += count
    return counts


def last_in_line(db: Database, ids: Iterable[int]) -> Run | None:
    """The newest of these that is running, or that no upstream and no pause keeps from starting."""
    rows = db.among(f"SELECT MAX(id) FROM runs WHERE id IN (…) AND {_IN_LINE}", ids)
    return get(db, max((run_id or 0 for (run_id,) in rows), default=0))


# By slot


def at_or_before(db: Database, schedule: str, series: int, instant: Instant) -> Run | None:
    clauses = f"WHERE {_IN_SERIES} AND slot <= ? ORDER BY slot DESC"
    return TABLE.first(db, clauses, [schedule, series, floor(instant)])


def after(db: Database, schedule: str, series: int, instant: Instant) -> Run | None:
    clauses = f"WHERE {_IN_SERIES} AND slot > ? ORDER BY slot"
    return TABLE.first(db, clauses, [schedule, series, floor(instant)])


def slots_between(
    db: Database, schedule: str, series: int, first: Instant = -NO_LIMIT, last: Instant = NO_LIMIT
) -> list[Slot]:
    sql = f"SELECT slot FROM runs WHERE {_IN_SERIES} AND slot BETWEEN ? AND ? ORDER BY slot"
    return [slot for (slot,) in db.rows(sql, [schedule, series, ceil(first), floor(last)])]


def skipped_before(db: Database, schedule: str, series: int, slot: Slot) -> list[Run]:
    """The skipped runs between a slot and the last run before it that was not skipped, newest first."""
    earlier = f"{_IN_SERIES} AND slot < ?"
    not_skipped = f"SELECT slot FROM runs WHERE {earlier} AND state <> 'skipped' ORDER BY slot DESC LIMIT 1"
    clauses = f"WHERE {earlier} AND slot > COALESCE(({not_skipped}), {-NO_LIMIT}) ORDER BY slot DESC"
    return TABLE.select(db, clauses, [schedule, series, slot] * 2)


def covered_by(db: Database, run_ids: Iterable[int]) -> dict[int | None, list[Run]]:
    """The skipped runs that each stands for, oldest first."""
    by_run: dict[int | None, list[Run]] = {}
    for skipped in TABLE.among(db, "WHERE covered_by IN (…) ORDER BY slot", run_ids):
        by_run.setdefault(skipped.covered_by, []).append(skipped)
    return by_run


def backfilled_ends(db: Database, schedule: str, last_series: int, first: Slot, last: Slot) -> list[Slot]:
    """The earliest and the latest slot of that time that was backfilled, in each series that has any."""
    backfilled = f"{_IN_SERIES} AND slot BETWEEN ? AND ? AND origin = 'backfill'"
    sql = f"SELECT MIN(slot), MAX(slot) FROM runs WHERE {backfilled}"
    rows = (db.rows(sql, [schedule, series, first, last])[0] for series in range(1, last_series + 1))
    return [slot for row in rows for slot in row if slot is not None]


def ended_without_success(
    db: Database, schedule: str | None, last_series: int, since: Slot | None
) -> list[Run]:
    """The runs of slots that failed, or were cancelled, skipped or blocked, in the order of their slots.

    Those that a later run stands for are left out.
    """
    # An empty concatenation keeps a column's index out of the plan.
    states = "IN ('failed', 'cancelled', 'skipped', 'blocked')"
    if schedule and since is not None:
        # Listing the series lets the index of slots serve, which is far smaller than all failures.
        series = range(1, last_series + 1)
        clause = f"WHERE schedule = ? AND series IN ({marks(series)}) AND slot >= ? AND state || '' {states}"
        values: list[object] = [schedule, *series, since]
    else:
        clause, values = where(("schedule || '' = ?", schedule), ("slot >= ?", since))
        clause += f" AND {_UNSUCCESSFUL} AND state {states}"
    return TABLE.select(db, f"{clause} AND {SLOTTED} AND covered_by IS NULL ORDER BY slot, id", values)


# Unfinished runs


class LockQueue(Struct, frozen=True, kw_only=True):
    """The unfinished runs under one lock, less those that a pause holds."""

    first: int
    waiting: int = 0
    only_backfill: bool = False
    has_backfill: bool = False
    triggered: Mapping[str, int] = field(default_factory=dict)  # the first such run of each job


class OwnRuns(Struct, frozen=True, kw_only=True):
    """A schedule's runs in the queue of a lock, backfills aside."""

    first: int
    any_pending: bool


def unfinished(db: Database) -> list[Run]:
    return sorted(TABLE.select(db, f"WHERE {UNFINISHED}"), key=lambda run: run.id)


def unfinished_of_schedules(db: Database) -> list[Run]:
    """Less those of no schedule, of which any number may wait for one lock."""
    # A range makes both databases seek past the nulls in the index.
    return sorted(TABLE.select(db, f"WHERE schedule > '' AND {UNFINISHED}"), key=lambda run: run.id)


def schedules_with_unfinished(db: Database) -> set[str]:
    return {
        name
        for (name,) in db.rows(f"SELECT DISTINCT schedule FROM runs WHERE schedule > '' AND {UNFINISHED}")
    }


def unfinished_of_jobs(db: Database, jobs: Iterable[str]) -> list[Run]:
    """Those of no schedule."""
    runs = TABLE.among(db, f"WHERE schedule IS NULL AND job || '' IN (…) AND {UNFINISHED}", jobs)
    return sorted(runs, key=lambda run: run.id)


def count_unfinished(db: Database) -> dict[tuple[str, RunState], int]:
    """By queue and state."""
    rows = db.rows(f"SELECT queue, state, COUNT(*) FROM runs WHERE {UNFINISHED} GROUP BY queue, state")
    return {(queue, RunState(state)): count for queue, state, count in rows}


def unfinished_of(db: Database, schedules: Iterable[str]) -> list[Run]:
    runs = TABLE.among(db, f"WHERE schedule IN (…) AND {UNFINISHED}", schedules)
    return sorted(runs, key=lambda run: run.id)


def touched_by_a_pause(db: Database, schedules: Iterable[str]) -> list[Run]:
    """Their unfinished runs, less the pending ones that were asked for by hand."""
    touched = "(origin IN ('schedule', 'catch-up') OR state = 'running')"
    runs = TABLE.among(db, f"WHERE schedule IN (…) AND {UNFINISHED} AND {touched}", schedules)
    return sorted(runs, key=lambda run: run.id)


def under_lock(db: Database, lock: str) -> list[Run]:
    return TABLE.select(db, f"WHERE lock = ? AND {UNFINISHED} ORDER BY ready_at, id", [lock])


def lock_queues(db: Database, locks: Iterable[str]) -> dict[str, LockQueue]:
    rows = db.among(
        "SELECT lock, COALESCE(MIN(CASE lock_state WHEN 'holding' THEN id END), MIN(id)),"
        " COUNT(CASE lock_state WHEN 'waiting' THEN 1 END), COUNT(NULLIF(origin, 'backfill')), COUNT(*)"
        f" FROM runs WHERE lock IN (…) AND {_IN_LINE} GROUP BY lock",
        locks,
    )
    triggered: dict[str, dict[str, int]] = {lock: {} for lock, *_ in rows}
    by_job = f"WHERE lock IN (…) AND {_IN_LINE} AND origin = 'trigger' GROUP BY lock, job"
    for lock, job, first in db.among(f"SELECT lock, job, MIN(id) FROM runs {by_job}", triggered):
        triggered[lock][job] = first
    return {
        lock: LockQueue(
            first=first,
            waiting=waiting,
            only_backfill=not others,
            has_backfill=others < total,
            triggered=triggered[lock],
        )
        for lock, first, waiting, others, total in rows
    }


def own_runs(db: Database, schedules: Iterable[str]) -> dict[str, OwnRuns]:
    rows = db.among(
        "SELECT schedule, MIN(id), COUNT(NULLIF(state, 'running')) FROM runs"
        f" WHERE schedule IN (…) AND {_IN_LINE} AND origin <> 'backfill' GROUP BY schedule",
        schedules,
    )
    return {name: OwnRuns(first=first, any_pending=bool(pending)) for name, first, pending in rows}


def locks_in_use(db: Database, locks: Iterable[str]) -> set[str]:
    running = f"{UNFINISHED} AND lock_state = 'holding' AND state = 'running'"
    return {lock for (lock,) in db.among(f"SELECT lock FROM runs WHERE lock IN (…) AND {running}", locks)}


def pass_locks(db: Database, locks: Iterable[str]) -> None:
    """Give each lock that is free to the first run that waits for it. Followers come first, oldest first."""
    waiting = "SELECT id FROM runs WHERE lock = ? AND lock_state = 'waiting'"
    follower = f"{waiting} AND head IS NOT NULL ORDER BY slot, id LIMIT 1"
    first = f"COALESCE(({follower}), ({waiting} ORDER BY ready_at, id LIMIT 1))"
    holder = "SELECT 1 FROM runs WHERE lock = ? AND lock_state = 'holding'"
    db.execute_many(
        f"UPDATE runs SET lock_state = 'holding' WHERE id = {first} AND NOT EXISTS ({holder})",
        [(lock, lock, lock) for lock in locks],
    )


def take_startable(
    db: Database,
    queue: str,
    host: str,
    now: Instant,
    limit: int,
    lock: str | None,
    *,
    only_fresh: bool = False,
    not_of: Collection[str] = (),
) -> list[Run]:
    """Those that have waited longest. `not_of` names schedules to leave out."""
    only, values = ("AND lock = ?", [lock]) if lock else ("", [])
    only += " AND NOT in_backlog" if only_fresh else ""
    only += f" AND COALESCE(schedule, '') NOT IN ({marks(not_of)})" if not_of else ""
    clauses = f"WHERE {STARTABLE} AND ready_at <= ? {only} ORDER BY ready_at, id LIMIT ?{db.skip_locked}"
    return TABLE.select(db, clauses, [queue, host, now, *values, *not_of, limit])


def running_in(db: Database, queue: str) -> int:
    sql = f"SELECT COUNT(*) FROM runs WHERE state = 'running' AND {_UNSUCCESSFUL} AND queue = ?"
    return int(db.value(sql, [queue]))


def schedules_running_in(db: Database, queue: str) -> set[str]:
    sql = f"SELECT schedule FROM runs WHERE state = 'running' AND {_UNSUCCESSFUL} AND queue = ?"
    return {name for (name,) in db.rows(sql, [queue]) if name}


def schedules_running_on(db: Database, runner: str) -> set[str]:
    theirs = "SELECT run FROM attempts WHERE ended IS NULL AND runner = ?"
    return {
        name for (name,) in db.rows(f"SELECT schedule FROM runs WHERE id IN ({theirs})", [runner]) if name
    }


def is_shared(db: Database, queue: str) -> bool:
    """Whether the last runs of several schedules were in it."""
    theirs = "SELECT 1 FROM schedules JOIN runs ON runs.id = last_run WHERE queue = ? AND NOT removed"
    return len(db.rows(f"{theirs} LIMIT 2", [queue])) > 1
