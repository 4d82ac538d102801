"""Runners, present and past."""

from collections.abc import Iterable

from recur.model.runner import Runner, Serves
from recur.model.timing import Instant
from recur.store import meta
from recur.store.database import Database
from recur.store.table import Table, json_codec
from recur.structs import replace

TABLE = Table("runners", Runner, {"serves": json_codec(Serves)}, derived=["keeps_schedules"])


def unstopped(db: Database) -> list[Runner]:
    """Those not known to have ended."""
    return _with_dedicated(db, TABLE.select(db, "WHERE stopped IS NULL ORDER BY started"))


def _with_dedicated(db: Database, stored: list[Runner]) -> list[Runner]:
    dedicated = meta.SETTINGS.get(db).dedicated if stored else ()
    return [runner.knowing(dedicated) for runner in stored]


def up_since(db: Database, since: Instant) -> list[Runner]:
    return TABLE.select(db, "WHERE stopped IS NULL OR stopped >= ? ORDER BY started", [since])


def last_stopped(db: Database) -> Runner | None:
    return TABLE.first(db, "WHERE stopped IS NOT NULL AND keeps_schedules ORDER BY stopped DESC")


def by_id(db: Database, ids: Iterable[str]) -> list[Runner]:
    return _with_dedicated(db, TABLE.among(db, "WHERE id IN (…) ORDER BY started", ids))


def with_work(db: Database) -> set[str]:
    """The ids of those that follow a process whose end is not yet known."""
    rows = db.rows(
        "SELECT runner FROM attempts WHERE ended IS NULL UNION SELECT runner FROM attempts WHERE released"
        " UNION SELECT runner FROM hooks WHERE key IS NOT NULL"
    )
    return {runner for (runner,) in rows}


def hand_over(db: Database, dead: str, adopter: str) -> None:
    for table, in_flight in (("attempts", "ended IS NULL"), ("attempts", "released"), ("hooks", "TRUE")):
        db.execute(f"UPDATE {table} SET runner = ? WHERE {in_flight} AND runner = ?", [adopter, dead])


def set_fingerprint(db: Database, runner: str, fingerprint: str | None) -> None:
    db.execute("UPDATE runners SET fingerprint = ? WHERE id = ?", [fingerprint, runner])


def mark_ended(db: Database, ended: Iterable[Runner]) -> None:
    """They did not say so themselves, so each counts as stopped from when it was last seen."""
    TABLE.update(db, [replace(runner, stopped=runner.seen) for runner in ended], "stopped")
