"""One-offs: by their keys, and those that are booked.

A booked run is in no index of unfinished runs, so only the queries here ever meet a great many.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from recur.model.run import Run
from recur.model.timing import Instant
from recur.store import labels, runs
from recur.store.database import Database, SqlCondition, marks

BOOKED = "state = 'pending' AND lock_state IS NULL"  # spelt as in its index
UNSCHEDULED = SqlCondition("schedule IS NULL")
MOST_COUNTED = 100_000
IN_QUEUE = f"{BOOKED} AND queue = ? AND in_backlog = FALSE"
_SET_ASIDE = f"{BOOKED} AND in_backlog AND queue = ?"
_NEWEST_COUNTED = 1000


def add(db: Database, new: Sequence[Run]) -> list[Run]:
    """Returns them with their ids."""
    added = runs.TABLE.add(db, new)
    labels.index_runs(db, added)
    return added


def rewrite(db: Database, changed: Sequence[Run]) -> None:
    runs.save(db, changed)
    runs.TABLE.update(db, changed, "slot", "created", "args", "labels")
    labels.unindex_runs(db, changed)
    labels.index_runs(db, changed)


def with_keys(db: Database, keys: Iterable[str]) -> list[Run]:
    """Of any job."""
    return runs.TABLE.among(db, "WHERE key IN (…) AND key IS NOT NULL", keys)


def unended(db: Database, among: SqlCondition) -> list[Run]:
    return runs.TABLE.select(db, f"WHERE ended IS NULL AND {among.sql} ORDER BY id", among.values)


def soonest(db: Database, among: SqlCondition, queues: Sequence[str], limit: int) -> list[Run]:
    """The first that are booked, and the first that are let in and have yet to start."""
    booked = f"{BOOKED} AND queue IN ({marks(queues)}) AND in_backlog IN (TRUE, FALSE)"
    let_in = f"{runs.UNFINISHED} AND state = 'pending'"
    rest = f"AND {among.sql} ORDER BY ready_at, id LIMIT ?"
    return [
        *runs.TABLE.select(db, f"WHERE {booked} {rest}", [*queues, *among.values, limit]),
        *runs.TABLE.select(db, f"WHERE {let_in} {rest}", [*among.values, limit]),
    ]


def first_due(db: Database, queue: str, now: Instant) -> Run | None:
    return runs.TABLE.first(db, f"WHERE {IN_QUEUE} AND ready_at <= ? ORDER BY ready_at", [queue, now])


def take_due(db: Database, queue: str, now: Instant, limit: int, lock: str | None) -> list[Run]:
    only, values = ("AND lock = ?", [lock]) if lock else ("", [])
    clauses = f"WHERE {IN_QUEUE} AND ready_at <= ? {only} ORDER BY ready_at, id LIMIT ?"
    return runs.TABLE.select(db, clauses + db.skip_locked, [queue, now, *values, limit])


def count_due(db: Database, queue: str, now: Instant) -> int:
    """It counts no further than MOST_COUNTED."""
    due = f"{BOOKED} AND queue = ? AND in_backlog IN (FALSE, TRUE) AND ready_at <= ?"
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE {due} LIMIT ?) some_of"
    return int(db.value(sql, [queue, now, MOST_COUNTED]))


def locks_set_aside(db: Database, queue: str) -> list[str]:
    """The locks that booked runs are set aside for. It seeks from each to the next."""
    sql, locks = f"SELECT lock FROM runs WHERE {_SET_ASIDE} AND lock > ? ORDER BY lock LIMIT 1", [""]
    while lock := db.value(sql, [queue, locks[-1]]):
        locks.append(lock)
    return locks[1:]


def take_set_aside(db: Database, queue: str, lock: str, limit: int) -> list[Run]:
    clauses = f"WHERE {_SET_ASIDE} AND lock = ? ORDER BY ready_at, id LIMIT ?{db.skip_locked}"
    return runs.TABLE.select(db, clauses, [queue, lock, limit])


def count_waiting(db: Database, locks: Iterable[str]) -> Counter[str]:
    """By lock, the runs of no schedule in its line."""
    waiting = "lock IN (…) AND lock_state = 'waiting'"
    rows = db.among(f"SELECT lock, COUNT(*) - COUNT(schedule) FROM runs WHERE {waiting} GROUP BY lock", locks)
    return Counter(dict(rows))


def due_of_backup(db: Database, backed_up_at: Instant, now: Instant) -> list[Run]:
    return runs.TABLE.select(db, f"WHERE {BOOKED} AND ready_at <= ? AND created <= ?", [now, backed_up_at])


def count_awaiting_room(db: Database, queue: str, host: str, now: Instant) -> int:
    """Runs of no schedule that could start. They were let in lately, so a long backlog is not searched."""
    newest = (
        f"SELECT schedule FROM runs WHERE {runs.STARTABLE} AND ready_at <= ? ORDER BY ready_at DESC LIMIT ?"
    )
    sql = f"SELECT COUNT(*) FROM ({newest}) newest WHERE schedule IS NULL"
    return int(db.value(sql, [queue, host, now, _NEWEST_COUNTED]))


def booked_jobs(db: Database, jobs: Iterable[str]) -> set[str]:
    """Those of the jobs that have a booked run."""
    # The empty concatenation keeps the search off the index of all jobs' booked runs.
    is_booked = "state || '' = 'pending' AND lock_state IS NULL"
    sql = f"SELECT 1 FROM runs WHERE schedule IS NULL AND job = ? AND {is_booked} LIMIT 1"
    return {job for job in jobs if db.value(sql, [job])}


def move_to_queues(db: Database, queues: Mapping[str, str]) -> None:
    """`queues` has each job's new one."""
    sql = f"UPDATE runs SET queue = ? WHERE schedule IS NULL AND job = ? AND {BOOKED}"
    db.execute_many(sql, [(queue, job) for job, queue in queues.items()])


def put_back(db: Database, jobs: Iterable[str]) -> None:
    """Those that a blackout put off return to their own times."""
    is_put_off = f"{BOOKED} AND attempts = 0 AND ready_at >= slot + 1"
    sql = f"UPDATE runs SET ready_at = slot WHERE schedule IS NULL AND job = ? AND {is_put_off}"
    db.execute_many(sql, [(job,) for job in jobs])
