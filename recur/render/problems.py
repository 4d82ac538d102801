"""Problems, blockers and waits in words, and repairs as commands that can be pasted."""

from typing import assert_never

from recur.model.flow import Holdup, HoldupKind
from recur.model.problem import (
    Blocker,
    Broken,
    Failing,
    FileDiffers,
    FrozenRunner,
    Halted,
    HeldUp,
    HolidaysRunOut,
    HookFailing,
    Hung,
    InternalFault,
    JobProblem,
    Late,
    NoRunner,
    Overdue,
    PassedOver,
    Paused,
    Problem,
    ProviderFailing,
    Retrying,
    SilentRunner,
    Starved,
    SyncRefused,
    UndeliveredAlerts,
    Unkillable,
    UnscheduledFailing,
    Unserved,
    WrongClock,
)
from recur.model.run import Attempt, RunState
from recur.model.schedule import PauseSource
from recur.model.timing import Instant
from recur.model.trouble import Failure
from recur.render.words import local, local_and_relative, relative
from recur.rules.repairs import (
    Backfill,
    Cancel,
    Dismiss,
    InTurn,
    Reevaluate,
    ReleaseRunner,
    Repair,
    Requeue,
    RequeueFailed,
    Restart,
    Resume,
    RunDoctor,
    StartRunner,
    Sync,
    Unrepairable,
    repair_for,
)
from recur.rules.waiting import (
    AwaitingCondition,
    AwaitingJitter,
    AwaitingRetry,
    AwaitingTime,
    AwaitingUpstream,
    BehindLock,
    Deferred,
    QueueFull,
    Ready,
    WaitReason,
)
from recur.units import format_duration, format_elapsed, plural
from recur.wording import addressed, clauses, ending, exact_time, program, some_of


def command(repair: Repair, zone: str = "UTC") -> str:
    return f"{program()} {_arguments(repair, zone)}"


def holdup_text(holdup: Holdup | None) -> str:
    """To follow "blocked by" or "waits for"."""
    if holdup is None:
        return "an upstream, for longer than `keep`"
    match holdup.kind:
        case HoldupKind.RUN_ENDED:
            how = "failed" if holdup.state is RunState.FAILED else f"was {holdup.state}"
            more = f", and by {plural(len(holdup.runs) - 1, 'other')}" if len(holdup.runs) > 1 else ""
            more += ", and by slots that have no run" if holdup.stretches else ""
            return f"run {holdup.run} of {holdup.schedule}, which {how}{more}"
        case HoldupKind.NOT_RUN:
            through = f" to {local(holdup.last, holdup.zone)}" if holdup.last > holdup.first else ""
            slots = f"{local(holdup.first, holdup.zone)}{through}"
            more = ", and by more" if holdup.runs or _has_other_stretches(holdup) else ""
            return f"{holdup.schedule}, which has no run for {slots}{more}"
        case HoldupKind.CANCELLED | HoldupKind.PAUSED | HoldupKind.DISABLED:
            return f"{holdup.schedule}, which is {holdup.kind}"
    assert_never(holdup.kind)


def _has_other_stretches(holdup: Holdup) -> bool:
    return any(
        each.schedule != holdup.schedule or each.first < holdup.first or each.last > holdup.last
        for each in holdup.stretches
    )


def _arguments(repair: Repair, zone: str) -> str:
    match repair:
        case Requeue(runs, force):
            return f"requeue {' '.join(map(str, runs))}" + (" --force" if force else "")
        case RequeueFailed():
            return f"requeue --failed {repair.schedule} --since {exact_time(repair.since, zone)}"
        case Backfill():
            start, end = exact_time(repair.first, zone), exact_time(repair.last + 1, zone)
            return f"backfill {repair.schedule} --from {start} --to {end}" + (
                " --force" if repair.force else ""
            )
        case InTurn():
            first, *rest = repair.repairs
            return " && ".join([_arguments(first, zone), *(command(each, zone) for each in rest)])
        case Resume(schedule):
            return f"resume {schedule}"
        case Restart(schedule):
            return f"restart {schedule}"
        case Cancel(run):
            return f"cancel {run}"
        case Dismiss(name):
            return f"dismiss {name}"
        case Reevaluate(schedule):
            return f"reevaluate {schedule}"
        case Sync(then):
            return f"sync && {command(then, zone)}" if then else "sync"
        case StartRunner(queue):
            return f"run --queue {queue}" if queue else "run"
        case ReleaseRunner(runner):
            return f"runners --release {runner}"
        case RunDoctor():
            return "doctor"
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
    output = last_output(problem)
    return problem_headline(problem, now, zone) + clauses(output and f"last output: {output}")


