"""What is allowed, but seldom what was meant."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from itertools import islice

from msgspec import Struct

from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot
from recur.timing import search
from recur.timing.timeline import timeline
from recur.timing.wallclock import from_local, to_local

_SLOTS_COMPARED = 30


class DaySurprise(Struct, frozen=True, kw_only=True):
    """A new timing makes a job that runs once a day run twice today, or not at all."""

    name: str
    runs_twice: bool
    can_rebase: bool


class LockClash(Struct, frozen=True, kw_only=True):
    """Two schedules share a lock and fire together, so one will be skipped."""

    names: tuple[str, str]
    lock: str
    slot: Slot
    zone: str


def day_surprise(old: Schedule, new: Schedule, *, now: Instant) -> DaySurprise | None:
    midnight = datetime.combine(to_local(now, old.zone).date(), time())
    first, last = from_local(midnight, old.zone), from_local(midnight + timedelta(days=1), old.zone) - 1
    if any(search.count(timeline(schedule.timing), first, last, 2) != 1 for schedule in (old, new)):
        return None
    latest = old.cursor.accounted_through
    has_run = latest is not None and first <= latest <= now
    was_to_run = old.next_run is not None and old.next_run <= last
    will_run = new.next_run is not None and new.next_run <= last
    if has_run if will_run else was_to_run:
        return DaySurprise(
            name=new.name, runs_twice=will_run, can_rebase=bool(old.timing.every and new.timing.every)
        )
    return None


def first_clash(sharing: Iterable[Schedule]) -> LockClash | None:
    """Among schedules that share a lock, in their next few slots."""
    firing: dict[Instant, Schedule] = {}
    for schedule in sharing:
        if schedule.next_run is None:
            continue
        for slot in islice(search.slots(timeline(schedule.timing), schedule.next_run - 1), _SLOTS_COMPARED):
            start = schedule.due_time(slot)
            if other := firing.get(start):
                return LockClash(
                    names=(other.name, schedule.name), lock=other.lock, slot=slot, zone=other.zone
                )
            firing[start] = schedule
    return None
