"""The public form of each record. `--json`, the dashboard and `recur.api` all show these.

Times are aware datetimes in UTC. Fields may be added, and are never changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from recur.model.declared import Instant
from recur.model.problem import ScheduleProblem
from recur.model.recorded import Attempt, Event, Level, Origin, Run, RunState, Schedule, ScheduleState, Source
from recur.queries import health
from recur.queries.health import ScheduleHealth
from recur.queries.selector import zone_of
from recur.rules.health import RunnerState, RunnerStatus, pause_of
from recur.rules.merge import written_keys
from recur.rules.waiting import WaitReason
from recur.store import attempts, runs
from recur.store.database import Database


@dataclass(frozen=True, kw_only=True)
class AttemptRecord:
    number: int
    started: datetime
    ended: datetime | None
    exit_code: int | None
    host: str
    reason: str | None
    detail: str | None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    id: int
    schedule: str | None  # None when a job was triggered by its own name
    job: str
    series: int
    slot: datetime
    since: datetime | None  # its window is from here to its slot
    timezone: str  # its schedule's, or else this machine's
    origin: Origin
    state: RunState
    reason: str | None
    waiting: WaitReason | None  # while it is pending
    stopping: bool  # it is running, and has been asked to stop
    missed: int  # the other slots that it stands for
    blocker: int | None  # the run that it was skipped behind, or replaced by
    queue: str
    ended: datetime | None
    attempts: tuple[AttemptRecord, ...]

    @property
    def name(self) -> str:
        return self.schedule or self.job

    @property
    def last_attempt(self) -> AttemptRecord | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("pending", "running")


@dataclass(frozen=True, kw_only=True)
class PauseRecord:
    by: str
    since: datetime
    until: datetime | None
    reason: str | None
    all: bool  # by `pause --all`


@dataclass(frozen=True, kw_only=True)
class ScheduleRecord:
    name: str
    job: str
    source: Source
    state: ScheduleState
    overridden: bool
    version: int  # for `if_version`
    series: int
    run_count: int
    next_run: datetime | None
    last_run: RunRecord | None
    last_run_id: int | None
    last_success: datetime | None
    failures: int  # in a row
    timezone: str
    timing: Mapping[str, Any] = field(hash=False)
    overrides: Mapping[str, Any] = field(hash=False)
    args: Sequence[Any] | Mapping[str, Any] | None = field(hash=False)  # those it gives to a shared job
    pause: PauseRecord | None
    paused_until: datetime | None
    problems: tuple[ScheduleProblem, ...] = field(hash=False)


@dataclass(frozen=True, kw_only=True)
class RunnerRecord:
    id: str
    host: str
    pid: int
    state: RunnerState
    started: datetime
    seen: datetime
    queues: tuple[str, ...] | None  # None for all
    only_run: int | None  # a temporary runner ends with this run
    running: int
    file_differs: bool


@dataclass(frozen=True, kw_only=True)
class EventRecord:
    id: int
    time: datetime
    kind: str
    level: Level
    schedule: str | None
    run: int | None
    actor: str
    message: str
    data: Mapping[str, object] = field(hash=False)

    @property
    def is_by_runner(self) -> bool:
        return self.actor.startswith("runner@")


def run_records(
    db: Database, selected: Sequence[Run], owners: Mapping[str, Schedule] | None = None
) -> list[RunRecord]:
    """`owners` are their schedules, if the caller has them."""
    if owners is None:
        owners = health.owners_of(db, selected)
    tried = attempts.of_runs(db, (run.id for run in selected if run.attempts))
    waits = health.wait_reasons(db, selected, owners)
    zones = {name: schedule.zone for name, schedule in owners.items()}
    host_zone = "UTC" if all(run.schedule in zones for run in selected) else zone_of(db, None)
    return [
        RunRecord(
            id=run.id,
            schedule=run.schedule,
            job=run.job,
            series=run.series,
            slot=_time(run.slot),
            since=_time_or_none(run.since),
            timezone=zones.get(run.schedule or "", host_zone),
            origin=run.origin,
            state=run.state,
            reason=run.reason,
            waiting=waits.get(run.id),
            stopping=run.state == "running" and run.stop is not None,
            missed=run.missed,
            blocker=run.blocker,
            queue=run.queue,
            ended=_time_or_none(run.ended),
            # An action's run may have been started since its transaction ended.
            attempts=tuple(map(_attempt_record, tried.get(run.id, ())[: run.attempts])),
        )
        for run in selected
    ]


def _attempt_record(attempt: Attempt) -> AttemptRecord:
    return AttemptRecord(
        number=attempt.number,
        started=_time(attempt.started),
        ended=_time_or_none(attempt.ended),
        exit_code=attempt.exit_code,
        host=attempt.host,
        reason=attempt.reason,
        detail=attempt.detail,
    )


def schedule_records(db: Database, selected: Sequence[Schedule]) -> list[ScheduleRecord]:
    with db.reading():
        return records_of_judged(db, health.health_of(db, selected, health.live_runners(db), db.now()))


def records_of_judged(db: Database, judged: Sequence[ScheduleHealth]) -> list[ScheduleRecord]:
    owners = {entry.schedule.name: entry.schedule for entry in judged}
    last_runs = runs.by_id(db, (schedule.last_run for schedule in owners.values() if schedule.last_run))
    by_id = {run.id: run for run in run_records(db, list(last_runs.values()), owners)}
    return [_schedule_record(entry, by_id.get(entry.schedule.last_run or 0)) for entry in judged]


def _schedule_record(judged: ScheduleHealth, last_run: RunRecord | None) -> ScheduleRecord:
    schedule = judged.schedule
    pause = _pause_record(schedule)
    return ScheduleRecord(
        name=schedule.name,
        job=schedule.job,
        source=schedule.source,
        state=schedule.state,
        overridden=bool(schedule.overrides),
        version=schedule.version,
        series=schedule.series,
        run_count=schedule.run_count,
        next_run=_time_or_none(schedule.cursor),
        last_run=last_run,
        last_run_id=schedule.last_run,
        last_success=_time_or_none(schedule.succeeded),
        failures=schedule.failures,
        timezone=schedule.zone,
        timing=written_keys(schedule.timing),
        overrides=schedule.overrides,
        args=schedule.job_keys.get("args"),
        pause=pause,
        paused_until=pause.until if pause else None,
        problems=judged.problems,
    )


def _pause_record(schedule: Schedule) -> PauseRecord | None:
    if not (pause := pause_of(schedule)):
        return None
    return PauseRecord(
        by=pause.by,
        since=_time(pause.since),
        until=_time_or_none(pause.until),
        reason=pause.reason,
        all=bool((schedule.pause or {}).get("all")),
    )


def runner_record(status: RunnerStatus) -> RunnerRecord:
    runner = status.runner
    return RunnerRecord(
        id=runner.id,
        host=runner.host,
        pid=runner.pid,
        state=status.state,
        started=_time(runner.started),
        seen=_time(runner.seen),
        queues=None if runner.queues is None else tuple(runner.queues),
        only_run=runner.serves.get("only"),
        running=status.running,
        file_differs=status.file_differs,
    )


def event_record(event: Event) -> EventRecord:
    return EventRecord(
        id=event.id,
        time=_time(event.time),
        kind=event.kind,
        level=event.level,
        schedule=event.schedule,
        run=event.run,
        actor=event.actor,
        message=event.message,
        data=event.data,
    )


def _time(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def _time_or_none(instant: Instant | None) -> datetime | None:
    return None if instant is None else _time(instant)
