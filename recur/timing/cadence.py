"""`every` and the keys that go with it: their canonical values, and their slots."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from recur.errors import Invalid
from recur.model.timing import Calendar, Seconds, Slot, Span, Timing
from recur.timing.calendar import open_days
from recur.timing.days import (
    SHORT_WEEKDAYS,
    Day,
    Month,
    Periods,
    Seek,
    Unit,
    Wall,
    date_of,
    first_day,
    holding,
    month_of,
    seek_by_month,
    weekday_of,
)
from recur.timing.grids import Anchor, ElapsedGrid, Grid, ListedGrid, Times, WallGrid, anchor_of, listed_times
from recur.timing.moments import (
    format_time,
    ordinal,
    read_time,
    read_weekday,
    read_weekdays,
    seconds_of,
    weekday_number,
)
from recur.timing.wallclock import Policy, WallClock
from recur.units import DAY, HOUR, format_duration, in_lower_case, parse_duration

LAST = -1
HIGHEST_WORKDAY = 27  # of a six-day week

_SYNONYMS = {
    "hourly": "1h",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "yearly": "year",
    "annually": "year",
    "quarter": "3 months",
    "quarterly": "3 months",
    "fortnight": "2 weeks",
    "weekdays": "weekday",
    "second": "1s",
    "minute": "1m",
    "hour": "1h",
}
_CALENDAR = re.compile(r"([0-9]{1,9})? ?(d|days?|w|weeks?|mo|months?|y|years?)")
_UNITS = {unit[0]: unit for unit in Unit}
_IN_A_CENTURY = {Unit.DAY: 36525, Unit.WEEK: 5218, Unit.MONTH: 1200, Unit.YEAR: 100}
_OFFSET = re.compile(r":([0-5][0-9])(?::([0-5][0-9]))?")
_ORDINAL = re.compile(r"([0-9]{1,9})(?:st|nd|rd|th)?")
_DATE_RANGE = re.compile(r"([0-9]{1,2}) ?(?:-|\.\.) ?([0-9]{1,2})")
_ORDINAL_WORDS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": LAST}
_WORKDAY_WORDS = ("workday", "work day", "working day", "business day")
_WEEKEND = Calendar(weekdays=(5, 6))


class Cadence(Struct, frozen=True):
    interval: int
    unit: Unit | None  # None for seconds of elapsed time


class MonthDay(Struct, frozen=True, order=True):
    """The `nth` or LAST of a month's days, of its workdays or of one weekday."""

    nth: int
    of: str  # "day", "workday", or "mon" to "sun"

    def __str__(self) -> str:
        if self.of == "day":
            return "last" if self.nth == LAST else str(self.nth)
        return f"{'last' if self.nth == LAST else ordinal(self.nth)} {self.of}"


