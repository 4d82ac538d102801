"""Timings, jobs and their keys in words. A damaged one must still be shown."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from recur.errors import RecurError
from recur.model.declared import REBOOT, Instant, Job, Keys, Timing
from recur.timing import words
from recur.timing.days import SHORT_WEEKDAYS
from recur.timing.phrases import short_time
from recur.units import format_duration

_DAMAGE = (RecurError, TypeError, ValueError, LookupError, AttributeError)
_DURATIONS = {"jitter", "grace", "max_age", "timeout", "expect_success_every", "delay", "max_delay"}


def timing_text(timing: Keys, *, with_zone: bool = True) -> str:
    try:
        known = Timing.from_keys(timing)
        return words.describe(known) + (f" ({known.timezone})" if with_zone and known.cron != REBOOT else "")
    except _DAMAGE:
        return "can't be read"


def brief_timing(timing: Keys) -> str:
    try:
        return str(timing.get("cron") or words.brief(Timing.from_keys(timing)))
    except _DAMAGE:
        return "?"


def clock_note(timing: Keys, now: Instant) -> str | None:
    try:
        return words.clock_change_note(Timing.from_keys(timing), now=now)
    except _DAMAGE:
        return None


def overrides_text(overrides: Mapping[str, Any]) -> str:
    return "; ".join(f"{key} {value_text(key, value)}" for key, value in overrides.items())


def job_facts(keys: Keys) -> Iterator[tuple[str, str]]:
    """Each key that is set, with its value."""
    return ((key, value_text(key, keys[key])) for key in Job._fields if key in keys)


def value_text(key: str, value: Any) -> str:
    """Much as the file would have it."""
    if value is None:
        return "none"
    if key in _DURATIONS and isinstance(value, int):
        return format_duration(value)
    if key == "exclude" and isinstance(value, dict):
        return ", ".join([*excluded_days(value), *value.get("holidays", ())])
    if key == "args":
        return json.dumps(value, ensure_ascii=False)
    if key in ("command", "shell") and isinstance(value, list):
        return shlex.join(value)
    if key == "env":
        return " ".join(f"{name}={text}" for name, text in value.items())
    if isinstance(value, dict):
        return ", ".join(f"{name} {value_text(name, part)}" for name, part in value.items() if part)
    if isinstance(value, list):
        return ", ".join(short_time(item) if key == "at" else value_text(key, item) for item in value)
    return str(value)


def excluded_days(calendar: Mapping[str, Any]) -> list[str]:
    """Its weekdays and dates, as `exclude` takes them."""
    weekdays = [SHORT_WEEKDAYS[day] for day in calendar.get("weekdays", ())]
    return [*weekdays, *("..".join(dict.fromkeys(ends)) for ends in calendar.get("dates", ()))]
