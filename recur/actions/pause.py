"""Pausing schedules, and releasing pauses and halts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recur.actions.common import Result, load_live, load_schedule, wrong_state
from recur.engine import complete, cursor, locks, retime
from recur.errors import Invalid, ProviderFailed
from recur.model.event import EventKind, Level
from recur.model.job import Misfire
from recur.model.run import LockState, Reason, Run, RunState
from recur.model.schedule import AnySchedule, Pause, Schedule, ScheduleState
from recur.model.timing import Instant, Slot
from recur.queries.selector import Scope, Selector, select
from recur.rules import misfire
from recur.rules.reposition import Mode
from recur.rules.slots import Count
from recur.session import transaction
from recur.store import runs
from recur.store.unit_of_work import UnitOfWork
from recur.timing.moments import read_moment
from recur.units import plural
from recur.wording import clauses, local, utc_or_none


@dataclass(frozen=True, kw_only=True)
class PausedSchedules(Result):
    of_all: bool
    has_end: bool
    still_running: int


@dataclass(frozen=True, kw_only=True)
class BacklogOutlook:
    """The slots that came due during a hold, and what the misfire policy will make of them."""

    due: Count
    policy: Misfire
    will_halt: bool
    first_run: Slot | None
    runs: Count  # under `misfire: all`


@dataclass(frozen=True, kw_only=True)
class Resumption:
    schedule: AnySchedule
    held_cancelled: int = 0
    held_released: int = 0
    discarded: Count | None = None
    owes_slots: bool = False
    backlog: BacklogOutlook | None = None  # of the owed slots, unless a failing provider hides them

    @property
    def effects(self) -> str:
        return clauses(
            self.held_cancelled and f"{plural(self.held_cancelled, 'held run')} cancelled",
            self.held_released and f"{plural(self.held_released, 'held run')} will start",
            self.discarded and f"{self.discarded.words('owed slot')} discarded",
            self.owes_slots and self._outlook(),
        )

    def _outlook(self) -> str:
        if not (backlog := self.backlog):
            return "its provider must answer before what came due can run"
        came_due = f"{backlog.due.words()} came due"
        if backlog.will_halt:
            return (
                f"{came_due}, more than max_backlog, so it will halt: resume it again to run or to skip them"
            )
        if backlog.first_run is None:
            return f"{came_due}, and none will run (misfire: {backlog.policy})"
        if backlog.policy is Misfire.ALL:
            return f"{came_due}, and {backlog.runs.words('run')} will follow, oldest first"
        return f"{came_due}, and one run follows, for {local(backlog.first_run, self.schedule.zone)}"


@dataclass(frozen=True, kw_only=True)
class ResumedSchedules(Result):
    resumptions: Sequence[Resumption]


@transaction
def pause(
    work: UnitOfWork,
    selector: Selector,
    *,
    until: str | Instant | None = None,
    reason: str | None = None,
    if_version: int | None = None,
) -> PausedSchedules:
    """As text, `until` is a duration, or a time in each schedule's zone."""
    of_all = selector.is_empty
    reason = reason and " ".join(reason.encode(errors="replace").decode().replace("\0", "").split())
    paused = [
        _pause(work, schedule, until, reason, of_all=of_all)
        for schedule in _select(work, selector, Scope.PAUSABLE, if_version)
    ]
    unfinished = runs.unfinished_of(work.db, [schedule.name for schedule in paused])
    locks.realign(work, unfinished)
    running = sum(run.state is RunState.RUNNING for run in unfinished)
    return PausedSchedules(
        now=work.now, schedules=paused, of_all=of_all, has_end=bool(until), still_running=running
    )


def _select(work: UnitOfWork, selector: Selector, scope: Scope, if_version: int | None) -> list[AnySchedule]:
    selected = work.remember(select(work.db, selector, scope))
    return [load_live(work, schedule.name, if_version) for schedule in selected]


def _pause(
    work: UnitOfWork, schedule: AnySchedule, until: str | Instant | None, reason: str | None, *, of_all: bool
) -> AnySchedule:
    name, now, zone = schedule.name, work.now, schedule.zone
    if schedule.is_finished and not runs.unfinished_of(work.db, [name]):
        raise wrong_state(
            f"{name} is finished, so there is nothing to pause", f"`recur restart {name}` begins it again"
        )
    end = read_moment(until, zone, now=now, ahead=True) if isinstance(until, str) else until
    if end is not None and end <= now:
        raise Invalid(f"the pause would end at {local(end, zone)}, which is past", "give a later time")
    since = schedule.hold.pause.since if schedule.hold.pause else now
    new_pause = Pause(by=work.actor.name, since=since, until=end, reason=reason, of_all=of_all)
    schedule = work.save(replace(schedule.next_version(), hold=replace(schedule.hold, pause=new_pause)))
    message = "paused" + (f" until {local(end, zone)}" if end else "") + (f": {reason}" if reason else "")
    work.emit(
        EventKind.SCHEDULE_PAUSED,
        message,
        name,
        version=schedule.version,
        until=utc_or_none(end),
        reason=reason,
    )
    return schedule


