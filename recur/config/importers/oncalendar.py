"""systemd's calendar events (`OnCalendar=`), and the timing keys that have the same slots.

The `oncalendar` package is not used, since it misreads steps such as `~1..6/2` and `5..5/2`.
"""

import re
from calendar import monthrange
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import product

from msgspec import Struct

from recur.errors import Invalid
from recur.structs import replace
from recur.timing.days import MONTHS, SHORT_WEEKDAYS, WEEKDAYS, merged
from recur.timing.rrule import Rule
from recur.timing.wallclock import read_zone

TimingKeys = dict[str, str | list[str]]
"""As they are written in the file."""

Time = tuple[int, int, int]

_YEARS, _MONTHS, _DAYS, _WEEKDAYS = range(1970, 2200), range(1, 13), range(1, 32), range(7)
_DAYS_FROM_END = range(1, 29)
_CLOCK = (range(24), range(60), range(60))
_FEW_TIMES = 4  # more than these read better as `cron`
_MOST_TIMES = 48

_SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:00",
    "daily": "00:00",
    "weekly": "Mon",
    "monthly": "*-01",
    "quarterly": "01,04,07,10-01",
    **dict.fromkeys(("semiannually", "semi-annually", "biannually", "bi-annually"), "01,07-01"),
    **dict.fromkeys(("yearly", "annually", "anually"), "01-01"),
}
_WEEKDAY_NUMBERS = {name.lower(): day for day in _WEEKDAYS for name in (WEEKDAYS[day], SHORT_WEEKDAYS[day])}
_FIELD = r"(?:\*|[0-9][0-9.,/]*)"
_EVENT = re.compile(
    r"(?:(?P<weekdays>[A-Za-z][A-Za-z.,-]*)(?: |$))?"
    rf"(?:(?:(?P<years>{_FIELD})-)?(?P<months>{_FIELD})(?P<sign>[-~])(?P<days>{_FIELD})(?: |$))?"
    rf"(?:(?P<hours>{_FIELD}):(?P<minutes>{_FIELD})(?::(?P<seconds>{_FIELD}))?)?"
)
_TERM = re.compile(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?(?:/0*([1-9][0-9]{0,8}))?")
# Seven days in a row hold each weekday once.
_WEEKS_OF_MONTH = {
    "first": range(1, 8),
    "2nd": range(8, 15),
    "3rd": range(15, 22),
    "4th": range(22, 29),
    "last": range(-7, 0),
}


class CalendarEvent(Struct, frozen=True, kw_only=True):
    """A date must match every field."""

    weekdays: frozenset[int]  # Monday is 0
    years: frozenset[int]
    months: frozenset[int]
    days: frozenset[int]  # -1 is the month's last
    times: frozenset[Time]
    zone: str | None

    def dates(self, first: date, days: int) -> Iterator[date]:
        """Those that match among so many days from `first`."""
        return filter(self.falls_on, (first + timedelta(offset) for offset in range(days)))

    def falls_on(self, day: date) -> bool:
        if not (day.weekday() in self.weekdays and day.month in self.months and day.year in self.years):
            return False
        return day.day in self.days or day.day - monthrange(day.year, day.month)[1] - 1 in self.days


def timing_keys(text: str) -> TimingKeys:
    """Has `timezone` only if the text names a zone. Raises Invalid if the text is not a calendar event."""
    return keys_of_event(read_event(text))


def read_event(text: str) -> CalendarEvent:
    words = text.split()
    zone = read_zone(words.pop()) if len(words) > 1 and words[-1][0].isalpha() else None
    event = " ".join(words)
    if re.fullmatch("@[0-9]{1,10}", event):
        event, zone = f"{datetime.fromtimestamp(int(event[1:]), UTC):%F %T}", "UTC"
    parts = _EVENT.fullmatch(_SHORTHANDS.get(event.lower(), event))
    if not parts or not event:
        raise Invalid(f"{text!r} is not a calendar event", "try it with: systemd-analyze calendar")
    from_end = parts["sign"] == "~" and parts["days"] != "*"
    clock = (parts["hours"] or "0", parts["minutes"] or "0", _whole_seconds(parts["seconds"] or "0"))
    hours, minutes, seconds = map(_numbers, clock, _CLOCK)
    return CalendarEvent(
        weekdays=_weekdays(parts["weekdays"] or "mon..sun"),
        years=_numbers(parts["years"] or "*", _YEARS),
        months=_numbers(parts["months"] or "*", _MONTHS),
        days=_numbers(parts["days"] or "*", _DAYS_FROM_END if from_end else _DAYS),
        times=frozenset(product(hours, minutes, seconds)),
        zone=zone,
    )


def _whole_seconds(text: str) -> str:
    text = re.sub(r"(?<=[0-9])\.0+(?![0-9])", "", text)
    if re.search(r"[0-9]\.[0-9]", text):
        raise Invalid(f"the seconds {text!r} have a fraction, and slots have none", "round them")
    return text


def _weekdays(text: str) -> frozenset[int]:
    days: set[int] = set()
    for term in text.lower().removesuffix(",").split(","):
        ends = [_WEEKDAY_NUMBERS.get(name, -1) for name in re.split(r"\.\.|-", term, maxsplit=1)]
        if not 0 <= ends[0] <= ends[-1]:
            raise Invalid(f"{term!r} is not a weekday, or a range within Mon..Sun", "write it like Mon..Fri")
        days.update(range(ends[0], ends[-1] + 1))
    return frozenset(days)


def _numbers(text: str, allowed: range) -> frozenset[int]:
    if text == "*":
        return frozenset(allowed)
    numbers = {number for term in text.split(",") for number in _expand(term, allowed)}
    return frozenset(-number for number in numbers) if allowed is _DAYS_FROM_END else frozenset(numbers)


def _expand(term: str, allowed: range) -> range:
    if parts := _TERM.fullmatch(term):
        first, last, step = int(parts[1]), int(parts[2] or parts[1]), int(parts[3] or 1)
        if allowed is _YEARS:
            first, last = (year if year > 99 else 1970 + (year - 70) % 100 for year in (first, last))
        if parts[3] and not parts[2]:  # it repeats to the end, which is ~1 for days from the end
            numbers = (
                range(first, 0, -step) if allowed is _DAYS_FROM_END else range(first, allowed.stop, step)
            )
        else:
            numbers = range(first, last + 1, step)
        if numbers and first in allowed and numbers[-1] in allowed:
            return numbers
    raise Invalid(f"{term!r} is not a number or a range from {allowed[0]} to {allowed[-1]}", "correct it")


def union(event: CalendarEvent, other: CalendarEvent) -> CalendarEvent | None:
    """One event with the slots of both, if one timing can have them."""
    differing = [name for name in event.__struct_fields__ if getattr(event, name) != getattr(other, name)]
    if len(differing) > 1 or "zone" in differing:
        return None
    both = replace(event, **{name: getattr(event, name) | getattr(other, name) for name in differing})
    with suppress(Invalid):
        keys_of_event(both)
        return both
    return None


def keys_of_event(event: CalendarEvent) -> TimingKeys:
    """The plainest spelling that is exact: `every`, then `cron`, then `rrule`."""
    clock = [sorted(set(field)) for field in zip(*event.times, strict=True)]
    fits_fields = len(event.times) == len(clock[0]) * len(clock[1]) * len(clock[2])
    years = sorted(event.years)
    step = years[1] - years[0] if len(years) > 2 else 1
    keys: TimingKeys
    if fits_fields and step > 1 and years == list(range(years[0], years[-1] + 1, step)):
        keys = {"rrule": _rule(event, clock, step)}
    else:
        if len(event.times) <= (_FEW_TIMES if fits_fields else _MOST_TIMES) and (days := _cadence(event)):
            keys = days | _at(event.times)
        elif not fits_fields:
            raise Invalid("no one timing has these times on these days", "use a schedule for each")
        elif cron := _cron(event, clock):
            keys = {"cron": cron}
        else:
            keys = {"rrule": _rule(event, clock, 1)}
        if gaps := merged((year, year) for year in range(years[0], years[-1]) if year not in event.years):
            keys["exclude"] = [f"{first}-01-01..{last}-12-31" for first, last in gaps]
    if len(years) < len(_YEARS):
        keys["start"] = f"{years[0]}-01-01"
    if years[-1] + step in _YEARS:
        keys["until"] = f"{years[-1]}-12-31"
    return keys | {"timezone": event.zone} if event.zone else keys


def _is_all(numbers: Collection[int], allowed: range) -> bool:
    return all(number in numbers for number in allowed)


def _one_or_list(words: Iterable[str]) -> str | list[str]:
    listed = list(words)
    return listed[0] if len(listed) == 1 else listed


def _week_of_month(event: CalendarEvent) -> str | None:
    return next((name for name, days in _WEEKS_OF_MONTH.items() if event.days == set(days)), None)


def _cadence(event: CalendarEvent) -> TimingKeys | None:
    weekdays = [SHORT_WEEKDAYS[day] for day in sorted(event.weekdays)]
    keys: TimingKeys
    if _is_all(event.days, _DAYS):
        plain = {frozenset(_WEEKDAYS): "day", frozenset(range(5)): "weekday"}.get(event.weekdays)
        keys = {"every": plain} if plain else {"every": "week", "days": _one_or_list(weekdays)}
    elif len(weekdays) < 7 and (week := _week_of_month(event)):
        keys = {"every": "month", "days": _one_or_list(f"{week} {day}" for day in weekdays)}
    # `every` moves a day that a month lacks to its last, where systemd skips the month.
    elif len(weekdays) == 7 and len(event.days) <= 4 and all(-1 <= day <= 28 for day in event.days):
        days = sorted(event.days, key=lambda day: day % 32)
        keys = {"every": "month", "days": _one_or_list("last" if day < 0 else str(day) for day in days)}
    else:
        return None
    if not _is_all(event.months, _MONTHS):
        keys["months"] = _one_or_list(MONTHS[month - 1][:3].lower() for month in sorted(event.months))
    return keys


def _at(times: Collection[Time]) -> TimingKeys:
    spelled = ["{:02}:{:02}:{:02}".format(*time).removesuffix(":00") for time in sorted(times)]
    return {} if spelled == ["00:00"] else {"at": _one_or_list(spelled)}


def _cron(event: CalendarEvent, clock: list[list[int]]) -> str | None:
    """None if both day fields are needed: cron takes a day that matches either."""
    weekdays = sorted((day + 1) % 7 for day in event.weekdays)
    if _is_all(event.days, _DAYS):
        day, weekday = "*", _cron_field(weekdays, _WEEKDAYS)
    elif len(weekdays) == 7:
        dates = sorted(day for day in event.days if day > 0)
        from_end = [f"L{day + 1 or ''}" for day in sorted(event.days) if day < 0]
        day, weekday = ",".join([_cron_field(dates, _DAYS), *from_end]).lstrip(","), "*"
    else:
        return None
    hour, minute, second = map(_cron_field, clock, _CLOCK)
    month = _cron_field(sorted(event.months), _MONTHS)
    return f"{second} {minute} {hour} {day} {month} {weekday}".removeprefix("0 ")


def _cron_field(numbers: list[int], allowed: range) -> str:
    if len(numbers) == len(allowed):
        return "*"
    step = numbers[1] - numbers[0] if len(numbers) > 2 else 1
    if step > 1 and numbers == list(range(numbers[0], numbers[-1] + 1, step)):
        even = numbers == list(allowed[::step]) and len(allowed) % step == 0
        return f"*/{step}" if even else f"{numbers[0]}-{numbers[-1]}/{step}"
    spans = merged((number, number) for number in numbers)
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in spans)


def _rule(event: CalendarEvent, clock: list[list[int]], years_apart: int) -> str:
    hours, minutes, seconds = map(tuple, clock)
    every_day, yearly = _is_all(event.days, _DAYS), years_apart > 1
    rule = Rule(
        freq="YEARLY" if yearly else "MONTHLY",
        interval=years_apart,
        bymonth=tuple(sorted(event.months)) if yearly or not _is_all(event.months, _MONTHS) else (),
        bymonthday=() if every_day else tuple(sorted(event.days)),
        byday=tuple((0, day) for day in sorted(event.weekdays) if every_day or len(event.weekdays) < 7),
        byhour=hours,
        byminute=minutes,
        bysecond=seconds,
    )
    return str(rule)
