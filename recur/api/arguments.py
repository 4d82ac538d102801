"""Python values, turned into the text that a user would write. One reader then checks both."""

import json
import math
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import IntEnum
from typing import Any, Literal, TypedDict
from zoneinfo import ZoneInfo

from recur.config.limits import MAX_DEPTH
from recur.config.values import read_text
from recur.errors import Invalid
from recur.model.declared import JOB_KEYS, MISFIRE_KEYS, Calendar, Misfire
from recur.ops.reschedule import Flags
from recur.ops.shared.session import Session
from recur.queries.details import holiday_calendars
from recur.render.keys import excluded_days

Duration = str | timedelta
Moment = str | date | datetime | timedelta


class ScheduleKeys(TypedDict, total=False):
    """The timing and misfire keys of the schedules file."""

    cron: str
    rrule: str
    every: Duration
    provider: str
    at: str | time | Collection[str | time] | None
    days: str | int | Collection[str | int] | None
    months: str | int | Collection[str | int] | None
    timezone: str | tzinfo
    start: str | date | datetime | None
    until: str | date | datetime | None
    max_runs: int | None
    first_run: Moment | time | None
    exclude: str | date | Collection[str | date] | Mapping[str, Any] | None
    shift: Literal["next", "previous"] | None
    jitter: Duration | int | None
    misfire: Misfire
    grace: Duration
    max_age: Duration | None
    max_backlog: int
    overflow: Literal["halt", "drop-oldest"]


def as_flags(session: Session, keys: Mapping[str, object]) -> Flags:
    """None, or an empty list, unsets a key. The values of `Schedule.timing` are accepted too."""
    keys = dict(keys)
    if isinstance(calendar := keys.get("exclude"), Mapping):
        keys["exclude"] = _calendar_words(session, calendar)
    if type(keys.get("jitter")) is int:
        keys["jitter"] = f"{keys['jitter']}s"
    return {key: _as_flag(key, value) for key, value in keys.items()}


def _calendar_words(session: Session, calendar: Mapping[str, Any]) -> list[str]:
    """Only a named calendar can give holidays, so the file's that fit stand for them."""
    if written := calendar.get("written"):
        return list(written)
    try:
        Calendar(**calendar)
        days = excluded_days(calendar)
        named = holiday_calendars(session.db, calendar) if calendar.get("holidays") else {}
    except (TypeError, ValueError, LookupError):
        raise Invalid(
            f"`exclude` can't be {calendar!r:.80}",
            "give a list of calendars, weekdays and dates",
            key="exclude",
        ) from None
    if missing := set(calendar.get("holidays", ())).difference(
        *(part["holidays"] for part in named.values())
    ):
        raise Invalid(
            f"no calendar of the file has just the holidays of {', '.join(sorted(missing))}",
            "define one under `calendars`, and give its name",
            key="exclude",
        )
    return [*named, *days]


def _as_flag(key: str, value: object) -> str | list[str]:
    if key in JOB_KEYS - MISFIRE_KEYS:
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


def as_run_id(run_id: object) -> int:
    if isinstance(run_id, bool) or not isinstance(run_id, int):
        raise Invalid(f"a run's id is an int, not {run_id!r:.80}", "`history` gives the ids of runs")
    return run_id


def as_args(args: object) -> list[Any] | dict[str, Any] | None:
    """A copy, as the job will get it."""
    if args is None:
        return None
    if not isinstance(args, list | tuple | Mapping):
        raise Invalid(
            f"`args` is a list or a mapping, not {type(args).__name__}", "for one, write [value]", key="args"
        )
    copy: list[Any] | dict[str, Any] = json.loads(json.dumps(_storable(args, "args", 1)))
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
