"""The slots of a cron expression. croniter sees only naive dates: clock changes are the mapper's."""

from datetime import datetime
from functools import cache, lru_cache
from itertools import pairwise

from recur.timing import cron_syntax as syntax
from recur.timing.clock import Clock, Policy
from recur.timing.days import Day, Seek, date_of, first_day, seek_by_month, weekday_of
from recur.timing.grids import Times, WallGrid, clock_times

Shape = tuple[int, int]
"""A month's first weekday and its length, which is all that a day field can tell of it."""


def cron_grid(expression: str, clock: Clock) -> WallGrid:
    fields = syntax.split(expression)
    policy = Policy.FOLLOW if fields.follows_clock else Policy.GAP_END
    days = _days(fields.day, fields.month, fields.weekday, fields.either_day)
    return WallGrid(clock, policy, days, cron_times(fields))


def cron_times(fields: syntax.Fields) -> Times:
    return clock_times(
        syntax.expand(syntax.HOUR, fields.hour)[0],
        syntax.expand(syntax.MINUTE, fields.minute)[0],
        syntax.expand(syntax.SECOND, fields.second)[0],
    )


@lru_cache(maxsize=512)
def _days(day: str, month: str, weekday: str, either: bool) -> Seek:
    def days_in(first: Day, length: int) -> list[int]:
        # Each field is asked alone, as croniter would require both to match wherever it sees W or #.
        shape = (weekday_of(first), length)
        by_date = _field_days(syntax.DAY, day, shape)
        by_weekday = _field_days(syntax.WEEKDAY, weekday, shape)
        return sorted(by_date | by_weekday if either else by_date & by_weekday)

    return lru_cache(maxsize=4)(seek_by_month(days_in, syntax.expand(syntax.MONTH, month)[0]))


@lru_cache(maxsize=512)
def _field_days(field: syntax.Field, text: str, shape: Shape) -> frozenset[int]:
    numbers, specials = syntax.expand(field, text)
    first_weekday, length = shape
    days = range(1, length + 1)
    plain = (day for day in days if (day if field is syntax.DAY else (first_weekday + day) % 7) in numbers)
    return frozenset(plain).union(*(_special_days(field, term, shape) for term in specials))


@lru_cache(maxsize=1024)
def _special_days(field: syntax.Field, term: str, shape: Shape) -> tuple[int, ...]:
    from croniter import croniter

    length = shape[1]
    if field is syntax.WEEKDAY:
        term = f"L{term[0]}" if term.endswith("L") else term
    else:
        # croniter has no LW or L-3, and moves 31W into a shorter month rather than skip it.
        date = term.removesuffix("W")
        number = length + int(date[1:] or 0) if date.startswith("L") else int(date)
        if not 1 <= number <= length:
            return ()
        term = f"{number}{term[len(date) :]}"
    first = _sample_months()[shape]
    eve = datetime.fromordinal(date_of(first - 1).toordinal())
    found = croniter(syntax.alone(field, term), eve).get_next(datetime)
    return (found.day,) if (found - eve).days <= length else ()


@cache
def _sample_months() -> dict[Shape, Day]:
    firsts = [first_day(month) for month in range(2000 * 12, 2029 * 12)]
    return {(weekday_of(first), end - first): first for first, end in pairwise(firsts)}
