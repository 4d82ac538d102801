"""Edits of a calendar or `shift`, carried over so that no slot is doubled or lost.

A slot is known by the instant it would have with no calendar. The old calendar and the cursor say which
slots are handled; the new calendar would place some of those ahead again, and they become `spent`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import ceil

from recur.model.timing import Instant, Shift, Slot, Timing
from recur.timing.cadence import Workdays, has_workdays, marks_before
from recur.timing.calendar import open_days
from recur.timing.days import Span, Spans, merged, month_of, without
from recur.timing.timeline import SlotTimeline, grid_of
from recur.timing.wallclock import clock_of
from recur.units import DAY

_MOST_SKIPPED_DAYS = 1000
_MEETINGS_CHECKED_SINGLY = 100
_LONGEST_HOLIDAY_DAYS = 14


def carry_over(old: Timing, new: Timing, cursor: Slot | None, *, now: Instant) -> tuple[Spans, Slot | None]:
    """What `new.spent` must be, and the new cursor, which is in the past if a slot moved there unrun."""
    present = ceil(now)
    if not (old.shift or new.shift or has_workdays(old)):
        owed_from = present if cursor is None else min(present, cursor)
        return old.spent, SlotTimeline(replace(new, spent=old.spent)).after(owed_from - 1)

    before = SlotTimeline(old)
    if cursor is None:
        cursor = before.end if old.until and before.after(now) is None else present
    elif old.exclude and new.exclude and old.exclude.holidays_version != new.exclude.holidays_version:
        cursor = _under_new_holidays(old, cursor)
    began = max(before.begin, min(old.anchor, present, cursor))
    handled = merged([*old.spent, *_handled(old, cursor, present, began)])
    clock = clock_of(new.timezone)

    instant = min(began, cursor)
    for meetings in count():
        new_cursor = SlotTimeline(replace(new, spent=handled)).after(instant - 1)
        if new_cursor is None or new_cursor >= cursor or before.after(new_cursor - 1) != new_cursor:
            break
        # It moved onto a slot that is already handled, and slots that meet are one.
        instant = new_cursor + 1
        if meetings > _MEETINGS_CHECKED_SINGLY:
            instant = max(instant, min(cursor, clock.midnight(clock.day(new_cursor) + 1)))
        handled = merged([*handled, *_placed_before(new, instant, since=new_cursor)])

    behind = present if new_cursor is None else min(present, new_cursor)
    return _holding_slots(new, without(handled, _handled(new, behind, present, began))), new_cursor


def _handled(timing: Timing, cursor: Slot, now: Slot, began: Slot) -> Spans:
    """The slots that a cursor leaves behind, whether they ran or were passed over."""
    past = min(now, cursor)
    handled = _placed_before(timing, cursor, since=past)
    # One that was moved to before the schedule began never ran, and is owed while its own time is ahead.
    clock = clock_of(timing.timezone)
    in_the_past = merged([(0, past - 1), marks_before(month_of(clock.day(past)))])
    return without(handled, without(_placed_before(timing, began, since=min(began, past)), in_the_past))


def _placed_before(timing: Timing, instant: Slot, *, since: Slot) -> Spans:
    """The slots that a timing puts before an instant, with those that it drops before `since`."""
    shifts = timing.shift and timing.exclude
    spans = list(_shifted_before(timing, instant) if shifts else _kept_before(timing, instant, since))
    if has_workdays(timing):
        clock = clock_of(timing.timezone)
        workdays, first = Workdays(timing, clock), month_of(clock.day(since))
        spans.append(marks_before(first))
        for month in range(first, month_of(clock.day(instant)) + 1):
            spans += [
                (slot.mark, slot.mark)
                for slot in workdays.slots_in(month)
                if clock.instant(slot.wall) < instant
            ]
    return merged(spans)


def _kept_before(timing: Timing, instant: Slot, since: Slot) -> Iterator[Span]:
    yield 0, since - 1
    grid = grid_of(timing)
    kept = grid.only_on(open_days(timing.exclude).first) if timing.exclude else grid
    for _ in range(_MOST_SKIPPED_DAYS):
        slot = kept.first(since)
        if slot is None or slot >= instant:
            return
        since = max(slot + 1, grid.clock.midnight(grid.clock.day(slot) + 1))
        yield slot, min(since, instant) - 1


def _shifted_before(timing: Timing, instant: Slot) -> Iterator[Span]:
    assert timing.exclude
    clock, days = clock_of(timing.timezone), open_days(timing.exclude)
    # Read a second earlier, so that a time skipped just before the instant is not taken for an earlier one.
    day, last_second = divmod(clock.wall(instant - 1), DAY)
    if timing.shift is Shift.NEXT:
        sources = range(day - days.closed_beside(day, -1), day + 1)
    else:
        sources = range(day, day + days.closed_beside(day, 1) + 1)
    if not days.is_open(day):
        yield 0, clock.midnight(sources.start if timing.shift is Shift.NEXT else sources.stop) - 1
        return
    yield 0, clock.midnight(sources.start) - 1
    for source in sources:
        end = instant if source == day else clock.instant(source * DAY + last_second + 1)
        yield clock.midnight(source), end - 1


def _holding_slots(timing: Timing, spans: Spans) -> Spans:
    """The spans that have a slot in them, each from its first."""
    grid = grid_of(timing)
    firsts = ((first if first < 0 else grid.first(first), last) for first, last in spans)
    return merged((first, last) for first, last in firsts if first is not None)


def _under_new_holidays(old: Timing, cursor: Slot) -> Slot:
    """The cursor, moved back if today's holiday data puts the slot that it stood for earlier.

    The data that placed the cursor is gone, so the slot is taken to be the nearest at that time of day.
    """
    assert old.exclude
    slots, grid, clock = SlotTimeline(old), grid_of(old), clock_of(old.timezone)
    became_holiday = not open_days(old.exclude).is_open(clock.day(cursor))
    for distance in sorted(
        range(-_LONGEST_HOLIDAY_DAYS, _LONGEST_HOLIDAY_DAYS + 1), key=lambda days: (abs(days), -days)
    ):
        slot = clock.instant(clock.wall(cursor) + distance * DAY) if distance else cursor
        if slots.after(slot - 1) == slot:
            was_there_before = became_holiday and grid.first(slot) == slot
            return cursor if was_there_before else min(cursor, slot)
    return cursor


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
