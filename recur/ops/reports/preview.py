"""Looking ahead: along a timing that no schedule has, and by the day."""

from collections.abc import Callable, Mapping
from datetime import MAXYEAR, date, datetime, time
from itertools import islice
from typing import NamedTuple

from recur.model.declared import Instant, Keys, Slot
from recur.timing import search
from recur.timing.moments import read_moment
from recur.timing.timeline import anchored, timeline_of
from recur.timing.zones import from_local, to_local

Slots = Callable[[int, Instant | None], list[Slot]]
"""Gives up to so many slots later than an instant; or, for None, from the next run on."""

_AT_ONCE = 32


class Trial(NamedTuple):
    timing: Keys
    after: Instant | None
    saved: Instant
    warnings: list[str]

    def slots(self, count: int, after: Instant | None) -> list[Slot]:
        line = timeline_of(self.timing)
        first = self.timing.get("first_slot")
        begins = self.saved if first is None else min(self.saved, first - 1)
        start = begins if after is None or after <= self.saved else after
        if most := self.timing.get("max_runs"):
            count = min(count, most - search.count(line, int(begins // 1) + 1, start, most))
        return list(islice(search.slots(line, start), count))


def trial(flags: Mapping[str, str | list[str]], after: str | None, *, now: Instant) -> Trial:
    """A timing as if it were saved at `after`, so that its slots don't depend on the day of asking."""
    from recur.config.flags import read_flags
    from recur.timing.keys import check_keys, warnings

    keys = check_keys(read_flags(flags))
    start = None if after is None else read_moment(after, keys.get("timezone", "UTC"), now=now)
    saved = now if start is None else start
    timing = anchored(keys, now=saved)
    return Trial(timing, start, saved, [f"{cause}\n  fix: {fix}" for _, cause, fix in warnings(timing)])


def months_from(start: Instant, zone: str, count: int) -> list[date]:
    """The first day of each."""
    today = to_local(start, zone)
    months = (divmod(today.year * 12 + today.month - 1 + ahead, 12) for ahead in range(count))
    return [date(year, month + 1, 1) for year, month in months if year <= MAXYEAR]


def first_of_each_day(slots: Slots, zone: str, after: Instant, last_month: date) -> dict[date, Slot]:
    """A busy day is jumped over, not walked through."""
    firsts: dict[date, Slot] = {}
    while found := slots(_AT_ONCE, after):
        for slot in found:
            day = to_local(slot, zone).date()
            if day.replace(day=1) > last_month:
                return firsts
            firsts.setdefault(day, slot)
        after = max(found[-1], from_local(datetime.combine(day, time(23, 59, 59)), zone))
    return firsts
