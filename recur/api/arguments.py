"""Python values, turned into the text that a user would write. One reader then checks both."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import IntEnum
from zoneinfo import ZoneInfo

from recur.config.display import excluded_days
from recur.config.flags import Flags
from recur.config.labels import read_labels
from recur.config.nodes import MAX_DEPTH
from recur.config.values import read_text
from recur.errors import Invalid
from recur.model.codec import Json, UnknownKey, from_json
from recur.model.job import JOB_KEYS, MISFIRE_KEYS, Arguments, Labels
from recur.model.keys import Syntax
from recur.model.timing import TIMING_KEYS, Calendar
from recur.queries.details import holiday_calendars
from recur.queries.selector import Selector
from recur.session import Session

Moment = str | date | datetime | timedelta
LabelValues = Mapping[str, str | int]
Scalar = str | int | date | time | timedelta | tzinfo
KeyValue = Scalar | Collection[Scalar] | Mapping[str, Json] | None
"""The value of a timing or misfire key: as the file has it, a Python value, or one from `Schedule.timing`."""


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
    except (UnknownKey, ValueError, IndexError):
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


def _as_flag(key: str, value: object) -> str | list[str]:
    if key in JOB_KEYS and key not in MISFIRE_KEYS:
        raise Invalid(f"`{key}` is a job's key, not a schedule's", "set it on the job, in the file", key=key)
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


def as_name(name: object) -> str:
    if not isinstance(name, str):
        raise Invalid(f"a name is text, not {name!r:.80}", "give the name of a schedule or a job")
    return as_text("name", name)


def as_labels(labels: LabelValues | None) -> Labels:
    return {} if labels is None else read_labels(labels)


def as_selector(names: Iterable[object], labels: LabelValues | None) -> Selector:
    return Selector(tuple(map(as_name, names)), as_labels(labels))


def as_run_id(run_id: object) -> int:
    if isinstance(run_id, bool) or not isinstance(run_id, int):
        raise Invalid(f"a run's id is an int, not {run_id!r:.80}", "`history` gives the ids of runs")
    return run_id


def as_args(args: object) -> Arguments | None:
    """A copy, as the job will get it."""
    if args is None:
        return None
    if not isinstance(args, list | tuple | Mapping):
        raise Invalid(
            f"`args` is a list or a mapping, not {type(args).__name__}", "for one, write [value]", key="args"
        )
    copy: Arguments = json.loads(json.dumps(_storable(args, "args", 1)))
    return copy


def _storable(value: object, place: str, depth: int) -> object:
    """Left to itself, json would turn the key 1 into "1", and write NaN."""

    def refusal(what: str) -> Invalid:
        fix = "use text, numbers, booleans, None, lists and mappings with text keys"
        return Invalid(f"{place} {what}, which JSON can't hold", fix, key="args")

    if depth > MAX_DEPTH:
        raise Invalid(f"`args` is nested deeper than the limit of {MAX_DEPTH}", "flatten it", key="args")
    match value:
        case str():
            read_text(value)
        case list() | tuple():
            return [_storable(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
        case Mapping():
            for key in value:
                if not isinstance(key, str):
                    raise refusal(f"has the key {key!r:.80}")
            return {key: _storable(item, f"{place}[{key!r}]", depth + 1) for key, item in value.items()}
        case float() if not math.isfinite(value):
            raise refusal(f"is {value}")
        case _ if not isinstance(value, int | float | None):
            raise refusal(f"is of type {type(value).__name__}")
    return value
