"""A slot's identity, which no calendar changes.

It is the instant that the slot would have with no calendar. For `3rd workday` it is the same time on the 3rd
of that month, negated to tell it from an instant. A set of identities is a set of spans, which may cover
instants that are no slot.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from math import floor

from recur.model.cause import ByCommand
from recur.model.run import MissedSlots
from recur.model.schedule import Skip
from recur.model.timing import Instant, Shift, Slot, Span, Spans, Timing
from recur.structs import replace
from recur.timing import search
from recur.timing.cadence import Workdays, has_workdays, marks_before, parse_every
from recur.timing.calendar import LONGEST_SHIFT_DAYS, open_days
from recur.timing.days import Day, common, first_day, holding, merged, month_of, without
from recur.timing.timeline import grid_of, timeline
from recur.timing.wallclock import clock_of
from recur.units import DAY

LONGEST_MOVE_SECONDS = (LONGEST_SHIFT_DAYS + 1) * DAY
EVERYTHING: Spans = ((-(2**62), 2**62),)


def can_move(timing: Timing) -> bool:
    """Whether a slot may land elsewhere than at its identity."""
    return bool(timing.shift) or has_workdays(timing)


def placed_through(timing: Timing, instant: Instant) -> Spans:
    """The identities that a timing puts at or before an instant, with those that it has dropped by then."""
    last = floor(instant)
    spans = list(_shifted_through(timing, last).values()) if timing.shift else [(0, last)]
    if has_workdays(timing):
        spans += _workdays_through(timing, last)
    return merged(spans)


def placed_between(timing: Timing, first: Slot, last: Instant) -> Spans:
    return without(placed_through(timing, last), placed_through(timing, first - 1))


def identities_of(timing: Timing, slot: Slot) -> list[Slot]:
    """Those that land on a slot. A slot that the timing doesn't give is its own identity."""
    if not can_move(timing):
        return [slot]
    grid, identities = grid_of(timing), []
    for first, last in placed_between(timing, slot, slot):
        while first > 0 and (identity := grid.first(first)) is not None and identity <= last:
            identities.append(identity)
            first = identity + 1
    if has_workdays(timing):
        workdays = Workdays(timing, grid.clock).slots_in(month_of(grid.clock.day(slot)))
        identities += [each.mark for each in workdays if grid.clock.instant(each.wall) == slot]
    return [identity for identity in identities if not holding(timing.spent, identity)] or [slot]


def handled_by(timing: Timing, slot: Slot) -> Spans:
    """What is dealt with once every slot up to this one is.

    A date that has been moved counts up to its next slot, or whole. So it stays handled when `at` changes.
    """
    if not can_move(timing):
        return ((0, slot),)
    clock, spans = clock_of(timing.timezone), []
    by_source = _shifted_through(timing, slot) if timing.shift else {None: (0, slot)}
    for source, (first, last) in by_source.items():
        if source is None or source == clock.day(slot):
            spans.append((first, last))
        elif (own := grid_of(timing).first(first)) is not None and own <= last:
            midnight = clock.midnight(source + 1)
            spans.append((first, min(grid_of(timing).first(last + 1) or midnight, midnight) - 1))
    if has_workdays(timing):
        following = Workdays(replace(timing, spent=()), clock).grid.first(slot + 1)
        midnight = clock.midnight(clock.day(slot) + 1)
        spans += _workdays_through(timing, min(following or midnight, midnight) - 1)
    return merged(spans)


def skip_of(timing: Timing, slots: Sequence[Slot], following: Slot | None, *, by: str, at: Instant) -> Skip:
    """It covers the slots' local dates for a daily or longer timing, or else the time up to the next slot."""
    if _is_daily_or_longer(timing, slots, following):
        return Skip(slots=_dates_of(timing, slots, following), is_of_dates=True, by=by, at=at)
    span = placed_between(timing, slots[0], following - 1 if following else slots[-1])
    return Skip(slots=span, is_of_dates=False, by=by, at=at)


def skipped_by(skips: Iterable[Skip]) -> Spans:
    return merged(span for skip in skips for span in skip.slots)


def skip_behind(record: MissedSlots) -> Skip:
    """The skip that a record stands for."""
    assert isinstance(record.cause, ByCommand)
    slots = timeline(record.timing)
    skipped = [record.first, *takewhile(lambda slot: slot <= record.last, search.slots(slots, record.first))]
    return skip_of(record.timing, skipped, slots.after(record.last), by=record.cause.by, at=record.recorded)


def _is_daily_or_longer(timing: Timing, slots: Sequence[Slot], following: Slot | None) -> bool:
    """A cron, a rule or a provider is judged by these slots, and the one that follows them."""
    if timing.every:
        return parse_every(timing.every).unit is not None
    clock = clock_of(timing.timezone)
    days = [clock.day(slot) for slot in (*slots, following) if slot is not None]
    return len(set(days)) == len(days)


