"""The JSON that scripts rely on. Fields may be added, and are never changed."""

import json
from collections.abc import Iterator
from dataclasses import is_dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import asdict

from recur.model.problem import Problem
from recur.model.timing import Instant
from recur.queries.records import PauseRecord, RunRecord, ScheduleRecord
from recur.render.problems import problem_cause, problem_fix

if TYPE_CHECKING:
    from recur.queries.status import Status

JsonObject = dict[str, object]


def dumps(value: object, *, indent: int | None = None) -> str:
    """Records may appear anywhere in the value, except a schedule's, which needs `schedule_json`."""
    return json.dumps(value, indent=indent, default=_encode)


def _encode(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, RunRecord):
        return run_json(value)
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


def schedule_json(schedule: ScheduleRecord, now: Instant) -> JsonObject:
    fields = vars(schedule) | {"trouble": list(_schedule_trouble(schedule, now))}
    del fields["problems"]
    return fields


def status_json(status: "Status") -> JsonObject:
    schedules = [row.record for row in status.schedules]
    return {
        "runners": status.runners,
        "schedules": [schedule_json(schedule, status.now) for schedule in schedules],
        "trouble": [
            *(_trouble_json(problem, None, "UTC", status.now) for problem in status.problems),
            *(trouble for schedule in schedules for trouble in _schedule_trouble(schedule, status.now)),
        ],
    }


def _schedule_trouble(schedule: ScheduleRecord, now: Instant) -> Iterator[JsonObject]:
    return (_trouble_json(problem, schedule.name, schedule.timezone, now) for problem in schedule.problems)


def _trouble_json(problem: Problem, schedule: str | None, zone: str, now: Instant) -> JsonObject:
    cause = problem_cause(problem, now, zone)
    return {"kind": problem.kind, "schedule": schedule, "cause": cause, "fix": problem_fix(problem)}
