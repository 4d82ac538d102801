"""What happened, and who did it."""

from recur.model.declared import Instant
from recur.model.recorded import Event
from recur.store.database import Database, where
from recur.store.table import Table

TABLE = Table("events", Event)


def newest(
    db: Database,
    *,
    schedule: str | None = None,
    run: int | None = None,
    kind: str | None = None,
    since: Instant | None = None,
    after_id: int | None = None,
    limit: int | None = None,
) -> list[Event]:
    """The last `limit` that match, oldest first. The kind `run` matches `run.failed` and its kin."""
    clause, values = where(
        ("schedule = ?", schedule),
        ("run = ?", run),
        ("(kind = ? OR kind LIKE ? || '.%')", kind),
        ("time >= ?", since),
        ("id > ?", after_id),
    )
    by_time = since is not None and schedule is None and after_id is None
    order = "time DESC, id DESC" if by_time else "id DESC"
    return TABLE.select(db, f"{clause} ORDER BY {order} LIMIT ?", [*values, limit or 2**62])[::-1]


def retract_start(db: Database, run: int, started: Instant) -> None:
    """The attempt turned out never to have begun."""
    db.execute("DELETE FROM events WHERE time = ? AND run = ? AND kind = 'run.started'", [started, run])