@lru_cache(maxsize=256)
def parse_every(text: str) -> Cadence:
    if text == "weekday":
        return Cadence(1, Unit.DAY)
    match = _CALENDAR.fullmatch(text)
    interval = int(match[1] or 1) if match else _read_elapsed(text)
    if not interval:
        raise Invalid(f"a cadence of {text!r} would never move on", "use 1s or longer")
    if not match:
        return Cadence(interval, None)
    unit = _UNITS[match[2][0]]
    if interval > _IN_A_CENTURY[unit]:
        raise Invalid(f"{text!r} is longer than the limit of 100 years", "use a shorter cadence")
    if unit is Unit.MONTH and interval % 12 == 0:
        return Cadence(interval // 12, Unit.YEAR)
    return Cadence(interval, unit)


def _read_elapsed(text: str) -> int:
    if text[:1].isdigit():
        return parse_duration(text)
    if weekday_number(text) is not None:
        fix = f"write `every: week` and `days: {text}`"
    elif text.removesuffix("s") in _WORKDAY_WORDS:
        fix = "write `every: weekday`, with `exclude` for holidays"
    else:
        fix = "write it like 30s, 15m, hour, day, weekday, 2 weeks, month or year"
    raise Invalid(f"{text!r} is not a cadence", fix)


def read_every(text: str) -> str:
    text = in_lower_case(text).removeprefix("every ")
    text = _SYNONYMS.get(text, text)
    if text == "weekday":
        return text
    cadence = parse_every(text)
    if cadence.unit:
        return cadence.unit.value if cadence.interval == 1 else f"{cadence.interval} {cadence.unit}s"
    # Elapsed time is never spelled in days, which follow the calendar.
    hours, rest = divmod(cadence.interval, HOUR)
    return (f"{hours}h" if hours else "") + (format_duration(rest) if rest else "")


def read_at(text: str) -> str:
    if not text.startswith(":"):
        return format_time(read_time(text))
    if not (match := _OFFSET.fullmatch(text)):
        raise Invalid(f"{text!r} is not a time past the hour", "write it like :05 or :05:30")
    return f":{match[1]}:{match[2] or '00'}"


def read_days(items: Iterable[str]) -> tuple[str, ...]:
    weekdays: set[int] = set()
    month_days: set[MonthDay] = set()
    for item in items:
        if match := _DATE_RANGE.fullmatch(item):
            first, last = (parse_month_day(end).nth for end in match.groups())
            if first > last:
                raise Invalid(f"{item!r} runs backwards", f"write {first}-31 and 1-{last}")
            month_days.update(MonthDay(number, "day") for number in range(first, last + 1))
        elif item[0].isdigit() or item.split()[0] in ("the", *_ORDINAL_WORDS):
            month_days.add(parse_month_day(item.removeprefix("the ")))
        else:
            weekdays.update(read_weekdays(item))
    in_order = sorted(month_days, key=lambda day: (day.of != "day", day.nth == LAST, day))
    return (*(SHORT_WEEKDAYS[day] for day in sorted(weekdays)), *map(str, in_order))


@lru_cache(maxsize=256)
def parse_month_day(text: str) -> MonthDay:
    word, _, of = text.partition(" ")
    match = _ORDINAL.fullmatch(word)
    if not match and word not in _ORDINAL_WORDS:
        raise Invalid(f"{text!r} is not a day", "write it like 15, last, first mon or 3rd workday")
    nth = int(match[1]) if match else _ORDINAL_WORDS[word]
    if of in ("", "day"):
        of, highest = "day", 31
    elif of in _WORKDAY_WORDS:
        of, highest = "workday", HIGHEST_WORKDAY
    elif of == "weekday":
        raise Invalid(f"{text!r} is not a day", f"write `{word} workday`, or name one, like `{word} mon`")
    else:
        of, highest = SHORT_WEEKDAYS[read_weekday(of)], 5
    if nth == 0 or nth > highest:
        raise Invalid(f"{text!r} is out of range for a month", f"count from 1 to {highest}, or use `last`")
    return MonthDay(nth, of)


def check_cadence(every: str, timing: Timing) -> None:
    """Refuses an `at`, `days` or `months` that doesn't fit the cadence."""
    unit = parse_every(every).unit
    for time in timing.at:
        if read_at(time) != time:
            raise Invalid(f"{time!r} is not a time in its stored form", "set `at` again", key="at")
        if unit and time.startswith(":"):
            fix = "give a time of day, like 09:05, or use `every: hour`"
            raise Invalid(f"`at: {time}` has no hour, which `every: {every}` needs", fix, key="at")
        if not unit and not time.startswith(":"):
            fix = "give minutes past the hour, like :05; or set `start`; or use `every: day`"
            raise Invalid(f"`every: {every}` counts elapsed time, so it can't be at {time}", fix, key="at")
    if not unit and (timing.days or timing.months):
        key, fix = "days" if timing.days else "months", "use `exclude` to leave days out, or use `cron`"
        raise Invalid(f"`every: {every}` counts elapsed time, so it takes no `{key}`", fix, key=key)
    if not all(1 <= month <= 12 for month in timing.months):
        raise Invalid("a month is out of range", "use jan to dec, or 1 to 12", key="months")
    for day in timing.days:
        if day in SHORT_WEEKDAYS:
            if unit in (Unit.MONTH, Unit.YEAR):
                fix = f"write `first {day}` or `last {day}`, or use `every: week`"
                raise Invalid(f"with `every: {every}`, {day!r} doesn't say which one", fix, key="days")
        elif unit in (Unit.DAY, Unit.WEEK):
            fix = "name weekdays, like mon, or use `every: month`"
            raise Invalid(f"{day!r} is a day of the month, but the cadence is `{every}`", fix, key="days")
        else:
            parse_month_day(day)


def _times_of(timing: Timing) -> list[Seconds]:
    return sorted(map(seconds_of, timing.at)) or [0]


def cadence_grid(every: str, timing: Timing, clock: WallClock) -> Grid:
    """Without the workdays."""
    check_cadence(every, timing)
    anchor = anchor_of(timing)
    cadence = parse_every(every)
    if cadence.unit is None:
        step = cadence.interval
        offsets = sorted({second % step for second in _times_of(timing)})
        return ElapsedGrid(clock, _origin(timing, anchor), step, offsets)
    if timing.days and all(day.endswith("workday") for day in timing.days):
        return ListedGrid(clock, ())
    days = _days(every, timing.days, timing.months, anchor.day)
    return WallGrid(clock, Policy.GAP_END, days, listed_times(_times_of(timing)))


def _origin(timing: Timing, anchor: Anchor) -> int:
    if not timing.start:
        return anchor.clock.midnight(anchor.day)
    return anchor.instant - anchor.wall % HOUR if timing.at else anchor.instant


def filled_days(every: str, days: tuple[str, ...], anchor: Day) -> tuple[str, ...]:
    """`days`, or what the cadence and its anchor imply."""
    if every == "weekday":
        return tuple(day for day in SHORT_WEEKDAYS[:5] if not days or day in days)
    unit = parse_every(every).unit
    if days or unit is Unit.DAY:
        return days or SHORT_WEEKDAYS
    return (SHORT_WEEKDAYS[weekday_of(anchor)] if unit is Unit.WEEK else str(date_of(anchor).day),)


def filled_months(every: str, months: tuple[int, ...], anchor: Day) -> tuple[int, ...]:
    return months or ((date_of(anchor).month,) if parse_every(every).unit is Unit.YEAR else ())


def _in_cadence(
    every: str, months: tuple[int, ...], anchor: Day, days_in: Callable[[Day, int], Sequence[int]]
) -> Seek:
    """The days that `days_in` gives, within the cadence's own periods and months."""
    cadence = parse_every(every)
    assert cadence.unit
    months = filled_months(every, months, anchor)
    if cadence.unit is Unit.MONTH and months:  # counted from a listed month, or it might never meet one
        month = month_of(anchor)
        anchor = first_day(month + min((listed - 1 - month) % 12 for listed in months))
    return Periods(cadence.unit).thin(seek_by_month(days_in, months), cadence.interval, anchor)


@lru_cache(maxsize=512)
def _days(every: str, days: tuple[str, ...], months: tuple[int, ...], anchor: Day) -> Seek:
    terms = filled_days(every, days, anchor)

    def days_in(first: Day, length: int) -> list[int]:
        return sorted({number for term in terms for number in _numbers(term, weekday_of(first), length)})

    return lru_cache(maxsize=4)(_in_cadence(every, months, anchor, days_in))


def _numbers(term: str, first_weekday: int, length: int) -> Sequence[int]:
    """The days of a month that one item of `days` names."""
    if term in SHORT_WEEKDAYS:
        return range((SHORT_WEEKDAYS.index(term) - first_weekday) % 7 + 1, length + 1, 7)
    day = parse_month_day(term)
    if day.of == "day":
        return (length if day.nth == LAST else min(day.nth, length),)
    return () if day.of == "workday" else _pick(day, _numbers(day.of, first_weekday, length))


def _pick(day: MonthDay, candidates: Sequence[int]) -> Sequence[int]:
    """The candidate that `day` counts to, if there are that many."""
    return candidates[-1:] if day.nth == LAST else candidates[day.nth - 1 : day.nth]


class WorkdaySlot(Struct, frozen=True):
    """A slot, and the mark that stands for it in `Timing.spent` whatever its date.

    The mark of the nth workday is the same time on the nth day, negated to tell it from an instant.
    """

    wall: Wall
    mark: Slot


def has_workdays(timing: Timing) -> bool:
    return bool(timing.days) and any(day.endswith("workday") for day in timing.days)


def marks_before(month: Month) -> Span:
    return 1 - first_day(month) * DAY, -1


class Workdays:
    """The slots of `3rd workday` and `last workday`, whose dates move with the calendar."""

    def __init__(self, timing: Timing, clock: WallClock) -> None:
        assert timing.every
        self._terms = [parse_month_day(day) for day in timing.days if day.endswith("workday")]
        self._open = open_days(timing.exclude or _WEEKEND)
        self._times = _times_of(timing)
        self._spent = timing.spent
        days = _in_cadence(timing.every, timing.months, anchor_of(timing).day, self._day_numbers)
        self.grid = WallGrid(clock, Policy.GAP_END, days, self._times_on)

    def slots_in(self, month: Month) -> Iterator[WorkdaySlot]:
        first = first_day(month)
        workdays = [day for day in range(first, first_day(month + 1)) if self._open.is_open(day)]
        for term in self._terms:
            nominal = first + (HIGHEST_WORKDAY if term.nth == LAST else term.nth - 1)
            for day in _pick(term, workdays):
                for time in self._times:
                    yield WorkdaySlot(day * DAY + time, -(nominal * DAY + time))

    def _unspent(self, day: Day) -> set[Wall]:
        return {slot.wall for slot in self.slots_in(month_of(day)) if not holding(self._spent, slot.mark)}

    def _day_numbers(self, first: Day, length: int) -> list[int]:
        return sorted({wall // DAY - first + 1 for wall in self._unspent(first)})

    def _times_on(self, day: Day) -> Times:
        return listed_times(sorted(wall % DAY for wall in self._unspent(day) if wall // DAY == day))
