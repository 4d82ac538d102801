"""The slots of `3rd workday` and `last workday`, whose dates move with the calendar."""

from collections.abc import Iterator
from typing import NamedTuple

from recur.model.declared import Calendar, Slot, Timing
from recur.timing.anchors import anchor_of
from recur.timing.cadence import in_cadence, pick, times_of
from recur.timing.cadence_syntax import HIGHEST_WORKDAY, LAST, parse_month_day
from recur.timing.calendars import open_days
from recur.timing.clock import Clock, Policy
from recur.timing.days import Day, Month, Wall, first_day, month_of
from recur.timing.grids import Times, WallGrid, listed_times
from recur.timing.ranges import Range, holding
from recur.units import DAY

_WEEKEND = Calendar(weekdays=(5, 6))


class WorkdaySlot(NamedTuple):
    """A slot, and the mark that stands for it in `Timing.spent` whatever its date.

    The mark of the nth workday is the same time on the nth day, negated to tell it from an instant.
    """

    wall: Wall
    mark: Slot


def has_workdays(timing: Timing) -> bool:
    return any(day.endswith("workday") for day in timing.days)


def marks_before(month: Month) -> Range:
    return 1 - first_day(month) * DAY, -1


class Workdays:
    def __init__(self, timing: Timing, clock: Clock) -> None:
        assert timing.every
        self._terms = [parse_month_day(day) for day in timing.days if day.endswith("workday")]
        self._open = open_days(timing.exclude or _WEEKEND)
        self._times = times_of(timing)
        self._spent = timing.spent
        days = in_cadence(timing.every, timing.months, anchor_of(timing).day, self._day_numbers)
        self.grid = WallGrid(clock, Policy.GAP_END, days, self._times_on)

    def slots_in(self, month: Month) -> Iterator[WorkdaySlot]:
        first = first_day(month)
        workdays = [day for day in range(first, first_day(month + 1)) if self._open.is_open(day)]
        for term in self._terms:
            nominal = first + (HIGHEST_WORKDAY if term.nth == LAST else term.nth - 1)
            for day in pick(term, workdays):
                for time in self._times:
                    yield WorkdaySlot(day * DAY + time, -(nominal * DAY + time))

    def _unspent(self, day: Day) -> set[Wall]:
        return {wall for wall, mark in self.slots_in(month_of(day)) if not holding(self._spent, mark)}

    def _day_numbers(self, first: Day, length: int) -> list[int]:
        return sorted({wall // DAY - first + 1 for wall in self._unspent(first)})

    def _times_on(self, day: Day) -> Times:
        return listed_times(sorted(wall % DAY for wall in self._unspent(day) if wall // DAY == day))