def last_output(problem: Problem) -> str:
    """The last line that a failure printed, unless it only repeats the exception."""
    match problem:
        case Failing(attempt=Attempt() as attempt, is_requeued=False):
            line, how = problem.last_line, ending(attempt)
        case HookFailing(failure=failure) | UnscheduledFailing(failure=failure, is_requeued=False):
            line, how = failure.last_line, failure.ending
        case JobProblem():
            return last_output(problem.problem)
        case _:
            return ""
    return "" if how and line.endswith(how) else line


def problem_headline(problem: Problem, now: Instant, zone: str = "UTC") -> str:
    """Its cause, less any output."""
    match problem:
        case NoRunner(moved_to=str(copy)):
            return f"this state was copied to {copy}, so nothing will run here"
        case NoRunner(has_temporary=True):
            return "only a temporary runner is up, so nothing will run after it ends"
        case NoRunner():
            return "no runner is up, so nothing will run"
        case SilentRunner():
            going = plural(problem.running, "run")
            heard = relative(problem.seen, now)
            return f"the runner on {problem.host} was last heard {heard}, with {going} going"
        case FrozenRunner():
            return f"the runner on {problem.host} is frozen: a signal has stopped it"
        case FileDiffers():
            return f"the file on {problem.host} differs from the one last synced"
        case SyncRefused():
            return (
                f"the last sync, {relative(problem.time, now)}, was refused: {problem.cause.splitlines()[0]}"
            )
        case UndeliveredAlerts():
            return f"{plural(problem.count, 'alert')} could not be delivered: {problem.error}"
        case Unkillable():
            run = f"run {problem.run} of {problem.schedule or problem.job}"
            subject = f"the {problem.hook} hook of {run}" if problem.hook else run
            return (
                f"{subject} can't be stopped{'' if problem.hook else ', and keeps its lock'}: "
                f"process group {problem.group} belongs to another user, or is stuck in the kernel"
            )
        case Broken():
            return f"broken: {problem.cause}"
        case Halted():
            owes = "it owes more than max_backlog runs, which --skip would drop"
            return f"halted {relative(problem.since, now)}: {owes}"
        case Failing():
            how = ending(problem.attempt) if problem.attempt else ""
            held = problem.blocks
            blocks = f"; that blocks {some_of([held.schedule, *held.others])}" if held else ""
            return f"run {problem.run} {_failed(how, problem.failures, problem.is_requeued)}{blocks}"
        case UnscheduledFailing(failure=failure):
            others = f" (and {plural(problem.others, 'other')})" if problem.others else ""
            failed = _failed(failure.ending, failure.in_a_row, problem.is_requeued)
            return f"run {failure.run}{others} {failed}"
        case HookFailing(failure=failure):
            failed = _failed(failure.ending, failure.in_a_row)
            return f"the {failure.hook} hook of run {failure.run} {failed}"
        case Hung():
            return _hung(problem, now)
        case Starved():
            waited = f"run {problem.run} has waited {format_duration(now - problem.since, parts=2)}"
            if problem.behind:
                holder = other_run(problem.behind, problem.behind_name)
                return f"{waited} for the lock {problem.lock!r}, behind {holder}"
            return f"{waited} for room in the queue {problem.queue}"
        case HeldUp():
            how = "waits for" if problem.is_waiting else "is blocked by"
            earlier = "; earlier runs are blocked too" if problem.earlier else ""
            others = f"; that also holds up {some_of(problem.others)}" if problem.others else ""
            return f"run {problem.run} {how} {holdup_text(problem.holdup)}{earlier}{others}"
        case PassedOver():
            return _passed_over(problem, now)
        case Retrying():
            age, times = format_duration(now - problem.since, parts=2), plural(problem.failures, "time")
            return f"run {problem.run} has failed {times} in {age}, and is tried again"
        case JobProblem():
            return f"{problem.job}: {problem_headline(problem.problem, now, zone)}"
        case Overdue():
            since = f"since {local(problem.last_success, zone)}" if problem.last_success else "yet"
            cancelled = problem.is_cancelled and "it is cancelled, but still in the file"
            return f"no success {since}, past expect_success_every{clauses(cancelled)}"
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


def _failed(how: str, in_a_row: int, is_requeued: bool = False) -> str:
    streak = clauses(in_a_row > 1 and f"{in_a_row:,} in a row")
    if is_requeued:
        return f"failed{streak}, and is requeued"
    return f"failed{f' ({how})' if how else ''}{streak}"


