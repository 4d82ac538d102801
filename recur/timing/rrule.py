"""The slots of a recurrence rule.

dateutil finds the days, one year at a time: left to iterate, it starts from DTSTART for every question
and never returns from a rule that has no match. INTERVAL and BYSETPOS are arithmetic on those days.
"""

from bisect import bisect_left
from calendar import isleap
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial

from recur.timing.anchors import Anchor
from recur.timing.clock import Clock, Policy
from recur.timing.days import (
    END_DAY,
    SEARCH_YEARS,
    Day,
    Periods,
    Seek,
    date_of,
    datetime_of,
    first_day,
    first_shared,
    weekday_of,
)
from recur.timing.grids import (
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
from recur.timing.rrule_syntax import STEPS, UNITS, Rule
from recur.units import DAY, HOUR, MINUTE

_SIXTY = range(60)
_ONE_YEAR_ONLY = 10_000  # an INTERVAL that steps past the last year, which ends dateutil's iteration


def filled_in(rule: Rule, anchor: Anchor) -> Rule:
    """The rule with the parts that it leaves to its anchor."""
    when, freq = datetime_of(anchor.wall), rule.freq
    if not rule.names_days:
        if freq == "WEEKLY":
            rule = rule._replace(byday=((0, when.weekday()),))
        elif freq == "MONTHLY":
            rule = rule._replace(bymonthday=(when.day,))
        elif freq == "YEARLY":
            rule = rule._replace(bymonthday=(when.day,), bymonth=rule.bymonth or (when.month,))
    step = STEPS.get(freq, DAY)
    return rule._replace(
        byhour=rule.byhour or ((when.hour,) if step > HOUR else ()),
        byminute=rule.byminute or ((when.minute,) if step > MINUTE else ()),
        bysecond=rule.bysecond or ((when.second,) if step > 1 else ()),
    )


def rule_grid(written: Rule, anchor: Anchor, clock: Clock) -> Grid:
    rule = filled_in(written, anchor)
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


def _stepping_grid(rule: Rule, anchor: Anchor, clock: Clock, *, names_minutes: bool) -> Grid:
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
    yearly = Rule("YEARLY", 1, months, rule.byweekno, rule.byyearday, rule.bymonthday, byday, wkst=rule.wkst)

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
    # Given MO,2TU together, dateutil wants a day to be both.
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
