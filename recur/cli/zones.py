"""The zone in which a typed time is read, and a recorded one shown."""

from collections.abc import Iterable

from recur.model.declared import Instant
from recur.ops.shared import find
from recur.store import schedules
from recur.store.database import Database
from recur.timing.moments import read_moment


def zone_of(db: Database, name: str | None) -> str:
    """The schedule's, or with no schedule this machine's."""
    if name and (schedule := find.schedule_if_any(db, name)):
        return schedule.zone
    from recur.config.starter import host_zone

    return host_zone()


def zones_of(db: Database, names: Iterable[str | None]) -> dict[str | None, str]:
    wanted = set(names)
    zones: dict[str | None, str] = {one.name: one.zone for one in schedules.named(db, filter(None, wanted))}
    others = wanted - zones.keys()
    return zones | dict.fromkeys(others, zone_of(db, None)) if others else zones


def read_time(db: Database, text: str | None, name: str | None) -> Instant | None:
    return None if text is None else read_moment(text, zone_of(db, name), now=db.now())
