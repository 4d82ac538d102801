"""Problems, blockers and waits in words, and repairs as commands that can be pasted."""

from typing import assert_never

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
    Problem,
    ProviderFailing,
    SilentRunner,
    SyncRefused,
    UndeliveredAlerts,
    Unkillable,
    Unserved,
    WrongClock,
)
from recur.model.schedule import PauseSource
from recur.model.timing import Instant
from recur.render.words import local, local_and_relative, relative
from recur.rules.repairs import (
    Backfill,
    Reevaluate,
    ReleaseRunner,
    Repair,
    Requeue,
    RequeueFailed,
    Resume,
    RunDoctor,
    StartRunner,
    Sync,
    Unrepairable,
    repair_for,
)
from recur.rules.waiting import (
    AwaitingJitter,
    AwaitingRetry,
    BehindLock,
    Deferred,
    QueueFull,
    Ready,
    WaitReason,
)
from recur.units import plural
from recur.wording import ending, exact_time


def command(repair: Repair, zone: str = "UTC") -> str:
    match repair:
        case Requeue(runs):
            return f"recur requeue {' '.join(map(str, runs))}"
        case RequeueFailed():
            return f"recur requeue --failed {repair.schedule} --since {exact_time(repair.since, zone)}"
        case Backfill():
            start, end = exact_time(repair.first, zone), exact_time(repair.last + 1, zone)
            return f"recur backfill {repair.schedule} --from {start} --to {end}" + (
                " --force" if repair.force else ""
            )
        case Resume(schedule):
            return f"recur resume {schedule}"
        case Reevaluate(schedule):
            return f"recur reevaluate {schedule}"
        case Sync(then):
            return f"recur sync && {command(then, zone)}" if then else "recur sync"
        case StartRunner(queue):
            return f"recur run --queue {queue}" if queue else "recur run"
        case ReleaseRunner(runner):
            return f"recur runners --release {runner}"
        case RunDoctor():
            return "recur doctor"
    assert_never(repair)


def command_if_any(repair: Repair | Unrepairable | None, zone: str) -> str | None:
    return None if repair is None or isinstance(repair, Unrepairable) else command(repair, zone)


def unrepairable_text(reason: Unrepairable, schedule: str) -> str:
    because = {
        Unrepairable.REMOVED: f"{schedule} was removed",
        Unrepairable.CANCELLED: f"{schedule} is cancelled",
        Unrepairable.SERIES_CANCELLED: "its series was cancelled",
    }
    return f"beyond repair, since {because[reason]}"


def problem_cause(problem: Problem, now: Instant, zone: str = "UTC") -> str:
    """For a schedule's problem, this follows its name."""
    match problem:
        case NoRunner(has_temporary=True):
            return "only a temporary runner is up, so nothing will run after it ends"
        case NoRunner():
            return "no runner is up, so nothing will run"
        case SilentRunner():
            going = plural(problem.running, "run")
            heard = relative(problem.seen, now)
            return f"the runner on {problem.host} was last heard {heard}, with {going} going"
        case FileDiffers():
            return f"the file on {problem.host} differs from the one last synced"
        case SyncRefused():
            return (
                f"the last sync, {relative(problem.time, now)}, was refused: {problem.cause.splitlines()[0]}"
            )
        case UndeliveredAlerts():
            return f"{plural(problem.count, 'alert')} could not be delivered: {problem.error}"
        case Unkillable():
            run = f"run {problem.run} of {problem.name}"
            subject = f"the {problem.hook} hook of {run}" if problem.hook else run
            return (
                f"{subject} can't be stopped{'' if problem.hook else ', and keeps its lock'}: "
                f"process group {problem.group} belongs to another user, or is stuck in the kernel"
            )
        case Broken():
            return f"broken: {problem.cause}"
        case Halted():
            return f"halted {relative(problem.since, now)}: it owes more than max_backlog runs"
        case Failing():
            streak = f"; {problem.failures:,} in a row" if problem.failures > 1 else ""
            if problem.is_requeued:
                return f"run {problem.run} failed{streak}, and is requeued"
            how = f" ({ending(problem.attempt)})" if problem.attempt and problem.attempt.reason else ""
            return f"run {problem.run} failed{how}{streak}"
        case Overdue():
            since = f"since {local(problem.last_success, zone)}" if problem.last_success else "yet"
            return f"no success {since}, past expect_success_every"
        case ProviderFailing():
            return problem.error
        case InternalFault():
            return f"a fault in recur keeps it from running: {problem.error}"
        case WrongClock():
            return f"a wrong clock left it in the future, at {local(problem.written_at, zone)}"
        case HolidaysRunOut():
            return f"the holidays of {problem.code} are known only through {problem.last_year}"
        case Late():
            return f"was due {relative(problem.due, now)}, and no runner has taken it"
        case Unserved():
            return f"no runner serves its queue, {problem.queue}"
    assert_never(problem)


