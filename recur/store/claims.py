"""Which run has each slot, by the slot's identity. The primary key refuses a second claim."""

from collections.abc import Iterable, Sequence

from recur.model.run import Run
from recur.model.timing import Instant, Slot
from recur.store.database import Database, marks
from recur.store.table import insert_sql

_IN_SERIES = "claims.schedule = ? AND claims.series = ?"


def add(db: Database, claims: Iterable[tuple[Run, Sequence[Slot]]]) -> None:
    if rows := [(run.schedule, run.series, identity, run.id) for run, slots in claims for identity in slots]:
        db.execute_many(insert_sql("claims", ["schedule", "series", "identity", "run"]), rows)


def holders(db: Database, schedule: str, series: int, identities: Sequence[Slot]) -> dict[Slot, int]:
    """The run that has claimed each, if one has."""
    sql = f"SELECT identity, run FROM claims WHERE {_IN_SERIES} AND identity IN ({marks(identities)})"
    return dict(db.rows(sql, [schedule, series, *identities]))


def between(db: Database, schedule: str, series: int, first: Slot, last: Slot) -> set[Slot]:
    sql = f"SELECT identity FROM claims WHERE {_IN_SERIES} AND identity BETWEEN ? AND ?"
    return {identity for (identity,) in db.rows(sql, [schedule, series, first, last])}


def moved(db: Database, schedule: str, series: int, after: Instant) -> list[Slot]:
    """The identities later than an instant, and those of workdays, whose runs are at another time."""
    sql = (
        f"SELECT identity FROM claims JOIN runs ON runs.id = run WHERE {_IN_SERIES}"
        " AND (identity > ? OR identity < 0) AND identity <> slot"
    )
    return [identity for (identity,) in db.rows(sql, [schedule, series, int(after)])]
