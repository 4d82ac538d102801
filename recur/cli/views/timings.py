"""Stored timings and jobs in words. A damaged one must still be shown."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from recur.errors import RecurError
from recur.model.declared import REBOOT, Instant, Job, Keys, Timing
from recur.timing import words
from recur.timing.days import SHORT_WEEKDAYS
from recur.timing.phrases import short_time
from recur.units import format_duration

_DAMAGE = (RecurError, TypeError, ValueError, LookupError, AttributeError)
_DURATIONS = {"jitter", "grace", "max_age", "timeout", "expect_success_every", "delay", "max_delay"}


def in_words(timing: Keys) -> str:
    try:
        known = Timing.from_keys(timing)
        return words.describe(known) + ("" if known.cron == REBOOT else f" ({known.timezone})")
    except _DAMAGE:
        return "can't be read"


def in_brief(timing: Keys) -> str:
    try:
        return str(timing.get("cron") or words.brief(Timing.from_keys(timing)))
    except _DAMAGE:
        return "?"


def clock_note(timing: Keys, now: Instant) -> str | None:
    try:
        return words.clock_change_note(Timing.from_keys(timing), now=now)
    except _DAMAGE:
        return None


def overrides_in_words(overrides: Keys) -> str:
    return "; ".join(f"{key} {value_in_words(key, value)}" for key, value in overrides.items())


def job_in_words(keys: Keys) -> Iterator[tuple[str, str]]:
    """Each key that is set, with its value."""
    for key in (name for name in Job._fields if name in keys):
        yield key, value_in_words(key, keys[key])


def value_in_words(key: str, value: Any) -> str:
    if value is None:
        return "none"
    if key in _DURATIONS and isinstance(value, int):
        return format_duration(value)
    if key == "exclude" and isinstance(value, dict):
        days = [SHORT_WEEKDAYS[day] for day in value.get("weekdays", ())]
        dates = ["..".join(dict.fromkeys(ends)) for ends in value.get("dates", ())]
        return ", ".join([*days, *dates, *value.get("holidays", ())])
    if key == "args":
        return json.dumps(value, ensure_ascii=False)
    if key in ("command", "shell") and isinstance(value, list):
        return shlex.join(value)
    if key == "env":
        return " ".join(f"{name}={text}" for name, text in value.items())
    if isinstance(value, dict):
        return ", ".join(f"{name} {value_in_words(name, part)}" for name, part in value.items() if part)
    if isinstance(value, list):
        return ", ".join(short_time(item) if key == "at" else value_in_words(key, item) for item in value)
    return str(value)
