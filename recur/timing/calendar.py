"""Calendars: reading them, telling open days from excluded ones, and moving slots off the latter.

Public holidays and market closures all come from the `holidays` package.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from recur.errors import Invalid, missing_extra, nearest
from recur.model.timing import Calendar, Shift, Slot, Spans
from recur.timing.days import (
    END_DAY,
    FIRST_DAY,
    SEARCH_DAYS,
    WEEKDAYS,
    Day,
    Wall,
    date_of,
    day_of,
    holding,
    merged,
    next_span,
    weekday_of,
)
from recur.timing.grids import Grid, Slots, earliest
from recur.timing.moments import read_date, read_weekdays, tidy
from recur.units import DAY

if TYPE_CHECKING:
    from holidays import HolidayBase

LONGEST_SHIFT_DAYS = 366
DIRECTIONS = {Shift.NEXT: 1, Shift.PREVIOUS: -1}
_MOST_STEPS = 20_000
_MOST_DAYS = 2000


@cache
def holidays_version() -> str:
    """The installed release, without loading it. Empty if there is none."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("holidays")
    except PackageNotFoundError:
        return ""


def _entity(name: str) -> "type[HolidayBase]":
    try:
        import holidays
    except ImportError:
        error = missing_extra("holidays", "`holidays`")
        error.key = "holidays"
        raise error from None
    from holidays.registry import COUNTRIES, FINANCIAL

    entries = [*COUNTRIES.values(), *FINANCIAL.values()]
    codes = {code.upper(): code for entry in entries for code in entry[1:]}
    if name not in codes:
        by_name = {entry[0]: entry[1] for entry in entries}
        guess = nearest(name, by_name)
        raise Invalid(
            f"there are no holidays for {name!r}",
            f"did you mean {by_name[guess]}?" if guess else "use a code such as IT, GB-ENG or NYSE",
        )
    entity: type[HolidayBase] = getattr(holidays, codes[name]).get_entity()
    return entity


@lru_cache(maxsize=256)
def read_code(text: str) -> str:
    """The canonical form of a country's, a region's or a market's code."""
    name, _, region = text.upper().replace("_", "-").partition("-")
    entity = _entity(name)
    name = name if getattr(entity, "market", None) else entity.country
    if not region:
        return name
    regions = {alias.upper(): code for alias, code in entity.subdivisions_aliases.items()}
    regions |= {code.upper(): code for code in entity.subdivisions}
    if region not in regions:
        fix = f"use one of {', '.join(entity.subdivisions)}" if regions else f"write {name} alone"
        raise Invalid(f"{name} has no region {region!r}", fix)
    return f"{name}-{regions[region]}"


@lru_cache(maxsize=512)
def holidays_in(code: str, year: int) -> dict[Day, str]:
    name, _, region = code.partition("-")
    entity = _entity(name)
    # By default, the language follows the locale.
    language = "en_US" if "en_US" in entity.supported_languages else entity.default_language
    titles = entity(years=year, subdiv=region or None, language=language)
    return {day_of(when): title for when, title in titles.items()}


@lru_cache(maxsize=256)
def last_known_year(code: str) -> int:
    """After it, the installed package has no holidays for this code."""
    return _entity(code.partition("-")[0]).end_year


def read_exclusion(text: str) -> Calendar:
    """A weekday, a range of them, a date or `first..last`."""
    try:
        text = tidy(text).lower()
        if not text[:1].isdigit():
            return Calendar(weekdays=tuple(sorted(read_weekdays(text))))
        ends = [read_date(end) for end in re.split(r" ?\.\. ?| to | [-\u2013] ", text, maxsplit=1)]
        if ends[0] > ends[-1]:
            raise Invalid(f"{text!r} ends before it begins", f"write {ends[-1]}..{ends[0]}")
    except Invalid as error:
        error.key = "exclude"
        raise
    return Calendar(dates=((ends[0].isoformat(), ends[-1].isoformat()),))


def read_holidays(code: str) -> Calendar:
    """A country, region or market."""
    try:
        return Calendar(holidays=(read_code(tidy(code)),), holidays_version=holidays_version())
    except Invalid as error:
        error.key = "holidays"
        raise


def merge_calendars(parts: Sequence[Calendar]) -> Calendar:
    """The calendar that excludes whatever any of the parts does."""
    dates = _day_spans(pair for part in parts for pair in part.dates)
    return Calendar(
        weekdays=tuple(sorted({day for part in parts for day in part.weekdays})),
        dates=tuple((date_of(first).isoformat(), date_of(last).isoformat()) for first, last in dates),
        holidays=tuple(sorted({code for part in parts for code in part.holidays})),
        holidays_version=max((part.holidays_version for part in parts), default=""),
    )


def _day_spans(dates: Iterable[tuple[str, str]]) -> Spans:
    try:
        return merged((day_of(date.fromisoformat(a)), day_of(date.fromisoformat(b))) for a, b in dates)
    except ValueError:
        raise Invalid("the calendar holds text that is not a date", "set `exclude` again") from None