def _dates_of(timing: Timing, slots: Sequence[Slot], following: Slot | None) -> Spans:
    """The identities of these slots' local dates, short of the slot that follows them."""
    clock = clock_of(timing.timezone)
    days = [clock.day(slot) for slot in slots]
    end = min(following - 1, end_of_day(timing, slots[-1])) if following else end_of_day(timing, slots[-1])
    dates = merged((clock.midnight(day), min(clock.midnight(day + 1) - 1, end)) for day in days)
    return merged(span for first, last in dates for span in placed_between(timing, first, last))


def extent_of(timing: Timing, identity: Slot) -> Span:
    """Its whole date, if `at` gives one slot a day: a change of `at` does not make that another slot."""
    if not (timing.every and parse_every(timing.every).unit) or len(timing.at or ()) > 1:
        return identity, identity
    if identity < 0:
        midnight = identity + -identity % DAY
        return midnight - DAY + 1, midnight
    return start_of_day(timing, identity), end_of_day(timing, identity)


def start_of_day(timing: Timing, slot: Slot) -> Slot:
    clock = clock_of(timing.timezone)
    return clock.midnight(clock.day(slot))


def end_of_day(timing: Timing, slot: Slot) -> Slot:
    clock = clock_of(timing.timezone)
    return clock.midnight(clock.day(slot) + 1) - 1


def gone_by(timing: Timing, instant: Instant) -> Spans:
    """The identities that are past, less those that the timing has moved to a later time."""
    last = floor(instant)
    if not can_move(timing):
        return ((0, last),)
    past = merged([(0, last), marks_before(month_of(clock_of(timing.timezone).day(last)))])
    return common(past, placed_through(timing, last)) if timing.shift else past


def handled_until(handled: Spans) -> Slot:
    """The instant up to which every identity is among these."""
    span = holding(handled, 0)
    return span[1] if span else 0


def before_all_others(timing: Timing, handled: Spans) -> Slot:
    """An instant before wherever the timing puts an identity that is not among these."""
    after = handled_until(handled)
    if not can_move(timing):
        return after
    clock = clock_of(timing.timezone)
    day = clock.day(after + 1)
    if timing.shift is Shift.PREVIOUS and timing.exclude:
        after = clock.midnight(open_days(timing.exclude).shifted(day, -1) or day) - 1
    if has_workdays(timing):
        after = min(after, clock.midnight(first_day(month_of(day))) - 1)
    return after


def still_ahead(timing: Timing, identities: Spans, instant: Instant) -> Spans:
    """Those that the timing would place later than an instant, in as few spans as can be told."""
    ahead = identities and without(identities, placed_through(timing, instant))
    if not has_workdays(timing):
        ahead = tuple(span for span in ahead if span[1] > 0)
    if timing.provider or not ahead:
        return ahead
    grid = grid_of(timing)

    def holds_a_slot(first: Slot, last: Slot) -> bool:
        slot = first if first < 0 else grid.first(first)
        return (slot is not None and slot <= last) or first <= (timing.first_slot or 0) <= last

    return tuple(span for span in ahead if holds_a_slot(*span))


def reach_of_shift(timing: Timing, first: Instant, last: Instant) -> tuple[Instant, Instant]:
    """A span widened to the closed days beside it, whose slots `shift` moves into it."""
    if not (timing.exclude and timing.shift):
        return first, last
    clock, days = clock_of(timing.timezone), open_days(timing.exclude)
    if timing.shift is Shift.NEXT:
        day = clock.day(int(first))
        closed = days.closed_beside(day, -1)
        return (clock.midnight(day - closed) - 1 if closed or not days.is_open(day) else first), last
    day = clock.day(int(last))
    closed = days.closed_beside(day, 1)
    return first, clock.midnight(day + closed + 1) if closed else last


def _shifted_through(timing: Timing, instant: Slot) -> dict[Day | None, Span]:
    """By each date whose slots land on the instant's date. All the earlier ones are under None."""
    assert timing.exclude
    clock, days = clock_of(timing.timezone), open_days(timing.exclude)
    day, second = divmod(clock.wall(instant), DAY)
    if timing.shift is Shift.NEXT:
        sources = range(day - days.closed_beside(day, -1), day + 1)
    else:
        sources = range(day, day + days.closed_beside(day, 1) + 1)
    if not days.is_open(day):
        return {None: (0, clock.midnight(sources.start if timing.shift is Shift.NEXT else sources.stop) - 1)}
    spans: dict[Day | None, Span] = {None: (0, clock.midnight(sources.start) - 1)}
    for source in sources:
        last = instant if source == day else clock.instant(source * DAY + second + 1) - 1
        spans[source] = clock.midnight(source), last
    return spans


def _workdays_through(timing: Timing, instant: Slot) -> Iterator[Span]:
    clock = clock_of(timing.timezone)
    today, second = divmod(clock.wall(instant), DAY)
    yield marks_before(month_of(today))
    for slot in Workdays(timing, clock).slots_in(month_of(today)):
        day, time = divmod(slot.wall, DAY)
        if day <= today:
            midnight = slot.mark + time
            yield midnight - (second if day == today else DAY - 1), midnight
