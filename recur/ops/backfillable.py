"""Which slots a backfill would run."""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby, islice
from math import floor
from typing import Literal, NamedTuple

from recur.errors import Refused
from recur.model.declared import Slot
from recur.model.recorded import Range, Schedule
from recur.ops.engine import course
from recur.ops.shared.change import Change
from recur.ops.shared.wording import with_offset
from recur.rules import repairs
from recur.rules.stretch import Stretch, stretch, stretch_of
from recur.store import accounts, ranges, runs
from recur.timing import search

MOST_SLOTS = 100_000

Span = tuple[Slot, Slot]
"""A time, by its first and last second."""

Doubt = Literal["pruned", "timing", "series", "cancelled"]
"""Why a slot's work may have been done already, or was meant never to be."""


class Candidate(NamedTuple):
    slot: Slot
    since: Slot | None
    series: int  # that its run belongs to
    doubt: Doubt | None
    stood_for_by: int | None = None


class Selection(NamedTuple):
    slots: list[Candidate]  # oldest first
    cut: list[tuple[Range, Stretch]]  # each range, with the part that it gives up


def select(change: Change, schedule: Schedule, first: Slot, last: Slot, *, force: bool) -> Selection:
    """The slots from `first` to `last` that have no run. Refuses more than MOST_SLOTS."""
    db = change.db
    last = min(last, repairs.reach(schedule, schedule.series, change.now))
    touching = ranges.touching(db, schedule.name, None, first, last)
    cut = []
    for recorded in touching:
        reached = stretch_of(recorded).through(
            min(last, repairs.reach(schedule, recorded.series, change.now))
        )
        if part := reached and reached.after(first - 1):
            cut.append((recorded, part))
    streams = [_recorded(change, schedule, recorded, part) for recorded, part in cut]
    known = [(recorded.first, recorded.last) for recorded in touching]
    known += [] if force else _bracketed(change, schedule, known, first, last)
    streams.append(_unrecorded(change, schedule, known, first, last))

    taken = {
        slot
        for series in range(1, schedule.series + 1)
        for slot in runs.slots_between(db, schedule.name, series, first, last)
    }
    in_order = groupby(merge(*streams, key=_slot_of), _slot_of)  # two series may share an instant
    slots = list(islice((next(alike) for slot, alike in in_order if slot not in taken), MOST_SLOTS + 1))
    if len(slots) > MOST_SLOTS:
        raise _too_many(schedule, slots[-1].slot)
    return Selection(slots, cut)


def _slot_of(candidate: Candidate) -> Slot:
    return candidate.slot


def _too_many(schedule: Schedule, fitting_end: Slot) -> Refused:
    end = with_offset(fitting_end, schedule.zone)
    return Refused(
        f"that time holds more than {MOST_SLOTS:,} slots to run, which is the limit for one backfill",
        f"do it in parts: --to {end} fits, and the next part is --from {end}",
    )


def _recorded(change: Change, schedule: Schedule, recorded: Range, part: Stretch) -> Iterator[Candidate]:
    doubt: Doubt | None = "cancelled" if schedule.is_cancelled(recorded.series) else None
    series = schedule.series if doubt else recorded.series
    since = slot_before(change, schedule, recorded, part.first)
    for slot in part.slots():
        yield Candidate(slot, since, series, doubt, recorded.run)
        since = slot


def slot_before(change: Change, schedule: Schedule, recorded: Range, slot: Slot) -> Slot | None:
    """The one before a slot of a range. Records come first, since the timing may have changed just there."""
    whole = stretch_of(recorded)
    if earlier := whole.through(slot - 1):
        return earlier.last
    run = accounts.run_at_or_before(change.db, schedule.name, recorded.series, slot - 1)
    passed = accounts.range_ended_before(change.db, schedule.name, slot)
    known = [run.slot] if run else []
    known += [passed.last] if passed and passed.series == recorded.series else []
    # Further back than this, the latest record need not be the latest slot.
    unbroken_from = max(floor(schedule.created), schedule.pruned or 0)
    return max(known) if known and max(known) >= unbroken_from else search.previous(whole.line, slot)


def _bracketed(change: Change, schedule: Schedule, passed: list[Span], first: Slot, last: Slot) -> list[Span]:
    """The doubtful times between slots that are known to have been left out.

    Nobody who names those slots means these times too, so a gap's command never needs --force.
    """
    ends = accounts.backfilled_ends(change.db, schedule.name, schedule.series, first, last)
    ends += [end for span in passed for end in span]
    if not ends:
        return []
    start, end = min(ends), max(ends)
    spans = [(max(start, floor(schedule.created) + 1), end)]
    spans += [] if schedule.pruned is None else [(start, min(end, schedule.pruned))]
    return [span for span in spans if span[0] <= span[1]]


def _unrecorded(
    change: Change, schedule: Schedule, known: list[Span], first: Slot, last: Slot
) -> Iterator[Candidate]:
    """Today's timing gives the slots of the times of which there is no complete record."""
    last = min(last, max(floor(schedule.timing_since), schedule.pruned or 0))
    holes = list(_outside(known, first, last))
    if not holes:
        return
    # A first run rules out all slots before it. The horizon would bring in every later record.
    regular = {key: value for key, value in schedule.timing.items() if key != "first_slot"}
    start, end = holes[0][0], holes[-1][1]
    ahead = course.course_of(
        change, schedule._replace(timing=regular, accounted_through=None), start - 1, end
    )
    provided = ahead.timing.get("provided", ())
    if len(provided) >= MOST_SLOTS and provided[-1] < end:
        raise _too_many(schedule, provided[-1] + 1)
    for start, end in holes:
        if slots := stretch(ahead.line, ahead.line.after(start - 1), end):
            since = search.previous(ahead.line, slots.first)
            for slot in slots.slots():
                yield Candidate(slot, since, schedule.series, _doubt(schedule, slot))
                since = slot


def _outside(spans: list[Span], first: Slot, last: Slot) -> Iterator[Span]:
    for start, end in sorted(spans):
        if first <= min(start - 1, last):
            yield first, min(start - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last


def _doubt(schedule: Schedule, slot: Slot) -> Doubt | None:
    if schedule.pruned is not None and slot <= schedule.pruned:
        return "pruned"
    if slot <= schedule.created:
        return None
    return "series" if slot <= schedule.began else "timing"
