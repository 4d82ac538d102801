"""Time zones, and the one place where readings of a wall clock become instants.

Zone data comes from the system or from the tzdata package, whichever is newer.
"""

import os
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from enum import Enum, auto
from functools import cache, lru_cache, partial
from zoneinfo import TZPATH, ZoneInfo, available_timezones

import tzdata
from msgspec import Struct

from recur.errors import Invalid, nearest
from recur.model.timing import Instant, Seconds, Slot
from recur.timing.days import END_DAY, FIRST_DAY, Day, Seek, Wall, wall_of
from recur.units import DAY

BEGINNING, END = FIRST_DAY * DAY, END_DAY * DAY
_BLOCK_SECONDS = 32 * DAY  # zoneinfo doesn't list its changes, so we search a block at a time
_LONGEST_JUMP_SECONDS = 2 * DAY

_PACKAGE = os.path.dirname(tzdata.__file__)
_PACKAGE_VERSION: str = tzdata.IANA_VERSION
_OTHER_NAMES_OF_UTC = {"etc/utc", "etc/uct", "etc/universal", "etc/zulu", "uct", "universal", "zulu", "z"}


@cache
def _system_version() -> str:
    for folder in TZPATH:
        try:
            with open(os.path.join(folder, "tzdata.zi"), encoding="utf-8") as file:
                version = file.readline().removeprefix("# version").strip()
        except OSError:
            continue
        return version if version[:4].isdigit() else ""
    return ""


def zone_data_version() -> str:
    """The IANA release in use, such as `2026f`."""
    return max(_system_version(), _PACKAGE_VERSION)


def _system_is_newer() -> bool:
    return zone_data_version() != _PACKAGE_VERSION


@cache
def _names() -> dict[str, str]:
    with open(os.path.join(_PACKAGE, "zones"), encoding="utf-8") as file:
        names = set(file.read().split())
    if _system_is_newer():
        names |= available_timezones() - {"localtime"}
    return {name.lower(): name for name in sorted(names)} | dict.fromkeys(_OTHER_NAMES_OF_UTC, "UTC")


def read_zone(text: str) -> str:
    """The IANA spelling of a zone's name."""
    wanted = "_".join(text.lower().split())
    if name := _names().get(wanted):
        return name
    by_city = {name.rpartition("/")[2]: name for name in _names().values() if "/" in name}
    city = None if any(map(str.isdigit, wanted)) else nearest(wanted.rpartition("/")[2], by_city)
    raise Invalid(
        f"{text!r} is not a time zone",
        f"did you mean {by_city[city]}?" if city else "use an IANA name, such as Europe/Rome or UTC",
        key="timezone",
    )


@lru_cache(maxsize=1024)
def zone(name: str) -> ZoneInfo:
    name = name if name == "UTC" else read_zone(name)
    if _system_is_newer():
        return ZoneInfo(name)
    # ZoneInfo(name) would take the system's copy, however old it is.
    with open(os.path.join(_PACKAGE, "zoneinfo", name), "rb") as file:
        return ZoneInfo.from_file(file, key=name)


class Policy(Enum):
    """What becomes of a time that the clock skips or repeats."""

    FOLLOW = auto()  # skipped: no slot; repeated: both passes
    GAP_END = auto()  # skipped: as the gap ends; repeated: the first pass
    OLD_OFFSET = auto()  # skipped: by the offset before the gap; repeated: the first pass


class Transition(Struct, frozen=True):
    at: Slot
    offset: Seconds  # from `at` on
    jump: Seconds  # positive when the clock goes forward


class Era(Struct, frozen=True):
    """A time with one UTC offset, from `begin` to before `end`. The clock entered it by `jump`."""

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
def _transitions(info: ZoneInfo, block: int) -> tuple[Transition, ...]:
    changes = []
    before = _offset(info, block * _BLOCK_SECONDS - 1)
    for begin in range(block * _BLOCK_SECONDS, (block + 1) * _BLOCK_SECONDS, DAY):
        after = _offset(info, begin + DAY - 1)
        if after != before:
            has_changed = partial(_has_offset, info, after)
            at = begin + bisect_left(range(begin, begin + DAY), True, key=has_changed)
            changes.append(Transition(at, after, after - before))
        before = after
    return tuple(changes)


