"""The one place where readings of a wall clock become instants."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from enum import Enum
from functools import lru_cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from recur.model.declared import Seconds, Slot
from recur.timing.days import END_DAY, FIRST_DAY, Day, Seek, Wall
from recur.timing.zones import zone
from recur.units import DAY

BEGINNING, END = FIRST_DAY * DAY, END_DAY * DAY
_BLOCK = 32 * DAY  # zoneinfo doesn't list its changes, so they are looked for a block at a time
_BEYOND_ANY_JUMP = 2 * DAY


class Policy(Enum):
    """What becomes of a time that the clock skips or repeats."""

    FOLLOW = "none in a gap; both passes"
    GAP_END = "as the gap ends; first pass"
    OLD_OFFSET = "by the offset before the gap; first pass"


class Change(NamedTuple):
    at: Slot
    offset: Seconds  # from `at` on
    jump: Seconds  # positive when the clock goes forward


class Stretch(NamedTuple):
    """A time of one offset, from `begin` to before `end`, which the clock entered by `jump`."""

    begin: Slot
    end: Slot
    offset: Seconds
    jump: Seconds


def _offset(info: ZoneInfo, instant: Slot) -> Seconds:
    offset = datetime.fromtimestamp(min(max(instant, BEGINNING), END), info).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _has_offset(info: ZoneInfo, offset: Seconds, instant: Slot) -> bool:
    return _offset(info, instant) == offset


@lru_cache(maxsize=4096)
def _changes(info: ZoneInfo, block: int) -> tuple[Change, ...]:
    changes = []
    before = _offset(info, block * _BLOCK - 1)
    for begin in range(block * _BLOCK, (block + 1) * _BLOCK, DAY):
        after = _offset(info, begin + DAY - 1)
        if after != before:
            has_changed = partial(_has_offset, info, after)
            at = begin + bisect_left(range(begin, begin + DAY), True, key=has_changed)
            changes.append(Change(at, after, after - before))
        before = after
    return tuple(changes)


class Clock:
    """A zone's wall clock."""

    def __init__(self, info: ZoneInfo) -> None:
        self._zone = info
        self._recent = Stretch(0, 0, 0, 0)

    def changes(self, first: Slot, last: Slot) -> Iterator[Change]:
        for block in range(first // _BLOCK, last // _BLOCK + 1):
            yield from (change for change in _changes(self._zone, block) if first <= change.at <= last)

    def stretch(self, instant: Slot) -> Stretch:
        recent = self._recent
        if recent.begin <= instant < recent.end:
            return recent
        block = instant // _BLOCK
        begin, end, jump = block * _BLOCK, (block + 1) * _BLOCK, 0
        for change in _changes(self._zone, block - 1) + _changes(self._zone, block):
            if change.at > instant:
                end = change.at
                break
            begin, jump = change.at, change.jump
        self._recent = found = Stretch(begin, end, _offset(self._zone, instant), jump)
        return found

    def wall(self, instant: Slot) -> Wall:
        return instant + self.stretch(instant).offset

    def day(self, instant: Slot) -> Day:
        return self.wall(instant) // DAY

    def midnight(self, day: Day) -> Slot:
        return self.instant(day * DAY)

    def instant(self, wall: Wall, policy: Policy = Policy.GAP_END) -> Slot:
        """The first instant that stands for a reading."""
        stretch = self.stretch(wall - DAY)
        while wall - stretch.offset >= stretch.end:
            stretch = self.stretch(stretch.end)
        instant = wall - stretch.offset
        if instant >= stretch.begin:
            return instant
        return instant + stretch.jump if policy is Policy.OLD_OFFSET else stretch.begin

    def first(self, walls: Seek, policy: Policy, instant: Slot) -> Slot | None:
        """The first instant, at or after the one given, that stands for any of `walls`."""
        while instant < END:
            begin, end, offset, jump = self.stretch(instant)
            if jump and instant < begin + abs(jump) and policy is not Policy.FOLLOW:
                found = _first_near_change(walls, policy, instant, Change(begin, offset, jump))
            else:
                wall = walls(instant + offset)
                found = None if wall is None else wall - offset
            if found is not None and found < end:
                return found
            if end - instant < _BEYOND_ANY_JUMP:
                instant = end  # the clock may be about to go back over readings already passed
            elif found is None:
                break
            else:
                instant = max(end, found - _BEYOND_ANY_JUMP)
        return None


def _first_near_change(walls: Seek, policy: Policy, instant: Slot, change: Change) -> Slot | None:
    at, offset, jump = change
    wall = walls(at + offset - jump if jump < 0 else instant + offset)
    found = None if wall is None else wall - offset
    if jump < 0 or (policy is Policy.GAP_END and instant > at):
        return found
    skipped = walls(instant + offset - jump)
    if skipped is None or skipped >= at + offset:
        return found
    moved = at if policy is Policy.GAP_END else skipped - offset + jump
    return moved if found is None else min(found, moved)


@lru_cache(maxsize=1024)
def clock_of(zone_name: str) -> Clock:
    return Clock(zone(zone_name))
