"""Rows that wait in temporary tables, so that one statement writes them all once the write lock is taken."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from recur.model.event import Event
from recur.model.job import Job
from recur.model.run import MissedSlots
from recur.model.schedule import Schedule
from recur.store import events, jobs, labels, missed_slots, schedules
from recur.store.calendars import DateLists
from recur.store.database import Database, one_of


class _StagedTable:
    """`owner` is the column that has the schedule's name."""

    def __init__(self, db: Database, table: str, columns: Sequence[str], owner: str, name: str = "") -> None:
        self.name = f"staged_{name or table}"
        self._db, self._table, self._columns, self._owner = db, table, columns, owner
        db.execute(f"CREATE TEMP TABLE {self.name} AS SELECT {', '.join(columns)} FROM {table} LIMIT 0")

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        self._db.load(self.name, self._columns, rows)

    def discard(self, owners: Collection[str]) -> None:
        for theirs in one_of(self._owner, list(owners)):
            self._db.execute(f"DELETE FROM {self.name} WHERE {theirs.sql}", theirs.values)

    def insert(self) -> None:
        columns = ", ".join(self._columns)
        self._db.execute(f"INSERT INTO {self._table} ({columns}) SELECT {columns} FROM {self.name}")

    def merge(self, *assignments: str) -> None:
        self._db.merge(self._table, self.name, self._columns, self._owner, assignments)


class Staging:
    """Use it inside `Database.staging`. Only `write` needs the write lock."""

    def __init__(self, db: Database, edited_jobs: Mapping[str, Job]) -> None:
        self._db = db
        self._date_lists = DateLists(db)
        self._jobs = _StagedTable(db, "jobs", jobs.COLUMNS, "name")
        self._schedules = _StagedTable(db, "schedules", schedules.COLUMNS, "name")
        self._relabelled = _StagedTable(db, "schedules", ["name"], "name", "relabelled")
        self._labels = _StagedTable(db, "schedule_labels", labels.SCHEDULE_COLUMNS, "schedule")
        self._missed_slots = _StagedTable(db, "missed_slots", missed_slots.TABLE.new_columns, "schedule")
        self._events = _StagedTable(db, "events", events.TABLE.new_columns, "schedule")
        self._jobs.add(jobs.encode(edited_jobs))

    def add(
        self,
        saved: Sequence[Schedule],
        relabelled: Sequence[Schedule],
        missed: Iterable[MissedSlots],
        emitted: Iterable[Event],
    ) -> None:
        self._schedules.add(schedules.encode(schedule, self._date_lists) for schedule in saved)
        self._relabelled.add([schedule.name] for schedule in relabelled)
        self._labels.add(labels.schedule_rows(relabelled))
        self._missed_slots.add(missed_slots.TABLE.new_rows(missed_slots.shortened(missed, self._date_lists)))
        self._events.add(events.TABLE.new_rows(emitted))

    def discard(self, names: Collection[str]) -> None:
        """All that was added for these schedules."""
        for table in (self._schedules, self._relabelled, self._labels, self._missed_slots, self._events):
            table.discard(names)

    def write(self) -> None:
        self._date_lists.write()
        self._jobs.merge()
        self._schedules.merge(schedules.COUNT_SAVE)
        relabelled = f"SELECT name FROM {self._relabelled.name}"
        self._db.execute(f"DELETE FROM schedule_labels WHERE schedule IN ({relabelled})")
        for table in (self._labels, self._missed_slots, self._events):
            table.insert()
        self._db.announce()
