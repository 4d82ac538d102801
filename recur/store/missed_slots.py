"""The records of slots that have no run of their own."""

from collections.abc import Iterable, Sequence

from recur.model.cause import Interruption
from recur.model.codec import cause_from_json
from recur.model.run import MissedSlots
from recur.model.timing import Instant, Slot, Timing
from recur.store.calendars import DateLists
from recur.store.database import Database, Row, where
from recur.store.table import Table, json_codec
from recur.structs import replace


class _MissedSlotsTable(Table[MissedSlots]):
    def add(self, db: Database, records: Sequence[MissedSlots]) -> list[MissedSlots]:
        date_lists = DateLists(db)
        added = super().add(db, shortened(records, date_lists))
        date_lists.write()
        return [_with_timing(new, record.timing) for new, record in zip(added, records, strict=True)]

    def decode(self, db: Database, rows: list[Row]) -> list[MissedSlots]:
        expand = DateLists(db).expand
        return [_with_timing(record, expand(record.timing)) for record in super().decode(db, rows)]


def shortened(records: Iterable[MissedSlots], date_lists: DateLists) -> list[MissedSlots]:
    return [_with_timing(record, date_lists.shorten(record.timing)) for record in records]


def _with_timing(record: MissedSlots, timing: Timing) -> MissedSlots:
    return record if timing is record.timing else replace(record, timing=timing)


TABLE = _MissedSlotsTable(
    "missed_slots",
    MissedSlots,
    {"cause": json_codec(Interruption, cause_from_json), "timing": json_codec(Timing)},
)


def touching(
    db: Database,
    schedule: str | None,
    series: int | None = None,
    first: Instant | None = None,
    last: Instant | None = None,
) -> list[MissedSlots]:
    """Those that reach into the time from `first` to `last`, oldest first."""
    clause, values = where(
        ("schedule = ?", schedule), ("series = ?", series), ("last >= ?", first), ("first <= ?", last)
    )
    return TABLE.select(db, f"{clause} ORDER BY first, id", values)


def newest_touching(db: Database, schedule: str, first: Slot, last: Slot, limit: int) -> list[MissedSlots]:
    clauses = "WHERE schedule = ? AND last >= ? AND first <= ? ORDER BY last DESC LIMIT ?"
    return TABLE.select(db, clauses, [schedule, first, last, limit])


def ended_before(db: Database, schedule: str, slot: Slot) -> MissedSlots | None:
    return TABLE.first(db, "WHERE schedule = ? AND last < ? ORDER BY last DESC", [schedule, slot])


def begun_after(db: Database, schedule: str, slot: Slot) -> MissedSlots | None:
    clauses = "WHERE schedule = ? AND last > ? AND first > ? ORDER BY first"
    return TABLE.first(db, clauses, [schedule, slot, slot])


def of_runs(db: Database, run_ids: Iterable[int]) -> dict[int | None, list[MissedSlots]]:
    """What each run stands for, oldest first."""
    by_run: dict[int | None, list[MissedSlots]] = {}
    for missed in TABLE.among(db, "WHERE run IN (…) ORDER BY first", run_ids):
        by_run.setdefault(missed.run, []).append(missed)
    return by_run


def without_a_run(db: Database, schedule: str | None, since: Slot | None) -> list[MissedSlots]:
    clause, values = where(("schedule = ?", schedule), ("last >= ?", since))
    return TABLE.select(db, f"{clause} AND run IS NULL ORDER BY first, id", values)
