"""A timing's slots, and what has to be settled about it when it is saved."""

from collections.abc import Hashable
from functools import lru_cache
from math import floor
from typing import Protocol
from zlib import crc32

from recur.model.declared import SETTLED_KEYS, TIMING_KINDS, Instant, Keys, Seconds, Slot, Timing
from recur.timing.calendars import LONGEST_SHIFT
from recur.timing.layout import Layout
from recur.timing.moments import read_moment
from recur.units import DAY

_TIMING_PROPER = (*TIMING_KINDS, "at", "days", "months", "timezone", "start")
_SPENT_MATTERS_FOR = (LONGEST_SHIFT + 62) * DAY  # the longest shift, and a workday's month


class Timeline(Hashable, Protocol):
    def after(self, instant: Instant) -> Slot | None:
        """The first slot strictly later than an instant, if there is one."""


_cached_layout = lru_cache(maxsize=256)(Layout)


def timeline(timing: Timing) -> Timeline:
    """A timing's slots. `max_runs` and `jitter` are left to the caller."""
    return Layout(timing) if timing.provider else _cached_layout(timing)


def timeline_of(keys: Keys) -> Timeline:
    if "cron" in keys:
        keys = keys | {"anchor": 0}  # cron has no use for one, and equal timings can then share their work
    return timeline(Timing.from_keys(keys))


def anchored(
    keys: Keys,
    *,
    now: Instant,
    previous: Keys | None = None,
    new_series: bool = False,
    keep_phase: bool = False,
) -> Keys:
    """A user's keys with the fields that are fixed on saving. `previous` is what was saved before."""
    settled = {key: value for key, value in keys.items() if key not in SETTLED_KEYS}
    settled["anchor"] = floor(now)
    if previous is not None and _agree(keys, previous, TIMING_KINDS):
        settled |= _carried_anchor(keys, previous, keep_phase=keep_phase)
    first_slot = _first_slot(keys, None if new_series else previous, now)
    if first_slot is not None:
        settled["first_slot"] = first_slot
    if previous is not None and _agree(keys, previous, _TIMING_PROPER):
        oldest = now - _SPENT_MATTERS_FOR
        if spent := [list(ends) for ends in previous.get("spent", ()) if max(map(abs, ends)) > oldest]:
            settled["spent"] = spent
    return settled


def _agree(keys: Keys, previous: Keys, names: tuple[str, ...]) -> bool:
    return all(keys.get(name) == previous.get(name) for name in names)


def _carried_anchor(keys: Keys, previous: Keys, *, keep_phase: bool) -> Keys:
    carried = {"anchor": previous.get("anchor", 0)}
    zone = previous.get("anchor_zone") or (previous.get("timezone", "UTC") if keep_phase else None)
    if zone and zone != keys.get("timezone", "UTC"):
        carried["anchor_zone"] = zone
    return carried


def _first_slot(keys: Keys, previous: Keys | None, now: Instant) -> Slot | None:
    if previous is not None:
        slot: Slot | None = previous.get("first_slot")
        if slot is None or slot <= now or _agree(keys, previous, ("first_run",)):
            return slot
    if not keys.get("first_run"):
        return None
    return floor(read_moment(keys["first_run"], keys.get("timezone", "UTC"), now=now, ahead=True))


def jitter_offset(name: str, jitter: Seconds) -> float:
    """How late a schedule starts: from 0 to under `jitter`, and always the same for one name."""
    # A checksum alone bunches names that differ by a digit; the golden ratio's multiple spreads them.
    return crc32(name.encode()) * 0x9E3779B1 % 2**32 / 2**32 * jitter
