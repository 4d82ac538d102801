"""The slots to come: of a schedule, of all together, or of a timing that no schedule has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, date, datetime, time
from heapq import merge
from itertools import chain, islice

from recur.errors import RecurError
from recur.model.declared import Instant, Keys, Slot, Timing
from recur.model.recorded import Schedule
from recur.ops.engine import course
from recur.ops.engine.provided import Unasked
from recur.ops.shared.session import Session, answer
from recur.ops.shared.view import View
from recur.rules.stretch import Stretch
from recur.store import schedules
from recur.store.database import Database
from recur.timing import search
from recur.timing.moments import read_moment
from recur.timing.timeline import Timeline, anchored, timeline, timeline_of
from recur.timing.zones import from_local, to_local

SlotSource = Callable[[int, Instant | None], list[Slot]]
"""Gives up to so many slots later than an instant; or, for None, from the next run on."""

_BATCH_SIZE = 32


@dataclass(frozen=True, kw_only=True)
class UpcomingSlot:
    schedule: str | None
    slot: Slot
    zone: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A timing as if it were saved at `after`, so that its slots don't depend on the day of asking."""

    timing: Keys
    after: Instant | None
    saved: Instant

    def slots(self, count: int, after: Instant | None) -> list[Slot]:
        line = timeline_of(self.timing)
        first = self.timing.get("first_slot")
        begins = self.saved if first is None else min(self.saved, first - 1)
        start = begins if after is None or after <= self.saved else after
        if most := self.timing.get("max_runs"):
            count = min(count, most - search.count(line, int(begins // 1) + 1, start, most))
        return list(islice(search.slots(line, start), count))


def trial(flags: Mapping[str, str | list[str]], after: str | None, *, now: Instant) -> Trial:
    from recur.config.flags import read_flags
    from recur.timing.keys import check_keys

    keys = check_keys(read_flags(flags))
    start = None if after is None else read_moment(after, keys.get("timezone", "UTC"), now=now)
    saved = now if start is None else start
    return Trial(timing=anchored(keys, now=saved), after=start, saved=saved)


def slots_of(session: Session, schedule: Schedule, count: int, after: Instant | None = None) -> list[Slot]:
    """From its cursor, which may be past, or else later than `after`. Skipped slots are left out."""
    if schedule.state in ("removed", "cancelled", "broken"):
        return []
    cursor, left = schedule.cursor, schedule.runs_left
    start = after if after is not None else cursor if cursor is not None else schedule.ask_after
    if start is None:
        return []
    view = View(session.db, session.db.now())
    try:
        ahead = course.course_of(view, schedule, start, start, count)
    except Unasked:
        view.answers = {topic: answer(session.ask, question) for topic, question in view.questions.items()}
        ahead = course.course_of(view, schedule, start, start, count)

    if after is not None and after < view.now - 1:
        return list(islice(search.slots(ahead.whole, after), count))  # whatever became of them
    if left is not None:
        used = 0 if after is None or cursor is None else search.count(ahead.line, cursor, after, left)
        count = min(count, left - used)
    first = [cursor] if after is None and cursor is not None else []
    return list(islice(chain(first, search.slots(ahead.line, start)), count))


def known_slots(session: Session, schedule: Schedule, count: int) -> list[Slot]:
    """The slots later than now, as far as they are known without running a provider."""
    now, cursor = session.db.now(), schedule.cursor
    if known_timeline(schedule) is None:
        return [cursor] if cursor is not None and cursor > now and not schedule.damage else []
    try:
        return slots_of(session, schedule, count, now if cursor is not None and cursor <= now else None)
    except (RecurError, TypeError, ValueError):
        return []  # it is broken, though no runner has found that out yet


def agenda(session: Session, count: int, after: Instant | None = None) -> list[UpcomingSlot]:
    """The next slots of all active schedules together. A failing provider's are left out."""
    now = session.db.now()
    active = [
        (schedule.cursor, schedule)
        for schedule in schedules.every(session.db)
        if schedule.state == "active" and schedule.cursor is not None
    ]
    if after is None:
        # No later cursor can be among the first `count`. Slots that are owed are not to come.
        active.sort(key=lambda pair: pair[0])
        active = active[: sum(cursor <= now for cursor, _ in active) + count]

    def coming(cursor: Slot, schedule: Schedule) -> list[UpcomingSlot]:
        try:
            slots = slots_of(session, schedule, count, now if after is None and cursor <= now else after)
        except (RecurError, TypeError, ValueError):
            return []
        return [UpcomingSlot(schedule=schedule.name, slot=slot, zone=schedule.zone) for slot in slots]

    streams = (coming(cursor, schedule) for cursor, schedule in active)
    return list(islice(merge(*streams, key=lambda entry: (entry.slot, entry.schedule)), count))


def known_timeline(schedule: Schedule) -> Timeline | None:
    """Today's timeline, unless it is unreadable or only a provider could give it."""
    if "provider" in schedule.timing or schedule.damage:
        return None
    try:
        return timeline_of(schedule.timing)
    except Exception:  # whatever a damaged row leads to
        return None


def owed_slots(db: Database, schedule: Schedule, through: Instant) -> Stretch | None:
    """From the cursor on. Where the timeline is not known, that is the cursor alone."""
    cursor = schedule.cursor
    if cursor is None or cursor > through:
        return None
    if known_timeline(schedule) is None:
        return Stretch(timeline(Timing(provider="", provided=(cursor,))), cursor, cursor)
    return course.course_from_cursor(View(db, through), schedule, through).owed(schedule)


def months_from(start: Instant, zone: str, count: int) -> list[date]:
    """The first day of each."""
    today = to_local(start, zone)
    months = (divmod(today.year * 12 + today.month - 1 + ahead, 12) for ahead in range(count))
    return [date(year, month + 1, 1) for year, month in months if year <= MAXYEAR]


def first_of_each_day(source: SlotSource, zone: str, after: Instant, last_month: date) -> dict[date, Slot]:
    """The rest of a day with many slots is jumped over."""
    firsts: dict[date, Slot] = {}
    while batch := source(_BATCH_SIZE, after):
        for slot in batch:
            day = to_local(slot, zone).date()
            if day.replace(day=1) > last_month:
                return firsts
            firsts.setdefault(day, slot)
        after = max(batch[-1], from_local(datetime.combine(day, time(23, 59, 59)), zone))
    return firsts
