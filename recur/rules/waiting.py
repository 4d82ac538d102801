"""Why a pending run has not started."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from recur.model.problem import NoRunner, Paused
from recur.model.run import LockState, Origin, Run
from recur.model.runner import Runner
from recur.model.schedule import AnySchedule, Pause
from recur.model.timing import Instant
from recur.rules.health import missing_runner, pause_of, paused_by
from recur.rules.misfire import CATCH_UP_SPREAD_SECONDS
from recur.structs import replace


class BehindLock(Struct, frozen=True, kw_only=True):
    kind: ClassVar = "lock"
    lock: str
    run: int | None  # the first in line
    owner: str | None = None  # that run's schedule or job, if it is another


class AwaitingUpstream(Struct, frozen=True, kw_only=True):
    kind: ClassVar = "upstream"
    schedule: str
    run: int | None  # None while the slot that it needs has no run


class AwaitingRetry(Struct, frozen=True):
    kind: ClassVar = "retry"
    until: Instant


class AwaitingCondition(Struct, frozen=True):
    kind: ClassVar = "condition"
    until: Instant  # the next check
    deadline: Instant


class AwaitingJitter(Struct, frozen=True):
    kind: ClassVar = "jitter"
    until: Instant


class AwaitingTime(Struct, frozen=True):
    """It is a one-off whose time is to come."""

    kind: ClassVar = "time"
    until: Instant


class Deferred(Struct, frozen=True):
    """Its start was put off, as when the machine is short of memory or processes."""

    kind: ClassVar = "deferred"
    until: Instant


class QueueFull(Struct, frozen=True, kw_only=True):
    kind: ClassVar = "queue"
    queue: str
    limit: int


class Ready(Struct, frozen=True):
    """It starts as soon as a runner has room."""

    kind: ClassVar = "ready"


WaitReason = (
    AwaitingUpstream
    | Paused
    | BehindLock
    | AwaitingRetry
    | AwaitingCondition
    | AwaitingJitter
    | AwaitingTime
    | Deferred
    | NoRunner
    | QueueFull
    | Ready
)


def wait_reason(
    run: Run,
    schedule: AnySchedule | None,
    *,
    runners: Sequence[Runner],
    pause_of_all: Pause | None = None,
    first_in_line: Run | None = None,
    queue_limit: int | None = None,
    queue_running: int = 0,
    is_dedicated: bool = False,
    now: Instant,
) -> WaitReason:
    """The first thing that a pending run waits for. `runners` are the live ones."""
    if run.awaits:
        return AwaitingUpstream(schedule=run.awaits, run=run.blocker)
    if run.is_scheduled and schedule and (pause := pause_of(schedule, now)):
        return pause
    if pause_of_all and run.is_one_off and not pause_of_all.is_over(run.ready_at):
        return paused_by(run.job, pause_of_all)
    if run.lock_state is LockState.WAITING:
        return _behind(run, first_in_line)
    if run.ready_at > now:
        if run.is_booked:
            return AwaitingTime(run.ready_at)
        if run.condition_deadline:
            return AwaitingCondition(run.ready_at, run.condition_deadline)
        if run.attempts > run.attempts_before_requeue:
            return AwaitingRetry(run.ready_at)
        if schedule and _is_in_jitter(run, schedule):
            return AwaitingJitter(run.ready_at)
        return Deferred(run.ready_at)
    if absent := missing_runner(runners, run.queue, run.host):
        return replace(absent, queue=run.queue) if is_dedicated else absent
    if queue_limit is not None and queue_running >= queue_limit:
        return QueueFull(queue=run.queue, limit=queue_limit)
    return Ready()


def _is_in_jitter(run: Run, schedule: AnySchedule) -> bool:
    is_spread = run.origin is Origin.CATCH_UP and run.ready_at < run.created + CATCH_UP_SPREAD_SECONDS
    return bool(schedule.cursor.jitter_offset) and (is_spread or run.ready_at <= schedule.due_time(run.slot))


def _behind(run: Run, first: Run | None) -> BehindLock:
    if first is None:
        return BehindLock(lock=run.lock, run=None)
    return BehindLock(lock=run.lock, run=first.id, owner=None if first.name == run.name else first.name)
