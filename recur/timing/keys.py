"""A timing's keys, from users' text to canonical values that JSON can hold."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from recur.errors import Invalid
from recur.timing.advice import warnings
from recur.timing.cadence_syntax import read_at, read_days, read_every
from recur.timing.calendars import merge_calendars, read_exclusion, read_holidays
from recur.timing.checks import check_keys
from recur.timing.cron_syntax import read_cron
from recur.timing.public_holidays import holidays_version
from recur.timing.rrule_syntax import is_rule, read_rule
from recur.timing.values import (
    format_time,
    looks_like_date,
    looks_like_time,
    read_date_time,
    read_months,
    read_time,
    tidy,
)
from recur.timing.zones import read_zone
from recur.units import format_duration, parse_duration

__all__ = [
    "check_keys",
    "holidays_version",
    "merge_calendars",
    "read_exclusion",
    "read_holidays",
    "read_key",
    "warnings",
]

MOST_ITEMS = 1440


def read_key(key: str, value: str | list[str]) -> Any:
    """One key's canonical value: two spellings of one meaning give equal values."""
    try:
        if key in _LIST_READERS:
            return _LIST_READERS[key](_items(key, value))
        if not isinstance(value, str):
            raise Invalid(f"`{key}` takes one value, not a list", "give one, or write several schedules")
        if not (text := tidy(value)):
            raise _empty(key)
        return _READERS[key](text)
    except Invalid as error:
        error.key = key
        raise


def _empty(key: str) -> Invalid:
    return Invalid(f"`{key}` is empty", "give it a value, or leave it out")


def _items(key: str, value: str | list[str]) -> list[str]:
    items: list[str] = []
    for text in [value] if isinstance(value, str) else value:
        items += filter(None, map(str.strip, tidy(text).lower().replace(" and ", ",").split(",")))
        if len(items) > MOST_ITEMS:
            raise Invalid(f"`{key}` has more than the limit of {MOST_ITEMS:,} items", "use `cron` or `rrule`")
    if not items:
        raise _empty(key)
    return items


def _read_provider(text: str) -> str:
    module, _, function = map(str.strip, text.partition(":"))
    if not all(word.isidentifier() for word in f"{module}.{function}".split(".")):
        raise Invalid(f"{text!r} doesn't name a function", "write module:function, like app.times:next_slot")
    return f"{module}:{function}"


def _read_point(text: str) -> str:
    when = read_date_time(text.lower())
    if isinstance(when, datetime):
        return when.replace(microsecond=0).isoformat().replace("+00:00", "Z")
    return when.isoformat()


def _read_start(text: str) -> str:
    return _read_point(text).removesuffix("T00:00:00")


def _read_first_run(text: str) -> str:
    text = text.lower()
    if looks_like_date(text):
        return _read_start(text)
    if looks_like_time(text):
        return format_time(read_time(text))
    delay = "0s" if text == "now" else text.removeprefix("in ").removeprefix("+")
    if not delay[:1].isdigit():
        raise Invalid(f"{text!r} is not a first run", "write now, a delay like 10m, or 2027-03-10 09:00")
    seconds = parse_duration(delay)
    return format_duration(seconds) if seconds else "now"


def _read_max_runs(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise Invalid(f"{text!r} is not a number of runs", "use a whole number from 1 to 999999999")
    return int(text)


def _read_shift(text: str) -> str:
    if text.lower() not in ("next", "previous"):
        raise Invalid(f"{text!r} is not a way to shift", "use next or previous")
    return text.lower()


_READERS: dict[str, Callable[[str], Any]] = {
    "cron": lambda text: read_rule(text) if is_rule(text) else read_cron(text),
    "rrule": read_rule,
    "every": read_every,
    "provider": _read_provider,
    "timezone": read_zone,
    "start": _read_start,
    "until": _read_point,
    "max_runs": _read_max_runs,
    "first_run": _read_first_run,
    "shift": _read_shift,
    "jitter": lambda text: 0 if text == "0" else parse_duration(text),
}
_LIST_READERS: dict[str, Callable[[list[str]], list[Any]]] = {
    "at": lambda items: sorted(set(map(read_at, items))),
    "days": read_days,
    "months": lambda items: sorted({month for item in items for month in read_months(item)}),
}
