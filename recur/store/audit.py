"""Queries for what should not be there: impossible records, corruption, unsafe settings."""

from enum import Enum

from msgspec import Struct

from recur.model.timing import Instant, Slot
from recur.store.database import NO_LIMIT, Database
from recur.store.runs import UNFINISHED

_MOST_REPORTED = 10


class Impossible(Enum):
    """What is never true of a run. Each value selects the ids of those that it is true of."""

    MISCOUNTED_ATTEMPTS = (
        "SELECT id FROM runs WHERE attempts <> (SELECT COUNT(*) FROM attempts WHERE run = id)"
    )
    RUNNING_WITHOUT_ATTEMPT = (  # or the other way round
        "SELECT id FROM runs WHERE (state = 'running')"
        " <> EXISTS (SELECT 1 FROM attempts WHERE run = id AND attempts.ended IS NULL)"
    )
    STARTED_BEFORE_SLOT = "SELECT id FROM runs JOIN attempts ON run = id WHERE started < slot"
    WAITS_FOR_FREE_LOCK = (
        f"SELECT id FROM runs waiter WHERE {UNFINISHED} AND lock_state = 'waiting' AND NOT EXISTS"
        f" (SELECT 1 FROM runs WHERE lock = waiter.lock AND {UNFINISHED} AND lock_state = 'holding')"
        " AND NOT EXISTS (SELECT 1 FROM flow_notes WHERE lock = waiter.lock)"
    )


class OverlappingAttempt(Struct, frozen=True):
    """An attempt that began before an earlier one under its lock had ended."""

    run: int
    lock: str
    started: Instant


def impossible_runs(db: Database) -> list[tuple[int, Impossible]]:
    return [(run, kind) for kind in Impossible for (run,) in db.rows(kind.value)]


def runs_without_claim(db: Database) -> list[int]:
    """A slot can be claimed only once, so a second run for one is among these."""
    sql = (
        "SELECT id FROM runs WHERE origin <> 'trigger' AND schedule IS NOT NULL"
        " AND NOT EXISTS (SELECT 1 FROM claims WHERE run = runs.id) ORDER BY id"
    )
    return [run for (run,) in db.rows(sql)]


def windows_after_no_run(db: Database, schedule: str, series: int, after: Instant) -> list[Slot]:
    """The slots, later than an instant, at which a run's window begins and which have no run themselves."""
    sql = (
        "SELECT since FROM runs later WHERE schedule = ? AND series = ? AND origin <> 'trigger' AND since > ?"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE schedule = later.schedule AND series = later.series"
        " AND origin <> 'trigger' AND slot = later.since) ORDER BY since"
    )
    return [slot for (slot,) in db.rows(sql, [schedule, series, int(after)])]


def overlaps(db: Database) -> list[OverlappingAttempt]:
    end = f"COALESCE(ended, {NO_LIMIT})"
    earlier = f"PARTITION BY lock ORDER BY started, {end} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    rows = db.rows(
        f"SELECT run, lock, started FROM (SELECT run, lock, started, MAX({end}) OVER ({earlier}) AS busy"
        " FROM attempts WHERE lock IS NOT NULL) locked WHERE started < busy"
    )
    return [OverlappingAttempt(*row) for row in rows]


def steps_back(db: Database) -> list[tuple[Instant, Instant]]:
    """To when, and from when, the clock was set back between two events."""
    return db.rows(
        "SELECT time, prior FROM (SELECT time, LAG(time) OVER (ORDER BY id) AS prior FROM events) pairs"
        " WHERE time < prior"
    )


def corruption(db: Database) -> list[str]:
    """SQLite's findings. A PostgreSQL server has its own tools for this, and its own administrator."""
    if db.shared:
        return []
    findings = [text for (text,) in db.rows(f"PRAGMA integrity_check({_MOST_REPORTED})") if text != "ok"]
    orphans = db.rows('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check')
    return findings + [f"rows of `{table}` refer to {parent} that are gone" for table, parent in orphans]


def unsafe_settings(db: Database) -> list[str]:
    """The server's settings under which a crash can undo a commit."""
    if not db.shared:
        return []
    return [name for name in ("fsync", "synchronous_commit") if db.value(f"SHOW {name}") == "off"]
