"""The slots of `every`, apart from workdays."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from recur.model.declared import Seconds, Timing
from recur.timing.anchors import Anchor, anchor_of
from recur.timing.cadence_syntax import LAST, MonthDay, parse_every, parse_month_day
from recur.timing.clock import Clock, Policy
from recur.timing.days import (
    SHORT_WEEKDAYS,
    Day,
    Periods,
    Seek,
    date_of,
    first_day,
    month_of,
    seek_by_month,
    weekday_of,
)
from recur.timing.grids import ElapsedGrid, Grid, ListedGrid, WallGrid, listed_times
from recur.timing.values import seconds_of
from recur.units import HOUR


def times_of(timing: Timing) -> list[Seconds]:
    return [seconds_of(time) for time in timing.at] or [0]


def cadence_grid(every: str, timing: Timing, clock: Clock) -> Grid:
    anchor = anchor_of(timing)
    step, unit = parse_every(every)
    if unit is None:
        offsets = sorted({second % step for second in times_of(timing)})
        return ElapsedGrid(clock, _origin(timing, anchor), step, offsets)
    if timing.days and all(day.endswith("workday") for day in timing.days):
        return ListedGrid(clock, ())
    days = _days(every, timing.days, timing.months, anchor.day)
    return WallGrid(clock, Policy.GAP_END, days, listed_times(times_of(timing)))


def _origin(timing: Timing, anchor: Anchor) -> int:
    if not timing.start:
        return anchor.clock.midnight(anchor.day)
    return anchor.instant - anchor.wall % HOUR if timing.at else anchor.instant


def filled_days(every: str, days: tuple[str, ...], anchor: Day) -> tuple[str, ...]:
    """`days`, or what the cadence and its anchor imply."""
    if every == "weekday":
        return tuple(day for day in SHORT_WEEKDAYS[:5] if not days or day in days)
    unit = parse_every(every).unit
    if days or unit == "day":
        return days or SHORT_WEEKDAYS
    return (SHORT_WEEKDAYS[weekday_of(anchor)] if unit == "week" else str(date_of(anchor).day),)


def filled_months(every: str, months: tuple[int, ...], anchor: Day) -> tuple[int, ...]:
    return months or ((date_of(anchor).month,) if parse_every(every).unit == "year" else ())


def in_cadence(
    every: str, months: tuple[int, ...], anchor: Day, days_in: Callable[[Day, int], Sequence[int]]
) -> Seek:
    """The days that `days_in` gives, within the cadence's own periods and months."""
    interval, unit = parse_every(every)
    assert unit
    months = filled_months(every, months, anchor)
    if unit == "month" and months:  # counted from a listed month, or it might never meet one
        month = month_of(anchor)
        anchor = first_day(month + min((listed - 1 - month) % 12 for listed in months))
    return Periods(unit).thin(seek_by_month(days_in, months), interval, anchor)


@lru_cache(maxsize=512)
def _days(every: str, days: tuple[str, ...], months: tuple[int, ...], anchor: Day) -> Seek:
    terms = filled_days(every, days, anchor)

    def days_in(first: Day, length: int) -> list[int]:
        return sorted({number for term in terms for number in _numbers(term, weekday_of(first), length)})

    return lru_cache(maxsize=4)(in_cadence(every, months, anchor, days_in))


def _numbers(term: str, first_weekday: int, length: int) -> Sequence[int]:
    """The days of a month that one item of `days` names."""
    if term in SHORT_WEEKDAYS:
        return range((SHORT_WEEKDAYS.index(term) - first_weekday) % 7 + 1, length + 1, 7)
    day = parse_month_day(term)
    if day.of == "day":
        return (length if day.nth == LAST else min(day.nth, length),)
    return () if day.of == "workday" else pick(day, _numbers(day.of, first_weekday, length))


def pick(day: MonthDay, candidates: Sequence[int]) -> Sequence[int]:
    """The candidate that `day` counts to, if there are that many."""
    return candidates[-1:] if day.nth == LAST else candidates[day.nth - 1 : day.nth]
