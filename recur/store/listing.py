"""Searching schedules, and finding those that may be in trouble, without loading them all."""

from recur.model.schedule import AnySchedule, ScheduleState
from recur.model.timing import Instant
from recur.store import schedules
from recur.store.database import Database
from recur.store.runs import UNFINISHED

_STATES = {state.value: state for state in ScheduleState}


def states(db: Database, search: str) -> dict[str, ScheduleState]:
    """By name, in order, of those that have `search` in their name or their job's."""
    matching, values = _matching(search)
    rows = db.rows(f"SELECT name, state FROM schedules WHERE {matching} ORDER BY name", values)
    return {name: _STATES.get(state, ScheduleState.BROKEN) for name, state in rows}


def running(db: Database) -> set[str]:
    """The schedules that have a running run."""
    return {name for (name,) in db.rows(_with_runs("running"))}


def suspects(
    db: Database, search: str, *, now: Instant, due_before: Instant | None, with_pending_runs: bool
) -> list[AnySchedule]:
    """Those that show any sign of trouble. It may give healthy ones too: `rules/health.py` judges."""
    signs = (
        "fault IS NOT NULL OR halted_at IS NOT NULL OR failed_run IS NOT NULL OR stall IS NOT NULL"
        " OR overdue OR check_at < ? OR updated_at > ? OR due < ? OR timing LIKE ?"
    )
    signs += f" OR name IN ({_with_runs('running')}) OR name IN (SELECT schedule FROM failures)"
    signs += " OR name IN (SELECT schedule FROM runs WHERE awaits IS NOT NULL)"
    signs += f" OR name IN ({_with_runs('pending')})" if with_pending_runs else ""
    matching, values = _matching(search)
    return schedules.select(
        db, f"WHERE NOT removed AND ({signs}) AND {matching}", [now, now, due_before, '%"holidays"%', *values]
    )


def _with_runs(state: str) -> str:
    return f"SELECT schedule FROM runs WHERE {UNFINISHED} AND runs.state = '{state}'"


def _matching(search: str) -> tuple[str, list[str]]:
    if not search:
        return "TRUE", []
    if not search.isprintable():
        return "FALSE", []
    pattern = "%" + search.lower().replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
    return "(LOWER(name) LIKE ? ESCAPE '!' OR LOWER(job) LIKE ? ESCAPE '!')", [pattern, pattern]
