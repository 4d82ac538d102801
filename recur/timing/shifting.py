"""Slots moved off excluded days, and slots that an earlier calendar has already used up."""

from functools import partial

from recur.model.declared import Instant, Slot, Timing
from recur.timing.calendars import LONGEST_SHIFT, OpenDays, open_days
from recur.timing.clock import clock_of
from recur.timing.days import END_DAY, SEARCH_DAYS, Day, Wall
from recur.timing.grids import Grid, Slots, earliest
from recur.timing.ranges import Ranges, holding, next_range
from recur.units import DAY

DIRECTIONS = {"next": 1, "previous": -1}
_MOST_DAYS = 2000


class Unspent(Slots):
    def __init__(self, slots: Slots, spent: Ranges) -> None:
        self._slots = slots
        self._spent = spent

    def first(self, instant: Slot) -> Slot | None:
        slot = self._slots.first(instant)
        while slot is not None and (spent := holding(self._spent, slot)):
            slot = self._slots.first(spent[1] + 1)
        return slot

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        spent = next_range(self._spent, slot)
        return self._slots.tally(slot, min(last, spent[0] - 1) if spent else last)


class Shifted(Slots):
    """The slots that stay (`kept`), with those of excluded days at their times on the nearest open day."""

    def __init__(self, grid: Grid, kept: Slots, days: OpenDays, direction: int, spent: Ranges) -> None:
        self._grid = grid
        self._clock = grid.clock
        self._kept = kept
        self._days = days
        self._direction = direction
        self._spent = spent

    def first(self, instant: Slot) -> Slot | None:
        kept = self._kept.first(instant)
        return kept if kept == instant else earliest(kept, self._first_moved(instant, kept))

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        if self._kept.first(slot) != slot:
            return 1, slot
        last = min(last, max(slot, self._clock.midnight(self._clock.day(slot) + 1) - 1))
        # Where all days have the same times, what moves to a day with slots adds none to it.
        may_add = self._spent or not self._grid.same_times_around(slot)
        if may_add and (moved := self._first_moved(slot, last)) is not None:
            last = min(last, max(slot, moved - 1))
        return self._kept.tally(slot, last)

    def _first_moved(self, instant: Slot, to_beat: Slot | None) -> Slot | None:
        """Looks no further than the day of `to_beat`."""
        today = self._clock.day(instant - 1)
        source = today - self._days.closed_beside(today, -1) if self._direction > 0 else today + 1
        last_target = END_DAY if to_beat is None else self._clock.day(to_beat)
        best = None
        for tries in range(_MOST_DAYS):
            wall = self._unspent_wall(source * DAY)
            if wall is None or (tries > LONGEST_SHIFT and wall // DAY > today + SEARCH_DAYS):
                break
            source = wall // DAY
            target = self._days.shifted(source, self._direction)
            if target is None:
                reopening = self._days.first(source)
                if reopening is None:
                    break
                source = max(source + 1, reopening - LONGEST_SHIFT if self._direction > 0 else reopening)
                continue
            if target > last_target:
                break
            if target != source and target >= today:
                walls = partial(self._moved_wall, source, target)
                best = earliest(best, self._clock.first(walls, self._grid.policy, instant))
                if best is not None:
                    last_target = min(last_target, self._clock.day(best))
            source += 1
        return best

    def _moved_wall(self, source: Day, target: Day, wall: Wall) -> Wall | None:
        distance = (target - source) * DAY
        if wall >= (target + 1) * DAY:
            return None
        found = self._unspent_wall(max(wall - distance, source * DAY))
        return found + distance if found is not None and found // DAY == source else None

    def _unspent_wall(self, wall: Wall) -> Wall | None:
        found = self._grid.first_wall(wall)
        while found is not None and self._spent:
            if not (spent := holding(self._spent, self._clock.instant(found, self._grid.policy))):
                break
            found = self._grid.first_wall(max(found, self._clock.wall(spent[1])) + 1)
        return found


def reach_of_shift(timing: Timing, first: Instant, last: Instant) -> tuple[Instant, Instant]:
    """A span widened to the closed days beside it, whose slots `shift` moves into it."""
    if not (timing.exclude and timing.shift):
        return first, last
    clock, days = clock_of(timing.timezone), open_days(timing.exclude)
    if timing.shift == "next":
        day = clock.day(int(first))
        closed = days.closed_beside(day, -1)
        return (clock.midnight(day - closed) - 1 if closed or not days.is_open(day) else first), last
    day = clock.day(int(last))
    closed = days.closed_beside(day, 1)
    return first, clock.midnight(day + closed + 1) if closed else last
