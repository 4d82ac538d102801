"""The slots to come of whatever a selector names, as `recur next` lists them."""

from recur.queries import find, upcoming
from recur.queries.selector import Selector, owner_named, read_time
from recur.queries.upcoming import UpcomingSlot
from recur.session import Session

MOST_SLOTS = 100_000


def next_slots(
    session: Session,
    selector: Selector,
    count: int,
    after: str | None = None,
    default_zone: str | None = None,
) -> list[UpcomingSlot]:
    """One schedule's begin at its cursor, whatever its state. Several are merged, if they are active."""
    db = session.db
    name = owner_named(db, selector.name).schedule
    start = read_time(db, after, name, default_zone)
    if name is None:
        return upcoming.agenda(session, count, start, selector)
    schedule, now = find.schedule(db, name), db.now()
    return [
        UpcomingSlot.of(schedule, slot, now) for slot in upcoming.slots_of(session, schedule, count, start)
    ]
