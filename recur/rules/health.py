"""What is wrong with a schedule, or with the state. Every report of trouble is judged here."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from recur.errors import Invalid
from recur.model.problem import (
    Blocker,
    Broken,
    Failing,
    FileDiffers,
    Halted,
    HeldUp,
    HolidaysRunOut,
    HookFailing,
    Hung,
    InternalFault,
    Late,
    NoRunner,
    Overdue,
    PassedOver,
    Paused,
    ProviderFailing,
    Retrying,
    RunProblem,
    ScheduleProblem,
    SilentRunner,
    Starved,
    StateProblem,
    SyncRefused,
    UndeliveredAlerts,
    UnscheduledFailing,
    Unserved,
    WrongClock,
)
from recur.model.run import Attempt, Reason, Run, RunState
from recur.model.runner import Runner, RunnerState
from recur.model.schedule import AnySchedule, BrokenSchedule, Pause, Schedule, StallKind
from recur.model.timing import Instant
from recur.model.trouble import Failure
from recur.rules.holds import pause_at
from recur.timing.calendar import last_known_year
from recur.units import DAY, HOUR
from recur.wording import in_zone

LATE_SECONDS = 60
STARVED_SECONDS = HOUR
BEHIND_CONDITION_SECONDS = DAY
HUNG_AFTER_SLOTS = 3
HOLIDAYS_NOTICE_SECONDS = 60 * DAY
CLOCK_TOLERANCE_SECONDS = 60
"""A record from further in the future than this was written under a wrong clock."""


class RunnerStatus(Struct, frozen=True, kw_only=True):
    runner: Runner
    state: RunnerState
    running: int = 0
    file_differs: bool = False


class Running(Struct, frozen=True, kw_only=True):
    """A run whose attempt has no timeout. Runs that replaced each other, time after time, count as one."""

    run: Run
    since: Instant
    later_slots: int = 0  # that have come since
    replaced: int = 0
    longest_success: float | None = None  # in seconds, of recent ones


class Waiting(Struct, frozen=True, kw_only=True):
    """A pending run that is first in line, and is no backfill."""

    run: Run
    behind: Run | None = None  # the holder of its lock; None if it waits for room
    is_behind_condition: bool = False  # the holder's job has an `only_if` that may wait


class Retried(Struct, frozen=True, kw_only=True):
    """An unfinished run that has had a failed attempt."""

    run: Run
    since: Instant  # the end of the first
    later_slots: int = 0  # that have come since


class Skips(Struct, frozen=True, kw_only=True):
    """A schedule's runs that were skipped for overlap since its last one that had its turn."""

    newest: Run
    count: int
    since: Instant


class Failed(Struct, frozen=True, kw_only=True):
    failure: Failure
    count: int = 1  # of the job's failures, of which this is the newest
    is_requeued: bool = False


class RunFacts(Struct, frozen=True, kw_only=True):
    """Of the runs of one schedule, or of a job's runs that have none."""

    running: Sequence[Running] = ()
    waiting: Sequence[Waiting] = ()
    retried: Sequence[Retried] = ()
    skips: Skips | None = None
    failed: Sequence[Failed] = ()


def live_runners(statuses: Sequence[RunnerStatus]) -> list[Runner]:
    """Those that are up, less temporary ones."""
    return [
        status.runner
        for status in statuses
        if status.state is RunnerState.UP and status.runner.keeps_schedules
    ]


def state_problems(
    runners: Sequence[RunnerStatus],
    refusal: SyncRefused | None,
    undelivered: UndeliveredAlerts | None,
    moved_to: str | None = None,
) -> Iterator[StateProblem]:
    if not live_runners(runners):
        has_temporary = any(status.state is RunnerState.UP for status in runners)
        yield NoRunner(has_temporary=has_temporary, moved_to=moved_to)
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
    last_line: str = "",
    of_runs: RunFacts | None = None,
    held_up: HeldUp | None = None,
    now: Instant,
) -> Iterator[ScheduleProblem]:
    """The gravest first. `runners` are the live ones.

    `failed_attempt` is the last of its failed run, and `last_line` ends that attempt's output.
    """
    name = schedule.name
    if not schedule.is_live:
        if schedule.may_be_overdue and _is_overdue(schedule, now):
            yield Overdue(schedule=name, last_success=schedule.health.last_success_at, is_cancelled=True)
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
            last_line=last_line,
            is_requeued=any(run.id == schedule.health.failed_run for run in unfinished),
        )
    if held_up:
        yield held_up
    if of_runs:
        yield from run_problems(of_runs, schedule, runners=runners, now=now)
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
    yield from _unserved(unfinished, runners)


