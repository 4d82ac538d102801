"""Schedules, by name and by when they are due."""

import json
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from recur.model.declared import REBOOT, Instant
from recur.model.recorded import UNREADABLE, Schedule
from recur.store.database import Database, Row, marks
from recur.store.table import Table

_NUMBER, _TEXT = {int, float, type(None)}, {str, type(None)}
_NUMBERS = [
    name for name, kind in Schedule.__annotations__.items() if kind in (int, float, int | None, float | None)
]
_TEXTS = [name for name, kind in Schedule.__annotations__.items() if kind in (str, str | None)]
_numbers_of, _texts_of = attrgetter(*_NUMBERS), attrgetter(*_TEXTS)


class _Schedules(Table[Schedule]):
    def record(self, row: Row) -> Schedule:
        schedule = super().record(row)
        if _NUMBER.issuperset(map(type, _numbers_of(schedule))) and bytes not in map(
            type, _texts_of(schedule)
        ):
            return schedule
        # SQLite lets a hand edit put any value in any column.
        blanks = {
            name: Schedule._field_defaults.get(name, blank)
            for names, types, blank in ((_NUMBERS, _NUMBER, 0), (_TEXTS, _TEXT, ""))
            for name in names
            if type(getattr(schedule, name)) not in types
        }
        return schedule._replace(**blanks, timing=schedule.timing | {UNREADABLE: ", ".join(blanks)})


TABLE = _Schedules("schedules", Schedule, derived=["due"])


def save(db: Database, versions: Sequence[tuple[Schedule | None, Schedule]]) -> None:
    """Each is the schedule as it was read, if it was stored, and as it is to be."""
    sound = {old.name: (old, new) for old, new in versions if old and UNREADABLE not in old.timing}
    TABLE.amend(db, sound.values())
    TABLE.put(db, [new for _, new in versions if new.name not in sound])


def every(db: Database) -> list[Schedule]:
    return TABLE.select(db, "ORDER BY name")


def names(db: Database, *, removed: bool = True) -> list[str]:
    return [
        name
        for (name,) in db.rows("SELECT name FROM schedules WHERE ? OR NOT removed ORDER BY name", [removed])
    ]


def named(db: Database, wanted: Iterable[str], locking: str = "") -> list[Schedule]:
    return TABLE.among(db, f"WHERE name IN (…) ORDER BY name{locking}", wanted)


def of_job(db: Database, job: str) -> list[Schedule]:
    return TABLE.select(db, "WHERE job = ? AND NOT removed ORDER BY name", [job])


def perhaps_under_lock(db: Database, lock: str, limit: int) -> list[Schedule]:
    """Some of those whose job has this name, or whose keys give this lock."""
    mention = f'%"lock":{json.dumps(lock)}%'
    sharing = "job = ? OR job_keys LIKE ? OR job IN (SELECT name FROM jobs WHERE keys LIKE ?)"
    return TABLE.select(db, f"WHERE NOT removed AND ({sharing}) LIMIT ?", [lock, mention, mention, limit])


def any_broken(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM schedules WHERE fault IS NOT NULL AND NOT removed LIMIT 1"))


def _served(queues: Sequence[str] | None) -> tuple[str, list[Any]]:
    if queues is None:
        return "", []
    return f"AND (provider_queue IS NULL OR provider_queue IN ({marks(queues)}))", list(queues)


def due_by(
    db: Database, by: Instant, queues: Sequence[str] | None, limit: int, locking: str = ""
) -> list[Schedule]:
    served, values = _served(queues)
    return TABLE.select(db, f"WHERE due <= ? {served} ORDER BY due LIMIT ?{locking}", [by, *values, limit])


def earliest_due(db: Database, queues: Sequence[str] | None, most: int) -> tuple[Instant | None, int]:
    """With how many schedules are due then, counted up to `most`."""
    served, values = _served(queues)
    crowd = "SELECT COUNT(*) FROM (SELECT 1 FROM schedules WHERE due = earliest.due LIMIT ?) AS crowd"
    earliest = f"SELECT due FROM schedules WHERE due IS NOT NULL {served} ORDER BY due LIMIT 1"
    for due, count in db.rows(f"SELECT due, ({crowd}) FROM ({earliest}) AS earliest", [most, *values]):
        if isinstance(due, int | float):
            return due, count
    return None, 0


def not_yet_booted(db: Database, host: str, boot: str) -> list[Schedule]:
    """The @reboot schedules that have had no run in this boot of the host."""
    booted = "SELECT schedule FROM boots WHERE host = ? AND boot = ?"
    clauses = f"WHERE cursor IS NULL AND timing LIKE ? AND name NOT IN ({booted}) ORDER BY name"
    return TABLE.select(db, clauses, [f'%"{REBOOT}"%', host, boot])


def mark_booted(db: Database, name: str, host: str, boot: str) -> None:
    db.execute(
        "INSERT INTO boots VALUES (?, ?, ?) ON CONFLICT (schedule, host) DO UPDATE SET boot = excluded.boot",
        [name, host, boot],
    )
