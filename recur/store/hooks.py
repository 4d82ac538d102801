"""Hooks that are owed or running. A finished one leaves at most an event."""

from collections.abc import Sequence

from recur.model.run import HookCall
from recur.model.timing import Instant
from recur.store.database import Database, marks
from recur.store.table import Table

TABLE = Table("hooks", HookCall)


def take_owed(db: Database, queues: Sequence[str], limit: int) -> list[HookCall]:
    clauses = f"WHERE key IS NULL AND queue IN ({marks(queues)}) ORDER BY id LIMIT ?{db.skip_locked}"
    return TABLE.select(db, clauses, [*queues, limit])


def running(db: Database) -> list[HookCall]:
    return TABLE.select(db, "WHERE key IS NOT NULL ORDER BY id")


def put_survivor(db: Database, key: str, group: int) -> None:
    db.execute("UPDATE hooks SET survivor = ? WHERE key = ?", [group, key])


def with_survivor(db: Database) -> list[HookCall]:
    return TABLE.select(db, "WHERE survivor IS NOT NULL ORDER BY id")


def owe_again(db: Database, call: HookCall) -> None:
    db.execute("UPDATE hooks SET key = NULL, runner = NULL WHERE id = ? AND key = ?", [call.id, call.key])


def finish(db: Database, call: HookCall) -> bool:
    """False if its end was recorded already."""
    return db.execute("DELETE FROM hooks WHERE id = ? AND key = ?", [call.id, call.key]) > 0


def drop_overdue(db: Database, runner: str, before: Instant) -> None:
    db.execute("DELETE FROM hooks WHERE runner = ? AND deadline < ?", [runner, before])


def delete_all(db: Database) -> None:
    db.execute("DELETE FROM hooks")
