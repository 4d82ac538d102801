"""The shapes that slots come in, before any calendar: by the clock, by elapsed time, by list.

A timing's anchor gives its grid a phase, and its bounds cut the grid short.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache, partial

from msgspec import Struct

from recur.errors import Invalid
from recur.model.timing import Seconds, Slot, Timing
from recur.timing.days import END_DAY, SEARCH_DAYS, Day, Seek, Wall, first_shared, wall_of
from recur.timing.wallclock import BEGINNING, END, Policy, WallClock, clock_of
from recur.units import DAY, HOUR, MINUTE

_YEAR_SECONDS = 367 * DAY


class Times(Struct, frozen=True):
    """Sorted seconds of a day: each of `offsets` after each of `starts`, never multiplied out."""

    starts: Sequence[Seconds]
    offsets: Sequence[Seconds]

    @property
    def size(self) -> int:
        return len(self.starts) * len(self.offsets)

    def before(self, second: Seconds) -> int:
        """How many are earlier than `second`."""
        starts, offsets = self.starts, self.offsets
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


def earliest(left: Slot | None, right: Slot | None) -> Slot | None:
    return left if right is None or (left is not None and left < right) else right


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

    clock: WallClock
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

    def __init__(self, clock: WallClock, policy: Policy, days: Seek, times: Times | Callable[[Day], Times]):
        self.clock = clock
        self.policy = policy
        self._days = days
        self._times = times
        self._recent: tuple[Day, Day, Times] = (1, 0, WHOLE_DAY)  # the day asked, and the answer

    def _first_day(self, day: Day) -> tuple[Day, Day, Times] | None:
        recent = self._recent
        if not recent[0] <= day <= recent[1]:
            if (match := self._days(day)) is None:
                return None
            times = self._times if isinstance(self._times, Times) else self._times(match)
            self._recent = recent = (day, match, times)
        return recent

    def first_wall(self, wall: Wall) -> Wall | None:
        day, second = divmod(wall, DAY)
        if not isinstance(self._times, Times) or second <= self._times.nth(-1):
            answer = self._first_day(day)
        else:
            answer = self._first_day(day + 1)
        while answer:
            _, match, times = answer
            index = times.before(second) if match == day else 0
            if index < times.size:
                return match * DAY + times.nth(index)
            answer = self._first_day(match + 1)
        return None

    def first(self, instant: Slot) -> Slot | None:
        return self.clock.first(self.first_wall, self.policy, instant)

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        era = self.clock.era(slot)
        day, second = divmod(slot + era.offset, DAY)
        near_change = slot < era.begin + abs(era.jump) and self.policy is not Policy.FOLLOW
        if near_change or not (answer := self._first_day(day)):
            return 1, slot
        times = answer[2]
        length = min(last + 1 - slot, era.end - slot, DAY - second)
        return times.before(second + length) - times.before(second), slot + length - 1

    def same_times_around(self, slot: Slot) -> bool:
        return isinstance(self._times, Times)

    def only_on(self, days: Seek) -> Grid:
        return WallGrid(self.clock, self.policy, partial(first_shared, self._days, days), self._times)


class ElapsedGrid(Grid):
    """Sorted `offsets` into each `step` of elapsed time, either way from `origin`."""

    def __init__(self, clock: WallClock, origin: Slot, step: Seconds, offsets: Sequence[Seconds]) -> None:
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
        changes = self.clock.transitions(slot - _YEAR_SECONDS, slot + _YEAR_SECONDS)
        return DAY % self._step == 0 and all(change.jump % self._step == 0 for change in changes)


class ListedGrid(Grid):
    def __init__(self, clock: WallClock, slots: Sequence[Slot]) -> None:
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

    def __init__(self, left: Slots, right: Slots) -> None:
        self._left = left
        self._right = right

    def first(self, instant: Slot) -> Slot | None:
        slot = self._left.first(instant)
        return slot if slot == instant else earliest(slot, self._right.first(instant))

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        other = self._right.first(slot)
        if other == slot:
            return 1, slot
        return self._left.tally(slot, last if other is None else min(last, other - 1))


class Anchor(Struct, frozen=True):
    instant: Slot
    wall: Wall
    clock: WallClock

    @property
    def day(self) -> Day:
        return min(self.wall // DAY, END_DAY)


def _place(text: str, clock: WallClock) -> Anchor:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise Invalid(f"{text!r} is not a date", "write year-month-day, like 2027-03-10") from None
    wall = min(max(wall_of(when), BEGINNING - DAY), END)
    return Anchor(wall, clock.wall(wall), clock) if when.tzinfo else Anchor(clock.instant(wall), wall, clock)


def anchor_of(timing: Timing) -> Anchor:
    clock = clock_of(timing.anchor_zone or timing.timezone)
    if timing.start:
        return _place(timing.start, clock)
    if not BEGINNING <= timing.anchor < END:
        raise Invalid("the timing was saved outside the years 1900 to 9997", "give it a `start`")
    return Anchor(timing.anchor, clock.wall(timing.anchor), clock)


def start_of(start: str | None, clock: WallClock) -> Slot:
    """The earliest instant that may be a slot."""
    return _place(start, clock).instant if start else BEGINNING


def end_of(until: str | None, clock: WallClock) -> Slot:
    """The earliest instant that is too late to be a slot."""
    if not until:
        return END
    place = _place(until, clock)
    return min(END, place.instant if "T" in until else clock.midnight(place.day + 1))