@transaction
def resume(
    work: UnitOfWork, selector: Selector, *, skip: bool = False, if_version: int | None = None
) -> ResumedSchedules:
    """With no patterns, it lifts what was paused that way, and no halt. `skip` discards what came due."""
    chosen = _select(work, selector, Scope.RESUMABLE, if_version)
    if selector.is_empty:
        chosen = [schedule for schedule in chosen if schedule.hold.pause and schedule.hold.pause.of_all]
    held: dict[str | None, list[Run]] = {}
    for run in runs.unfinished_of(work.db, [schedule.name for schedule in chosen]):
        if run.lock_state is LockState.PAUSED:
            held.setdefault(run.schedule, []).append(run)
    resumptions = [
        _resume(work, schedule, held.get(schedule.name, []), skip=skip, halt_too=not selector.is_empty)
        for schedule in chosen
    ]
    return ResumedSchedules(now=work.now, schedules=work.remember(chosen), resumptions=resumptions)


def _resume(
    work: UnitOfWork, schedule: AnySchedule, held: list[Run], *, skip: bool, halt_too: bool
) -> Resumption:
    name, now = schedule.name, work.now
    releases_halt = halt_too and schedule.hold.halted_at is not None
    if not schedule.hold.pause and not releases_halt:
        raise wrong_state(f"{name} is neither paused nor halted", f"`recur show {name}` gives its state")
    cancelled = complete.cancel_pending(work, held, Reason.DISCARDED) if skip else []
    schedule, released = load_schedule(work, name), [] if skip else held
    if schedule.hold.pause:
        schedule = locks.lift_pause(work, schedule, released)
    if releases_halt:
        hold = replace(schedule.hold, halted_at=None, released=schedule.hold.as_cause(now))
        schedule = replace(schedule, hold=hold, cursor=replace(schedule.cursor, approved_backlog=int(now)))

    discarded, backlog = None, None
    if isinstance(schedule, Schedule) and schedule.state is ScheduleState.ACTIVE:
        if skip:
            schedule, discarded = _discard_backlog(work, schedule)
        elif _owes_slots(schedule, now):
            backlog = _backlog(work, schedule)
    schedule = work.save(schedule.next_version())
    resumption = Resumption(
        schedule=schedule,
        held_cancelled=len(cancelled),
        held_released=len(released),
        discarded=discarded,
        owes_slots=_owes_slots(schedule, now),
        backlog=backlog,
    )
    work.emit(
        EventKind.SCHEDULE_RESUMED,
        f"resumed{resumption.effects}",
        name,
        level=Level.WARNING if discarded else Level.INFO,
        version=schedule.version,
        halt_released=releases_halt,
        discarded=discarded.size if discarded else 0,
    )
    return resumption


def _owes_slots(schedule: AnySchedule, now: Instant) -> bool:
    return (
        schedule.state is ScheduleState.ACTIVE and schedule.next_run is not None and schedule.next_run <= now
    )


def _discard_backlog(work: UnitOfWork, schedule: Schedule) -> tuple[Schedule, Count | None]:
    schedule = cursor.with_next_run_known(work, schedule)
    if not _owes_slots(schedule, work.now):
        return schedule, None
    retimed = retime.retime(work, schedule, schedule.timing, Mode.FROM_NOW, "resume --skip", lenient=False)
    # The timing is the same as before, so it still gives the earlier slots.
    resumed = replace(retimed.schedule.cursor, timing_since=schedule.cursor.timing_since)
    return replace(retimed.schedule, cursor=resumed), retimed.discarded


def _backlog(work: UnitOfWork, schedule: Schedule) -> BacklogOutlook | None:
    try:
        due = cursor.slots_ahead(work, schedule, work.now).owed(schedule)
    except ProviderFailed:
        return None
    if due is None:
        return None
    job = work.job_of(schedule)
    decision = misfire.decide(due, schedule, job, now=work.now)
    to_run = Count() if decision.run is None else replace(due, first=decision.run).count()
    return BacklogOutlook(
        due=due.count(), policy=job.misfire, will_halt=decision.halt, first_run=decision.run, runs=to_run
    )
