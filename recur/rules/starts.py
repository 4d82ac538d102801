"""When the runs to come will start, given jitter, pauses and the misfire policy. Every view asks here."""

from collections.abc import Callable, Iterator
from itertools import islice

from msgspec import Struct

from recur.errors import Invalid
from recur.model.job import Job, Misfire
from recur.model.schedule import AnySchedule, Pause, Schedule
from recur.model.timing import Instant, Slot
from recur.rules import misfire
from recur.rules.holds import pause_at
from recur.rules.slots import Count, SlotRange, slot_range
from recur.structs import replace
from recur.timing.timeline import Timeline, timeline

_MOST_PAUSES = 400  # to look past for a run: over a year of nightly blackouts


class ExpectedStart(Struct, frozen=True, kw_only=True):
    slot: Slot
    at: Instant | None  # None if it waits for a `resume`, or an edit; past if it only waits for a runner
    pause: Pause | None = None  # the first that delays it


class Firing(Struct, frozen=True, kw_only=True):
    """A slot that comes due by itself, or all those that the misfire policy meets at the end of a pause."""

    start: ExpectedStart  # of the first
    slots: Count = Count(1)
    runs: int = 1
    halts: bool = False


def start_of(
    schedule: AnySchedule, slot: Slot, *, now: Instant, ready: Instant | None = None
) -> ExpectedStart:
    """After its jitter, or for a follower once it is `ready`; and then after any pauses."""
    at: Instant | None = schedule.due_time(slot) if ready is None else ready
    first = None
    while at is not None and (pause := pause_at(schedule, max(at, now))):
        at, first = pause.until, first or pause
    return ExpectedStart(slot=slot, at=at, pause=first)


def firings(
    schedule: Schedule, job: Job, slots: Timeline, slot: Slot | None, *, now: Instant
) -> Iterator[Firing]:
    """From `slot` on, up to a halt or a pause with no end. `max_runs` is left to the caller."""
    while slot is not None:
        start = start_of(schedule, slot, now=now)
        if start.at is None:
            yield Firing(start=start, runs=0)
            return
        if start.pause is None:
            yield Firing(start=start)
            slot = slots.after(slot)
            continue
        due = slot_range(slots, slot, start.at - schedule.cursor.jitter_offset) or SlotRange(
            slots, slot, slot
        )
        decision = misfire.decide(due, schedule, job, now=start.at)
        runs = int(decision.run is not None)
        if decision.run is not None and job.misfire is Misfire.ALL:
            runs = replace(due, first=decision.run).count().size
        yield Firing(start=start, slots=due.count(), runs=runs, halts=decision.halt)
        slot = None if decision.halt else slots.after(due.last)


def next_start(schedule: AnySchedule, job_of: Callable[[Schedule], Job], *, now: Instant) -> Instant | None:
    """Of its next run. Only a pause makes its job matter: under `misfire: skip`, those slots get no run."""
    if (slot := schedule.next_run) is None:
        return None
    start = start_of(schedule, slot, now=now)
    if not (start.pause and isinstance(schedule, Schedule)) or schedule.timing.provider:
        return start.at
    job = job_of(schedule)
    try:
        coming = islice(firings(schedule, job, timeline(schedule.timing), slot, now=now), _MOST_PAUSES)
    except Invalid:
        return None  # it is broken, though no runner has found that out yet
    return next((firing.start.at for firing in coming if firing.runs), None)
