"""RFC 5545 recurrence rules: their canonical spelling, and their slots.

dateutil finds the days, one year at a time. Its own iteration starts from DTSTART for every question,
and never returns from a rule that has no match. INTERVAL and BYSETPOS are arithmetic on those days.
"""

import re
from bisect import bisect_left
from calendar import isleap
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from recur.errors import Invalid, nearest
from recur.structs import replace
from recur.timing.days import (
    END_DAY,
    SEARCH_YEARS,
    SHORT_WEEKDAYS,
    Day,
    Periods,
    Seek,
    Unit,
    date_of,
    datetime_of,
    first_day,
    first_shared,
    weekday_of,
)
from recur.timing.grids import (
    Anchor,
    ElapsedGrid,
    Filtered,
    Grid,
    ListedGrid,
    Times,
    WallGrid,
    clock_times,
    listed_times,
    within_hour,
)
from recur.timing.wallclock import Policy, WallClock
from recur.units import DAY, HOUR, MINUTE

STEPS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
UNITS = {"DAILY": Unit.DAY, "WEEKLY": Unit.WEEK, "MONTHLY": Unit.MONTH, "YEARLY": Unit.YEAR}
DAY_CODES = tuple(name[:2].upper() for name in SHORT_WEEKDAYS)
LARGEST_INTERVAL = 1_000_000
_SIXTY = range(60)
_ONE_YEAR_ONLY = 10_000  # an INTERVAL that steps past the last year, which ends dateutil's iteration

# A part that reaches below zero counts from the end, and has no zero.
_LIMITS = {
    "BYMONTH": (1, 12),
    "BYWEEKNO": (-53, 53),
    "BYYEARDAY": (-366, 366),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 59),
    "BYSETPOS": (-366, 366),
}
_KEY_FOR_PART = {"COUNT": "max_runs", "UNTIL": "until", "DTSTART": "start", "EXDATE": "exclude"}
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}")
_DAY = re.compile(rf"([+-]?[0-9]{{1,2}})?({'|'.join(DAY_CODES)})")


class Rule(Struct, frozen=True, kw_only=True):
    """The parts of a rule, in the order in which they are spelled."""

    freq: str
    interval: int = 1
    bymonth: tuple[int, ...] = ()
    byweekno: tuple[int, ...] = ()
    byyearday: tuple[int, ...] = ()
    bymonthday: tuple[int, ...] = ()
    byday: tuple[tuple[int, int], ...] = ()  # which one (0 for each) of which weekday
    byhour: tuple[int, ...] = ()
    byminute: tuple[int, ...] = ()
    bysecond: tuple[int, ...] = ()
    bysetpos: tuple[int, ...] = ()
    wkst: int = 0

    @property
    def names_days(self) -> bool:
        return bool(self.byyearday or self.bymonthday or self.byday)

    def __str__(self) -> str:
        parts = [f"FREQ={self.freq}"]
        if self.interval > 1:
            parts.append(f"INTERVAL={self.interval}")
        for name in _BY_PARTS:
            values = getattr(self, name.lower())
            if values and name == "BYDAY":
                parts.append("BYDAY=" + ",".join(f"{nth or ''}{DAY_CODES[day]}" for nth, day in self.byday))
            elif values:
                parts.append(f"{name}={','.join(map(str, values))}")
        if self.wkst:
            parts.append(f"WKST={DAY_CODES[self.wkst]}")
        return ";".join(parts)


_PARTS = tuple(name.upper() for name in Rule.__struct_fields__)
_BY_PARTS = tuple(name for name in _PARTS if name.startswith("BY"))


def is_rule(text: str) -> bool:
    return "FREQ" in text.upper()


@lru_cache(maxsize=2048)
def read_rule(text: str) -> str:
    return str(parse_rule(text))


