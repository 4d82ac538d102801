"""Queries for records that should not exist."""

from recur.model.declared import Instant
from recur.store.database import Database, Row

_FOR_EVER = "1e18"

# Each selects the ids of the runs that the words are true of.
_IMPOSSIBLE_RUNS = {
    "has another number of attempts than it says": (
        "SELECT id FROM runs WHERE attempts <> (SELECT COUNT(*) FROM attempts WHERE run = id)"
    ),
    "is running with no open attempt, or has one and is not running": (
        "SELECT id FROM runs WHERE (state = 'running')"
        " <> EXISTS (SELECT 1 FROM attempts WHERE run = id AND attempts.ended IS NULL)"
    ),
    "started before its slot": "SELECT id FROM runs JOIN attempts ON run = id WHERE started < slot",
    "waits for a lock that no run has": (
        "SELECT id FROM runs waiter WHERE line IS NOT NULL AND line = 'waiting'"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE lock = waiter.lock AND line IS NOT NULL AND line = 'turn')"
    ),
}


def impossible_runs(db: Database) -> list[tuple[int, str]]:
    return [(run, words) for words, sql in _IMPOSSIBLE_RUNS.items() for (run,) in db.rows(sql)]


def overlaps(db: Database) -> list[Row]:
    """The run, lock and start of each attempt that began before an earlier one under its lock had ended."""
    end = f"COALESCE(ended, {_FOR_EVER})"
    earlier = f"PARTITION BY lock ORDER BY started, {end} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    return db.rows(
        f"SELECT run, lock, started FROM (SELECT run, lock, started, MAX({end}) OVER ({earlier}) AS busy"
        " FROM attempts WHERE lock IS NOT NULL) locked WHERE started < busy"
    )


def steps_back(db: Database) -> list[tuple[Instant, Instant]]:
    """To when, and from when, the clock was set back between two events."""
    return db.rows(
        "SELECT time, prior FROM (SELECT time, LAG(time) OVER (ORDER BY id) AS prior FROM events) pairs"
        " WHERE time < prior"
    )


def due_times(db: Database) -> dict[str, Instant | None]:
    return dict(db.rows("SELECT name, due FROM schedules"))
