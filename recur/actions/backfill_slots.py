"""Which slots a backfill would run, and whether their work may have been done already."""

from collections.abc import Container, Iterator
from enum import Enum, auto
from heapq import merge
from itertools import groupby, islice
from math import floor
from operator import attrgetter

from msgspec import Struct

from recur.actions.common import load_schedule
from recur.engine import cursor
from recur.errors import ErrorCode, Refused
from recur.model.run import MissedSlots, MissReason, Run
from recur.model.schedule import Schedule
from recur.model.timing import Slot, Span, Timing
from recur.rules.repairs import reach
from recur.rules.slots import SlotRange, slot_range
from recur.store import claims, dependents, missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import identity, search
from recur.wording import exact_time

MOST_SLOTS = 100_000


class Doubt(Enum):
    """Why a slot's work may have been done already, or was meant never to be."""

    PRUNED = auto()
    TIMING = auto()
    SERIES = auto()
    CANCELLED = auto()
    RESTORED = auto()


class Candidate(Struct, frozen=True):
    slot: Slot
    since: Slot | None
    series: int  # that its run belongs to
    timing: Timing  # that gives it
    doubt: Doubt | None
    stood_for_by: int | None = None
    leader: Run | None = None  # of a follower's slot


def without_runs(
    work: UnitOfWork,
    schedule: Schedule,
    first: Slot,
    last: Slot,
    *,
    force: bool,
    planned: Container[Slot] | None,
) -> tuple[list[Candidate], list[tuple[MissedSlots, SlotRange]]]:
    """The slots that have no run, oldest first; and each record that holds some, with that part of it.

    `planned` has those of one batch, as they were chosen with the whole time in view.
    """
    db = work.db
    last = min(last, reach(schedule, schedule.series.number, work.now))
    records = [
        _listed(work, schedule, each) for each in missed_slots.touching(db, schedule.name, None, first, last)
    ]
    taken_from = []
    for record in records:
        end = min(last, reach(schedule, record.series, work.now))
        # The last slot that is known of an open-ended record stays, so that the rest keeps a record.
        reached = SlotRange.of(record).through(
            min(end, record.last_known - 1) if record.is_open_ended else end
        )
        if part := reached and reached.after(first - 1):
            taken_from.append((record, part))
    streams = [_recorded(work, schedule, record, part) for record, part in taken_from]
    known = [(record.first, record.last) for record in records]
    known += [] if force or planned else _between_records(work, schedule, known, first, last)
    unrecorded = _unrecorded(work, schedule, known, first, last)
    streams.append(each for each in unrecorded if planned is None or each.slot in planned)

    ran = {
        slot
        for series in range(1, schedule.series.number + 1)
        for slot in (
            *runs.slots_between(db, schedule.name, series, first, last),
            *claims.between(db, schedule.name, series, first, last),
        )
    }
    by_slot = groupby(merge(*streams, key=attrgetter("slot")), attrgetter("slot"))  # two series may share one
    without_run = (next(alike) for slot, alike in by_slot if slot not in ran)
    slots = list(islice((each for each in without_run if unclaimed(work, schedule, each)), MOST_SLOTS + 1))
    if len(slots) > MOST_SLOTS:
        raise too_many(schedule, slots[-1].slot)
    return slots, taken_from


def unclaimed(work: UnitOfWork, schedule: Schedule, candidate: Candidate) -> list[Slot]:
    identities = identity.identities_of(candidate.timing, candidate.slot)
    if identities == [candidate.slot]:
        return identities  # `without_runs` has checked these together
    holders = claims.holders(work.db, schedule.name, candidate.series, identities)
    return [each for each in identities if each not in holders]


def unfollowed(work: UnitOfWork, schedule: Schedule, first: Slot, last: Slot) -> list[Candidate]:
    """A follower's slots are those of its leader's runs."""
    leader, pruned = load_schedule(work, schedule.timing.after[0]), schedule.cursor.pruned_through or 0
    ran = {run.slot for run in dependents.in_window(work.db, schedule, first - 1, last)}
    leading = {run.slot: run for run in dependents.in_window(work.db, leader, first - 1, last)}
    return [
        Candidate(
            slot,
            run.since,
            schedule.series.number,
            schedule.timing,
            Doubt.PRUNED if slot <= pruned else None,
            leader=run,
        )
        for slot, run in sorted(leading.items())
        if slot not in ran and not run.is_overlap_skip
    ]