@lru_cache(maxsize=256)
def parse_rule(text: str) -> Rule:
    parts: dict[str, Any] = {}  # each part has its own type
    for part in filter(None, text.upper().strip().removeprefix("RRULE:").split(";")):
        name, value = _read_part(part)
        if name in parts:
            raise Invalid(f"the rule has {name.upper()} twice", "give it once, with commas between values")
        parts[name] = value
    if "freq" not in parts:
        raise Invalid(f"the rule {text!r} has no FREQ", "write it like FREQ=WEEKLY;BYDAY=MO;BYHOUR=9")
    rule = Rule(**parts)
    _check_combination(rule)
    return rule


@lru_cache(maxsize=1024)
def _read_part(part: str) -> tuple[str, object]:
    name, _, value = map(str.strip, part.partition("="))
    if key := _KEY_FOR_PART.get(word := name.partition(":")[0]):
        raise Invalid(f"{word} is not allowed in a rule", f"use the schedule's `{key}` key")
    if name not in _PARTS:
        guess = nearest(name, _PARTS)
        fix = f"did you mean {guess}?" if guess else "write it like FREQ=WEEKLY;BYDAY=MO;BYHOUR=9"
        raise Invalid(f"{name!r} is not a part of a rule", fix)
    if name == "FREQ":
        return "freq", _choice(name, value, (*STEPS, *UNITS))
    if name == "WKST":
        return "wkst", DAY_CODES.index(_choice(name, value, DAY_CODES))
    if name == "INTERVAL":
        return "interval", _number(name, value, 1, LARGEST_INTERVAL)
    items = [item.strip() for item in value.split(",")]
    if name == "BYDAY":
        return "byday", tuple(sorted(set(map(_day, items))))
    numbers = {_number(name, item, *_LIMITS[name]) for item in items}
    return name.lower(), tuple(sorted(numbers, key=lambda number: (number < 0, number)))


def _choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Invalid(f"{name} can't be {value!r}", f"use one of {', '.join(choices)}")
    return value


def _number(name: str, text: str, lowest: int, highest: int) -> int:
    if not _NUMBER.fullmatch(text) or not lowest <= int(text) <= highest or (lowest and not int(text)):
        fix = f"use 1 to {highest}, or -1 to {lowest} from the end" if lowest < 0 else ""
        raise Invalid(f"{name} can't be {text!r}", fix or f"use {lowest} to {highest:,}")
    return int(text)


def _day(text: str) -> tuple[int, int]:
    if not (match := _DAY.fullmatch(text)):
        raise Invalid(f"BYDAY can't be {text!r}", "write it like MO, 2TU or -1FR")
    return _number("the number in BYDAY", match[1], -53, 53) if match[1] else 0, DAY_CODES.index(match[2])


def _check_combination(rule: Rule) -> None:
    freq = rule.freq
    if rule.byweekno and freq != "YEARLY":
        raise Invalid(f"BYWEEKNO can't go with FREQ={freq}", "use FREQ=YEARLY")
    if rule.byyearday and freq in ("DAILY", "WEEKLY", "MONTHLY"):
        raise Invalid(f"BYYEARDAY can't go with FREQ={freq}", "use FREQ=YEARLY")
    if rule.bymonthday and freq == "WEEKLY":
        raise Invalid("BYMONTHDAY can't go with FREQ=WEEKLY", "use FREQ=MONTHLY")
    if any(nth for nth, _ in rule.byday):
        if freq not in ("MONTHLY", "YEARLY"):
            raise Invalid(f"a numbered BYDAY can't go with FREQ={freq}", "use FREQ=MONTHLY or FREQ=YEARLY")
        if rule.byweekno:
            raise Invalid("a numbered BYDAY can't go with BYWEEKNO", "leave the number out")
        if (freq == "MONTHLY" or rule.bymonth) and any(abs(nth) > 5 for nth, _ in rule.byday):
            raise Invalid("BYDAY counts past 5, but no month has a weekday six times", "use 1 to 5, or -1")
    if rule.bysetpos and not any(getattr(rule, name.lower()) for name in _BY_PARTS if name != "BYSETPOS"):
        raise Invalid("BYSETPOS has nothing to choose from", "add another BY part, such as BYDAY")
    if rule.byweekno and not rule.names_days:
        raise Invalid("BYWEEKNO alone is ambiguous: one day of that week, or all seven", "add BYDAY")
    if freq == "YEARLY" and rule.bymonthday and not rule.bymonth:
        raise Invalid(
            "FREQ=YEARLY with BYMONTHDAY but no BYMONTH is ambiguous: one month, or all twelve",
            "add BYMONTH, or use FREQ=MONTHLY",
        )


