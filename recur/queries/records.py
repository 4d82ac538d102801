"""The public form of each record. `--json`, the dashboard and `recur.api` all show these.

Times are aware datetimes in UTC, and secrets are masked. Fields may be added, and are never changed.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from recur.masking import Secrets
from recur.model.codec import Json, to_json
from recur.model.event import ActorKind, Event, EventKind, Level
from recur.model.job import Arguments, Labels
from recur.model.keys import KeyValues
from recur.model.problem import ScheduleProblem
from recur.model.run import Attempt, Origin, ProcessRef, Reason, Run, RunState
from recur.model.runner import RunnerState
from recur.model.schedule import AnySchedule, Pause, PauseSource, ScheduleState, Source
from recur.model.timing import Instant
from recur.process.spool import read_pid
from recur.queries import health
from recur.queries.health import ScheduleHealth
from recur.queries.selector import zone_of
from recur.rules.health import RunnerStatus
from recur.rules.waiting import WaitReason
from recur.store import attempts, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot


@dataclass(frozen=True, kw_only=True)
class AttemptRecord:
    number: int
    started: datetime
    ended: datetime | None
    exit_code: int | None
    host: str
    reason: Reason | None
    detail: str | None
    exception: str | None  # what its call raised: the type and the message
    pid: int | None  # while it runs
    cpu_seconds: float | None  # None, like the next, until it is seen to end
    peak_memory: int | None  # bytes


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
    reason: Reason | None
    waiting: WaitReason | None  # while it is pending
    stopping: bool  # it is running, and has been asked to stop
    missed: int  # the other slots that it stands for
    blocker: int | None  # the run that it was skipped behind, replaced by, blocked by or awaits
    awaits: str | None  # the upstream that keeps it from starting
    covered_by: int | None  # it was skipped for overlap, and this later run stands for it
    queue: str
    key: str | None  # a one-off's, like `args`
    args: Arguments | None = field(hash=False)
    labels: Labels = field(hash=False)  # a one-off's own, or else its schedule's
    ended: datetime | None
    result: Json = field(hash=False)  # what its call returned
    attempts: tuple[AttemptRecord, ...]

    @property
    def name(self) -> str:
        return self.schedule or self.job

    @property
    def last_attempt(self) -> AttemptRecord | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def is_unfinished(self) -> bool:
        return self.state in (RunState.PENDING, RunState.RUNNING)

    @property
    def is_condition_skip(self) -> bool:
        return self.state is RunState.SKIPPED and self.reason is Reason.CONDITION


@dataclass(frozen=True, kw_only=True)
class PauseRecord:
    by: str
    since: datetime
    until: datetime | None
    reason: str | None
    all: bool  # by `pause --all`
    source: PauseSource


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
    timing: Mapping[str, Json] = field(hash=False)
    overrides: Mapping[str, Json] = field(hash=False)
    args: Arguments | None = field(hash=False)  # those it gives to a shared job
    labels: Labels = field(hash=False)
    pause: PauseRecord | None
    planned_pause: PauseRecord | None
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
    version: str | None  # of recur; None for 0.1.0


@dataclass(frozen=True, kw_only=True)
class EventRecord:
    id: int
    time: datetime
    kind: EventKind
    level: Level
    schedule: str | None
    run: int | None
    actor: str
    actor_kind: ActorKind
    message: str
    data: Mapping[str, object] = field(hash=False)


def run_records(
    db: Database, selected: Sequence[Run], owners: Mapping[str, AnySchedule] | None = None
) -> list[RunRecord]:
    """`owners` are their schedules, if the caller has them."""
    with db.reading():
        return _run_records(db, selected, health.owners_of(db, selected) if owners is None else owners)


def _run_records(db: Database, selected: Sequence[Run], owners: Mapping[str, AnySchedule]) -> list[RunRecord]:
    tried = attempts.of_runs(db, (run.id for run in selected if run.attempts))
    waits = health.wait_reasons(db, selected, owners)
    zones = {name: schedule.zone for name, schedule in owners.items()}
    labels: dict[str | None, Labels] = {name: schedule.labels for name, schedule in owners.items()}
    snapshot = Snapshot(db, 0)  # only jobs and defaults are read, which needs no clock
    all_have_zones = all(run.schedule in zones for run in selected)
    default_zone = "UTC" if all_have_zones else snapshot.zone_of_defaults or zone_of(db, None)
    with_args = {run.job for run in selected if run.args}
    secrets = {job: Secrets.of(snapshot.job_or_default(job, None)) for job in with_args}
    return [
        RunRecord(
            id=run.id,
            schedule=run.schedule,
            job=run.job,
            series=run.series,
            slot=as_time(run.slot),
            since=time_or_none(run.since),
            timezone=zones.get(run.schedule or "", default_zone),
            origin=run.origin,
            state=run.state,
            reason=run.reason,
            waiting=waits.get(run.id),
            stopping=run.state is RunState.RUNNING and run.stop_reason is not None,
            missed=run.missed,
            blocker=run.blocker,
            awaits=run.awaits,
            covered_by=run.covered_by,
            queue=run.queue,
            key=run.key,
            args=secrets[run.job].mask_value(run.args) if run.args else None,
            labels=dict(run.labels or labels.get(run.schedule, {})),
            ended=time_or_none(run.ended),
            result=_result_of(run, tried.get(run.id, ())),
            # An action's run may have been started since its transaction ended.
            attempts=tuple(_attempt_record(db, attempt) for attempt in tried.get(run.id, ())[: run.attempts]),
        )
        for run in selected
    ]


def _result_of(run: Run, tried: Sequence[Attempt]) -> Json:
    result = tried[-1].result if tried and run.state is RunState.SUCCEEDED else None
    return json.loads(result) if result else None


def _attempt_record(db: Database, attempt: Attempt) -> AttemptRecord:
    return AttemptRecord(
        number=attempt.number,
        started=as_time(attempt.started),
        ended=time_or_none(attempt.ended),
        exit_code=attempt.exit_code,
        host=attempt.host,
        reason=attempt.reason,
        detail=attempt.detail,
        exception=attempt.exception,
        pid=_pid_of(db, attempt) if attempt.ended is None else None,
        cpu_seconds=attempt.cpu_seconds,
        peak_memory=attempt.peak_memory,
    )


def _pid_of(db: Database, attempt: Attempt) -> int | None:
    return attempt.pid or read_pid(db.spool, ProcessRef.of(attempt).owner, attempt.key)


def schedule_records(db: Database, selected: Sequence[AnySchedule]) -> list[ScheduleRecord]:
    with db.reading():
        return records_of_judged(db, health.health_of(db, selected, health.live_runners(db), db.now()))


def records_of_judged(db: Database, judged: Sequence[ScheduleHealth]) -> list[ScheduleRecord]:
    owners = {entry.schedule.name: entry.schedule for entry in judged}
    last_runs = runs.by_id(
        db, (schedule.health.last_run for schedule in owners.values() if schedule.health.last_run)
    )
    by_id = {run.id: run for run in run_records(db, list(last_runs.values()), owners)}
    snapshot = Snapshot(db, db.now())
    return [
        _schedule_record(snapshot, entry, by_id.get(entry.schedule.health.last_run or 0)) for entry in judged
    ]


def _schedule_record(
    snapshot: Snapshot, judged: ScheduleHealth, last_run: RunRecord | None
) -> ScheduleRecord:
    schedule = judged.schedule
    pause = _pause_record(schedule.hold.pause)
    return ScheduleRecord(
        name=schedule.name,
        job=schedule.job,
        source=schedule.source,
        state=schedule.state,
        overridden=bool(schedule.overrides),
        version=schedule.version,
        series=schedule.series.number,
        run_count=schedule.series.run_count,
        next_run=time_or_none(schedule.next_run),
        last_run=last_run,
        last_run_id=schedule.health.last_run,
        last_success=time_or_none(schedule.health.last_success_at),
        failures=schedule.health.failures,
        timezone=schedule.zone,
        timing=_as_json(KeyValues.of(schedule.timing)) if schedule.timing else {},
        overrides=_as_json(schedule.overrides),
        args=_masked(_own_args(schedule), snapshot, schedule.job, schedule),
        labels=dict(schedule.labels),
        pause=pause,
        planned_pause=_pause_record(schedule.hold.planned_pause),
        paused_until=pause.until if pause else None,
        problems=judged.problems,
    )


def _as_json(keys: KeyValues) -> dict[str, Json]:
    return {name: to_json(value) for name, value in keys.items()}


def _own_args(schedule: AnySchedule) -> Arguments | None:
    args = schedule.definition.job_keys.get("args") if schedule.definition else None
    return args if isinstance(args, list | dict) else None


def _masked(
    args: Arguments | None, snapshot: Snapshot, job: str, schedule: AnySchedule | None
) -> Arguments | None:
    """It is also a copy, which it must be: the store shares decoded values between rows."""
    return None if args is None else Secrets.of(snapshot.job_or_default(job, schedule)).mask_value(args)


def _pause_record(pause: Pause | None) -> PauseRecord | None:
    if not pause:
        return None
    return PauseRecord(
        by=pause.by,
        since=as_time(pause.since),
        until=time_or_none(pause.until),
        reason=pause.reason,
        all=pause.source is PauseSource.ALL,
        source=pause.source,
    )


def runner_record(status: RunnerStatus) -> RunnerRecord:
    runner = status.runner
    return RunnerRecord(
        id=runner.id,
        host=runner.host,
        pid=runner.pid,
        state=status.state,
        started=as_time(runner.started),
        seen=as_time(runner.seen),
        queues=runner.queues,
        only_run=runner.serves.only,
        running=status.running,
        file_differs=status.file_differs,
        version=runner.version,
    )


def event_record(event: Event) -> EventRecord:
    return EventRecord(
        id=event.id,
        time=as_time(event.time),
        kind=event.kind,
        level=event.level,
        schedule=event.schedule,
        run=event.run,
        actor=event.actor,
        actor_kind=event.actor_kind,
        message=event.message,
        data=event.data,
    )


def as_time(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def time_or_none(instant: Instant | None) -> datetime | None:
    return None if instant is None else as_time(instant)
