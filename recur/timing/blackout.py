"""Blackouts: the times of the week in which a schedule starts nothing, such as `sun 01:00..04:00`."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count

from msgspec import Struct

from recur.errors import Invalid
from recur.model.timing import Instant, Seconds, Slot, Spans
from recur.timing.days import SHORT_WEEKDAYS, Wall, merged, weekday_of
from recur.timing.moments import format_time, read_time, read_weekday, read_weekdays, tidy
from recur.timing.wallclock import END, WallClock, clock_of
from recur.units import DAY

_WEEK_SECONDS = 7 * DAY
_END_OF_DAY = "24:00"
_DAYS = r"[a-z][a-z ,.\-]*?"
_TIME = r"\d[\d:]*(?: ?[ap]m)?|noon|midnight"
_TIMED = re.compile(rf"(?:({_DAYS}) )?({_TIME}) ?(?:\.\.|-| to ) ?(?:([a-z]+) )?({_TIME})", re.ASCII)


class _Weekly(Struct, frozen=True, kw_only=True):
    """One item of the key."""

    days: tuple[int, ...]  # on which it begins; Monday is 0
    start: Seconds  # from midnight
    length: Seconds  # by the wall clock

    def __str__(self) -> str:
        runs = merged((day, day) for day in self.days)
        days = ",".join("-".join(SHORT_WEEKDAYS[day] for day in dict.fromkeys(ends)) for ends in runs)
        if (self.start, self.length) == (0, DAY):
            return days
        days_later, end = divmod(self.start + self.length, DAY)
        last_day = f"{SHORT_WEEKDAYS[(self.days[0] + days_later) % 7]} " if self.length >= DAY else ""
        times = f"{_short_time(self.start)}..{last_day}{_short_time(end)}"
        return times if len(self.days) == 7 else f"{days} {times}"


def _short_time(second: Seconds) -> str:
    return format_time(second).removesuffix(":00")


def read_blackout(items: Iterable[str]) -> tuple[str, ...]:
    """The canonical value of the key."""
    blackout = tuple(sorted({str(_read_item(tidy(item).lower())) for item in items}))
    if blackout and not _spans_of_week(blackout):
        raise Invalid("it covers the whole week, so it never ends", "shorten it, or use `enabled: false`")
    return blackout


def _read_item(text: str) -> _Weekly:
    if re.fullmatch(_DAYS, text) and not _TIMED.fullmatch(text):
        return _Weekly(days=_read_days(text), start=0, length=DAY)
    if not (match := _TIMED.fullmatch(text)):
        raise Invalid(
            f"{text!r} is not a time of the week",
            "write it like 'sun 01:00..04:00', '22:00..06:00', 'fri 18:00..mon 06:00' or 'sat,sun', "
            "and several as a list; for one date, use `recur pause --from`",
        )
    first_days, first_time, last_day, last_time = match.groups()
    days, start = _read_days(first_days or "mon-sun"), read_time(first_time)
    length = (DAY if last_time == _END_OF_DAY else read_time(last_time)) - start
    if last_day and len(days) > 1:
        raise Invalid(f"{text!r} ends on one day, but begins on several", "name the day on which it begins")
    if last_day:
        length = (length + (read_weekday(last_day) - days[0]) * DAY) % _WEEK_SECONDS
    elif length < 0:
        length += DAY
    if not length:
        raise Invalid(f"{text!r} ends when it begins", "give another end; a weekday alone is the whole day")
    return _Weekly(days=days, start=start, length=length)


def _read_days(text: str) -> tuple[int, ...]:
    return tuple(sorted({day for part in text.split(",") for day in read_weekdays(part.strip())}))


@lru_cache(256)
def _spans_of_week(blackout: tuple[str, ...]) -> Spans:
    """Those that begin in a week, in seconds from its Monday. There are none if the blackout never ends."""
    # The weeks on either side are there so that what touches across Sunday's midnight is joined.
    spans = merged(
        (first := week + day * DAY + item.start, first + item.length - 1)
        for item in map(_read_item, blackout)
        for day in item.days
        for week in range(-2 * _WEEK_SECONDS, 2 * _WEEK_SECONDS, _WEEK_SECONDS)
    )
    return tuple(span for span in spans if 0 <= span[0] < _WEEK_SECONDS)


def periods(blackout: tuple[str, ...], zone: str, after: Instant) -> Iterator[tuple[Slot, Slot]]:
    """The start and the end of each that ends later than an instant, in order."""
    spans, clock = _spans_of_week(blackout), clock_of(zone)
    today = clock.day(int(after))
    for monday in count((today - weekday_of(today) - 7) * DAY, _WEEK_SECONDS):
        if not spans or monday + 2 * _WEEK_SECONDS > END:
            return
        for first, last in spans:
            if monday + last >= (today - 1) * DAY:
                start, end = clock.instant(monday + first), _end_of(clock, monday + last)
                if end > max(start, after):
                    yield start, end


def _end_of(clock: WallClock, last: Wall) -> Slot:
    """When the clock has shown a reading for the last time."""
    end = clock.instant(last + 1)
    second_pass = last - clock.era(end + DAY).offset
    return second_pass + 1 if clock.wall(second_pass) == last else end
