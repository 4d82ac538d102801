"""Gathers the facts that `rules/health.py` and `rules/waiting.py` judge by."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from recur.engine import heartbeats
from recur.model.problem import ScheduleProblem, StateProblem, SyncRefused, UndeliveredAlerts, Unkillable
from recur.model.run import Attempt, HookCall, LockState, Run, RunState
from recur.model.runner import Runner, RunnerState
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant
from recur.rules import health
from recur.rules.health import RunnerStatus
from recur.rules.waiting import WaitReason, wait_reason
from recur.store import alerts, attempts, hooks, meta, runners, runs, schedules
from recur.store.database import Database

_MOST_LOOKED_UP = 500  # for more schedules than this, it is quicker to read every unfinished run


@dataclass(frozen=True, kw_only=True)
class ScheduleHealth:
    schedule: AnySchedule
    problems: tuple[ScheduleProblem, ...]
    unfinished: Sequence[Run]


def runner_statuses(db: Database, now: Instant) -> list[RunnerStatus]:
    """The runners that are up, or silent, or that have stopped and left jobs running."""
    synced = file.fingerprint if (file := meta.SYNCED_FILE.get(db)) else None
    running = Counter(attempt.runner for attempt in attempts.still_open(db))
    statuses = []
    for runner in runners.by_id(db, [*running, *(runner.id for runner in runners.unstopped(db))]):
        state = heartbeats.state_of(db, runner, now)
        if state is not RunnerState.STOPPED or running[runner.id]:
            differs = db.shared and state is RunnerState.UP and runner.fingerprint not in (None, synced)
            statuses.append(
                RunnerStatus(runner=runner, state=state, running=running[runner.id], file_differs=differs)
            )
    return statuses


def live_runners(db: Database) -> list[Runner]:
    return heartbeats.live_runners(db)


def state_problems(db: Database, statuses: Sequence[RunnerStatus]) -> list[StateProblem]:
    refusal, failed = meta.SYNC_REFUSAL.get(db), alerts.undelivered(db)
    refused = SyncRefused(time=refusal.time, cause=refusal.cause) if refusal else None
    undelivered = (
        UndeliveredAlerts(count=failed.count, error=failed.error, fix=failed.fix) if failed else None
    )
    return [*health.state_problems(statuses, refused, undelivered), *_unkillable(db)]


def _unkillable(db: Database) -> Iterator[Unkillable]:
    processes: list[Attempt | HookCall] = [*attempts.with_survivor(db), *hooks.with_survivor(db)]
    for process in processes:
        if process.survivor and (run := runs.get(db, process.run)):
            hook = process.hook if isinstance(process, HookCall) else None
            for runner in runners.by_id(db, [process.runner or ""]):
                yield Unkillable(
                    run=run.id, name=run.name, hook=hook, host=runner.host, group=process.survivor
                )


def health_of(
    db: Database, selected: Sequence[AnySchedule], live: Sequence[Runner], now: Instant
) -> list[ScheduleHealth]:
    """In the order given."""
    failed = attempts.of_runs(
        db, (schedule.health.failed_run for schedule in selected if schedule.health.failed_run)
    )
    names = [schedule.name for schedule in selected]
    unfinished: dict[str | None, list[Run]] = defaultdict(list)
    for run in runs.unfinished_of(db, names) if len(names) <= _MOST_LOOKED_UP else runs.unfinished(db):
        unfinished[run.schedule].append(run)

    def judge(schedule: AnySchedule) -> ScheduleHealth:
        own, tried = unfinished.get(schedule.name, ()), failed.get(schedule.health.failed_run or 0)
        problems = health.schedule_problems(
            schedule, runners=live, unfinished=own, failed_attempt=tried[-1] if tried else None, now=now
        )
        return ScheduleHealth(schedule=schedule, problems=tuple(problems), unfinished=own)

    return list(map(judge, selected))


def wait_reasons(
    db: Database, selected: Sequence[Run], owners: Mapping[str, AnySchedule] | None = None
) -> dict[int, WaitReason]:
    """By id, for those that are pending. `owners` are their schedules, if the caller has them."""
    pending = [run for run in selected if run.state is RunState.PENDING and run.id]  # a dry run's have none
    if not pending:
        return {}
    if owners is None:
        owners = owners_of(db, pending)
    now, live, limits = db.now(), live_runners(db), meta.SETTINGS.get(db).queues
    running = {queue: runs.running_in(db, queue) for queue in limits.keys() & {run.queue for run in pending}}
    lock_queues = runs.lock_queues(db, (run.lock for run in pending if run.lock_state is LockState.WAITING))
    firsts = {
        run.lock: run for run in runs.by_id(db, (queue.first for queue in lock_queues.values())).values()
    }
    return {
        run.id: wait_reason(
            run,
            owners.get(run.schedule or ""),
            runners=live,
            first_in_line=firsts.get(run.lock),
            queue_limit=limits.get(run.queue),
            queue_running=running.get(run.queue, 0),
            now=now,
        )
        for run in pending
    }


def owners_of(db: Database, selected: Sequence[Run]) -> dict[str, AnySchedule]:
    names = (run.schedule for run in selected if run.schedule)
    return {schedule.name: schedule for schedule in schedules.named(db, names)}
