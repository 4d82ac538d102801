"""What is wrong with a schedule, or with the state. Every report of trouble is judged here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from recur.model.declared import Instant
from recur.model.problem import (
    Blocker,
    Broken,
    Failing,
    FileDiffers,
    Halted,
    Late,
    NoRunner,
    Overdue,
    Paused,
    ProviderFailing,
    ScheduleProblem,
    SilentRunner,
    StateProblem,
    SyncRefused,
    UndeliveredAlerts,
    Unserved,
    WrongClock,
)
from recur.model.recorded import Attempt, Run, Runner, Schedule

LATE_SECONDS = 60
CLOCK_TOLERANCE_SECONDS = 60
"""A record from further in the future than this was written under a wrong clock."""


class RunnerState(StrEnum):
    UP = "up"
    SILENT = "silent"
    STOPPED = "stopped"


@dataclass(frozen=True, kw_only=True)
class RunnerStatus:
    runner: Runner
    state: RunnerState
    running: int = 0
    file_differs: bool = False


def live_runners(statuses: Sequence[RunnerStatus]) -> list[Runner]:
    """Those that are up, less temporary ones."""
    return [
        status.runner
        for status in statuses
        if status.state is RunnerState.UP and status.runner.keeps_schedules
    ]


def state_problems(
    runners: Sequence[RunnerStatus], refusal: SyncRefused | None, undelivered: UndeliveredAlerts | None
) -> Iterator[StateProblem]:
    if not live_runners(runners):
        yield NoRunner(has_temporary=any(status.state is RunnerState.UP for status in runners))
    for status in runners:
        if status.state is RunnerState.SILENT:
            runner = status.runner
            yield SilentRunner(runner=runner.id, host=runner.host, seen=runner.seen, running=status.running)
    if refusal:
        yield refusal  # a refused file differs too, but no reload would fix that
    else:
        for host in dict.fromkeys(status.runner.host for status in runners if status.file_differs):
            yield FileDiffers(host=host)
    if undelivered:
        yield undelivered


def schedule_problems(
    schedule: Schedule,
    *,
    runners: Sequence[Runner],
    unfinished: Sequence[Run] = (),
    failed_attempt: Attempt | None = None,
    now: Instant,
) -> Iterator[ScheduleProblem]:
    """The gravest first. `runners` are the live ones; `failed_attempt` is the last of its failed run."""
    name, state = schedule.name, schedule.state
    if state in ("removed", "cancelled"):
        return
    if cause := schedule.damage:
        yield Broken(schedule=name, cause=cause)
        return
    if schedule.halted is not None:
        yield Halted(schedule=name, since=schedule.halted)
    if schedule.failed_run:
        yield Failing(
            schedule=name,
            run=schedule.failed_run,
            failures=schedule.failures,
            attempt=failed_attempt,
            is_requeued=any(run.id == schedule.failed_run for run in unfinished),
        )
    if _is_overdue(schedule, now):
        yield Overdue(schedule=name, last_success=schedule.succeeded)
    if schedule.provider_error:
        yield ProviderFailing(schedule=name, error=schedule.provider_error, retry_at=schedule.revisit)
    if schedule.touched > now + CLOCK_TOLERANCE_SECONDS:
        yield WrongClock(schedule=name, written_at=schedule.touched)
    if not runners:
        return  # that is a problem of the state, and explains the rest
    if (due := _late_since(schedule, runners, now)) is not None:
        yield Late(schedule=name, due=due)
    for queue in dict.fromkeys(run.queue for run in unfinished if run.state == "pending"):
        if missing_runner(runners, queue):
            yield Unserved(schedule=name, queue=queue)


def _is_overdue(schedule: Schedule, now: Instant) -> bool:
    # With no runner up to mark it, the only sign is a deadline that has passed.
    is_past_deadline = schedule.health_due is not None and schedule.health_due < now
    return schedule.overdue or (is_past_deadline and not schedule.failures)


def _late_since(schedule: Schedule, runners: Sequence[Runner], now: Instant) -> Instant | None:
    """A runner that has just started, or an edit just made, gets a minute too."""
    due = None if schedule.cursor is None else schedule.slot_due
    if due is None:
        return None
    last_chance = max(due, schedule.touched, *(runner.started for runner in runners))
    return due if last_chance < now - LATE_SECONDS else None


def blocker_of(schedule: Schedule, *, runners: Sequence[Runner], now: Instant) -> Blocker | None:
    """The first thing to fix before its due slots can run. `runners` are the live ones."""
    problems = {type(problem): problem for problem in schedule_problems(schedule, runners=runners, now=now)}
    pause = pause_of(schedule)
    if pause and pause.until is not None and pause.until <= now:
        pause = None  # the first runner to see it lifts it
    absent = missing_runner(runners, schedule.provider_queue)
    in_order = problems.get(Broken), pause, problems.get(Halted), absent, problems.get(ProviderFailing)
    return next((blocker for blocker in in_order if isinstance(blocker, Blocker)), None)


def pause_of(schedule: Schedule) -> Paused | None:
    if not (pause := schedule.pause):
        return None
    return Paused(
        schedule=schedule.name,
        by=pause.get("by", ""),
        since=pause.get("from", 0),
        until=pause.get("until"),
        reason=pause.get("reason"),
    )


def missing_runner(runners: Sequence[Runner], queue: str | None, host: str | None = None) -> NoRunner | None:
    """None if one of these live runners would take work of that queue, for that host."""
    eligible = [runner for runner in runners if host in (None, runner.host)]
    if any(queue is None or runner.takes(queue) for runner in eligible):
        return None
    return NoRunner(queue=queue if eligible else None, host=host)
