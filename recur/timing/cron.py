"""Cron expressions: their canonical spelling, and their slots.

croniter expands ranges and finds days such as `15W` in a sample month. It never sees a zone.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from itertools import pairwise

from msgspec import Struct

from recur.errors import Invalid, nearest
from recur.model.timing import REBOOT
from recur.timing.days import (
    MONTHS,
    SHORT_WEEKDAYS,
    Day,
    Seek,
    date_of,
    first_day,
    merged,
    seek_by_month,
    weekday_of,
)
from recur.timing.grids import Times, WallGrid, clock_times
from recur.timing.wallclock import Policy, WallClock

MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
    REBOOT: REBOOT,
}


class CronField(Struct, frozen=True, eq=False):
    name: str
    position: int  # among croniter's five
    lowest: int
    size: int
    names: tuple[str, ...] = ()


SECOND = CronField("second", 0, 0, 60)
MINUTE = CronField("minute", 0, 0, 60)
HOUR = CronField("hour", 1, 0, 24)
DAY = CronField("day of month", 2, 1, 31)
MONTH = CronField("month", 3, 1, 12, tuple(name[:3].upper() for name in MONTHS))
WEEKDAY = CronField("day of week", 4, 0, 7, tuple(SHORT_WEEKDAYS[day - 1].upper() for day in range(7)))
FIELDS = (SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY)

_VALUE = r"[0-9]{1,4}|[A-Z]{3}"
_PLAIN = re.compile(rf"(?:\*|({_VALUE})(?:-({_VALUE}|L))?)(?:/([0-9]{{1,9}}))?")
_SPECIAL_DAY = re.compile(r"L(?:-([0-9]{1,2}))?(W?)|([0-9]{1,2})W")
_SPECIAL_WEEKDAY = re.compile(rf"({_VALUE})(L|#[1-5])")


class Fields(Struct, frozen=True):
    second: str
    minute: str
    hour: str
    day: str
    month: str
    weekday: str

    @property
    def follows_clock(self) -> bool:
        return "*" in (self.second[0], self.minute[0], self.hour[0])

    @property
    def either_day(self) -> bool:
        return "*" not in (self.day[0], self.weekday[0])

    def __iter__(self) -> Iterator[str]:
        return iter((self.second, self.minute, self.hour, self.day, self.month, self.weekday))

    def __str__(self) -> str:
        return _joined(self)


@lru_cache(maxsize=2048)
def split(expression: str) -> Fields:
    return Fields(*_words(expression))


def _joined(words: Iterable[str]) -> str:
    return " ".join(words).removeprefix("0 ")


def _words(expression: str) -> list[str]:
    """Six of them, with the seconds first."""
    words = expression.split()
    if len(words) not in (5, 6):
        raise Invalid(
            f"cron takes five fields, or six with seconds first, but {expression!r} has {len(words)}",
            "write minute, hour, day of month, month and day of week, like '30 2 * * *'",
        )
    return words if len(words) == 6 else ["0", *words]


@lru_cache(maxsize=2048)
def read_cron(text: str) -> str:
    if text.startswith("@"):
        if text.lower() not in MACROS:
            guess = nearest(text, MACROS)
            fix = f"did you mean {guess}?" if guess else f"use one of {', '.join(MACROS)}, or `every`"
            raise Invalid(f"{text!r} is not a cron macro", fix)
        return MACROS[text.lower()]
    return _joined(map(_canonical, FIELDS, map(str.upper, _words(text))))


@lru_cache(maxsize=2048)
def _canonical(field: CronField, text: str) -> str:
    text = "*" if text == "?" else text
    numbers, specials = expand(field, text)
    if not text.startswith("*"):
        return ",".join([*_spell(numbers), *specials])
    if len(numbers) == field.size:
        return "*"
    # A leading star changes how the day fields combine and what a clock change does, so it stays.
    step = f"*/{int(text.partition(',')[0][2:])}"
    rest = sorted(set(numbers) - set(expand(field, step)[0]))
    return ",".join([step, *_spell(tuple(rest)), *specials])


def _spell(numbers: tuple[int, ...]) -> list[str]:
    if len(numbers) > 4:
        step = numbers[1] - numbers[0]
        if step > 1 and numbers == tuple(range(numbers[0], numbers[-1] + 1, step)):
            return [f"{numbers[0]}-{numbers[-1]}/{step}"]
    terms: list[str] = []
    for first, last in merged((number, number) for number in numbers):
        terms += [f"{first}-{last}"] if last - first > 1 else map(str, range(first, last + 1))
    return terms


@lru_cache(maxsize=2048)
def expand(field: CronField, text: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """A field's numbers, and its terms that depend on the month, such as `L` and `5#3`."""
    numbers: set[int] = set()
    specials = set()
    for term in text.split(","):
        if special := _special(field, term):
            specials.add(special)
        else:
            numbers.update(_expand_term(field, term))
    return tuple(sorted(numbers)), tuple(sorted(specials))


def _alone(field: CronField, term: str) -> str:
    """The expression for croniter in which only this field restricts the days."""
    words = ["0", "0", "*", "*", "*"]
    words[field.position] = term
    return " ".join(words)


