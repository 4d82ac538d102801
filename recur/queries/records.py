"""The public form of runs and their attempts. `--json`, the dashboard and `recur.api` all show these.

Times are aware datetimes in UTC, and secrets are masked. Fields may be added, and are never changed.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from recur.masking import Secrets
from recur.model.codec import Json
from recur.model.job import Arguments, Labels
from recur.model.run import Attempt, Origin, ProcessRef, Reason, Run, RunState
from recur.model.schedule import AnySchedule
from recur.process.spool import read_pid
from recur.queries import health
from recur.queries.selector import zone_of
from recur.rules.waiting import WaitReason
from recur.store import attempts
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.units import as_time, time_or_none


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
