"""Times of day, dates, weekdays, months and single moments, as people type them."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from recur.errors import Invalid, nearest
from recur.model.timing import Instant, Seconds
from recur.timing.days import FIRST_DAY, MONTHS, WEEKDAYS, date_of, datetime_of, day_of, wall_of, weekday_of
from recur.timing.wallclock import END, WallClock, clock_of
from recur.units import DAY, HOUR, MINUTE, format_duration, in_lower_case, parse_duration

MAX_CHARACTERS = 4000
_EARLIEST = date_of(FIRST_DAY)

_TIME = re.compile(r"(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?(?:([ap])\.?m\.?)?", re.ASCII)
_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", re.ASCII)
_DATE_IN_EITHER_ORDER = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b", re.ASCII)
_OFFSET = re.compile(r" ?(?:z|utc|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)$", re.ASCII)
_FRACTION = re.compile(r"(?<=:\d\d:\d\d)\.(\d{1,9})$", re.ASCII)
_RANGE = re.compile(r" ?(?:-|\.\.|\u2013| to ) ?")
_WEEKDAY_NUMBERS = {
    spelling: number
    for number, name in enumerate(map(str.lower, WEEKDAYS))
    for spelling in (name, f"{name}s", name[:2], name[:3], name[:4], name[:5])
}
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(map(str.lower, MONTHS), 1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_WEEKDAY_GROUPS = {"weekday": range(5), "weekend": range(5, 7)}


def tidy(text: str) -> str:
    """The text with single spaces. Refuses one that is too long for a timing."""
    if len(text) > MAX_CHARACTERS:
        raise Invalid(
            f"{text[:20]!r}… is longer than the limit of {MAX_CHARACTERS:,} characters", "use a shorter value"
        )
    return " ".join(text.split())


def looks_like_time(text: str) -> bool:
    return text in ("noon", "midnight") or bool(_TIME.fullmatch(text) and not text.isdigit())


def read_time(text: str) -> Seconds:
    """A time of day, in lower case, as seconds from midnight."""
    match = _TIME.fullmatch({"noon": "12:00", "midnight": "0:00"}.get(text, text))
    if not match or not (match[2] or match[4]):
        raise Invalid(f"{text!r} is not a time of day", "write it like 9:00, 21:30:15 or 9pm")
    hour, minute, second = int(match[1]), int(match[2] or 0), int(match[3] or 0)
    if match[4]:
        if not 1 <= hour <= 12:
            raise Invalid(f"{text!r} has hour {hour}, but am and pm go with 1 to 12", "leave out am or pm")
        hour = hour % 12 + (12 if match[4] == "p" else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise Invalid(f"{text!r} is not a time of day", "use 00:00 to 23:59:59; midnight is 00:00")
    return hour * HOUR + minute * MINUTE + second


def format_time(second: Seconds) -> str:
    return f"{second // HOUR:02}:{second // MINUTE % 60:02}:{second % MINUTE:02}"


def seconds_of(time: str) -> Seconds:
    """The value of a canonical `09:00:00` or `:05:00`."""
    return int(time[:-6] or 0) * HOUR + int(time[-5:-3]) * MINUTE + int(time[-2:])


def looks_like_date(text: str) -> bool:
    return bool(_DATE.match(text) or _DATE_IN_EITHER_ORDER.match(text))


def read_date(text: str) -> date:
    if _DATE_IN_EITHER_ORDER.match(text):
        raise Invalid(
            f"{text!r} is ambiguous: countries put the day and the month in different orders",
            "write year-month-day, like 2027-03-10",
        )
    if not (match := _DATE.fullmatch(text)):
        raise Invalid(f"{text!r} is not a date", "write year-month-day, like 2027-03-10")
    try:
        day = date(*map(int, match.groups()))
    except ValueError:
        raise Invalid(f"there is no such date as {text!r}", "check the month and the day") from None
    if day < _EARLIEST:
        raise Invalid(f"{text!r} is before 1900", "check the year")
    return day


def read_date_time(text: str) -> date | datetime:
    """A date, a local time or, given an offset, a time in UTC. The text is in lower case."""
    match = _DATE.match(text)
    if not match or text[match.end() :][:1] not in ("t", " "):
        return read_date(text)
    day, time = read_date(match[0]), text[match.end() + 1 :].removeprefix("at ")
    if offset := _OFFSET.search(time):
        time = time[: offset.start()]
    if fraction := _FRACTION.search(time):
        time = time[: fraction.start()]
    when = datetime_of(day_of(day) * DAY + read_time(time))
    if fraction:
        when = when.replace(microsecond=int(fraction[1][:6].ljust(6, "0")))
    if not offset:
        return when
    ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
    if day in (_EARLIEST, date.max):
        return when.replace(tzinfo=UTC)  # "always" or "never" in any zone, and the sum could overflow
    return (when + ahead if offset[1] == "-" else when - ahead).replace(tzinfo=UTC)


def _read_cycle(text: str, read_name: Callable[[str], int], lowest: int, size: int) -> list[int]:
    ends = [read_name(end) for end in _RANGE.split(text, maxsplit=1)]
    return [(ends[0] - lowest + step) % size + lowest for step in range((ends[-1] - ends[0]) % size + 1)]


def weekday_number(text: str) -> int | None:
    return _WEEKDAY_NUMBERS.get(text)


def read_weekday(text: str) -> int:
    if (number := weekday_number(text)) is None:
        guess = nearest(text, WEEKDAYS)
        raise Invalid(f"{text!r} is not a weekday", f"did you mean {guess}?" if guess else "use mon to sun")
    return number


def read_weekdays(text: str) -> list[int]:
    """`mon`, `fri-mon` or `weekend`."""
    return list(_WEEKDAY_GROUPS.get(text.removesuffix("s")) or _read_cycle(text, read_weekday, 0, 7))


def _read_month(text: str) -> int:
    if text not in _MONTH_NUMBERS:
        raise Invalid(f"{text!r} is not a month", "use jan to dec, or 1 to 12")
    return _MONTH_NUMBERS[text]


def read_months(text: str) -> list[int]:
    """`mar`, `3` or `nov-feb`."""
    return _read_cycle(text, _read_month, 1, 12)


def ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NAMED_DAY = re.compile(r"(?:(last|next) )?([a-z]+)(?: (?:at )?(.+))?")
_DURATION = re.compile(r"(in |\+|-)?([0-9].*?)( ago)?")


def read_moment(text: str, zone_name: str, *, now: Instant, ahead: bool = False) -> Instant:
    """Text such as `09:00` or `2h` means the past, or the future when `ahead`."""
    words, clock = in_lower_case(tidy(text)), clock_of(zone_name)
    if words == "now":
        return now
    if looks_like_date(words):
        return min(_dated(words, clock), END)
    today = clock.day(int(now))
    if looks_like_time(words):
        return _nearest(clock, today * DAY + read_time(words), DAY, now, ahead=ahead)
    if match := _NAMED_DAY.fullmatch(words):
        side, name, time = match.groups()
        if name in _DAYS_FROM_TODAY and not side:
            return clock.instant((today + _DAYS_FROM_TODAY[name]) * DAY + read_time(time or "0:00"))
        if (weekday := weekday_number(name)) is not None:
            forward = side == "next" or (ahead and not side)
            sign = 1 if forward else -1
            distance = sign * (weekday - weekday_of(today)) % 7 or (7 if side else 0)
            wall = (today + sign * distance) * DAY + read_time(time or "0:00")
            return _nearest(clock, wall, 7 * DAY, now, ahead=forward)
    if (match := _DURATION.fullmatch(words)) and not (match[1] and match[3]):
        forward = match[1] in ("in ", "+") or (ahead and not match[1] and not match[3])
        return now + parse_duration(match[2]) * (1 if forward else -1)
    raise Invalid(
        f"{text!r} is not a time",
        "write it like 2027-03-10, '2027-03-10 09:00', 09:00, 2h, yesterday, 'tuesday 03:00' or now",
    )


def read_moment_after(text: str, zone_name: str, start: Instant, *, now: Instant) -> Instant:
    """The end of a period: `02:00`, `monday` and `2h` count from its start, but `tomorrow` from now."""
    is_from_today = text.strip().lower().startswith((*_DAYS_FROM_TODAY, "next "))
    return read_moment(text, zone_name, now=now if is_from_today else start, ahead=True)


def _dated(words: str, clock: WallClock) -> Instant:
    when = read_date_time(words)
    if not isinstance(when, datetime):
        return clock.midnight(day_of(when))
    return when.timestamp() if when.tzinfo else clock.instant(wall_of(when)) + when.microsecond / 1e6


def _nearest(clock: WallClock, wall: int, period: int, now: Instant, *, ahead: bool) -> Instant:
    """A reading's instant, a period away if it is on the wrong side of now."""
    instant = clock.instant(wall)
    if ahead and instant <= now:
        return clock.instant(wall + period)
    return clock.instant(wall - period) if not ahead and instant > now else instant


def read_end(text: str) -> str:
    when = read_date_time(text.lower())
    if isinstance(when, datetime):
        return when.replace(microsecond=0).isoformat().replace("+00:00", "Z")
    return when.isoformat()


def read_start(text: str) -> str:
    return read_end(text).removesuffix("T00:00:00")


def read_first_run(text: str) -> str:
    text = in_lower_case(text)
    if looks_like_date(text):
        return read_start(text)
    if looks_like_time(text):
        return format_time(read_time(text))
    delay = "0s" if text == "now" else text.removeprefix("in ").removeprefix("+")
    if not delay[:1].isdigit():
        raise Invalid(f"{text!r} is not a first run", "write now, a delay like 10m, or 2027-03-10 09:00")
    seconds = parse_duration(delay)
    return format_duration(seconds) if seconds else "now"
