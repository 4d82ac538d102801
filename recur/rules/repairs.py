"""What an operator can do about a problem or a gap. `render/` spells each as a command."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from math import floor

from msgspec import Struct

from recur.model.flow import Holdup, HoldupKind, Stretch
from recur.model.problem import (
    Broken,
    Failing,
    Halted,
    HeldUp,
    HookFailing,
    Hung,
    JobProblem,
    Late,
    NoRunner,
    Overdue,
    PassedOver,
    Paused,
    Problem,
    SilentRunner,
    Starved,
    SyncRefused,
    UnscheduledFailing,
    Unserved,
    WrongClock,
)
from recur.model.schedule import AnySchedule, BrokenSchedule, PauseSource
from recur.model.timing import Instant, Slot

MOST_IDS = 1000  # a longer command could not be pasted
_MOST_BACKFILLS = 20  # likewise


class Requeue(Struct, frozen=True):
    runs: tuple[int, ...]
    force: bool = False  # without their upstreams


class RequeueFailed(Struct, frozen=True, kw_only=True):
    """Every failed run of a schedule that was created since a time."""

    schedule: str
    since: Slot


class Backfill(Struct, frozen=True, kw_only=True):
    schedule: str
    first: Slot
    last: Slot
    force: bool = False  # they may have run


class InTurn(Struct, frozen=True):
    repairs: tuple[Requeue | Backfill, ...]


class Resume(Struct, frozen=True):
    schedule: str


class Restart(Struct, frozen=True):
    schedule: str


class Cancel(Struct, frozen=True):
    run: int


class Dismiss(Struct, frozen=True):
    name: str


class Reevaluate(Struct, frozen=True):
    schedule: str


class Sync(Struct, frozen=True):
    then: "Repair | None" = None


class StartRunner(Struct, frozen=True):
    queue: str | None = None


class ReleaseRunner(Struct, frozen=True):
    runner: str


class RunDoctor(Struct, frozen=True):
    pass


Repair = (
    Requeue
    | RequeueFailed
    | Backfill
    | InTurn
    | Resume
    | Restart
    | Cancel
    | Dismiss
    | Reevaluate
    | Sync
    | StartRunner
    | ReleaseRunner
    | RunDoctor
)


class Unrepairable(StrEnum):
    """Why nothing of a series can run again."""

    REMOVED = "removed"
    CANCELLED = "cancelled"
    SERIES_CANCELLED = "series-cancelled"  # and a later series has begun


def repair_for(problem: Problem | Paused) -> Repair | None:
    """None where recur has no action that helps."""
    match problem:
        case NoRunner(queue=queue, moved_to=None) | Unserved(queue=queue):
            return StartRunner(queue)
        case SilentRunner():
            return ReleaseRunner(problem.runner)
        case SyncRefused() | Broken():
            return Sync()
        case Paused(source=PauseSource.COMMAND | PauseSource.ALL) | Halted():
            return Resume(problem.schedule)
        case Failing(blocks=HeldUp() as held) | (HeldUp() as held):
            return repair_of(held.holdup, *held.earlier)
        case Failing(is_requeued=False):
            return Requeue((problem.run,))
        case UnscheduledFailing(is_requeued=False):
            return Requeue((problem.failure.run,))
        case Hung(run=run) | Starved(behind=int(run)):
            return Cancel(run)
        case PassedOver(newest=run):
            return Requeue((run.id,), force=run.covered_by is not None)
        case HookFailing():
            return Dismiss(problem.name)
        case JobProblem():
            return repair_for(problem.problem)
        case Overdue(is_cancelled=True):
            return Restart(problem.schedule)
        case WrongClock():
            return Reevaluate(problem.schedule)
        case Late():
            return RunDoctor()
    return None


def repair_of(holdup: Holdup, *alike: Holdup) -> Repair:
    """With nothing to repair upstream, it is to run without that."""
    if holdup.kind is HoldupKind.PAUSED:
        return Resume(holdup.schedule)
    runs = sorted(holdup.runs.union(*(each.runs for each in alike)))
    requeues = [Requeue(tuple(runs[:MOST_IDS]), force=not holdup.is_repairable)] if runs else []
    backfills = _backfills(holdup.stretches.union(*(each.stretches for each in alike)))
    repairs: tuple[Requeue | Backfill, ...] = (*requeues, *backfills[:_MOST_BACKFILLS])
    return repairs[0] if len(repairs) == 1 else InTurn(repairs)


def _backfills(stretches: Iterable[Stretch]) -> list[Backfill]:
    """As few as will do, oldest first. A backfill leaves the slots between them that have runs."""
    joined: dict[tuple[str, int, bool], list[Slot]] = defaultdict(list)
    for each in stretches:
        joined[each.schedule, each.section, each.may_have_run] += each.first, each.last
    backfills = (
        Backfill(schedule=name, first=min(slots), last=max(slots), force=force)
        for (name, _, force), slots in joined.items()
    )
    return sorted(backfills, key=lambda each: (each.first, each.schedule))


def why_unrepairable(schedule: AnySchedule, series: int) -> Unrepairable | None:
    if schedule.removed:
        return Unrepairable.REMOVED
    if schedule.is_cancelled:
        return Unrepairable.CANCELLED
    return Unrepairable.SERIES_CANCELLED if schedule.has_ended(series) else None


def rerun(
    schedule: AnySchedule, series: int, repair: Requeue | RequeueFailed | Backfill
) -> Repair | Unrepairable:
    """What it takes to run slots of a series again. A broken schedule needs a sync first."""
    return why_unrepairable(schedule, series) or (
        Sync(then=repair) if isinstance(schedule, BrokenSchedule) else repair
    )


def reach(schedule: AnySchedule, series: int, now: Instant) -> Slot:
    """The latest instant that a backfill may touch. What comes later is the cursor's, or a later series'."""
    last = floor(now if series == schedule.series.number else min(now, schedule.series.started_at))
    return last if schedule.next_run is None else min(last, schedule.next_run - 1)
