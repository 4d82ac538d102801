"""The JSON that scripts rely on. Fields may be added, and are never changed."""

import json
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict

from recur.model.problem import Problem
from recur.model.timing import Instant
from recur.queries.records import PauseRecord, RunnerRecord, RunRecord, ScheduleRecord, records_of_judged
from recur.render.pipeline import each_cause_once
from recur.render.problems import problem_cause, problem_fix
from recur.session import Session

if TYPE_CHECKING:
    from recur.queries.status import Status

JsonObject = dict[str, object]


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
    if isinstance(value, RunRecord):
        return run_json(value)
    if isinstance(value, ScheduleReport):
        return {name: item for name, item in vars(value).items() if name != "problems"}
    if isinstance(value, PauseRecord):
        return {"from" if name == "since" else name: item for name, item in vars(value).items()}
    if isinstance(value, Struct):
        return asdict(value)
    if is_dataclass(value):
        return vars(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def run_json(run: RunRecord) -> JsonObject:
    """A dry run's has no id."""
    return vars(run) | {"id": run.id or None, "waiting": run.waiting.kind if run.waiting else None}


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
