"""The old and the new value of an edited key, as text that may be shown and stored: it has no secret."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from recur.config.display import excluded_days, value_text
from recur.config.targets import HIDDEN, mask, mask_urls
from recur.masking import FREE_TEXT, Secrets
from recur.model.definition import KEYS
from recur.model.job import Job
from recur.model.keys import Syntax
from recur.model.timing import Calendar, Timing

_NONE = "none"
_MOST_ITEMS = 10


class KeyChange(Struct, frozen=True):
    key: str
    old: str
    new: str

    def __str__(self) -> str:
        if self.old == self.new:
            return f"{self.key}: {self.new} (a hidden part differs)"
        return f"{self.key}: {self.old} -> {self.new}"


def key_changes(old: Timing | Job, new: Timing | Job, keys: Iterable[str]) -> list[KeyChange]:
    """Of `env` and `exclude`, which may be long, only the parts that differ are given."""
    jobs = [side for side in (old, new) if isinstance(side, Job)]
    secrets = Secrets({value: name for job in jobs for value, name in Secrets.of(job).names.items()})
    return [KeyChange(key, *_texts(key, getattr(old, key), getattr(new, key), secrets)) for key in keys]


def _texts(key: str, old: Any, new: Any, secrets: Secrets) -> tuple[str, str]:
    match KEYS[key].syntax:
        case Syntax.ENV:
            return _own_variables(old, new), _own_variables(new, old)
        case Syntax.CALENDAR:
            old, new = old or Calendar(), new or Calendar()
            return _own_days(old, new), _own_days(new, old)
    return _text(key, old, secrets), _text(key, new, secrets)


def _text(key: str, value: Any, secrets: Secrets) -> str:
    syntax = KEYS[key].syntax
    if value in (None, ()):
        return _NONE
    if syntax is Syntax.TARGETS:
        return ", ".join(map(mask, value))
    if syntax is Syntax.PING:
        return mask(value)
    if syntax in FREE_TEXT:
        return mask_urls(value_text(key, secrets.mask_value(value)))
    return value_text(key, value)


def _own_variables(env: Mapping[str, str], other: Mapping[str, str]) -> str:
    own = [f"{name}={HIDDEN}" for name, value in env.items() if other.get(name) != value]
    return _part(own, len(env))


@lru_cache(64)  # many schedules may name one long calendar
def _own_days(calendar: Calendar, other: Calendar) -> str:
    items, others = _items(calendar, other), set(_items(other, calendar))
    return _part([item for item in items if item not in others], len(items))


def _items(calendar: Calendar, other: Calendar) -> list[str]:
    is_upgrade = other.holidays and other.holidays_version != calendar.holidays_version
    version = f" (holidays {calendar.holidays_version})" if is_upgrade else ""
    return [*excluded_days(calendar), *(code + version for code in calendar.holidays)]


def _part(own: Sequence[str], total: int) -> str:
    """`own` are the items, of so many, that the other value lacks."""
    listed = list(own[:_MOST_ITEMS])
    if len(own) > _MOST_ITEMS:
        listed.append(f"{len(own) - _MOST_ITEMS:,} more")
    if total > len(own):
        listed.append(f"{total - len(own):,} unchanged")
    return ", ".join(listed) or _NONE
