"""Ranges of slots that have no run of their own."""

from recur.model.declared import Instant
from recur.model.recorded import Range
from recur.store.database import Database, where
from recur.store.table import Table

TABLE = Table("ranges", Range)


def touching(
    db: Database,
    schedule: str | None,
    series: int | None = None,
    first: Instant | None = None,
    last: Instant | None = None,
) -> list[Range]:
    """Those that reach into the time from `first` to `last`, oldest first."""
    clause, values = where(
        ("schedule = ?", schedule), ("series = ?", series), ("last >= ?", first), ("first <= ?", last)
    )
    return TABLE.select(db, f"{clause} ORDER BY first, id", values)
