"""Dates as integers, and sets of integers.

A `Day` counts from 1970-01-01, a `Month` from January of year 0, and a `Wall` is what a local clock
reads, in seconds from 1970-01-01 00:00.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import partial
from operator import itemgetter

from msgspec import Struct

from recur.model.timing import Span, Spans
from recur.units import DAY

Day = int
Month = int
Wall = int

Seek = Callable[[int], int | None]
"""A set of integers, as the function that gives its first member at or after the one asked."""


WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
SHORT_WEEKDAYS = tuple(name[:3].lower() for name in WEEKDAYS)

_EPOCH = datetime(1970, 1, 1)
_EPOCH_ORDINAL = _EPOCH.toordinal()


class Unit(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"


def day_of(when: date) -> Day:
    return when.toordinal() - _EPOCH_ORDINAL


FIRST_DAY = day_of(date(1900, 1, 1))
END_DAY = day_of(date(9998, 1, 1))  # leaves a shifted slot room within what `date` can hold

# The rarest date, 29 February on a given weekday, comes back within 40 years.
SEARCH_YEARS = 50
SEARCH_DAYS = SEARCH_YEARS * 366
_FEWEST_TRIES, _MOST_TRIES = 60, 20_000


def date_of(day: Day) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)


def wall_of(naive: datetime) -> Wall:
    return day_of(naive) * DAY + naive.hour * 3600 + naive.minute * 60 + naive.second


def datetime_of(wall: Wall) -> datetime:
    return _EPOCH + timedelta(seconds=wall)


def weekday_of(day: Day) -> int:
    """Monday is 0."""
    return (day + 3) % 7


def month_of(day: Day) -> Month:
    when = date_of(day)
    return when.year * 12 + when.month - 1


def first_day(month: Month) -> Day:
    year, index = divmod(month, 12)
    return day_of(date(year, index + 1, 1) if year <= date.max.year else date.max)


def seek_by_month(days_in: Callable[[Day, int], Sequence[int]], months: Sequence[int] = ()) -> Seek:
    """`days_in(first day, length)` gives a month's sorted day numbers; `months` limits it to some."""

    def seek(day: Day) -> Day | None:
        if day >= END_DAY:
            return None
        begin = month_of(day)
        for month in range(begin, begin + 12 * SEARCH_YEARS):
            if months and month % 12 + 1 not in months:
                continue
            first = first_day(month)
            if first >= END_DAY:
                break
            numbers = days_in(first, first_day(month + 1) - first)
            index = bisect_left(numbers, day - first + 1)
            if index < len(numbers):
                return first + numbers[index] - 1
        return None

    return seek


def first_shared(left: Seek, right: Seek, begin: int, *, horizon: int = SEARCH_DAYS) -> int | None:
    """The first member of both sets. The search gives up after `horizon`."""
    position = begin
    for tries in range(_MOST_TRIES):
        candidate = left(position)
        if candidate is None or (answer := right(candidate)) is None:
            break
        if answer == candidate:
            return answer
        if tries > _FEWEST_TRIES and answer - begin > horizon:
            break
        position = answer
    return None


class Periods(Struct, frozen=True):
    """Days, weeks, months or years, numbered in order."""

    unit: Unit
    week_start: int = 0

    def number(self, day: Day) -> int:
        if self.unit is Unit.DAY:
            return day
        if self.unit is Unit.WEEK:
            return (day + 3 - self.week_start) // 7
        return month_of(day) // (12 if self.unit is Unit.YEAR else 1)

    def first_day(self, number: int) -> Day:
        if self.unit is Unit.DAY:
            return number
        if self.unit is Unit.WEEK:
            return number * 7 - 3 + self.week_start
        return first_day(number * (12 if self.unit is Unit.YEAR else 1))

    def thin(self, days: Seek, interval: int, origin: Day) -> Seek:
        """Those of `days` that lie in every `interval`th period, either way from `origin`'s."""
        if interval == 1:
            return days
        phase = self.number(origin)

        def in_phase(day: Day) -> Day:
            number = self.number(day)
            ahead = (phase - number) % interval
            return self.first_day(number + ahead) if ahead else day

        return partial(first_shared, days, in_phase)


def merged(spans: Iterable[Span]) -> Spans:
    result: list[Span] = []
    for first, last in sorted(spans):
        if first > last:
            continue
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return tuple(result)


def common(some: Spans, others: Spans) -> Spans:
    return without(some, without(some, others))


def without(spans: Spans, holes: Spans) -> Spans:
    if not spans:
        return ()
    pieces = []
    for first, last in spans:
        while (hole := next_span(holes, first)) and hole[0] <= last:
            pieces.append((first, hole[0] - 1))
            first = hole[1] + 1
        pieces.append((first, last))
    return merged(pieces)


def next_span(spans: Spans, value: int) -> Span | None:
    """The span that holds a value, or else the one after it."""
    index = bisect_left(spans, value, key=itemgetter(1))
    return spans[index] if index < len(spans) else None


def holding(spans: Spans, value: int) -> Span | None:
    span = next_span(spans, value)
    return span if span and span[0] <= value else None
