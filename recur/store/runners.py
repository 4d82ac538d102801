"""Runners, present and past."""

from collections.abc import Iterable

from recur.model.declared import Instant
from recur.model.recorded import Runner
from recur.store.database import Database
from recur.store.table import Table

TABLE = Table("runners", Runner)


def unstopped(db: Database) -> list[Runner]:
    """Those not known to have ended."""
    return TABLE.select(db, "WHERE stopped IS NULL ORDER BY started")


def any_besides(db: Database, runner: str) -> bool:
    return bool(db.value("SELECT 1 FROM runners WHERE stopped IS NULL AND id <> ? LIMIT 1", [runner]))


def up_since(db: Database, since: Instant) -> list[Runner]:
    return TABLE.select(db, "WHERE stopped IS NULL OR stopped >= ? ORDER BY started", [since])


def last_stopped(db: Database) -> Runner | None:
    return TABLE.first(db, "WHERE stopped IS NOT NULL AND serves NOT LIKE '%\"only\"%' ORDER BY stopped DESC")


def by_id(db: Database, ids: Iterable[str]) -> list[Runner]:
    return TABLE.among(db, "WHERE id IN (…) ORDER BY started", ids)


def with_work(db: Database) -> set[str]:
    """The ids of those that follow a process whose end is not yet known."""
    rows = db.rows(
        "SELECT runner FROM attempts WHERE ended IS NULL UNION SELECT runner FROM attempts WHERE released"
        " UNION SELECT runner FROM hooks WHERE key IS NOT NULL"
    )
    return {runner for (runner,) in rows}


def hand_over(db: Database, dead: str, heir: str) -> None:
    for table, unsettled in (("attempts", "ended IS NULL"), ("attempts", "released"), ("hooks", "TRUE")):
        db.execute(f"UPDATE {table} SET runner = ? WHERE {unsettled} AND runner = ?", [heir, dead])


def set_fingerprint(db: Database, runner: str, fingerprint: str) -> None:
    db.execute("UPDATE runners SET fingerprint = ? WHERE id = ?", [fingerprint, runner])