def _unserved(unfinished: Sequence[Run], runners: Sequence[Runner]) -> list[Unserved]:
    """One for each queue."""
    firsts = {run.queue: run.id for run in reversed(unfinished) if run.state is RunState.PENDING}
    return [Unserved(run=run, queue=queue) for queue, run in firsts.items() if missing_runner(runners, queue)]


def run_problems(
    facts: RunFacts, schedule: Schedule | None, *, runners: Sequence[Runner], now: Instant
) -> Iterator[RunProblem]:
    """With no runner up, a run that seems to be going may have ended, and every run waits."""
    is_reboot = schedule is not None and schedule.timing.is_reboot
    if runners and not is_reboot and (hung := [each for each in facts.running if _is_hung(each, now)]):
        oldest = min(hung, key=lambda running: (running.since, running.run.id))
        yield Hung(
            run=oldest.run.id,
            since=oldest.since,
            replaced=oldest.replaced,
            longest_success=oldest.longest_success,
            others=len(hung) - 1,
        )
    if retried := [each for each in facts.retried if _has_lasted(each.since, each.later_slots, now)]:
        first = min(retried, key=lambda each: each.since)
        tries = first.run.attempts - first.run.attempts_before_requeue
        failures = tries - (first.run.state is RunState.RUNNING)
        yield Retrying(run=first.run.id, since=first.since, failures=failures)
    starved: list[Starved | PassedOver | None] = [
        _starved(each, schedule, runners, now) for each in facts.waiting
    ]
    starved += [_passed_over(facts.skips, schedule, now)] if facts.skips and schedule else []
    if runners and (longest := min(filter(None, starved), key=lambda problem: problem.since, default=None)):
        yield longest
    if runners:
        yield from _unserved([each.run for each in facts.waiting if each.run.is_booked], runners)
    for failed in facts.failed:
        if failed.failure.hook:
            yield HookFailing(name=schedule.name if schedule else failed.failure.job, failure=failed.failure)
        else:
            yield UnscheduledFailing(
                failure=failed.failure, others=failed.count - 1, is_requeued=failed.is_requeued
            )


def outlasts_its_slots(running: Running, now: Instant) -> bool:
    return running.later_slots >= HUNG_AFTER_SLOTS or _has_lasted(running.since, running.later_slots, now)


def _has_lasted(since: Instant, later_slots: int, now: Instant) -> bool:
    return now - since >= (HOUR if later_slots else DAY)


def _is_hung(running: Running, now: Instant) -> bool:
    is_unusual = now - running.since >= 2 * (running.longest_success or 0)
    is_cancelled = running.run.stop_reason not in (None, Reason.REPLACED)
    return is_unusual and outlasts_its_slots(running, now) and not is_cancelled


def _starved(
    waiting: Waiting, schedule: Schedule | None, runners: Sequence[Runner], now: Instant
) -> Starved | None:
    run, holder = waiting.run, waiting.behind
    if holder and (holder.schedule, holder.job) == (run.schedule, run.job):
        return None  # its work is getting done, or else that run is hung
    if (schedule or run.is_booked) and missing_runner(runners, run.queue):
        return None  # it is unserved
    since = max(run.ready_at, run.created, _released_at(schedule) if schedule and run.is_scheduled else 0)
    # The holder's `ready_at` is its latest check, so the hour begins when the condition is met.
    hour_from = max(since, holder.ready_at) if holder and waiting.is_behind_condition else since
    if now - hour_from < STARVED_SECONDS and now - since < BEHIND_CONDITION_SECONDS:
        return None
    return Starved(
        run=run.id,
        since=since,
        queue=run.queue,
        lock=run.lock,
        behind=holder.id if holder else None,
        behind_name=holder.name if holder else None,
    )


def _passed_over(skips: Skips, schedule: Schedule, now: Instant) -> PassedOver | None:
    if skips.count == 1 and (schedule.health.last_run or 0) > skips.newest.id:
        return None  # the next run has come, and is yet to be decided
    since, later_slots = max(skips.since, _released_at(schedule)), skips.count - 1
    if pause_at(schedule, now) or not _has_lasted(since, later_slots, now):
        return None
    return PassedOver(newest=skips.newest, count=skips.count, since=skips.since)


def _released_at(schedule: Schedule) -> Instant:
    """When its last pause ended."""
    released = schedule.hold.released
    return (released and released.end) or 0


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
    return paused_by(schedule.name, pause) if (pause := pause_at(schedule, instant)) else None


def paused_by(name: str, pause: Pause) -> Paused:
    return Paused(
        schedule=name,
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
