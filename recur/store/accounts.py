"""Looking up runs and ranges by slot, and finding those that no success stands for."""

from collections.abc import Iterable
from math import floor

from recur.model.declared import Instant, Slot
from recur.model.recorded import Event, Range, Run, Schedule
from recur.store import events, ranges, runs
from recur.store.database import Database, marks, where
from recur.store.runs import SLOTTED, UNSUCCESSFUL

# An empty concatenation keeps a query off the index by schedule, which spans its whole history.
_OF_SCHEDULE = "schedule || '' = ?"
_IN_SERIES = f"WHERE schedule = ? AND series = ? AND {SLOTTED}"


def run_at_or_before(db: Database, schedule: str, series: int, instant: Instant) -> Run | None:
    clauses = f"{_IN_SERIES} AND slot <= ? ORDER BY slot DESC"
    return runs.TABLE.first(db, clauses, [schedule, series, floor(instant)])


def run_after(db: Database, schedule: str, series: int, instant: Instant) -> Run | None:
    return runs.TABLE.first(
        db, f"{_IN_SERIES} AND slot > ? ORDER BY slot", [schedule, series, floor(instant)]
    )


def backfilled_ends(db: Database, schedule: str, last_series: int, first: Slot, last: Slot) -> list[Slot]:
    """The earliest and the latest slot of that time that was backfilled, in each series that has any."""
    sql = (
        f"SELECT MIN(slot), MAX(slot) FROM runs {_IN_SERIES} AND slot BETWEEN ? AND ? AND origin = 'backfill'"
    )
    rows = (db.rows(sql, [schedule, series, first, last])[0] for series in range(1, last_series + 1))
    return [slot for row in rows for slot in row if slot is not None]


def range_ended_before(db: Database, schedule: str, slot: Slot) -> Range | None:
    return ranges.TABLE.first(db, "WHERE schedule = ? AND last < ? ORDER BY last DESC", [schedule, slot])


def range_begun_after(db: Database, schedule: str, slot: Slot) -> Range | None:
    return ranges.TABLE.first(
        db, "WHERE schedule = ? AND last > ? AND first > ? ORDER BY first", [schedule, slot, slot]
    )


def ranges_of_runs(db: Database, run_ids: Iterable[int]) -> dict[int | None, list[Range]]:
    """What each run stands for, oldest first."""
    found: dict[int | None, list[Range]] = {}
    for recorded in ranges.TABLE.among(db, "WHERE run IN (…) ORDER BY first", run_ids):
        found.setdefault(recorded.run, []).append(recorded)
    return found


def ranges_without_a_run(db: Database, schedule: str | None, since: Slot | None) -> list[Range]:
    clause, values = where(("schedule = ?", schedule), ("last >= ?", since))
    return ranges.TABLE.select(db, f"{clause} AND run IS NULL ORDER BY first, id", values)


def ended_badly(db: Database, schedule: Schedule | None, since: Slot | None) -> list[Run]:
    """The runs of slots that failed, or were cancelled or skipped, in the order of their slots."""
    badly = "IN ('failed', 'cancelled', 'skipped')"
    if schedule and since is not None:
        # Listing the series lets the index of slots serve, which is far smaller than all failures.
        series = list(range(1, schedule.series + 1))
        clause = f"WHERE schedule = ? AND series IN ({marks(series)}) AND slot >= ? AND state || '' {badly}"
        values = [schedule.name, *series, since]
    else:
        clause, values = where((_OF_SCHEDULE, schedule and schedule.name), ("slot >= ?", since))
        clause += f" AND {UNSUCCESSFUL} AND state {badly}"
    return runs.TABLE.select(db, f"{clause} AND {SLOTTED} ORDER BY slot, id", values)


def count_failed(db: Database, schedule: str, created_since: Instant) -> int:
    sql = "SELECT COUNT(*) FROM runs WHERE schedule = ? AND state = 'failed' AND created >= ?"
    return int(db.value(sql, [schedule, created_since]))


def cancellation_of(db: Database, run: Run) -> Event | None:
    """The command that cancelled a run, alone or with its series."""
    clauses = (
        f"WHERE time BETWEEN ? AND ? AND {_OF_SCHEDULE} AND actor NOT LIKE 'runner@%'"
        " AND (kind = 'schedule.cancelled' OR run = ? AND kind IN ('run.cancelled', 'run.stopping'))"
        " ORDER BY time DESC, id DESC"
    )
    return events.TABLE.first(db, clauses, [run.created, run.ended, run.schedule, run.id])