def _hung(problem: Hung, now: Instant) -> str:
    age, longest = format_duration(now - problem.since, parts=2), problem.longest_success
    if problem.replaced:
        subject = (
            f"run {problem.run} follows {problem.replaced} that were replaced, and none has finished in {age}"
        )
    else:
        subject = f"run {problem.run} has been running for {age}"
    return subject + clauses(
        longest is not None and f"recent successes took at most {format_elapsed(longest)}",
        problem.others and f"{plural(problem.others, 'later run')} also hung",
    )


def _passed_over(problem: PassedOver, now: Instant) -> str:
    run, age = problem.newest, format_duration(now - problem.since, parts=2)
    subject = f"run {run.id}" + (f", like {problem.count - 1:,} before it," if problem.count > 1 else "")
    return f"nothing has run for {age}: {subject} was skipped behind run {run.blocker}"


def problem_fix(problem: Problem) -> str:
    """A command, where one will do."""
    repair = command_if_any(repair_for(problem), "UTC")
    match problem:
        case NoRunner(moved_to=str()):
            return f"point RECUR_DB there; or stop the copy's runners, then {program()} copy-state --undo"
        case SilentRunner():
            return f"if it is gone: {repair}"
        case FrozenRunner():
            return f"kill -CONT {problem.pid}"
        case FileDiffers():
            return "deploy the file there, and reload its runner"
        case UndeliveredAlerts():
            return addressed(problem.fix) if problem.fix else f"{program()} notify-test"
        case Unkillable():
            return f"on {problem.host}: sudo kill -KILL -- -{problem.group}"
        case Failing(run=run) | UnscheduledFailing(failure=Failure(run=run)):
            return f"{program()} logs {run}" + (f"; {repair}" if repair else " --follow")
        case HeldUp(holdup=Holdup(kind=HoldupKind.DISABLED)):
            enable = f"enable {problem.holdup.schedule} in the file, then see `{program()} gaps`"
            return f"{enable}; or go on without it: {repair}"
        case Retrying():
            return f"{program()} logs {problem.run}"
        case PassedOver():
            return f"{repair}; with no `overlap` or `max_age`, a slot waits for its lock"
        case Starved(behind=None):
            running = f"{program()} history --state running"
            return f"raise `concurrency` or the queue's limit, or cancel a run that `{running}` lists"
        case Starved():
            return f"if that run can go: {repair}"
        case JobProblem():
            return problem_fix(problem.problem)
        case Overdue(is_cancelled=False):
            return f"{program()} why {problem.schedule}"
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
        case AwaitingUpstream():
            return _awaiting(reason)
        case BehindLock():
            ahead = f", behind {other_run(reason.run, reason.owner)}" if reason.run else ""
            return f"waits for the lock {reason.lock!r}{ahead}"
        case AwaitingRetry(until):
            return f"will be tried again at {local_and_relative(until, zone, now)}"
        case AwaitingCondition(until, deadline):
            return (
                f"waits for its condition, which is next checked {relative(until, now)};"
                f" it fails at {local_and_relative(deadline, zone, now)}"
            )
        case AwaitingJitter(until):
            return f"is waiting for its jitter, and starts at {local_and_relative(until, zone, now)}"
        case AwaitingTime(until):
            return f"starts at {local_and_relative(until, zone, now)}"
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
        case AwaitingUpstream():
            return _awaiting(reason)
        case BehindLock():
            return f"waits behind run {reason.run}" if reason.run else "waits for its lock"
        case AwaitingRetry(until):
            return f"retry {relative(until, now)}"
        case AwaitingCondition(_, deadline):
            return f"waits for its condition; fails {relative(deadline, now)}"
        case AwaitingJitter(until):
            return f"waiting for its jitter; starts {relative(until, now)}"
        case AwaitingTime(until):
            return f"starts {relative(until, now)}"
        case Deferred(until):
            return f"put off; starts {relative(until, now)}"
        case NoRunner():
            return blocker_text(reason, "UTC", now)
        case QueueFull():
            return f"the queue {reason.queue} is full"
        case Ready():
            return ""
    assert_never(reason)


def _awaiting(reason: AwaitingUpstream) -> str:
    return (
        f"waits for run {reason.run} of {reason.schedule}" if reason.run else f"waits for {reason.schedule}"
    )


def other_run(run_id: int | None, owner: str | None) -> str:
    return f"run {run_id}" + (f" (of {owner})" if owner else "")
