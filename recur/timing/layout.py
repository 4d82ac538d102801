"""From a Timing to its slots: the grid of its kind, then its calendar, then its bounds."""

from math import floor

from recur.model.declared import REBOOT, Instant, Slot, Timing
from recur.timing.anchors import anchor_of, end_of, start_of
from recur.timing.cadence import cadence_grid
from recur.timing.calendars import open_days
from recur.timing.clock import Clock, clock_of
from recur.timing.cron import cron_grid
from recur.timing.grids import Either, Grid, ListedGrid, Slots
from recur.timing.rrule import rule_grid
from recur.timing.rrule_syntax import parse_rule
from recur.timing.shifting import DIRECTIONS, Shifted, Unspent
from recur.timing.workdays import Workdays, has_workdays


def grid_of(timing: Timing) -> Grid:
    """The slots as they would be with no calendar and no bounds. Workdays are not among them."""
    clock = clock_of(timing.timezone)
    if timing.cron and timing.cron != REBOOT:
        return cron_grid(timing.cron, clock)
    if timing.rrule:
        return rule_grid(parse_rule(timing.rrule), anchor_of(timing), clock)
    if timing.every:
        return cadence_grid(timing.every, timing, clock)
    return ListedGrid(clock, timing.provided)


def _under_calendar(timing: Timing, clock: Clock) -> Slots:
    grid = grid_of(timing)
    days = open_days(timing.exclude) if timing.exclude else None
    slots: Slots = grid.only_on(days.first) if days else grid
    if timing.spent:
        slots = Unspent(slots, timing.spent)
    if days and timing.shift:
        slots = Shifted(grid, slots, days, DIRECTIONS[timing.shift], timing.spent)
    if timing.days and has_workdays(timing):
        slots = Either(slots, Workdays(timing, clock).grid)
    return slots


class Layout:
    """All of a timing's slots."""

    def __init__(self, timing: Timing) -> None:
        clock = clock_of(timing.timezone)
        self._slots = _under_calendar(timing, clock)
        self._first_slot = None if timing.cron == REBOOT else timing.first_slot
        self.begin = start_of(timing.start, clock)  # of the regular slots
        if self._first_slot is not None:
            self.begin = max(self.begin, self._first_slot + 1)
        self.end = end_of(timing.until, clock)
        self._last_asked: tuple[Instant | None, Slot | None] = None, None

    def after(self, instant: Instant) -> Slot | None:
        asked, slot = self._last_asked
        if instant != asked:
            slot = self._after(instant)
            self._last_asked = instant, slot
        return slot

    def _after(self, instant: Instant) -> Slot | None:
        if instant >= self.end:
            return None
        slot = self._first_slot
        if slot is None or slot <= instant:
            slot = self._slots.first(self.begin if instant < self.begin else floor(instant) + 1)
        return slot if slot is not None and slot < self.end else None

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        if slot == self._first_slot:
            return 1, slot
        return self._slots.tally(slot, min(last, self.end - 1))
