"""What the API returns: snapshots, with every time an aware datetime in UTC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from recur.model import recorded
from recur.model.declared import Instant
from recur.model.recorded import Origin, RunState, ScheduleState, Source
from recur.rules.merge import written_keys
from recur.store import attempts
from recur.store.database import Database


@dataclass(frozen=True, slots=True)
class Schedule:
    name: str
    job: str
    source: Source
    state: ScheduleState
    version: int  # for `if_version`
    series: int
    run_count: int
    next_run: datetime | None
    last_run_id: int | None
    last_success: datetime | None
    failures: int  # in a row
    paused_until: datetime | None
    overridden: bool
    timezone: str
    timing: Mapping[str, Any] = field(hash=False)
    args: Sequence[Any] | Mapping[str, Any] | None = field(hash=False)  # those it gives to a shared job


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int
    host: str
    started: datetime
    ended: datetime | None
    exit_code: int | None
    reason: str | None
    detail: str | None


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    schedule: str | None  # None when a job was triggered by its own name
    job: str
    slot: datetime
    origin: Origin
    state: RunState
    reason: str | None
    missed: int  # the other slots that it stands for
    ended: datetime | None
    attempts: tuple[Attempt, ...]


def schedule_value(stored: recorded.Schedule) -> Schedule:
    return Schedule(
        name=stored.name,
        job=stored.job,
        source=stored.source,
        state=stored.state,
        version=stored.version,
        series=stored.series,
        run_count=stored.run_count,
        next_run=_time_if_any(stored.cursor),
        last_run_id=stored.last_run,
        last_success=_time_if_any(stored.succeeded),
        failures=stored.failures,
        paused_until=_time_if_any((stored.pause or {}).get("until")),
        overridden=bool(stored.overrides),
        timezone=stored.zone,
        timing=written_keys(stored.timing),
        args=stored.job_keys.get("args"),
    )


def run_values(db: Database, stored: Sequence[recorded.Run]) -> list[Run]:
    tried = attempts.of_runs(db, (run.id for run in stored if run.attempts))
    return [
        Run(
            id=run.id,
            schedule=run.schedule,
            job=run.job,
            slot=_time(run.slot),
            origin=run.origin,
            state=run.state,
            reason=run.reason,
            missed=run.missed,
            ended=_time_if_any(run.ended),
            attempts=tuple(map(_attempt_value, tried.get(run.id, ())[: run.attempts])),
        )
        for run in stored
    ]


def _attempt_value(stored: recorded.Attempt) -> Attempt:
    return Attempt(
        number=stored.number,
        host=stored.host,
        started=_time(stored.started),
        ended=_time_if_any(stored.ended),
        exit_code=stored.exit_code,
        reason=stored.reason,
        detail=stored.detail,
    )


def _time(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def _time_if_any(instant: Instant | None) -> datetime | None:
    return None if instant is None else _time(instant)