def _special(field: CronField, term: str) -> str | None:
    if field is DAY and (match := _SPECIAL_DAY.fullmatch(term)):
        if match[3]:
            return f"{_number(field, match[3])}W"
        back = int(match[1] or 0)
        if back > 30:
            raise Invalid(f"{term!r} is before the first day of any month", "use L-1 to L-30")
        return f"L-{back}{match[2]}" if back else f"L{match[2]}"
    if field is WEEKDAY and (match := _SPECIAL_WEEKDAY.fullmatch(term)):
        return f"{_number(field, match[1]) % 7}{match[2]}"
    return None


def _highest(field: CronField) -> int:
    return 7 if field is WEEKDAY else field.lowest + field.size - 1  # Sunday is 0 and 7


def _number(field: CronField, text: str) -> int:
    if text in field.names:
        return field.names.index(text) + field.lowest
    if text == "L" and field is DAY:
        return _highest(field)
    if not text.isdigit() or not field.lowest <= int(text) <= _highest(field):
        names = f", or {field.names[0]} to {field.names[-1]}" if field.names else ""
        raise Invalid(
            f"{text!r} is out of range for cron's {field.name} field",
            f"use {field.lowest} to {_highest(field)}{names}",
        )
    return int(text)


@lru_cache(maxsize=2048)
def _expand_term(field: CronField, term: str) -> tuple[int, ...]:
    whole = tuple(range(field.lowest, field.lowest + field.size))
    if term == "*":
        return whole
    if not (match := _PLAIN.fullmatch(term)):
        extras = {DAY: ", L, L-3, LW or 15W", WEEKDAY: ", FRI, 5L or 5#3"}.get(field, "")
        raise Invalid(
            f"{term!r} makes no sense in cron's {field.name} field",
            f"write it like *, 5, 1-5, */2, 1,3,5{extras}",
        )
    step = int(match[3] or 1)
    if step == 0:
        raise Invalid(f"{term!r} has a step of 0", "use a step of 1 or more")
    if step > field.size:
        example = {SECOND: "s", MINUTE: "m", HOUR: "h", MONTH: " months"}.get(field, " days")
        raise Invalid(
            f"{term!r} steps further than cron's {field.name} field, which has {field.size} values",
            f"use `every: {step}{example}` in place of `cron`",
        )
    first = _number(field, match[1]) if match[1] else field.lowest
    last = _number(field, match[2]) if match[2] else first if match[1] and not match[3] else _highest(field)
    if first == last or (field is WEEKDAY and (first, last) == (7, 0)):
        return (first % 7 if field is WEEKDAY else first,)  # croniter reads 9-9 as the whole cycle

    from croniter import croniter

    values = croniter.expand(_alone(field, f"{first}-{last}/{step}"))[0][field.position]
    return whole if values == ["*"] else tuple(map(int, values))


MonthShape = tuple[int, int]
"""A month's first weekday and its length, which are all that a day field depends on."""


def cron_grid(expression: str, clock: WallClock) -> WallGrid:
    fields = split(expression)
    for field, text in zip(FIELDS, fields, strict=True):
        expand(field, text)  # refuses a bad field now, rather than in a later search
    policy = Policy.FOLLOW if fields.follows_clock else Policy.GAP_END
    days = _days(fields.day, fields.month, fields.weekday, fields.either_day)
    return WallGrid(clock, policy, days, _times(fields))


def _times(fields: Fields) -> Times:
    return clock_times(
        expand(HOUR, fields.hour)[0],
        expand(MINUTE, fields.minute)[0],
        expand(SECOND, fields.second)[0],
    )


@lru_cache(maxsize=512)
def _days(day: str, month: str, weekday: str, either: bool) -> Seek:
    def days_in(first: Day, length: int) -> list[int]:
        # Each field is asked alone, as croniter would require both to match wherever it sees W or #.
        shape = (weekday_of(first), length)
        by_date = _field_days(DAY, day, shape)
        by_weekday = _field_days(WEEKDAY, weekday, shape)
        return sorted(by_date | by_weekday if either else by_date & by_weekday)

    return lru_cache(maxsize=4)(seek_by_month(days_in, expand(MONTH, month)[0]))


@lru_cache(maxsize=512)
def _field_days(field: CronField, text: str, shape: MonthShape) -> frozenset[int]:
    numbers, specials = expand(field, text)
    first_weekday, length = shape
    days = range(1, length + 1)
    plain = (day for day in days if (day if field is DAY else (first_weekday + day) % 7) in numbers)
    return frozenset(plain).union(*(_special_days(field, term, shape) for term in specials))


@lru_cache(maxsize=1024)
def _special_days(field: CronField, term: str, shape: MonthShape) -> tuple[int, ...]:
    from croniter import croniter

    length = shape[1]
    if field is WEEKDAY:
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
    match = croniter(_alone(field, term), eve).get_next(datetime)
    return (match.day,) if (match - eve).days <= length else ()


@cache
def _sample_months() -> dict[MonthShape, Day]:
    firsts = [first_day(month) for month in range(2000 * 12, 2029 * 12)]
    return {(weekday_of(first), end - first): first for first, end in pairwise(firsts)}
