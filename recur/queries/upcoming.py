"""The slots to come: of a schedule, of all together, or of a timing that no schedule has."""

from collections.abc import Callable, Mapping
from datetime import MAXYEAR, date, datetime, time
from heapq import merge
from itertools import chain, islice

from msgspec import Struct

from recur.engine import cursor
from recur.engine.cursor import ProviderNotAsked, RemainingSlots
from recur.errors import Invalid, ProviderFailed, Unreadable
from recur.model.schedule import AnySchedule, BrokenSchedule, Schedule
from recur.model.timing import Instant, Slot, Timing
from recur.queries import find
from recur.queries.selector import EVERY_SCHEDULE, Selector, owner_named, read_time, select
from recur.rules.slots import SlotRange
from recur.rules.starts import ExpectedStart, start_of
from recur.session import Session, ask_providers
from recur.store import schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.timing import search
from recur.timing.moments import read_moment
from recur.timing.timeline import Timeline, anchored, timeline
from recur.timing.wallclock import from_local, to_local

SlotSource = Callable[[int, Instant | None], list[Slot]]
"""Gives up to so many slots later than an instant; or, for None, from the next run on."""

MOST_SLOTS = 100_000
_BATCH_SIZE = 32


class UpcomingSlot(Struct, frozen=True, kw_only=True):
    schedule: str | None
    start: ExpectedStart
    zone: str

    @classmethod
    def of(cls, schedule: AnySchedule, slot: Slot, now: Instant) -> "UpcomingSlot":
        is_past = slot <= now and (schedule.next_run is None or slot < schedule.next_run)
        start = ExpectedStart(slot=slot, at=slot) if is_past else start_of(schedule, slot, now=now)
        return cls(schedule=schedule.name, start=start, zone=schedule.zone)

    @property
    def slot(self) -> Slot:
        return self.start.slot


class Trial(Struct, frozen=True, kw_only=True):
    """A timing as if it were saved at `after`, so that its slots don't depend on the day of asking."""

    timing: Timing
    after: Instant | None
    saved: Instant

    def slots(self, count: int, after: Instant | None) -> list[Slot]:
        line = timeline(self.timing)
        first = self.timing.first_slot
        begins = self.saved if first is None else min(self.saved, first - 1)
        start = begins if after is None or after <= self.saved else after
        if most := self.timing.max_runs:
            count = min(count, most - search.count(line, int(begins // 1) + 1, start, most))
        return list(islice(search.slots(line, start), count))


def trial(flags: Mapping[str, str | list[str]], after: str | None, *, now: Instant) -> Trial:
    from recur.config.flags import read_flags
    from recur.timing.checks import check

    timing = check(read_flags(flags).laid_over(Timing()))
    start = None if after is None else read_moment(after, timing.timezone, now=now)
    saved = now if start is None else start
    return Trial(timing=anchored(timing, now=saved), after=start, saved=saved)


def slots_of(session: Session, schedule: AnySchedule, count: int, after: Instant | None = None) -> list[Slot]:
    """From its cursor, which may be past, or else later than `after`. Skipped slots are left out."""
    if isinstance(schedule, BrokenSchedule) or not schedule.is_live:
        return []
    if schedule.root:
        return slots_of(session, find.schedule(session.db, schedule.root), count, after)
    next_run, left = schedule.next_run, schedule.runs_left
    start = after if after is not None else next_run if next_run is not None else schedule.ask_after
    if start is None:
        return []
    snapshot = Snapshot(session.db, session.db.now())
    ahead = slots_asking(snapshot, schedule, start, start, count)

    if after is not None and after < snapshot.now - 1:
        return list(islice(search.slots(ahead.whole, after), count))  # whatever became of them
    if left is not None:
        used = 0 if after is None or next_run is None else search.count(ahead.timeline, next_run, after, left)
        count = min(count, left - used)
    first = [next_run] if after is None and next_run is not None else []
    return list(islice(chain(first, search.slots(ahead.timeline, start)), count))


def slots_asking(
    snapshot: Snapshot, schedule: Schedule, after: Instant, through: Instant, at_least: int = 1
) -> RemainingSlots:
    """It asks a provider, so it must not be called in a transaction."""
    try:
        return cursor.slots_after(snapshot, schedule, after, through, at_least)
    except ProviderNotAsked:
        requests, snapshot.provider_requests = snapshot.provider_requests, {}
        snapshot.provider_results = ask_providers(requests)
        return cursor.slots_after(snapshot, schedule, after, through, at_least)


def known_slots(session: Session, schedule: AnySchedule, count: int) -> list[Slot]:
    """The slots later than now, as far as they are known without running a provider."""
    if schedule.root and schedule.is_live:
        schedule = find.schedule(session.db, schedule.root)
    now, next_run = session.db.now(), schedule.next_run
    if known_timeline(schedule) is None:
        return (
            [next_run] if next_run is not None and next_run > now and isinstance(schedule, Schedule) else []
        )
    return slots_of(session, schedule, count, now if next_run is not None and next_run <= now else None)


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
        return agenda(session, count, start, selector)
    schedule, now = find.schedule(db, name), db.now()
    return [UpcomingSlot.of(schedule, slot, now) for slot in slots_of(session, schedule, count, start)]


def agenda(
    session: Session, count: int, after: Instant | None = None, selector: Selector = EVERY_SCHEDULE
) -> list[UpcomingSlot]:
    """The next slots of the active schedules together. A failing provider's are left out."""
    now = session.db.now()
    selected = select(session.db, selector)
    named = schedules.named(session.db, (schedule.root for schedule in selected if schedule.root))
    roots = {root.name: root for root in named}
    active = [
        (root.next_run, schedule)
        for schedule in selected
        if (root := roots.get(schedule.root or "", schedule)).next_run is not None
        and root.state.is_on_schedule
        and schedule.state.is_on_schedule
    ]
    if after is None:
        # No later cursor can be among the first `count`. Slots that are owed are not to come.
        active.sort(key=lambda pair: pair[0])
        active = active[: sum(next_run <= now for next_run, _ in active) + count]

    def coming(next_run: Slot, schedule: AnySchedule) -> list[UpcomingSlot]:
        try:
            slots = slots_of(session, schedule, count, now if after is None and next_run <= now else after)
        except (Invalid, Unreadable, ProviderFailed):
            return []
        return [UpcomingSlot.of(schedule, slot, now) for slot in slots]

    streams = (coming(next_run, schedule) for next_run, schedule in active)
    return list(islice(merge(*streams, key=lambda entry: (entry.slot, entry.schedule)), count))


def known_timeline(schedule: AnySchedule) -> Timeline | None:
    """Today's timeline, unless it is unreadable or only a provider could give it."""
    if isinstance(schedule, BrokenSchedule) or schedule.timing.provider:
        return None
    try:
        return timeline(schedule.timing)
    except Invalid:
        return None  # it is broken, though no runner has found that out yet


class _NoSlots:
    def after(self, instant: Instant) -> None:
        return None


def owed_slots(db: Database, schedule: AnySchedule, through: Instant) -> SlotRange | None:
    """From the cursor on. Where the timeline is not known, that is the cursor alone."""
    next_run = schedule.next_run
    if next_run is None or next_run > through:
        return None
    if isinstance(schedule, BrokenSchedule) or known_timeline(schedule) is None:
        return SlotRange(_NoSlots(), next_run, next_run)
    return cursor.slots_ahead(Snapshot(db, through), schedule, through).owed(schedule)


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
