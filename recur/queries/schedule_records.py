"""The public form of schedules and runners. The rules in `records.py` apply to these too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from recur.masking import Secrets
from recur.model.codec import Json, to_json
from recur.model.job import Arguments, Labels
from recur.model.keys import KeyValues
from recur.model.problem import ScheduleProblem
from recur.model.runner import RunnerState
from recur.model.schedule import AnySchedule, Pause, PauseSource, ScheduleState, Source
from recur.queries import health
from recur.queries.health import ScheduleHealth
from recur.queries.records import RunRecord, run_records
from recur.rules.health import RunnerStatus
from recur.store import runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.units import as_time, time_or_none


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
