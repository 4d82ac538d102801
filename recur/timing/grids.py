"""The shapes that slots come in, before any calendar or bound: by the clock, by elapsed time, by list."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from recur.model.declared import Seconds, Slot
from recur.timing.clock import END, Clock, Policy
from recur.timing.days import SEARCH_DAYS, Day, Seek, Wall, first_shared
from recur.units import DAY, HOUR, MINUTE

_A_YEAR = 367 * DAY


class Times(NamedTuple):
    """Sorted seconds of a day: each of `offsets` after each of `starts`, never multiplied out."""

    starts: Sequence[Seconds]
    offsets: Sequence[Seconds]

    @property
    def size(self) -> int:
        return len(self.starts) * len(self.offsets)

    def before(self, second: Seconds) -> int:
        """How many are earlier than `second`."""
        starts, offsets = self
        row = bisect_right(starts, second) - 1
        return 0 if row < 0 else row * len(offsets) + bisect_left(offsets, second - starts[row])

    def nth(self, index: int) -> Seconds:
        row, column = divmod(index, len(self.offsets))
        return self.starts[row] + self.offsets[column]


def listed_times(seconds: Sequence[Seconds]) -> Times:
    return Times((0,), seconds)


def clock_times(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> Times:
    return Times([hour * HOUR for hour in hours], within_hour(minutes, seconds))


@lru_cache(maxsize=128)
def within_hour(minutes: Sequence[int], seconds: Sequence[int]) -> Sequence[Seconds]:
    if len(minutes) * len(seconds) == HOUR:
        return range(HOUR)
    return tuple(minute * MINUTE + second for minute in minutes for second in seconds)


WHOLE_DAY = listed_times(range(DAY))


def earliest(one: Slot | None, other: Slot | None) -> Slot | None:
    return one if other is None or (one is not None and one < other) else other


class Slots(ABC):
    """A set of slots."""

    @abstractmethod
    def first(self, instant: Slot) -> Slot | None:
        """The first slot at or after an instant."""

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        """Count from one of the slots as far towards `last` as is cheap: how many, and through when."""
        return 1, slot


class Grid(Slots):
    """Slots that a calendar can be applied to."""

    clock: Clock
    policy = Policy.GAP_END

    def first_wall(self, wall: Wall) -> Wall | None:
        """The first slot at or after a reading of the clock, as a reading."""
        slot = self.first(self.clock.instant(wall))
        while slot is not None and self.clock.wall(slot) < wall:  # the second pass of a repeated hour
            slot = self.first(slot + 1)
        return None if slot is None else self.clock.wall(slot)

    def same_times_around(self, slot: Slot) -> bool:
        """Whether the days near a slot's, if they have slots, are known to have them at the same times."""
        return False

    def only_on(self, days: Seek) -> "Grid":
        return Filtered(self, WallGrid(self.clock, Policy.FOLLOW, days, WHOLE_DAY))


class WallGrid(Grid):
    """Times of day on certain days. Where the times differ by day, a function gives them."""

    def __init__(self, clock: Clock, policy: Policy, days: Seek, times: Times | Callable[[Day], Times]):
        self.clock = clock
        self.policy = policy
        self._days = days
        self._times = times
        self._recent: tuple[Day, Day, Times] = (1, 0, WHOLE_DAY)  # the day asked, and the answer

    def _first_day(self, day: Day) -> tuple[Day, Day, Times] | None:
        recent = self._recent
        if not recent[0] <= day <= recent[1]:
            if (found := self._days(day)) is None:
                return None
            times = self._times if isinstance(self._times, Times) else self._times(found)
            self._recent = recent = (day, found, times)
        return recent

    def first_wall(self, wall: Wall) -> Wall | None:
        day, second = divmod(wall, DAY)
        if not isinstance(self._times, Times) or second <= self._times.nth(-1):
            answer = self._first_day(day)
        else:
            answer = self._first_day(day + 1)
        while answer:
            _, found, times = answer
            index = times.before(second) if found == day else 0
            if index < times.size:
                return found * DAY + times.nth(index)
            answer = self._first_day(found + 1)
        return None

    def first(self, instant: Slot) -> Slot | None:
        return self.clock.first(self.first_wall, self.policy, instant)

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        begin, end, offset, jump = self.clock.stretch(slot)
        day, second = divmod(slot + offset, DAY)
        near_change = slot < begin + abs(jump) and self.policy is not Policy.FOLLOW
        if near_change or not (answer := self._first_day(day)):
            return 1, slot
        times = answer[2]
        length = min(last + 1 - slot, end - slot, DAY - second)
        return times.before(second + length) - times.before(second), slot + length - 1

    def same_times_around(self, slot: Slot) -> bool:
        return isinstance(self._times, Times)

    def only_on(self, days: Seek) -> Grid:
        return WallGrid(self.clock, self.policy, partial(first_shared, self._days, days), self._times)


class ElapsedGrid(Grid):
    """Sorted `offsets` into each `step` of elapsed time, either way from `origin`."""

    def __init__(self, clock: Clock, origin: Slot, step: Seconds, offsets: Sequence[Seconds]) -> None:
        self.clock = clock
        self._origin = origin
        self._step = step
        self._offsets = offsets

    def _number(self, instant: Slot) -> int:
        steps, rest = divmod(instant - self._origin, self._step)
        return steps * len(self._offsets) + bisect_left(self._offsets, rest)

    def first(self, instant: Slot) -> Slot | None:
        steps, index = divmod(self._number(instant), len(self._offsets))
        slot = self._origin + steps * self._step + self._offsets[index]
        return slot if slot < END else None

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        return self._number(last + 1) - self._number(slot), last

    def same_times_around(self, slot: Slot) -> bool:
        changes = self.clock.changes(slot - _A_YEAR, slot + _A_YEAR)
        return DAY % self._step == 0 and all(change.jump % self._step == 0 for change in changes)


class ListedGrid(Grid):
    def __init__(self, clock: Clock, slots: Sequence[Slot]) -> None:
        self.clock = clock
        self._slots = slots

    def first(self, instant: Slot) -> Slot | None:
        index = bisect_left(self._slots, instant)
        return self._slots[index] if index < len(self._slots) and self._slots[index] < END else None

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        return bisect_right(self._slots, last) - bisect_left(self._slots, slot), last


class Filtered(Grid):
    """The slots of `grid` that `allowed` has too."""

    def __init__(self, grid: Grid, allowed: Slots) -> None:
        self.clock = grid.clock
        self._grid = grid
        self._allowed = allowed

    def first(self, instant: Slot) -> Slot | None:
        return first_shared(self._grid.first, self._allowed.first, instant, horizon=SEARCH_DAYS * DAY)

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        allowed, through = self._allowed.tally(slot, last)
        return self._grid.tally(slot, through) if allowed == through - slot + 1 else (1, slot)


class Either(Slots):
    """The slots of two sets. Those that meet are one."""

    def __init__(self, one: Slots, other: Slots) -> None:
        self._one = one
        self._other = other

    def first(self, instant: Slot) -> Slot | None:
        slot = self._one.first(instant)
        return slot if slot == instant else earliest(slot, self._other.first(instant))

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        other = self._other.first(slot)
        if other == slot:
            return 1, slot
        return self._one.tally(slot, last if other is None else min(last, other - 1))
