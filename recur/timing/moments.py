"""One moment, as it is typed on a command line."""

import re
from datetime import datetime

from recur.errors import Invalid
from recur.model.declared import Instant
from recur.timing.clock import END, Clock, clock_of
from recur.timing.days import day_of, wall_of, weekday_of
from recur.timing.values import (
    looks_like_date,
    looks_like_time,
    read_date_time,
    read_time,
    tidy,
    weekday_number,
)
from recur.units import DAY, parse_duration

_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NAMED_DAY = re.compile(r"(?:(last|next) )?([a-z]+)(?: (?:at )?(.+))?")
_DURATION = re.compile(r"(in |\+|-)?([0-9].*?)( ago)?")


def read_moment(text: str, zone_name: str, *, now: Instant, ahead: bool = False) -> Instant:
    """Whatever could lie on either side of now is in the past, or in the future when `ahead`."""
    words, clock = tidy(text).lower(), clock_of(zone_name)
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


def _dated(words: str, clock: Clock) -> Instant:
    when = read_date_time(words)
    if not isinstance(when, datetime):
        return clock.midnight(day_of(when))
    return when.timestamp() if when.tzinfo else clock.instant(wall_of(when)) + when.microsecond / 1e6


def _nearest(clock: Clock, wall: int, period: int, now: Instant, *, ahead: bool) -> Instant:
    """A reading's instant, a period away if it is on the wrong side of now."""
    instant = clock.instant(wall)
    if ahead and instant <= now:
        return clock.instant(wall + period)
    return clock.instant(wall - period) if not ahead and instant > now else instant
