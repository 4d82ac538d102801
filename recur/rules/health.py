"""What is wrong with a schedule, or with the state. Every report of trouble is judged here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from recur.errors import Invalid
from recur.model.problem import (
    Blocker,
    Broken,
    Failing,
    FileDiffers,
    Halted,
    HolidaysRunOut,
    InternalFault,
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
from recur.model.run import Attempt, Run, RunState
from recur.model.runner import Runner, RunnerState
from recur.model.schedule import AnySchedule, BrokenSchedule, Schedule, StallKind
from recur.model.timing import Instant
from recur.rules.holds import pause_at
from recur.timing.calendar import last_known_year
from recur.units import DAY
from recur.wording import in_zone

LATE_SECONDS = 60
HOLIDAYS_NOTICE_SECONDS = 60 * DAY
CLOCK_TOLERANCE_SECONDS = 60
"""A record from further in the future than this was written under a wrong clock."""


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
    schedule: AnySchedule,
    *,
    runners: Sequence[Runner],
    unfinished: Sequence[Run] = (),
    failed_attempt: Attempt | None = None,
    now: Instant,
) -> Iterator[ScheduleProblem]:
    """The gravest first. `runners` are the live ones; `failed_attempt` is the last of its failed run."""
    name = schedule.name
    if not schedule.is_live:
        return
    if isinstance(schedule, BrokenSchedule):
        yield Broken(schedule=name, cause=schedule.fault)
        return
    if schedule.hold.is_disabled:
        return
    if schedule.hold.halted_at is not None:
        yield Halted(schedule=name, since=schedule.hold.halted_at)
    if schedule.health.failed_run:
        yield Failing(
            schedule=name,
            run=schedule.health.failed_run,
            failures=schedule.health.failures,
            attempt=failed_attempt,
            is_requeued=any(run.id == schedule.health.failed_run for run in unfinished),
        )
    if _is_overdue(schedule, now):
        yield Overdue(schedule=name, last_success=schedule.health.last_success_at)
    if stalled := stall_of(schedule):
        yield stalled
    if schedule.updated_at > now + CLOCK_TOLERANCE_SECONDS:
        yield WrongClock(schedule=name, written_at=schedule.updated_at)
    yield from _holidays_running_out(schedule, now)
    if not runners:
        return  # that is a problem of the state, and explains the rest
    if (due := _late_since(schedule, runners, now)) is not None:
        yield Late(schedule=name, due=due)
    for queue in dict.fromkeys(run.queue for run in unfinished if run.state is RunState.PENDING):
        if missing_runner(runners, queue):
            yield Unserved(schedule=name, queue=queue)


def _is_overdue(schedule: AnySchedule, now: Instant) -> bool:
    # With no runner up to mark it, the only sign is a deadline that has passed.
    is_past_deadline = schedule.health.check_at is not None and schedule.health.check_at < now
    return schedule.health.overdue or (is_past_deadline and not schedule.health.failures)


def _holidays_running_out(schedule: Schedule, now: Instant) -> Iterator[HolidaysRunOut]:
    timing = schedule.timing
    if not (timing.exclude and timing.exclude.holidays) or schedule.is_finished:
        return
    year = in_zone(now + HOLIDAYS_NOTICE_SECONDS, schedule.zone).year
    if timing.until:
        year = min(year, int(timing.until[:4]))
    with suppress(Invalid):  # this host lacks the package
        last_year, code = min((last_known_year(code), code) for code in timing.exclude.holidays)
        if last_year < year:
            yield HolidaysRunOut(schedule=schedule.name, code=code, last_year=last_year)


def _late_since(schedule: Schedule, runners: Sequence[Runner], now: Instant) -> Instant | None:
    """A runner that has just started, or an edit just made, gets a minute too."""
    due = None if schedule.next_run is None else schedule.slot_due
    if due is None:
        return None
    last_chance = max(due, schedule.updated_at, *(runner.started for runner in runners))
    return due if last_chance < now - LATE_SECONDS else None


def blocker_of(
    schedule: AnySchedule, *, runners: Sequence[Runner], now: Instant, due: Instant | None = None
) -> Blocker | None:
    """The first thing to fix before its due slots, or one that is `due` later, can run.

    `runners` are the live ones.
    """
    problems = {type(problem): problem for problem in schedule_problems(schedule, runners=runners, now=now)}
    pause = pause_of(schedule, max(now, due or now))
    absent = missing_runner(runners, schedule.cursor.provider_queue)
    in_order = problems.get(Broken), pause, problems.get(Halted), absent, stall_of(schedule)
    return next((blocker for blocker in in_order if isinstance(blocker, Blocker)), None)


def pause_of(schedule: AnySchedule, instant: Instant) -> Paused | None:
    if (pause := pause_at(schedule, instant)) is None:
        return None
    return Paused(
        schedule=schedule.name,
        source=pause.source,
        by=pause.by,
        since=pause.since,
        until=pause.until,
        reason=pause.reason,
    )


def stall_of(schedule: AnySchedule) -> ProviderFailing | InternalFault | None:
    if (stall := schedule.cursor.stall) is None:
        return None
    problem = ProviderFailing if stall.kind is StallKind.PROVIDER else InternalFault
    return problem(schedule=schedule.name, error=stall.cause, retry_at=schedule.cursor.recheck_at)


def missing_runner(runners: Sequence[Runner], queue: str | None, host: str | None = None) -> NoRunner | None:
    """None if one of these live runners would take work of that queue, for that host."""
    eligible = [runner for runner in runners if host in (None, runner.host)]
    if any(queue is None or runner.takes(queue) for runner in eligible):
        return None
    return NoRunner(queue=queue if eligible else None, host=host)
