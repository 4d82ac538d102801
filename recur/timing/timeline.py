"""A timing's slots: the grid of its kind, then its calendar, then its bounds.

Also the fields that are fixed when a timing is saved.
"""

from collections.abc import Hashable
from functools import lru_cache
from math import floor
from typing import Protocol
from zlib import crc32

from recur.errors import Invalid
from recur.model.keys import Group, names_in
from recur.model.timing import CLOCK_KEYS, REBOOT, TIMING_KEYS, TIMING_KINDS, Instant, Seconds, Slot, Timing
from recur.structs import replace
from recur.timing.cadence import Workdays, cadence_grid, has_workdays
from recur.timing.calendar import DIRECTIONS, Shifted, Unspent, open_days
from recur.timing.cron import cron_grid
from recur.timing.days import holding
from recur.timing.grids import Either, Grid, ListedGrid, Slots, anchor_of, end_of, start_of
from recur.timing.moments import read_moment
from recur.timing.rrule import parse_rule, rule_grid
from recur.timing.wallclock import WallClock, clock_of

_CADENCE_KEYS = names_in(TIMING_KEYS, Group.CADENCE)


class Timeline(Hashable, Protocol):
    def after(self, instant: Instant) -> Slot | None:
        """The first slot strictly later than an instant, if there is one."""


def check_kind(timing: Timing) -> None:
    """Refuses a timing with no kind, with two, or with the keys of another kind."""
    kinds = [kind for kind in TIMING_KINDS if getattr(timing, kind)]
    if not kinds and not timing.after:
        *others, last = (f"`{kind}`" for kind in TIMING_KINDS)
        raise Invalid("nothing says when to run", f"add one of {', '.join(others)} or {last}")
    if not kinds:
        _check_follower(timing)
    if len(kinds) > 1:
        raise Invalid(f"`{kinds[0]}` and `{kinds[1]}` both say when to run", "keep one of them", key=kinds[1])
    for key in () if timing.every else _CADENCE_KEYS:
        if getattr(timing, key):
            fix = f"say it in `{kinds[0]}`, or use `every`"
            raise Invalid(f"`{key}` goes with `every`, not with `{kinds[0]}`", fix, key=key)


def _check_follower(timing: Timing) -> None:
    for key in CLOCK_KEYS:
        if key != "timezone" and getattr(timing, key):
            cause = f"`{key}` needs a timing, and this schedule has the slots of {timing.leader}"
            raise Invalid(cause, f"set it on {timing.leader}, or add a timing here", key=key)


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


def _under_calendar(timing: Timing, clock: WallClock) -> Slots:
    grid = grid_of(timing)
    days = open_days(timing.exclude) if timing.exclude else None
    slots: Slots = grid.only_on(days.first) if days else grid
    if timing.spent:
        slots = Unspent(slots, timing.spent)
    if days and timing.shift:
        slots = Shifted(grid, slots, days, DIRECTIONS[timing.shift], timing.spent)
    if has_workdays(timing):
        slots = Either(slots, Workdays(timing, clock).grid)
    return slots


class SlotTimeline:
    """All of a timing's slots. Building it checks the timing, so no later search can fail."""

    def __init__(self, timing: Timing) -> None:
        check_kind(timing)
        clock = clock_of(timing.timezone)
        self._slots = _under_calendar(timing, clock)
        self._first_slot = None if timing.cron == REBOOT else timing.first_slot
        self.begin = start_of(timing.start, clock)  # of the regular slots
        if self._first_slot is not None:
            self.begin = max(self.begin, self._first_slot + 1)
            self._first_slot = None if holding(timing.spent, self._first_slot) else self._first_slot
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


_cached_timeline = lru_cache(maxsize=256)(SlotTimeline)


def timeline(timing: Timing) -> Timeline:
    """A timing's slots. `max_runs` and `jitter` are left to the caller.

    Raises Invalid, and nothing else, for a timing that makes no sense or needs data that is not installed.
    """
    if timing.provider:  # its answers keep changing, so there is nothing to share
        return SlotTimeline(timing)
    if timing.cron and timing.anchor:  # cron uses no anchor, so equal expressions can share their work
        timing = replace(timing, anchor=0)
    return _cached_timeline(timing)


def anchored(
    timing: Timing,
    *,
    now: Instant,
    previous: Timing | None = None,
    new_series: bool = False,
    keep_phase: bool = False,
) -> Timing:
    """A timing's keys with the fields that are fixed on saving. `previous` is what was saved before."""
    anchor, anchor_zone = floor(now), None
    if previous and _agree(timing, previous, TIMING_KINDS):
        anchor = previous.anchor
        anchor_zone = previous.anchor_zone or (previous.timezone if keep_phase else None)
    return replace(
        timing,
        anchor=anchor,
        anchor_zone=None if anchor_zone == timing.timezone else anchor_zone,
        first_slot=_first_slot(timing, None if new_series else previous, now),
        spent=previous.spent if previous else (),
        provided=(),
    )


def _agree(timing: Timing, previous: Timing, keys: tuple[str, ...]) -> bool:
    return all(getattr(timing, key) == getattr(previous, key) for key in keys)


def _first_slot(timing: Timing, previous: Timing | None, now: Instant) -> Slot | None:
    if previous:
        slot = previous.first_slot
        if slot is None or slot <= now or timing.first_run == previous.first_run:
            return slot
    if not timing.first_run:
        return None
    return floor(read_moment(timing.first_run, timing.timezone, now=now, ahead=True))


def jitter_offset(seed: str, name: str, jitter: Seconds) -> float:
    """How late a schedule starts: from 0 to under `jitter`, and always the same for one seed and name."""
    # A checksum alone bunches names that differ by a digit; the golden ratio's multiple spreads them.
    return crc32((seed + name).encode()) * 0x9E3779B1 % 2**32 / 2**32 * jitter