def with_anchor_parts(rule: Rule, anchor: Anchor) -> Rule:
    """The rule with the parts that it leaves to its anchor."""
    when, freq = datetime_of(anchor.wall), rule.freq
    if not rule.names_days:
        if freq == "WEEKLY":
            rule = replace(rule, byday=((0, when.weekday()),))
        elif freq == "MONTHLY":
            rule = replace(rule, bymonthday=(when.day,))
        elif freq == "YEARLY":
            rule = replace(rule, bymonthday=(when.day,), bymonth=rule.bymonth or (when.month,))
    step = STEPS.get(freq, DAY)
    return replace(
        rule,
        byhour=rule.byhour or ((when.hour,) if step > HOUR else ()),
        byminute=rule.byminute or ((when.minute,) if step > MINUTE else ()),
        bysecond=rule.bysecond or ((when.second,) if step > 1 else ()),
    )


def rule_grid(written: Rule, anchor: Anchor, clock: WallClock) -> Grid:
    rule = with_anchor_parts(written, anchor)
    if rule.freq in STEPS:
        return _stepping_grid(rule, anchor, clock, names_minutes=bool(written.byminute))
    periods = Periods(UNITS[rule.freq], rule.wkst)
    matching = _matching_days(rule)
    days = periods.thin(matching, rule.interval, anchor.day)
    times = clock_times(rule.byhour, rule.byminute, rule.bysecond)
    if not rule.bysetpos:
        return WallGrid(clock, Policy.OLD_OFFSET, days, times)
    chosen = _Chosen(periods, matching, times, rule.bysetpos)
    return WallGrid(clock, Policy.OLD_OFFSET, partial(first_shared, days, chosen.not_before), chosen.times)


def _indexes(positions: Sequence[int], size: int) -> list[int]:
    return sorted({place - 1 if place > 0 else size + place for place in positions if abs(place) <= size})


class _Chosen:
    """What BYSETPOS picks from each whole period; dateutil cuts the first week short at DTSTART."""

    def __init__(self, periods: Periods, days: Seek, times: Times, positions: Sequence[int]) -> None:
        self._periods = periods
        self._days = days
        self._times = times
        self._positions = positions
        self._picks = lru_cache(maxsize=2)(self._pick)

    def _pick(self, period: int) -> dict[Day, list[int]]:
        days = []
        day, end = self._days(self._periods.first_day(period)), self._periods.first_day(period + 1)
        while day is not None and day < end:
            days.append(day)
            day = self._days(day + 1)
        picks: dict[Day, list[int]] = {}
        for index in _indexes(self._positions, len(days) * self._times.size):
            row, column = divmod(index, self._times.size)
            picks.setdefault(days[row], []).append(self._times.nth(column))
        return picks

    def not_before(self, day: Day) -> Day:
        """The next picked day of this period, or else the start of the next period."""
        period = self._periods.number(day)
        later = (pick for pick in self._picks(period) if pick >= day)
        return next(later, self._periods.first_day(period + 1))

    def times(self, day: Day) -> Times:
        return listed_times(self._picks(self._periods.number(day))[day])