class WallClock:
    """A zone's wall clock."""

    def __init__(self, info: ZoneInfo) -> None:
        self._zone = info
        self._recent = Era(0, 0, 0, 0)

    def transitions(self, first: Slot, last: Slot) -> Iterator[Transition]:
        for block in range(first // _BLOCK_SECONDS, last // _BLOCK_SECONDS + 1):
            yield from (change for change in _transitions(self._zone, block) if first <= change.at <= last)

    def era(self, instant: Slot) -> Era:
        recent = self._recent
        if recent.begin <= instant < recent.end:
            return recent
        block = instant // _BLOCK_SECONDS
        begin, end, jump = block * _BLOCK_SECONDS, (block + 1) * _BLOCK_SECONDS, 0
        for change in _transitions(self._zone, block - 1) + _transitions(self._zone, block):
            if change.at > instant:
                end = change.at
                break
            begin, jump = change.at, change.jump
        self._recent = era = Era(begin, end, _offset(self._zone, instant), jump)
        return era

    def wall(self, instant: Slot) -> Wall:
        return instant + self.era(instant).offset

    def day(self, instant: Slot) -> Day:
        return self.wall(instant) // DAY

    def midnight(self, day: Day) -> Slot:
        return self.instant(day * DAY)

    def instant(self, wall: Wall, policy: Policy = Policy.GAP_END) -> Slot:
        """The first instant that stands for a reading."""
        era = self.era(wall - DAY)
        while wall - era.offset >= era.end:
            era = self.era(era.end)
        instant = wall - era.offset
        if instant >= era.begin:
            return instant
        return instant + era.jump if policy is Policy.OLD_OFFSET else era.begin

    def first(self, walls: Seek, policy: Policy, instant: Slot) -> Slot | None:
        """The first instant, at or after the one given, that stands for any of `walls`."""
        while instant < END:
            era = self.era(instant)
            begin, end, offset, jump = era.begin, era.end, era.offset, era.jump
            if jump and instant < begin + abs(jump) and policy is not Policy.FOLLOW:
                slot = _first_near_change(walls, policy, instant, Transition(begin, offset, jump))
            else:
                wall = walls(instant + offset)
                slot = None if wall is None else wall - offset
            if slot is not None and slot < end:
                return slot
            if end - instant < _LONGEST_JUMP_SECONDS:
                instant = end  # the clock may be about to go back over readings already passed
            elif slot is None:
                break
            else:
                instant = max(end, slot - _LONGEST_JUMP_SECONDS)
        return None


def _first_near_change(walls: Seek, policy: Policy, instant: Slot, change: Transition) -> Slot | None:
    at, offset, jump = change.at, change.offset, change.jump
    wall = walls(at + offset - jump if jump < 0 else instant + offset)
    slot = None if wall is None else wall - offset
    if jump < 0 or (policy is Policy.GAP_END and instant > at):
        return slot
    skipped = walls(instant + offset - jump)
    if skipped is None or skipped >= at + offset:
        return slot
    moved = at if policy is Policy.GAP_END else skipped - offset + jump
    return moved if slot is None else min(slot, moved)


@lru_cache(maxsize=1024)
def clock_of(zone_name: str) -> WallClock:
    return WallClock(zone(zone_name))


def to_local(instant: Instant, zone_name: str) -> datetime:
    return datetime.fromtimestamp(instant, zone(zone_name))


def from_local(naive: datetime, zone_name: str) -> Slot:
    """A skipped time is the end of its gap, and a repeated time is its first pass."""
    return clock_of(zone_name).instant(wall_of(naive))
