"""Stretches of slots, and how many they hold.

A stretch's first slot always belongs to it, even if the timeline would not give that instant: a
cursor stays where it is through a rebase, or a change of the zone data.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from recur.model.declared import Instant, Slot
from recur.model.recorded import Range
from recur.timing import search
from recur.timing.timeline import Timeline, timeline_of
from recur.units import plural

MOST_COUNTED = 10_000


class Tally(NamedTuple):
    size: int = 0
    exact: bool = True

    def plus(self, other: "Tally") -> "Tally":
        size = self.size + other.size
        return Tally(min(size, MOST_COUNTED), self.exact and other.exact and size <= MOST_COUNTED)

    def words(self, noun: str = "slot") -> str:
        return ("" if self.exact else "at least ") + plural(self.size, noun)


class Stretch(NamedTuple):
    line: Timeline
    first: Slot
    last: Slot

    def size(self, limit: int) -> int:
        """Counting stops at `limit`."""
        if self.first == self.last or limit <= 1:
            return 1
        return 1 + search.count(self.line, self.first + 1, self.last, limit - 1)

    def tally(self) -> Tally:
        return Tally().plus(Tally(self.size(MOST_COUNTED + 1)))

    def slots(self) -> Iterator[Slot]:
        yield self.first
        yield from takewhile(lambda slot: slot <= self.last, search.slots(self.line, self.first))

    def through(self, instant: Instant) -> "Stretch | None":
        return self if instant >= self.last else stretch(self.line, self.first, instant)

    def after(self, instant: Instant) -> "Stretch | None":
        first = self.first if instant < self.first else self.line.after(instant)
        return self._replace(first=first) if first is not None and first <= self.last else None


def stretch(line: Timeline, first: Slot | None, through: Instant) -> Stretch | None:
    """From the slot `first` to the newest one at or before `through`."""
    if first is None or first > through:
        return None
    second = line.after(first)
    if second is None or second > through:
        return Stretch(line, first, first)
    return Stretch(line, first, search.latest(line, second, through) or second)


def stretch_of(recorded: Range) -> Stretch:
    return Stretch(timeline_of(recorded.timing), recorded.first, recorded.last)


class Remaining:
    """A timeline less the slots that already have a run or a range."""

    def __init__(self, whole: Timeline, taken: Iterable[Slot]) -> None:
        self.whole = whole
        self._taken = frozenset(taken)

    def after(self, instant: Instant) -> Slot | None:
        slot = self.whole.after(instant)
        while slot in self._taken:
            slot = self.whole.after(slot)
        return slot

    def unbroken(self, first: Slot, last: Slot) -> Iterator[Stretch]:
        """The slots from `first` to `last`, as stretches of the whole timeline that hold no taken slot."""
        taken = sorted(self._taken)
        start: Slot | None = first
        for end in (*taken[bisect_right(taken, first) : bisect_left(taken, last)], last + 1):
            if piece := stretch(self.whole, start, end - 1):
                yield piece
                start = self.after(piece.last)


def unbroken(slots: Stretch) -> Iterable[Stretch]:
    return slots.line.unbroken(slots.first, slots.last) if isinstance(slots.line, Remaining) else [slots]
