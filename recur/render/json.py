"""The JSON that scripts rely on. Fields may be added, and are never changed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import asdict

from recur.model.problem import Problem
from recur.model.timing import Instant
from recur.queries.records import RunRecord
from recur.queries.schedule_records import PauseRecord, RunnerRecord, ScheduleRecord, records_of_judged
from recur.render.pipeline import each_cause_once
from recur.render.problems import problem_cause, problem_fix
from recur.rules.waiting import WaitReason
from recur.session import Session

if TYPE_CHECKING:
    from recur.queries.status import Status

JsonObject = dict[str, object]
Departure = str | Callable[[Any], object] | None
"""A field's other name, a function that gives its value, or None if it is left out."""


@dataclass(frozen=True, kw_only=True)
class TroubleRecord:
    kind: str
    schedule: str | None
    cause: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class ScheduleReport(ScheduleRecord):
    """A schedule, with its problems in words."""

    trouble: tuple[TroubleRecord, ...]


@dataclass(frozen=True, kw_only=True)
class StatusRecord:
    runners: list[RunnerRecord]
    schedules: list[ScheduleReport]  # those in trouble first
    trouble: list[TroubleRecord]  # of the state, then of each schedule


def dumps(value: object, *, indent: int | None = None) -> str:
    """Records may appear anywhere in the value, except a schedule's, which needs `schedule_report`."""
    return json.dumps(value, indent=indent, default=_encode)


def _encode(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Struct):
        return asdict(value)
    if is_dataclass(value):
        return _fields_of(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _fields_of(record: object) -> JsonObject:
    record_type: type = type(record)
    encoded = vars(record).copy()
    for name, departure in departures(record_type).items():
        if departure is None:
            del encoded[name]
        elif isinstance(departure, str):
            encoded[departure] = encoded.pop(name)
        else:
            encoded[name] = departure(encoded[name])
    return encoded


@cache
def departures(record: type) -> Mapping[str, Departure]:
    """Where its JSON differs from a record, by field. The OpenAPI document follows this too."""
    by_base: Mapping[type, Mapping[str, Departure]] = {
        RunRecord: {"id": _id_if_stored, "waiting": _kind_of_wait},
        PauseRecord: {"since": "from"},
        ScheduleRecord: {"problems": None},
    }
    return next((each for base, each in by_base.items() if issubclass(record, base)), {})


def _id_if_stored(run_id: int) -> int | None:
    """A dry run's has none."""
    return run_id or None


def _kind_of_wait(reason: WaitReason | None) -> str | None:
    return reason.kind if reason else None


def schedule_report(schedule: ScheduleRecord, now: Instant) -> ScheduleReport:
    trouble = (_trouble(problem, schedule.name, schedule.timezone, now) for problem in schedule.problems)
    return ScheduleReport(**vars(schedule), trouble=tuple(trouble))


def status_record(session: Session, status: "Status") -> StatusRecord:
    """Call it in the same reading of the state that gave the status."""
    records = records_of_judged(session.db, status.schedules)
    return StatusRecord(
        runners=status.runners,
        schedules=[schedule_report(record, status.now) for record in records],
        trouble=[
            *(_trouble(problem, None, "UTC", status.now) for problem in status.problems),
            *(
                _trouble(problem, of.name, of.zone, status.now)
                for of, problem in each_cause_once(status.schedules)
            ),
        ],
    )


def _trouble(problem: Problem, schedule: str | None, zone: str, now: Instant) -> TroubleRecord:
    cause = problem_cause(problem, now, zone)
    return TroubleRecord(kind=problem.kind, schedule=schedule, cause=cause, fix=problem_fix(problem))