def _stepping_grid(rule: Rule, anchor: Anchor, clock: WallClock, *, names_minutes: bool) -> Grid:
    """An hourly or finer rule: steps of elapsed time, kept where the wall clock agrees."""
    unit = STEPS[rule.freq]
    minutes, seconds = rule.byminute or _SIXTY, rule.bysecond or _SIXTY
    offsets: Sequence[int] = {HOUR: within_hour(minutes, seconds), MINUTE: seconds, 1: (0,)}[unit]
    if rule.bysetpos:
        offsets = tuple(offsets[index] for index in _indexes(rule.bysetpos, len(offsets)))
        if not offsets:
            return ListedGrid(clock, ())

    allowed: Sequence[int]
    if unit == HOUR and names_minutes:  # where a clock changes by half an hour, they follow it
        allowed, offsets = offsets, range(HOUR)
    elif unit == HOUR:
        allowed = range(HOUR)
    else:
        allowed = within_hour(minutes, seconds if unit == 1 else _SIXTY)
    steps = ElapsedGrid(clock, anchor.instant - anchor.wall % unit, unit * rule.interval, offsets)
    if len(allowed) == HOUR and not (rule.byhour or rule.bymonth or rule.names_days):
        return steps
    times = Times([hour * HOUR for hour in rule.byhour or range(24)], allowed)
    by_clock = WallGrid(clock, Policy.FOLLOW, _matching_days(rule), times)
    return by_clock if rule.interval == 1 and len(offsets) == unit else Filtered(steps, by_clock)


def _matching_days(rule: Rule) -> Seek:
    if not (rule.bymonth or rule.names_days):
        return lambda day: day if day < END_DAY else None
    # Once months are named, dateutil counts 2TU within each of them rather than within the year.
    months = rule.bymonth or (tuple(range(1, 13)) if rule.freq == "MONTHLY" else ())
    byday = rule.byday if rule.names_days else tuple((0, weekday) for weekday in range(7))
    yearly = Rule(
        freq="YEARLY",
        bymonth=months,
        byweekno=rule.byweekno,
        byyearday=rule.byyearday,
        bymonthday=rule.bymonthday,
        byday=byday,
        wkst=rule.wkst,
    )

    def seek(day: Day) -> Day | None:
        begin = date_of(min(day, END_DAY)).year
        for year in range(begin, begin + SEARCH_YEARS):
            new_year, sample = _year(year)
            if new_year >= END_DAY:
                break
            offsets = _days_of_year(yearly, sample)
            index = bisect_left(offsets, day - new_year)
            if index < len(offsets):
                return new_year + offsets[index]
        return None

    return seek


def _year_shape(year: int) -> tuple[int, bool, bool]:
    return weekday_of(first_day(year * 12)), isleap(year), isleap(year - 1)


_SAMPLE_YEARS = {_year_shape(year): year for year in range(2000, 2028)}


@lru_cache(maxsize=128)
def _year(year: int) -> tuple[Day, int]:
    """A year's first day, and the sample year that has the same dates and week numbers."""
    return first_day(year * 12), _SAMPLE_YEARS[_year_shape(year)]


@lru_cache(maxsize=1024)
def _days_of_year(rule: Rule, year: int) -> tuple[int, ...]:
    # Given MO,2TU together, dateutil requires a day to match both.
    plain = [item for item in rule.byday if not item[0]]
    numbered = [item for item in rule.byday if item[0]]
    groups = [group for group in (plain, numbered) if group] or [[]]
    return tuple(sorted({offset for group in groups for offset in _ask_dateutil(rule, group, year)}))


def _ask_dateutil(rule: Rule, byday: list[tuple[int, int]], year: int) -> list[int]:
    from dateutil.rrule import YEARLY, rrule, weekday

    new_year = datetime(year, 1, 1)
    days = rrule(
        YEARLY,
        new_year,
        interval=_ONE_YEAR_ONLY,
        wkst=rule.wkst,
        bymonth=rule.bymonth or None,
        byweekno=rule.byweekno or None,
        byyearday=rule.byyearday or None,
        bymonthday=rule.bymonthday or None,
        byweekday=[weekday(day, nth or None) for nth, day in byday] or None,
    )
    return [(day - new_year).days for day in days]
