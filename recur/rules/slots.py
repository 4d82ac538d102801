"""Ranges of slots, and how many they hold.

A range's first slot always belongs to it, even if the timeline would not give that instant: a cursor
stays where it is through a rebase, or a change of the zone data.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec import Struct

from recur.model.run import MissedSlots
from recur.model.timing import Instant, Slot
from recur.timing import search
from recur.timing.timeline import Timeline, timeline
from recur.units import plural

MOST_COUNTED = 10_000


class Count(Struct, frozen=True):
    size: int = 0
    exact: bool = True  # otherwise there are at least `size`

    def __add__(self, other: "Count") -> "Count":
        size = self.size + other.size
        return Count(min(size, MOST_COUNTED), self.exact and other.exact and size <= MOST_COUNTED)

    def words(self, noun: str = "slot") -> str:
        return ("" if self.exact else "at least ") + plural(self.size, noun)


class SlotRange(Struct, frozen=True):
    timeline: Timeline
    first: Slot
    last: Slot

    @classmethod
    def of(cls, missed: MissedSlots) -> "SlotRange":
        return cls(timeline(missed.timing), missed.first, missed.last)

    def size(self, limit: int) -> int:
        """Counting stops at `limit`."""
        if self.first == self.last or limit <= 1:
            return 1
        return 1 + search.count(self.timeline, self.first + 1, self.last, limit - 1)

    def count(self) -> Count:
        return Count() + Count(self.size(MOST_COUNTED + 1))

    def slots(self) -> Iterator[Slot]:
        yield self.first
        yield from takewhile(lambda slot: slot <= self.last, search.slots(self.timeline, self.first))

    def through(self, instant: Instant) -> "SlotRange | None":
        return self if instant >= self.last else slot_range(self.timeline, self.first, instant)

    def after(self, instant: Instant) -> "SlotRange | None":
        first = self.first if instant < self.first else self.timeline.after(instant)
        return (
            SlotRange(self.timeline, first, self.last) if first is not None and first <= self.last else None
        )

    def unbroken(self) -> Iterable["SlotRange"]:
        """As ranges of the whole timeline, split where a slot has been left out of this one."""
        return self.timeline.unbroken(self) if isinstance(self.timeline, Without) else [self]


def slot_range(slots: Timeline, first: Slot | None, through: Instant) -> SlotRange | None:
    """From the slot `first` to the newest one at or before `through`."""
    if first is None or first > through:
        return None
    second = slots.after(first)
    if second is None or second > through:
        return SlotRange(slots, first, first)
    return SlotRange(slots, first, search.latest(slots, second, through) or second)


class Without:
    """A timeline less some of its slots."""

    def __init__(self, whole: Timeline, left_out: Iterable[Slot]) -> None:
        self.whole = whole
        self._left_out = frozenset(left_out)

    def after(self, instant: Instant) -> Slot | None:
        slot = self.whole.after(instant)
        while slot in self._left_out:
            slot = self.whole.after(slot)
        return slot

    def unbroken(self, slots: SlotRange) -> Iterator[SlotRange]:
        left_out = sorted(self._left_out)
        inside = left_out[bisect_right(left_out, slots.first) : bisect_left(left_out, slots.last)]
        start: Slot | None = slots.first
        for end in (*inside, slots.last + 1):
            if piece := slot_range(self.whole, start, end - 1):
                yield piece
                start = self.after(piece.last)
