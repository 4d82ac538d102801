"""Pausing schedules, and releasing pauses and halts."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from msgspec import Struct

from recur.actions.common import Result, load_live, load_schedule, wrong_state
from recur.actions.holds import discard_backlog, pause_for
from recur.engine import complete, cursor, holds, locks
from recur.errors import Invalid, ProviderFailed
from recur.model.event import EventKind, Level
from recur.model.job import Misfire
from recur.model.run import LockState, Reason, Run, RunState
from recur.model.schedule import AnySchedule, Pause, PauseRequest, PauseSource, Schedule, ScheduleState
from recur.model.timing import Instant, Slot
from recur.queries.selector import Scope, Selector, select
from recur.rules import misfire
from recur.rules.holds import replaces
from recur.rules.slots import Count
from recur.session import Session, in_batches, look
from recur.store import meta, runs, schedules
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import plural
from recur.wording import clauses, local


class PausedSchedules(Result, frozen=True, kw_only=True):
    of_all: bool
    pauses: Mapping[str, Pause]  # by schedule
    has_end: bool
    is_planned: bool
    still_running: int


class BacklogOutlook(Struct, frozen=True, kw_only=True):
    """The slots that came due during a hold, and what the misfire policy will make of them."""

    due: Count
    policy: Misfire
    will_halt: bool
    first_run: Slot | None
    runs: Count  # under `misfire: all`


class Resumption(Struct, frozen=True, kw_only=True):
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


class ResumedSchedules(Result, frozen=True, kw_only=True):
    resumptions: Sequence[Resumption]
    withdrew_plans: bool  # none was paused yet


def pause(
    session: Session,
    selector: Selector,
    *,
    start: str | None = None,
    until: str | Instant | None = None,
    reason: str | None = None,
    if_version: int | None = None,
) -> PausedSchedules:
    """As text, a time is in each schedule's zone, and `until` is the first such time after `start`.

    A pause of every schedule also covers those that are added while it lasts.
    """
    of_all = selector.is_empty
    reason = reason and " ".join(reason.encode(errors="replace").decode().replace("\0", "").split())
    source = PauseSource.ALL if of_all else PauseSource.COMMAND
    scope = Scope.UNFINISHED if of_all or start else Scope.PAUSABLE

    def check(work: UnitOfWork) -> tuple[PauseRequest, list[AnySchedule]]:
        asked = Pause(source=source, by=work.actor.name, since=work.now, reason=reason)
        chosen = _select(work, selector, scope, if_version)
        for schedule in chosen:
            _require_pausable(work, schedule)
        return PauseRequest(pause=asked, made=work.now, start=start, end=until), chosen

    request, chosen = look(session, check)
    in_zone = cache(partial(_checked, request))
    in_zones = [in_zone(zone) for zone in {each.zone for each in chosen} or {"UTC"}]

    def begin(work: UnitOfWork) -> list[str]:
        if of_all:
            _store_request(work, request, in_zones)
        return _names(work, selector, chosen)

    def pause_batch(work: UnitOfWork, names: Sequence[str]) -> tuple[list[AnySchedule], int]:
        batch = _still_selected(work, names, selector, scope, if_version)
        paused = [_pause(work, schedule, in_zone(schedule.zone)) for schedule in batch]
        unfinished = runs.touched_by_a_pause(work.db, [schedule.name for schedule in paused])
        locks.realign(work, unfinished)
        return paused, sum(run.state is RunState.RUNNING for run in unfinished)

    batches = in_batches(session, begin, pause_batch)
    paused = [schedule for batch, _ in batches for schedule in batch]
    is_planned = all(each.since > request.made for each in in_zones)
    return PausedSchedules(
        now=request.made,
        schedules=paused,
        of_all=of_all,
        pauses={schedule.name: in_zone(schedule.zone) for schedule in paused},
        has_end=bool(until),
        is_planned=is_planned,
        still_running=0 if is_planned else sum(running for _, running in batches),
    )


def _select(work: UnitOfWork, selector: Selector, scope: Scope, if_version: int | None) -> list[AnySchedule]:
    selected = work.remember(select(work.db, selector, scope))
    return [load_live(work, schedule.name, if_version) for schedule in selected]


def _names(work: UnitOfWork, selector: Selector, chosen: Sequence[AnySchedule]) -> list[str]:
    """Every schedule includes those that were added or restarted since the others were chosen."""
    return schedules.names(work.db, removed=False) if selector.is_empty else [each.name for each in chosen]


def _still_selected(
    work: UnitOfWork, names: Sequence[str], selector: Selector, scope: Scope, if_version: int | None
) -> list[AnySchedule]:
    work.load(names)
    return [
        load_live(work, name, if_version)
        for name in names
        if name in selector.patterns or ((schedule := work.loaded(name)) and scope.includes(schedule))
    ]


def _checked(request: PauseRequest, zone: str) -> Pause:
    new = pause_for(request, zone)
    if new.since < request.made:
        raise Invalid(
            f"the pause would begin at {local(new.since, zone)}, which is past", "give a later time"
        )
    if new.until is not None and new.until <= new.since:
        when = "not after its start" if request.start else "past"
        raise Invalid(
            f"the pause would end at {local(new.until, zone)}, which is {when}", "give a later time"
        )
    return new


def _require_pausable(work: UnitOfWork, schedule: AnySchedule) -> None:
    name = schedule.name
    if schedule.is_finished and not runs.unfinished_of(work.db, [name]):
        raise wrong_state(
            f"{name} is finished, so there is nothing to pause", f"`recur restart {name}` begins it again"
        )


def _pause(work: UnitOfWork, schedule: AnySchedule, new: Pause) -> AnySchedule:
    hold = schedule.hold
    kept = [old for old in hold.pauses if not replaces(new, old, work.now)]
    if hold.pause and hold.pause not in kept:
        new = replace(new, since=hold.pause.since)
    schedule = holds.put_pauses(work, schedule.next_version(), [*kept, new])
    holds.report_pause(work, schedule, new)
    return schedule


def _store_request(work: UnitOfWork, request: PauseRequest, in_zones: Sequence[Pause]) -> None:
    ends = [each.until for each in in_zones if each.until]
    whole = replace(request.pause, since=min(each.since for each in in_zones), until=max(ends, default=None))
    kept = [old for old in _stored_requests(work) if not replaces(whole, old.pause, work.now)]
    meta.PAUSES_OF_ALL.put(work.db, (*kept, replace(request, pause=whole)))


def _stored_requests(work: UnitOfWork) -> list[PauseRequest]:
    return [request for request in meta.PAUSES_OF_ALL.get(work.db) if not request.pause.is_over(work.now)]


def resume(
    session: Session, selector: Selector, *, skip: bool = False, if_version: int | None = None
) -> ResumedSchedules:
    """With no patterns, it lifts what was paused that way, and no halt. `skip` discards what came due.

    If that leaves nothing to do, it withdraws the pauses that are planned.
    """
    of_all = selector.is_empty

    def check(work: UnitOfWork) -> tuple[list[AnySchedule], bool, bool]:
        chosen = _select(work, selector, Scope.RESUMABLE, if_version)
        for schedule in chosen:
            _require_resumable(schedule)
        requests = _stored_requests(work) if of_all else []
        is_any_held = any(_is_held(each, work.now, of_all=of_all) for each in chosen)
        return (
            chosen,
            not is_any_held and all(each.pause.since > work.now for each in requests),
            bool(requests),
        )

    chosen, withdraws, has_requests = look(session, check)

    def begin(work: UnitOfWork) -> list[str]:
        if of_all:
            planned = (each for each in _stored_requests(work) if each.pause.since > work.now)
            meta.PAUSES_OF_ALL.put(work.db, () if withdraws else tuple(planned))
            work.db.announce()  # one-offs may be due, though no schedule is resumed
        return _names(work, selector, chosen)

    def resume_batch(work: UnitOfWork, names: Sequence[str]) -> ResumedSchedules:
        batch = _still_selected(work, names, selector, Scope.RESUMABLE, if_version)
        for schedule in batch:
            _require_resumable(schedule)
        resumptions = _resume_each(work, batch, of_all=of_all, withdraws=withdraws, skip=skip)
        return ResumedSchedules(
            now=work.now,
            schedules=work.remember(each.schedule for each in resumptions),
            resumptions=resumptions,
            withdrew_plans=withdraws and bool(resumptions or has_requests),
        )

    batches = in_batches(session, begin, resume_batch)
    return ResumedSchedules(
        now=batches[-1].now,
        schedules=[schedule for batch in batches for schedule in batch.schedules],
        resumptions=[resumption for batch in batches for resumption in batch.resumptions],
        withdrew_plans=any(batch.withdrew_plans for batch in batches),
    )


def _pauses_to_lift(schedule: AnySchedule, now: Instant, *, of_all: bool, planned: bool) -> list[Pause]:
    hold = schedule.hold
    ours = (each for each in hold.operator_pauses if each.source is PauseSource.ALL or not of_all)
    return [each for each in ours if hold.has_begun(each, now) != planned]


def _is_held(schedule: AnySchedule, now: Instant, *, of_all: bool) -> bool:
    is_halted = schedule.hold.halted_at is not None and not of_all
    return is_halted or bool(_pauses_to_lift(schedule, now, of_all=of_all, planned=False))


def _resume_each(
    work: UnitOfWork, batch: Sequence[AnySchedule], *, of_all: bool, withdraws: bool, skip: bool
) -> list[Resumption]:
    to_lift = partial(_pauses_to_lift, now=work.now, of_all=of_all, planned=withdraws)
    chosen = [
        each for each in batch if (to_lift(each) if withdraws else _is_held(each, work.now, of_all=of_all))
    ]
    runs_of: dict[str | None, list[Run]] = {}
    for run in runs.touched_by_a_pause(work.db, [schedule.name for schedule in chosen]):
        runs_of.setdefault(run.schedule, []).append(run)

    resumptions = []
    for schedule in chosen:
        lifted, unfinished = to_lift(schedule), runs_of.get(schedule.name, [])
        schedule = holds.put_pauses(
            work, schedule, [each for each in schedule.hold.pauses if each not in lifted]
        )
        if withdraws:
            resumptions.append(_withdraw(work, schedule, unfinished))
        elif not of_all or schedule.state not in (ScheduleState.PAUSED, ScheduleState.DISABLED):
            resumptions.append(_resume(work, schedule, unfinished, skip=skip, halt_too=not of_all))
    return resumptions


def _require_resumable(schedule: AnySchedule) -> None:
    name, pause = schedule.name, schedule.hold.pause
    if Scope.RESUMABLE.includes(schedule):
        return
    if not pause:
        raise wrong_state(f"{name} is neither paused nor halted", f"`recur show {name}` gives its state")
    held, key = ("disabled", "enabled") if schedule.hold.is_disabled else ("in a blackout", "blackout")
    raise wrong_state(
        f"{name} is {held}, which only the file can change",
        f"edit `{key}` and run `recur sync`, or run it once with `recur trigger {name}`",
    )


def _withdraw(work: UnitOfWork, schedule: AnySchedule, unfinished: Sequence[Run]) -> Resumption:
    schedule = work.save(schedule.next_version())
    locks.realign(work, unfinished)
    message = "its planned pause was withdrawn"
    work.emit(EventKind.SCHEDULE_UPDATED, message, schedule.name, version=schedule.version)
    return Resumption(schedule=schedule)


def _resume(
    work: UnitOfWork, schedule: AnySchedule, unfinished: Sequence[Run], *, skip: bool, halt_too: bool
) -> Resumption:
    """Its pauses have just been lifted."""
    name, now = schedule.name, work.now
    releases_halt = halt_too and schedule.hold.halted_at is not None
    held = [run for run in unfinished if run.lock_state is LockState.PAUSED]
    cancelled = complete.cancel_pending(work, held, Reason.DISCARDED) if skip else []
    locks.realign(work, [run for run in unfinished if not (skip and run.lock_state is LockState.PAUSED)])
    schedule = load_schedule(work, name)
    if releases_halt:
        hold = replace(schedule.hold, halted_at=None, released=schedule.hold_as_cause(now))
        schedule = replace(schedule, hold=hold, cursor=replace(schedule.cursor, approved_backlog=int(now)))

    discarded, backlog = None, None
    if isinstance(schedule, Schedule) and schedule.state.is_on_schedule:
        if skip:
            schedule, discarded = _discard_backlog(work, schedule)
        elif _owes_slots(schedule, now):
            backlog = _backlog(work, schedule)
    schedule = work.save(schedule.next_version())
    resumption = Resumption(
        schedule=schedule,
        held_cancelled=len(cancelled),
        held_released=0 if skip or schedule.hold.pause else len(held),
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
    if schedule.next_run is None or schedule.next_run > work.now:
        return schedule, None
    return discard_backlog(work, schedule, "resume --skip", lenient=False)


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