def problem_fix(problem: Problem) -> str:
    """A command, where one will do."""
    repair = command_if_any(repair_for(problem), "UTC")
    match problem:
        case SilentRunner():
            return f"if it is gone: {repair}"
        case FileDiffers():
            return "deploy the file there, and reload its runner"
        case UndeliveredAlerts():
            return problem.fix or "recur notify-test"
        case Unkillable():
            return f"on {problem.host}: sudo kill -KILL -- -{problem.group}"
        case Halted():
            return f"{repair} [--skip]"
        case Failing():
            return f"recur logs {problem.run}; {repair}" if repair else f"recur logs {problem.run} --follow"
        case Overdue():
            return f"recur why {problem.schedule}"
        case ProviderFailing():
            return "fix the provider; it is asked again within 15 minutes"
        case HolidaysRunOut():
            return "upgrade the holidays package and reload, or list the days under `dates` in its place"
        case InternalFault():
            return "report it, with the traceback in the runner's log; it is tried again within 15 minutes"
    return repair or ""


def blocker_text(blocker: Blocker, zone: str, now: Instant) -> str:
    """A clause, such as "no runner is up"."""
    match blocker:
        case Broken():
            return f"{blocker.schedule} is broken: {blocker.cause}"
        case Paused():
            return _pause_text(blocker, zone, now)
        case Halted():
            return (
                f"{blocker.schedule} halted at {local(blocker.since, zone)}, owing more than max_backlog runs"
            )
        case NoRunner():
            absent = f"no runner serves the queue {blocker.queue}" if blocker.queue else "no runner is up"
            return absent + (f" on {blocker.host}" if blocker.host else "")
        case ProviderFailing():
            return f"{blocker.error}; it is asked again at {local(max(blocker.retry_at or now, now), zone)}"
        case InternalFault():
            again = local(max(blocker.retry_at or now, now), zone)
            return f"a fault in recur keeps it from running ({blocker.error}); it is tried again at {again}"
    assert_never(blocker)


def _pause_text(pause: Paused, zone: str, now: Instant) -> str:
    since, is_planned = local(pause.since, zone), pause.since > now
    until = f", until {local(pause.until, zone)}" if pause.until else ""
    if pause.source is PauseSource.DISABLED:
        return f"{pause.schedule} has had `enabled: false` since {since}"
    if pause.source is PauseSource.BLACKOUT:
        return f"{pause.schedule} {'will be' if is_planned else 'is'} in a blackout from {since}{until}"
    reason = f" ({pause.reason})" if pause.reason else ""
    tense = "will be" if is_planned else "was"
    return f"{pause.schedule} {tense} paused by {pause.by} at {since}{reason}{until}"


def wait_phrase(reason: WaitReason, zone: str, now: Instant) -> str:
    """To follow "It" or "Run 7"."""
    match reason:
        case Paused():
            return f"is held: {blocker_text(reason, zone, now)}"
        case BehindLock():
            ahead = f", behind {other_run(reason.run, reason.owner)}" if reason.run else ""
            return f"waits for the lock {reason.lock!r}{ahead}"
        case AwaitingRetry(until):
            return f"will be tried again at {local_and_relative(until, zone, now)}"
        case AwaitingJitter(until):
            return f"is waiting for its jitter, and starts at {local_and_relative(until, zone, now)}"
        case Deferred(until):
            return f"is put off until {local_and_relative(until, zone, now)}"
        case NoRunner():
            return f"is ready to start, but {blocker_text(reason, zone, now)}"
        case QueueFull():
            allowed = plural(reason.limit, "run")
            return f"waits for room in the queue {reason.queue}, which allows {allowed} at a time"
        case Ready():
            return "starts as soon as its runner has room"
    assert_never(reason)


def wait_note(reason: WaitReason, now: Instant) -> str:
    """A few words, for a table."""
    match reason:
        case Paused(source=PauseSource.BLACKOUT):
            return "held by a blackout"
        case Paused():
            return "held by a pause"
        case BehindLock():
            return f"waits behind run {reason.run}" if reason.run else "waits for its lock"
        case AwaitingRetry(until):
            return f"retry {relative(until, now)}"
        case AwaitingJitter(until):
            return f"waiting for its jitter; starts {relative(until, now)}"
        case Deferred(until):
            return f"put off; starts {relative(until, now)}"
        case NoRunner():
            return blocker_text(reason, "UTC", now)
        case QueueFull():
            return f"the queue {reason.queue} is full"
        case Ready():
            return ""
    assert_never(reason)


def other_run(run_id: int | None, owner: str | None) -> str:
    return f"run {run_id}" + (f" (of {owner})" if owner else "")
