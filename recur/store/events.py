"""What happened, and who did it."""

from collections.abc import Iterable

from recur.model.event import Event
from recur.model.run import Run
from recur.model.timing import Instant
from recur.store.database import NO_LIMIT, Database, SqlCondition, where
from recur.store.table import Table, json_codec

TABLE = Table("events", Event, {"data": json_codec(dict[str, object])})


def newest(
    db: Database,
    *,
    schedule: str | None = None,
    run: int | None = None,
    kind: str | None = None,
    since: Instant | None = None,
    after_id: int | None = None,
    before_id: int | None = None,
    among: SqlCondition | None = None,
    limit: int | None = None,
) -> list[Event]:
    """The last `limit` that match, oldest first. The kind `run` matches `run.failed` and the like."""
    clause, values = where(
        ("schedule = ?", schedule),
        ("run = ?", run),
        ("(kind = ? OR kind LIKE ? || '.%')", kind),
        ("time >= ?", since),
        ("id > ?", after_id),
        ("id < ?", before_id),
        also=among,
    )
    by_time = since is not None and schedule is None and after_id is None and among is None
    order = "time DESC, id DESC" if by_time else "id DESC"
    return TABLE.select(db, f"{clause} ORDER BY {order} LIMIT ?", [*values, limit or NO_LIMIT])[::-1]


def cancellation_of(db: Database, run: Run) -> Event | None:
    """The command that cancelled a run, alone or with its series."""
    # The empty concatenation keeps the query off the index by schedule, which spans its whole history.
    clauses = (
        "WHERE time BETWEEN ? AND ? AND schedule || '' = ? AND actor_kind = 'user'"
        " AND (kind = 'schedule.cancelled' OR run = ? AND kind IN ('run.cancelled', 'run.stopping'))"
        " ORDER BY time DESC, id DESC"
    )
    return TABLE.first(db, clauses, [run.created, run.ended, run.schedule, run.id])


def retract_start(db: Database, run: int, started: Instant) -> None:
    """The attempt turned out never to have begun."""
    db.execute("DELETE FROM events WHERE time = ? AND run = ? AND kind = 'run.started'", [started, run])


def last_id(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM events") or 0)


def ids_after(db: Database, after_id: int) -> set[int]:
    return {event_id for (event_id,) in db.rows("SELECT id FROM events WHERE id > ?", [after_id])}


def ids_among(db: Database, ids: Iterable[int]) -> set[int]:
    return {event_id for (event_id,) in db.among("SELECT id FROM events WHERE id IN (…)", ids)}
