"""What is allowed, but seldom what was meant."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from itertools import islice

from recur.model.declared import Instant, Slot
from recur.model.recorded import Schedule
from recur.timing import search
from recur.timing.timeline import timeline_of
from recur.timing.zones import from_local, to_local

_SLOTS_COMPARED = 30


def day_surprise(old: Schedule, new: Schedule, *, now: Instant) -> str | None:
    """When a new timing makes a job that runs once a day run twice today, or not at all."""
    midnight = datetime.combine(to_local(now, old.zone).date(), time())
    first, last = from_local(midnight, old.zone), from_local(midnight + timedelta(days=1), old.zone) - 1
    if any(search.count(timeline_of(one.timing), first, last, 2) != 1 for one in (old, new)):
        return None
    has_run = old.accounted_through is not None and first <= old.accounted_through <= now
    was_to_run = old.cursor is not None and old.cursor <= last
    will_run = new.cursor is not None and new.cursor <= last
    advice = "; --rebase would avoid that" if "every" in old.timing and "every" in new.timing else ""
    if has_run and will_run:
        return f"it runs twice today{advice}"
    return f"it does not run today{advice}" if was_to_run and not will_run else None


def first_clash(sharing: Iterable[Schedule]) -> tuple[str, str, Slot] | None:
    """Two of these schedules that fire together soon, and when."""
    firing: dict[Instant, str] = {}
    for schedule in sharing:
        if schedule.cursor is not None:
            coming = search.slots(timeline_of(schedule.timing), schedule.cursor - 1)
            for slot in islice(coming, _SLOTS_COMPARED):
                if other := firing.get(slot + schedule.jitter_offset):
                    return other, schedule.name, slot
                firing[slot + schedule.jitter_offset] = schedule.name
    return None
