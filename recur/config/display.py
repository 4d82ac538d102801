"""Keys' values as text, much as the file would have them. Each `Syntax` has its display here."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec.structs import asdict

from recur.model.definition import KEYS
from recur.model.job import JOB_KEYS, Command, Condition, Hook, Labels, Retry
from recur.model.keys import Syntax
from recur.model.limits import Limits
from recur.model.timing import Calendar
from recur.timing import describe
from recur.timing.days import SHORT_WEEKDAYS
from recur.units import format_duration, format_size


def key_facts(keys: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Each key with its value, in the table's order."""
    return ((name, value_text(name, keys[name])) for name in KEYS if name in keys)


def value_text(name: str, value: object) -> str:
    return "none" if value is None else _DISPLAYS.get(KEYS[name].syntax, _listed)(value)


def excluded_days(calendar: Calendar) -> list[str]:
    """Its weekdays and dates, as `exclude` takes them."""
    weekdays = [SHORT_WEEKDAYS[day] for day in calendar.weekdays]
    return [*weekdays, *("..".join(dict.fromkeys(ends)) for ends in calendar.dates)]


def labels_text(labels: Labels) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items()) or "none"


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _command(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def _retry(retry: Retry) -> str:
    usual = Retry(times=retry.times)
    parts = [
        f"times {retry.times}",
        retry.delay != usual.delay and f"delay {format_duration(retry.delay)}",
        retry.backoff != usual.backoff and f"backoff {retry.backoff:g}",
        retry.max_delay != usual.max_delay and f"max_delay {format_duration(retry.max_delay)}",
    ]
    return ", ".join(part for part in parts if part)


def _limits(limits: Limits) -> str:
    texts = asdict(limits) | {
        "memory": limits.memory and format_size(limits.memory),
        "cpu": limits.cpu and f"{limits.cpu:g}",
    }
    return ", ".join(f"{name} {text}" for name, text in texts.items() if text is not None) or "none"


def _hook(hook: Hook) -> str:
    parts = key_facts({name: value for name, value in asdict(hook).items() if value and name in JOB_KEYS})
    return ", ".join(f"{name} {text}" for name, text in parts)


def _condition(condition: Condition) -> str:
    waiting = f", asked every {format_duration(condition.poll)} for {format_duration(condition.wait)}"
    return _hook(condition) + (waiting if condition.wait else "")


_DISPLAYS: Mapping[Syntax, Callable[[Any], str]] = {
    Syntax.BOOLEAN: json.dumps,
    Syntax.DURATION: format_duration,
    Syntax.PERIOD: format_duration,
    Syntax.SIZE: format_size,
    Syntax.TIMES: lambda times: ", ".join(map(describe.short_time, times)),
    Syntax.CALENDAR: lambda calendar: ", ".join([*excluded_days(calendar), *calendar.holidays]),
    Syntax.COMMAND: _command,
    Syntax.SHELL: _command,
    Syntax.ARGUMENTS: lambda args: json.dumps(args, ensure_ascii=False),
    Syntax.ENV: lambda env: " ".join(f"{name}={text}" for name, text in env.items()),
    Syntax.LABELS: labels_text,
    Syntax.LIMITS: _limits,
    Syntax.RETRY: _retry,
    Syntax.HOOK: _hook,
    Syntax.CONDITION: _condition,
}
"""Any other value is shown as its text, or as a list of texts."""
