"""`every` and the keys that go with it, from text to canonical values."""

import re
from functools import lru_cache
from typing import NamedTuple

from recur.errors import Invalid
from recur.timing.days import SHORT_WEEKDAYS, Unit
from recur.timing.values import format_time, ordinal, read_time, read_weekday, read_weekdays, weekday_number
from recur.units import HOUR, format_duration, parse_duration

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
_UNITS: dict[str, Unit] = {"d": "day", "w": "week", "m": "month", "y": "year"}
_IN_A_CENTURY = {"day": 36525, "week": 5218, "month": 1200, "year": 100}
_OFFSET = re.compile(r":([0-5][0-9])(?::([0-5][0-9]))?")
_ORDINAL = re.compile(r"([0-9]{1,9})(?:st|nd|rd|th)?")
_DATE_RANGE = re.compile(r"([0-9]{1,2}) ?(?:-|\.\.) ?([0-9]{1,2})")
_ORDINAL_WORDS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": LAST}
_WORKDAY_WORDS = ("workday", "work day", "working day", "business day")


class Cadence(NamedTuple):
    interval: int
    unit: Unit | None  # None for seconds of elapsed time


class MonthDay(NamedTuple):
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
        return Cadence(1, "day")
    if not (match := _CALENDAR.fullmatch(text)):
        return Cadence(_read_elapsed(text), None)
    interval, unit = int(match[1] or 1), _UNITS[match[2][0]]
    if interval > _IN_A_CENTURY[unit]:
        raise Invalid(f"{text!r} is longer than the limit of 100 years", "use a shorter cadence")
    if unit == "month" and interval % 12 == 0:
        return Cadence(interval // 12, "year")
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
    text = text.lower().removeprefix("every ")
    text = _SYNONYMS.get(text, text)
    if text == "weekday":
        return text
    interval, unit = parse_every(text)
    if not interval:
        raise Invalid(f"a cadence of {text!r} would never move on", "use 1s or longer")
    if unit:
        return unit if interval == 1 else f"{interval} {unit}s"
    # Elapsed time is never spelled in days, which follow the calendar.
    hours, rest = divmod(interval, HOUR)
    return (f"{hours}h" if hours else "") + (format_duration(rest) if rest else "")


def read_at(text: str) -> str:
    if not text.startswith(":"):
        return format_time(read_time(text))
    if not (match := _OFFSET.fullmatch(text)):
        raise Invalid(f"{text!r} is not a time past the hour", "write it like :05 or :05:30")
    return f":{match[1]}:{match[2] or '00'}"


def read_days(items: list[str]) -> list[str]:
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
    return [SHORT_WEEKDAYS[day] for day in sorted(weekdays)] + list(map(str, in_order))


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
