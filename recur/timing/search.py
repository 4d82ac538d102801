"""Questions about any timeline, answered without walking through its slots."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from math import floor

from recur.model.timing import Instant, Slot
from recur.timing.timeline import Timeline
from recur.units import LONGEST_DURATION, MINUTE


def slots(timeline: Timeline, after: Instant) -> Iterator[Slot]:
    while (slot := timeline.after(after)) is not None:
        yield slot
        after = slot


def latest(timeline: Timeline, first: Slot, at_or_before: Instant) -> Slot | None:
    """The newest slot from `first` to `at_or_before`."""
    last = floor(at_or_before)
    newest_slot = timeline.after(first - 1)
    if newest_slot is None or newest_slot > last:
        return None
    probe = newest_slot  # the first is usually the only one, and then a single question settles it
    while newest_slot < last:
        slot = timeline.after(probe)
        if slot is not None and slot <= last:
            newest_slot = slot
        else:
            last = probe
        probe = (newest_slot + last) // 2
    return newest_slot


@lru_cache(maxsize=16)  # schedules that fire together tend to share a timeline
def previous(timeline: Timeline, before: Instant) -> Slot | None:
    """The newest slot strictly before an instant, looking back a century and somewhat more."""
    last = -floor(-before) - 1
    following = timeline.after(last + 1)
    reach = MINUTE if following is None else following - last  # most timings keep an even pace
    while reach < 8 * LONGEST_DURATION:
        if (slot := latest(timeline, last - reach, last)) is not None:
            return slot
        reach *= 8
    return None


def count(timeline: Timeline, first: Slot, last: Instant, limit: int = 10_000) -> int:
    """How many slots lie from `first` to `last`, up to `limit`."""
    tally = getattr(timeline, "tally", lambda slot, last: (1, slot))
    total, through, last = 0, first - 1, floor(last)
    while total < limit and through < last:
        slot = timeline.after(through)
        if slot is None or slot > last:
            break
        counted, through = tally(slot, last)
        total += counted
    return min(total, limit)


def newest(timeline: Timeline, first: Slot, last: Instant, n: int) -> Slot:
    """The oldest of the newest `n` slots from `first` to `last`; `first` if there is none."""
    instants = range(first, floor(last) + 1)
    enough = bisect_left(instants, True, key=lambda instant: count(timeline, instant, last, n) < n)
    slot = timeline.after(first + max(enough - 1, 0) - 1)
    return slot if slot is not None and slot <= last else first