class OpenDays:
    """The days that a calendar leaves."""

    def __init__(self, calendar: Calendar) -> None:
        if not all(0 <= day < 7 for day in calendar.weekdays):
            raise Invalid("the calendar holds a weekday that is out of range", "set `exclude` again")
        self._weekdays = frozenset(calendar.weekdays)
        self._dates = _day_spans(calendar.dates)
        self._holidays = tuple(map(read_code, calendar.holidays))
        self.first = lru_cache(maxsize=256)(self._first)  # shifting asks about the same days often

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
        open_day = self.first(day, direction)
        return open_day if open_day is not None and abs(open_day - day) <= LONGEST_SHIFT_DAYS else None

    def closed_beside(self, day: Day, direction: int) -> int:
        """How many excluded days, within a shift's reach, follow (1) or precede (-1) a day."""
        open_day = self.first(day + direction, direction)
        return LONGEST_SHIFT_DAYS if open_day is None else min(abs(open_day - day) - 1, LONGEST_SHIFT_DAYS)


open_days = lru_cache(maxsize=64)(OpenDays)


class Unspent(Slots):
    """The slots that were not handled under an earlier calendar."""

    def __init__(self, slots: Slots, spent: Spans) -> None:
        self._slots = slots
        self._spent = spent

    def first(self, instant: Slot) -> Slot | None:
        slot = self._slots.first(instant)
        while slot is not None and (spent := holding(self._spent, slot)):
            slot = self._slots.first(spent[1] + 1)
        return slot

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        spent = next_span(self._spent, slot)
        return self._slots.tally(slot, min(last, spent[0] - 1) if spent else last)


class Shifted(Slots):
    """The slots that stay (`kept`), with those of excluded days at their times on the nearest open day."""

    def __init__(self, grid: Grid, kept: Slots, days: OpenDays, direction: int, spent: Spans) -> None:
        self._grid = grid
        self._clock = grid.clock
        self._kept = kept
        self._days = days
        self._direction = direction
        self._spent = spent
        self._none_kept_from = range(0)

    def first(self, instant: Slot) -> Slot | None:
        kept = self._first_kept(instant)
        return kept if kept == instant else earliest(kept, self._first_moved(instant, kept))

    def tally(self, slot: Slot, last: Slot) -> tuple[int, Slot]:
        if self._first_kept(slot) != slot:
            return 1, slot
        last = min(last, max(slot, self._clock.midnight(self._clock.day(slot) + 1) - 1))
        # Where all days have the same times, what moves to a day with slots adds none to it.
        may_add = self._spent or not self._grid.same_times_around(slot)
        if may_add and (moved := self._first_moved(slot, last)) is not None:
            last = min(last, max(slot, moved - 1))
        return self._kept.tally(slot, last)

    def _first_kept(self, instant: Slot) -> Slot | None:
        """If a search of 50 years finds none, it is not repeated for instants in the first ten of them."""
        if instant in self._none_kept_from:
            return None
        if (kept := self._kept.first(instant)) is None:
            self._none_kept_from = range(instant, instant + SEARCH_DAYS // 5 * DAY)
        return kept

    def _first_moved(self, instant: Slot, limit: Slot | None) -> Slot | None:
        """Looks no further than the day of `limit`."""
        today = self._clock.day(instant - 1)
        source = today - self._days.closed_beside(today, -1) if self._direction > 0 else today + 1
        last_target = END_DAY if limit is None else self._clock.day(limit)
        best = None
        for tries in range(_MOST_DAYS):
            wall = self._unspent_wall(source * DAY)
            if wall is None or (tries > LONGEST_SHIFT_DAYS and wall // DAY > today + SEARCH_DAYS):
                break
            source = wall // DAY
            target = self._days.shifted(source, self._direction)
            if target is None:
                reopening = self._days.first(source)
                if reopening is None:
                    break
                source = max(source + 1, reopening - LONGEST_SHIFT_DAYS if self._direction > 0 else reopening)
                continue
            if target > last_target:
                break
            if target != source and target >= today:
                walls = partial(self._moved_wall, source, target)
                best = earliest(best, self._clock.first(walls, self._grid.policy, instant))
                if best is not None:
                    last_target = min(last_target, self._clock.day(best))
            source += 1
        return best

    def _moved_wall(self, source: Day, target: Day, wall: Wall) -> Wall | None:
        distance = (target - source) * DAY
        if wall >= (target + 1) * DAY:
            return None
        unspent = self._unspent_wall(max(wall - distance, source * DAY))
        return unspent + distance if unspent is not None and unspent // DAY == source else None

    def _unspent_wall(self, wall: Wall) -> Wall | None:
        unspent = self._grid.first_wall(wall)
        while unspent is not None and self._spent:
            if not (spent := holding(self._spent, self._clock.instant(unspent, self._grid.policy))):
                break
            unspent = self._grid.first_wall(max(unspent, self._clock.wall(spent[1])) + 1)
        return unspent
