"""Gathers the facts that `rules/health.py` and `rules/waiting.py` judge by."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from recur.alerts.notices import tail_of
from recur.engine import heartbeats
from recur.model.problem import (
    FrozenRunner,
    JobProblem,
    Problem,
    ScheduleProblem,
    StateProblem,
    SyncRefused,
    UndeliveredAlerts,
    Unkillable,
)
from recur.model.run import Attempt, HookCall, LockState, Run, RunState
from recur.model.runner import Runner, RunnerState
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant
from recur.process import system
from recur.queries.health_of_runs import RunSurvey
from recur.queries.upstream import held_up, unreported_holdups, with_earlier
from recur.rules import health
from recur.rules.health import RunFacts, RunnerStatus
from recur.rules.holds import pause_of_all
from recur.rules.waiting import WaitReason, wait_reason
from recur.store import alerts, attempts, hooks, meta, move, runners, runs, schedules, trouble, wakeup
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.wording import last_line

_MOST_LOOKED_UP = 500  # for more schedules than this, it is quicker to read every unfinished run
_OUTPUT_END_BYTES = 1000


class ScheduleHealth(Struct, frozen=True, kw_only=True):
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
    facts = meta.Facts(db, meta.SYNC_REFUSAL, move.MARK)
    refusal, moved, failed = facts[meta.SYNC_REFUSAL], facts[move.MARK], alerts.undelivered(db)
    refused = SyncRefused(time=refusal.time, cause=refusal.cause) if refusal else None
    undelivered = (
        UndeliveredAlerts(count=failed.count, error=failed.error, fix=failed.fix) if failed else None
    )
    problems = health.state_problems(statuses, refused, undelivered, moved.to if moved else None)
    return [*problems, *_frozen(db, statuses), *_unkillable(db)]


def _frozen(db: Database, statuses: Sequence[RunnerStatus]) -> Iterator[FrozenRunner]:
    for runner in (status.runner for status in statuses if status.state is RunnerState.UP):
        # A runner of another host, or of another pid namespace, has a pid that means nothing here.
        is_here = (
            wakeup.is_alive(db.folder, runner.id) and system.process_name(runner.pid) == system.RUNNER_NAME
        )
        if is_here and (process := system.status(runner.pid)) and process.is_stopped:
            yield FrozenRunner(runner=runner.id, host=runner.host, pid=runner.pid)


def _unkillable(db: Database) -> Iterator[Unkillable]:
    processes: list[Attempt | HookCall] = [*attempts.with_survivor(db), *hooks.with_survivor(db)]
    for process in processes:
        if process.survivor and (run := runs.get(db, process.run)):
            hook = process.hook if isinstance(process, HookCall) else None
            for runner in runners.by_id(db, [process.runner or ""]):
                yield Unkillable(
                    run=run.id,
                    schedule=run.schedule,
                    job=run.job,
                    hook=hook,
                    host=runner.host,
                    group=process.survivor,
                )


def health_of(
    db: Database, selected: Sequence[AnySchedule], live: Sequence[Runner], now: Instant
) -> list[ScheduleHealth]:
    """In the order given."""
    if not selected:
        return []
    snapshot, names = Snapshot(db, now), {schedule.name: schedule for schedule in selected}
    failing = {schedule.health.failed_run: schedule for schedule in selected if schedule.health.failed_run}
    failed, of_runs = attempts.of_runs(db, failing), RunSurvey(snapshot).of_schedules(names)
    snapshot.load_jobs(schedule.job for schedule in failing.values())
    last_lines = {
        run: last_line(tail_of(output, snapshot.job_or_default(failing[run].job, failing[run])))
        for run, output in attempts.output_ends(db, failing, _OUTPUT_END_BYTES).items()
    }
    unfinished: dict[str | None, list[Run]] = defaultdict(list)
    for run in (
        runs.unfinished_of(db, names) if len(names) <= _MOST_LOOKED_UP else runs.unfinished_of_schedules(db)
    ):
        unfinished[run.schedule].append(run)

    held = held_up(snapshot, [each for each in selected if each.timing and each.timing.after])
    held = with_earlier(snapshot, held)

    def judge(schedule: AnySchedule) -> ScheduleHealth:
        own, failed_run = unfinished.get(schedule.name, ()), schedule.health.failed_run or 0
        problems = health.schedule_problems(
            schedule,
            runners=live,
            unfinished=own,
            failed_attempt=failed[failed_run][-1] if failed_run in failed else None,
            last_line=last_lines.get(failed_run, ""),
            of_runs=of_runs.get(schedule.name),
            held_up=held.get(schedule.name),
            now=now,
        )
        return ScheduleHealth(schedule=schedule, problems=tuple(problems), unfinished=own)

    return list(map(judge, selected))


def job_problems(
    db: Database, live: Sequence[Runner], now: Instant, having: Mapping[str, str] = {}
) -> list[JobProblem]:
    return list(_job_problems(RunSurvey(Snapshot(db, now)).of_jobs(having), live, now))


def _job_problems(
    of_jobs: Mapping[str, RunFacts], live: Sequence[Runner], now: Instant
) -> Iterator[JobProblem]:
    for job, facts in of_jobs.items():
        yield from (
            JobProblem(job, problem) for problem in health.run_problems(facts, None, runners=live, now=now)
        )


def unmarked_problems(
    snapshot: Snapshot, watched: Collection[str], *, is_thorough: bool
) -> Iterator[tuple[str | None, str | None, Problem]]:
    """At least the problems that begin with no event, each after its schedule or, if it has none, its job.

    A runner asks often, so this loads only the schedules that are `watched` or show a sign of one.
    """
    db, now = snapshot.db, snapshot.now
    statuses, survey = runner_statuses(db, now), RunSurvey(snapshot)
    live = health.live_runners(statuses)
    for problem in state_problems(db, statuses):
        if isinstance(problem, Unkillable):
            yield problem.schedule, None if problem.schedule else problem.job, problem
        else:
            yield None, None, problem
    for of_job in _job_problems(survey.of_jobs(with_failures=False), live, now):
        yield None, of_job.job, of_job

    names = {*watched, *survey.schedules, *trouble.due_before(db, now - health.LATE_SECONDS)}
    if is_thorough:
        names.update(trouble.with_slow_signs(db, now + health.CLOCK_TOLERANCE_SECONDS))
    unserved: dict[str | None, list[Run]] = defaultdict(list)
    for run in trouble.ready_in(db, [queue for queue in survey.queues if health.missing_runner(live, queue)]):
        unserved[run.schedule].append(run)
    suspects = {
        schedule.name: schedule for schedule in schedules.named(db, names | set(filter(None, unserved)))
    }
    of_runs = survey.of_schedules(suspects)
    for name, schedule in suspects.items():
        problems = health.schedule_problems(
            schedule, runners=live, unfinished=unserved[name], of_runs=of_runs.get(name), now=now
        )
        yield from ((name, None, problem) for problem in problems)
    yield from ((problem.schedule, None, problem) for problem in unreported_holdups(snapshot))


def wait_reasons(
    db: Database, selected: Sequence[Run], owners: Mapping[str, AnySchedule] | None = None
) -> dict[int, WaitReason]:
    """By id, for those that are pending. `owners` are their schedules, if the caller has them."""
    pending = [run for run in selected if run.state is RunState.PENDING and run.id]  # a dry run's have none
    if not pending:
        return {}
    if owners is None:
        owners = owners_of(db, pending)
    now, settings = db.now(), meta.SETTINGS.get(db)
    live, limits = live_runners(db), settings.queues
    running = {queue: runs.running_in(db, queue) for queue in limits.keys() & {run.queue for run in pending}}
    lock_queues = runs.lock_queues(db, (run.lock for run in pending if run.lock_state is LockState.WAITING))
    pause = pause_of_all(meta.PAUSES_OF_ALL.get(db), now) if any(run.is_one_off for run in pending) else None
    firsts = {
        run.lock: run for run in runs.by_id(db, (queue.first for queue in lock_queues.values())).values()
    }
    return {
        run.id: wait_reason(
            run,
            owners.get(run.schedule or ""),
            runners=live,
            pause_of_all=pause,
            first_in_line=firsts.get(run.lock),
            queue_limit=limits.get(run.queue),
            queue_running=running.get(run.queue, 0),
            is_dedicated=run.queue in settings.dedicated,
            now=now,
        )
        for run in pending
    }


def owners_of(db: Database, selected: Sequence[Run]) -> dict[str, AnySchedule]:
    names = (run.schedule for run in selected if run.schedule)
    return {schedule.name: schedule for schedule in schedules.named(db, names)}
