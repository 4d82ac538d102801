"""Calendars: reading them, and telling open days from excluded ones."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from recur.errors import Invalid
from recur.model.declared import Calendar, Keys
from recur.timing.days import END_DAY, FIRST_DAY, WEEKDAYS, Day, date_of, day_of, weekday_of
from recur.timing.public_holidays import holidays_in, holidays_version, read_code
from recur.timing.ranges import Ranges, holding, merged
from recur.timing.values import read_date, read_weekdays, tidy

LONGEST_SHIFT = 366
_MOST_STEPS = 20_000


def read_exclusion(text: str) -> Keys:
    """A weekday, a range of them, a date or `first..last`, as a Calendar's fields."""
    try:
        text = tidy(text).lower()
        if not text[:1].isdigit():
            return {"weekdays": sorted(read_weekdays(text))}
        ends = [read_date(end) for end in re.split(r" ?\.\. ?| to | [-\u2013] ", text, maxsplit=1)]
        if ends[0] > ends[-1]:
            raise Invalid(f"{text!r} ends before it begins", f"write {ends[-1]}..{ends[0]}")
    except Invalid as error:
        error.key = "exclude"
        raise
    return {"dates": [[ends[0].isoformat(), ends[-1].isoformat()]]}


def read_holidays(code: str) -> Keys:
    """A country, region or market, as a Calendar's fields."""
    try:
        return {"holidays": [read_code(tidy(code))], "holidays_version": holidays_version()}
    except Invalid as error:
        error.key = "holidays"
        raise


def merge_calendars(parts: Iterable[Keys]) -> Keys:
    """The calendar that excludes whatever any of the parts does."""
    parts = list(parts)
    dates = _day_ranges(pair for part in parts for pair in part.get("dates", ()))
    fields = {
        "weekdays": sorted({day for part in parts for day in part.get("weekdays", ())}),
        "dates": [[date_of(first).isoformat(), date_of(last).isoformat()] for first, last in dates],
        "holidays": sorted({code for part in parts for code in part.get("holidays", ())}),
        "holidays_version": max((part.get("holidays_version", "") for part in parts), default=""),
    }
    return {name: value for name, value in fields.items() if value}


def _day_ranges(dates: Iterable[tuple[str, str]]) -> Ranges:
    return merged((day_of(date.fromisoformat(a)), day_of(date.fromisoformat(b))) for a, b in dates)


class OpenDays:
    """The days that a calendar leaves."""

    def __init__(self, calendar: Calendar) -> None:
        self._weekdays = calendar.weekdays
        self._dates = _day_ranges(calendar.dates)
        self._holidays = calendar.holidays
        self.first = lru_cache(maxsize=256)(self._first)  # shifting asks about the same days over and over

    def _holiday(self, day: Day) -> str | None:
        for code in self._holidays:
            if title := holidays_in(code, date_of(day).year).get(day):
                return f"{title} ({code})"
        return None

    def is_open(self, day: Day) -> bool:
        return not (weekday_of(day) in self._weekdays or holding(self._dates, day) or self._holiday(day))

    def why_closed(self, day: Day) -> str | None:
        if holiday := self._holiday(day):
            return holiday
        if dates := holding(self._dates, day):
            first, last = map(date_of, dates)
            return "an excluded date" if first == last else f"within the excluded dates {first}..{last}"
        return f"a {WEEKDAYS[weekday_of(day)]}" if weekday_of(day) in self._weekdays else None

    def _first(self, day: Day, direction: int = 1) -> Day | None:
        """The nearest open day, from `day` itself onwards (1) or backwards (-1)."""
        for _ in range(_MOST_STEPS if len(self._weekdays) < 7 else 0):
            if not FIRST_DAY <= day < END_DAY:
                break
            if self.is_open(day):
                return day
            dates = holding(self._dates, day) or (day, day)
            day = dates[1] + 1 if direction > 0 else dates[0] - 1
        return None

    def shifted(self, day: Day, direction: int) -> Day | None:
        """Where a day's slots go: nowhere, if no open day is within reach."""
        found = self.first(day, direction)
        return found if found is not None and abs(found - day) <= LONGEST_SHIFT else None

    def closed_beside(self, day: Day, direction: int) -> int:
        """How many excluded days, within a shift's reach, follow (1) or precede (-1) a day."""
        found = self.first(day + direction, direction)
        return LONGEST_SHIFT if found is None else min(abs(found - day) - 1, LONGEST_SHIFT)


open_days = lru_cache(maxsize=64)(OpenDays)
