"""Python values, turned into the text that a user would write. One reader then checks both."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import IntEnum
from math import ceil
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from recur.actions.one_offs import OneOff
from recur.actions.schedules import Registration
from recur.config.display import excluded_days
from recur.config.flags import Flag, Flags
from recur.config.labels import read_labels
from recur.errors import Invalid
from recur.model.codec import Json, from_json
from recur.model.job import Labels
from recur.model.keys import Syntax
from recur.model.timing import TIMING_KEYS, Calendar
from recur.queries.details import holiday_calendars
from recur.queries.selector import Selector
from recur.session import Session

Moment = str | date | datetime | timedelta
Path = str | os.PathLike[str]
LabelValues = Mapping[str, str | int | UUID]
Args = Sequence[object] | Mapping[str, object]
Scalar = str | int | date | time | timedelta | tzinfo
KeyValue = Scalar | Collection[Scalar] | Mapping[str, Json | timedelta] | None
"""The value of a key: as the file has it, a Python value, or one from `Schedule.timing`."""

_ONE_OFF_FIELDS = set(OneOff.__struct_fields__)


def as_flags(session: Session, keys: Mapping[str, object]) -> Flags:
    """None, or an empty list, unsets a key."""
    return {name: _as_flag(name, _from_record(session, name, value)) for name, value in keys.items()}


def _from_record(session: Session, name: str, value: object) -> object:
    """`Schedule.timing` has durations as seconds, and calendars as mappings."""
    syntax = TIMING_KEYS[name].syntax if name in TIMING_KEYS else None
    if syntax in (Syntax.DURATION, Syntax.PERIOD) and type(value) is int:
        return f"{value}s"
    if syntax is Syntax.CALENDAR and isinstance(value, Mapping):
        return _calendar_words(session, name, value)
    return value


def _calendar_words(session: Session, name: str, value: object) -> list[str]:
    """Only a named calendar can give holidays, so the file's that fit stand for them."""
    try:
        calendar = from_json(Calendar, value)
        days = excluded_days(calendar)
        named = holiday_calendars(session.db, calendar) if calendar.holidays else {}
    except (ValueError, IndexError):
        fix = "give a list of calendars, weekdays and dates"
        raise Invalid(f"`{name}` can't be {value!r:.80}", fix, key=name) from None
    if calendar.written:
        return list(calendar.written)
    if missing := set(calendar.holidays).difference(*(part.holidays for part in named.values())):
        raise Invalid(
            f"no calendar of the file has just the holidays of {', '.join(sorted(missing))}",
            "define one under `calendars`, and give its name",
            key=name,
        )
    return [*named, *days]


def _as_flag(key: str, value: object) -> Flag:
    if key == "retry" and isinstance(value, Mapping):
        return {
            str(part): str(item) if type(item) is float else as_text(key, item)
            for part, item in value.items()
        }
    if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping):
        return [as_text(key, item) for item in value] or "none"
    return "none" if value is None else as_text(key, value)


def as_text(key: str, value: object) -> str:
    match value:
        case str():
            return str.__str__(value)  # an enum's own str() would give its name
        case IntEnum():
            return value.name  # calendar.TUESDAY is 1, and does not mean the 1st
        case int() if not isinstance(value, bool):
            return str(value)
        case timedelta():
            return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        case time() if value.tzinfo:
            raise Invalid(f"`{key}` is a time with a zone of its own", "give the zone as `timezone`", key=key)
        case date() | time():
            return value.isoformat()
        case ZoneInfo() if value.key:
            return value.key
        case tzinfo() if value == UTC:
            return "UTC"
    raise Invalid(f"`{key}` can't be {value!r:.80}", "give it as text, as in the schedules file", key=key)


def as_moment(key: str, value: Moment | time) -> str:
    """A `timedelta` is often the difference of two times, so its fraction of a second is rounded up."""
    return f"{ceil(value.total_seconds())}s" if isinstance(value, timedelta) else as_text(key, value)


def as_moment_or_none(key: str, value: Moment | None) -> str | None:
    return None if value is None else as_moment(key, value)


def as_later(key: str, value: Moment | None) -> str | None:
    """Where a duration as text would mean the past, but nobody means that by a `timedelta`."""
    sign = "+" if isinstance(value, timedelta) and value > timedelta(0) else ""
    return None if value is None else sign + as_moment(key, value)


def as_count(key: str, value: object, most: int = 2**63 - 1) -> int:
    if type(value) is not int or not 1 <= value <= most:
        upto = f"to {most:,}" if type(value) is int and value > most else "up"
        raise Invalid(f"`{key}` can't be {value!r:.80}", f"give a whole number from 1 {upto}", key=key)
    return value


def as_name(name: object) -> str:
    if not isinstance(name, str):
        raise Invalid(f"a name is text, not {name!r:.80}", "give the name of a schedule or a job")
    return as_text("name", name)


def as_path(file: object) -> str:
    path = os.fspath(file) if isinstance(file, os.PathLike) else file
    if not isinstance(path, str) or not path or "\0" in path:
        raise Invalid(f"`file` can't be {file!r:.80}", "give a path", key="file")
    return path


def as_labels(labels: LabelValues | None) -> Labels:
    if isinstance(labels, Mapping):
        labels = {key: str(value) if isinstance(value, UUID) else value for key, value in labels.items()}
    return {} if labels is None else read_labels(labels)


def as_selector(names: Iterable[object], labels: LabelValues | None) -> Selector:
    return Selector(tuple(map(as_name, names)), as_labels(labels))


def as_run_id(run_id: object) -> int:
    if isinstance(run_id, bool) or not isinstance(run_id, int):
        raise Invalid(f"a run's id is an int, not {run_id!r:.80}", "`history` gives the ids of runs")
    return run_id


def as_key(key: object) -> str:
    if isinstance(key, UUID):
        return str(key)
    if isinstance(key, bool) or not isinstance(key, str | int):
        raise Invalid(f"a key is text, an int or a UUID, not {key!r:.80}", "convert it with str()", key="key")
    return as_text("key", key)


def as_one_off(given: Mapping[str, Any]) -> OneOff:
    _require_fields(given, ["job"])
    if unknown := given.keys() - _ONE_OFF_FIELDS:
        raise Invalid(f"a one-off has no {unknown.pop()!r}", f"use {', '.join(sorted(_ONE_OFF_FIELDS))}")
    at, key, labels = given.get("at"), given.get("key"), given.get("labels")
    if at is not None:
        at = at.timestamp() if isinstance(at, datetime) and at.tzinfo else as_moment("at", at)
    return OneOff(
        job=as_name(given["job"]),
        args=given.get("args"),
        at=at,
        key=None if key is None else as_key(key),
        labels=labels and as_labels(labels),
    )


def as_registration(session: Session, given: Mapping[str, Any]) -> Registration:
    """None is as if the key were left out."""
    _require_fields(given, ["name", "job"])
    keys = {key: value for key, value in given.items() if value is not None}
    return Registration(
        name=as_name(keys.pop("name", None)),
        job=as_name(keys.pop("job", None)),
        args=keys.pop("args", None),
        env=keys.pop("env", None),
        labels=as_labels(keys.pop("labels", None)),
        flags=as_flags(session, keys),
    )


def _require_fields(given: object, names: list[str]) -> None:
    if not (isinstance(given, Mapping) and given.keys() >= set(names)):
        needed = " and ".join(f"`{name}`" for name in names)
        raise Invalid(
            f"each entry of the list is a mapping with {needed}", "give the method's arguments by name"
        )
