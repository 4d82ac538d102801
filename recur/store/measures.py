"""Figures for monitoring, and for following a backfill."""

from recur.model.declared import Instant
from recur.model.recorded import Run, RunState
from recur.store import runs
from recur.store.database import Database


def last_durations(db: Database) -> dict[str, Instant]:
    """By schedule, how long the last attempt of its newest succeeded or failed run took."""
    newest = (
        "SELECT id FROM runs WHERE schedule = name AND state || '' IN ('succeeded', 'failed')"
        " ORDER BY id DESC LIMIT 1"
    )
    took = f"SELECT ended - started FROM attempts WHERE run = ({newest}) ORDER BY number DESC LIMIT 1"
    rows = db.rows(f"SELECT name, ({took}) FROM schedules WHERE NOT removed")
    return {name: seconds for name, seconds in rows if seconds is not None}


def states_between(db: Database, first_id: int, last_id: int) -> dict[RunState, int]:
    sql = "SELECT state, COUNT(*) FROM runs WHERE id BETWEEN ? AND ? GROUP BY state"
    return dict(db.rows(sql, [first_id, last_id]))


def last_unfinished_between(db: Database, first_id: int, last_id: int) -> Run | None:
    clauses = "WHERE id BETWEEN ? AND ? AND ended IS NULL ORDER BY id DESC"
    return runs.TABLE.first(db, clauses, [first_id, last_id])