def _listed(work: UnitOfWork, schedule: Schedule, record: MissedSlots) -> MissedSlots:
    """With the slots that its provider had no time to list when it was made."""
    if not record.is_open_ended or record.timing.provider != schedule.timing.provider:
        return record
    known, unfiltered = record.timing.provided, replace(schedule.cursor, accounted_through=None)
    asked = replace(schedule, timing=replace(schedule.timing, spent=()), cursor=unfiltered)
    remaining = cursor.slots_after(work, asked, known[-1], record.last)
    more = slot_range(remaining.timeline, remaining.timeline.after(known[-1]), remaining.through)
    provided = (*known, *(more.slots() if more else ()))
    last = record.last if remaining.is_partial else provided[-1]
    timing = replace(record.timing, provided=provided)
    return replace(record, timing=timing, last=last, size=len(provided), exact=not remaining.is_partial)


def too_many(schedule: Schedule, fitting_end: Slot) -> Refused:
    end = exact_time(fitting_end, schedule.zone)
    return Refused(
        f"that time holds more than {MOST_SLOTS:,} slots to run, which is the limit for one backfill",
        f"do it in parts: `to: {end}` fits, and the next part is `from: {end}`",
        code=ErrorCode.OVER_LIMIT,
    )


def _recorded(
    work: UnitOfWork, schedule: Schedule, record: MissedSlots, part: SlotRange
) -> Iterator[Candidate]:
    doubt = Doubt.CANCELLED if record.series in schedule.series.cancellations else None
    series = schedule.series.number if doubt else record.series
    doubt = doubt or (Doubt.RESTORED if record.reason is MissReason.UNKNOWN else None)
    since = slot_before(work, schedule, record, part.first)
    for slot in part.slots():
        yield Candidate(slot, since, series, record.timing, doubt, record.run)
        since = slot


def slot_before(work: UnitOfWork, schedule: Schedule, record: MissedSlots, slot: Slot) -> Slot | None:
    """The one before a slot of a record. Records come first, since the timing may have changed just there."""
    whole = SlotRange.of(record)
    if earlier := whole.through(slot - 1):
        return earlier.last
    run = runs.at_or_before(work.db, schedule.name, record.series, slot - 1)
    missed = missed_slots.ended_before(work.db, schedule.name, slot)
    known = [run.slot] if run else []
    known += [missed.last] if missed and missed.series == record.series else []
    # Further back than this, the latest record need not be the latest slot.
    complete_from = max(floor(schedule.created), schedule.cursor.pruned_through or 0)
    return max(known) if known and max(known) >= complete_from else search.previous(whole.timeline, slot)


def _between_records(
    work: UnitOfWork, schedule: Schedule, known: list[Span], first: Slot, last: Slot
) -> list[Span]:
    """The doubtful times between slots that are known not to have run.

    Nobody who names those slots means these times too, so a gap's command never needs `force`.
    """
    ends = runs.backfilled_ends(work.db, schedule.name, schedule.series.number, first, last)
    ends += [end for span in known for end in span]
    if not ends:
        return []
    start, end, pruned = min(ends), max(ends), schedule.cursor.pruned_through
    spans = [(max(start, floor(schedule.created) + 1), end)]
    spans += [] if pruned is None else [(start, min(end, pruned))]
    return [span for span in spans if span[0] <= span[1]]


def _unrecorded(
    work: UnitOfWork, schedule: Schedule, known: list[Span], first: Slot, last: Slot
) -> Iterator[Candidate]:
    """Today's timing gives the slots of the times of which there is no complete record."""
    last = min(last, max(floor(schedule.cursor.timing_since), schedule.cursor.pruned_through or 0))
    holes = list(_outside(known, first, last))
    if not holes:
        return
    # `first_slot` rules out all slots before it, and `accounted_through` would load every later record.
    regular = replace(
        schedule,
        timing=replace(schedule.timing, first_slot=None),
        cursor=replace(schedule.cursor, accounted_through=None),
    )
    remaining = cursor.slots_after(work, regular, holes[0][0] - 1, holes[-1][1])
    provided, timeline = remaining.timing.provided, remaining.timeline
    if remaining.is_partial:
        raise too_many(schedule, provided[-1] + 1)
    for start, end in holes:
        if slots := slot_range(timeline, timeline.after(start - 1), end):
            since = search.previous(timeline, slots.first)
            for slot in slots.slots():
                yield Candidate(slot, since, schedule.series.number, remaining.timing, _doubt(schedule, slot))
                since = slot


def _outside(spans: list[Span], first: Slot, last: Slot) -> Iterator[Span]:
    for start, end in sorted(spans):
        if first <= min(start - 1, last):
            yield first, min(start - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last


def _doubt(schedule: Schedule, slot: Slot) -> Doubt | None:
    pruned = schedule.cursor.pruned_through
    if pruned is not None and slot <= pruned:
        return Doubt.PRUNED
    if slot <= schedule.created:
        return None
    return Doubt.SERIES if slot <= schedule.series.started_at else Doubt.TIMING
