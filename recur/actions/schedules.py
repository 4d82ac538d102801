"""Adding and removing dynamic schedules, and ending and beginning the series of any schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recur.actions import revise
from recur.actions.common import (
    Result,
    has_usable_timing,
    load_schedule,
    require_sound,
    way_back,
    why_no_slots,
    wrong_state,
)
from recur.actions.holds import fit_hold
from recur.actions.revise import Action, Note, Revision
from recur.actions.sync import lock_clashes
from recur.config.flags import Flags, read_env, read_flags, read_name
from recur.engine import complete, cursor, locks, retime
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.definition import Definition
from recur.model.event import EventKind, Level
from recur.model.job import MISFIRE_KEYS, Arguments, Overlap
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import Reason, RunState
from recur.model.schedule import Cursor, Health, Hold, NoSlot, Schedule, ScheduleState, Series, Source
from recur.model.timing import Timing
from recur.queries import find
from recur.rules.reposition import Mode
from recur.rules.slots import Count
from recur.rules.surprises import LockClash
from recur.session import transaction
from recur.store import jobs, meta, runs, schedules
from recur.store.unit_of_work import UnitOfWork
from recur.timing.checks import check, warnings
from recur.timing.timeline import anchored
from recur.units import plural
from recur.wording import clauses, program, utc_or_none

_COMPARED_FOR_CLASHES = 20


@dataclass(frozen=True, kw_only=True)
class Added(Result):
    action: Action
    discarded: Count
    notes: Sequence[Note | LockClash]


@dataclass(frozen=True, kw_only=True)
class Removed(Result):
    notes: Sequence[Note]


@dataclass(frozen=True, kw_only=True)
class SeriesCancelled(Result):
    """`runs` are those that were cancelled, and those asked to stop."""

    pending_cancelled: int
    still_running: int
    kill: bool
    discarded: Count

    @property
    def effects(self) -> str:
        fate = "be stopped" if self.kill else "finish, without retries"
        return clauses(
            self.pending_cancelled and f"{plural(self.pending_cancelled, 'pending run')} cancelled",
            self.discarded.size and f"{self.discarded.words('owed slot')} discarded",
            self.still_running and f"{plural(self.still_running, 'run')} still going will {fate}",
        )


@dataclass(frozen=True, kw_only=True)
class Restarted(Result):
    pass


@transaction
def add(
    work: UnitOfWork,
    name: str,
    job: str,
    flags: Flags,
    *,
    args: Arguments | None = None,
    env: Mapping[str, str] | None = None,
    if_version: int | None = None,
) -> Added:
    """Adding the same again changes nothing, so an application may do it at every start."""
    db, name = work.db, read_name(name)
    if not find.has_job(db, job):
        raise find.no_such(
            "job", job, jobs.names(db), "define it under `jobs` in the file, and run `recur sync`"
        )
    calendars = meta.CALENDARS.get(db)
    definition = _definition(work, job, read_flags(flags, calendars), args, env)
    work.load([name])
    old = load_schedule(work, name, if_version) if work.loaded(name) or if_version is not None else None
    if old and old.source is Source.FILE and not old.removed:
        raise _from_the_file(name, f"edit it there, or use `recur reschedule {name}`")

    if old and old.is_cancelled:
        renewed = revise.with_definition(old, definition, NO_KEYS, old.timing or definition.timing)
        renewed = _begin_series(
            work, replace(renewed, source=Source.DYNAMIC, removed=False), definition.timing
        )
        revision = Revision(action=Action.RESTARTED, schedule=renewed)
    else:
        old_job = work.jobs.get(old.job) if old else None
        revision = revise.revise(work, name, definition, Source.DYNAMIC, old_job=old_job, calendars=calendars)
        if old and revision.action is not Action.KEPT:
            locks.realign(work, runs.unfinished_of(db, [name]))
    schedule = require_sound(revision.schedule)
    return Added(
        now=work.now,
        schedules=[schedule],
        action=revision.action,
        discarded=revision.discarded,
        notes=[*warnings(definition.timing), *revision.notes, *_clashes(work, schedule)],
    )


def _definition(
    work: UnitOfWork, job: str, keys: KeyValues, args: Arguments | None, env: Mapping[str, str] | None
) -> Definition:
    own = KeyValues((name, value) for name, value in keys.only(MISFIRE_KEYS).items() if value is not None)
    if args and work.job(job).command:
        if isinstance(args, dict):
            raise Invalid(f"the job {job!r} is a command, which takes no named arguments", "give a list")
        args = [str(arg) for arg in args]
    own |= {"args": args} if args else {}
    own |= {"env": read_env(env)} if env else {}
    return Definition(job=job, timing=check(keys.laid_over(Timing())), job_keys=own)


def _clashes(work: UnitOfWork, schedule: Schedule) -> list[LockClash]:
    job = work.job_of(schedule)
    if job.overlap_policy is not Overlap.SKIP or schedule.lock not in (job.lock, schedule.job):
        return []
    sharing = work.remember(schedules.under_lock(work.db, schedule.lock, _COMPARED_FOR_CLASHES))
    return lock_clashes(work, [schedule, *(other for other in sharing if other.name != schedule.name)])


@transaction
def remove(work: UnitOfWork, name: str, *, if_version: int | None = None) -> Removed:
    schedule = load_schedule(work, name, if_version)
    if schedule.removed:
        raise wrong_state(f"{name} is already removed", f"its history stays: {program()} history {name}")
    if schedule.source is Source.FILE:
        raise _from_the_file(name, f"delete it there and run `recur sync`, or use `recur cancel {name}`")
    revision = revise.remove(work, schedule, runs.unfinished_of(work.db, [name]), "remove")
    return Removed(now=work.now, schedules=[revision.schedule], notes=revision.notes)


def _from_the_file(name: str, fix: str) -> Refused:
    return Refused(f"{name} comes from the file", fix, code=ErrorCode.FROM_FILE)


@transaction
def cancel_series(
    work: UnitOfWork, name: str, *, kill: bool = False, if_version: int | None = None
) -> SeriesCancelled:
    schedule = load_schedule(work, name, if_version)
    unfinished = runs.unfinished_of(work.db, [name])
    running = [run for run in unfinished if run.state is RunState.RUNNING]
    if not schedule.is_live and not (kill and running):
        fix = (
            f"`recur cancel {name} --kill` stops its run"
            if running
            else f"`recur show {name}` gives its state"
        )
        raise wrong_state(f"{name} is already {schedule.state}", fix)
    discarded = Count()
    if isinstance(schedule, Schedule) and has_usable_timing(schedule):
        schedule, discarded = cursor.discard_owed(work, schedule, "cancel")
    # An earlier series that still has a run going ends too, or that run could be retried under this one.
    ending = dict.fromkeys((schedule.series.number, *(run.series for run in unfinished)), work.now)
    series = replace(schedule.series, cancellations={**ending, **schedule.series.cancellations})
    schedule = schedule.next_version().stopped()
    work.save(replace(schedule, series=series, hold=replace(schedule.hold, pause=None, other_pauses=())))
    cancelled = complete.cancel_pending(work, unfinished, Reason.CANCELLED)
    stopping = locks.ask_to_stop(work, running, Reason.CANCELLED) if kill else []

    result = SeriesCancelled(
        now=work.now,
        schedules=[load_schedule(work, name)],
        runs=cancelled + stopping,
        pending_cancelled=len(cancelled),
        still_running=len(running),
        kill=kill,
        discarded=discarded,
    )
    work.emit(
        EventKind.SCHEDULE_CANCELLED,
        f"cancelled{result.effects}",
        name,
        level=Level.WARNING,
        version=schedule.version,
        series=series.number,
        discarded=discarded.size,
        kill=kill,
    )
    return result


@transaction
def restart(work: UnitOfWork, name: str, *, if_version: int | None = None) -> Restarted:
    stored = load_schedule(work, name, if_version)
    if stored.removed:
        raise wrong_state(f"{name} was removed", way_back(stored))
    old = require_sound(stored)
    if old.state not in (ScheduleState.CANCELLED, ScheduleState.FINISHED):
        raise wrong_state(
            f"{name} is {old.state}; only a cancelled or finished schedule can be restarted",
            f"`recur cancel {name}` ends its series first",
        )
    return Restarted(now=work.now, schedules=[_begin_series(work, old, old.timing.written)])


def _begin_series(work: UnitOfWork, old: Schedule, written: Timing) -> Schedule:
    """Only the definition carries over, and what was handled, so that no slot runs in both series."""
    new = replace(
        old.next_version(),
        series=Series(
            number=old.series.number + 1, started_at=work.now, cancellations=old.series.cancellations
        ),
        cursor=Cursor(
            position=NoSlot.STOPPED,
            handled=old.cursor.handled,
            pruned_through=old.cursor.pruned_through,
            jitter_offset=old.cursor.jitter_offset,
        ),
        hold=Hold(),
        health=Health(last_run=old.health.last_run),
    )
    timing = anchored(written, now=work.now, previous=old.timing, new_series=True)
    new = retime.retime(work, new, timing, Mode.FROM_NOW, "restart").schedule
    if new.is_finished:
        raise Refused(why_no_slots(new), _way_to_a_later_end(old), code=ErrorCode.NO_SLOTS)
    new = fit_hold(work, work.save(retime.fitted(new, work.job_of(new))), is_new=True)
    locks.realign(work, runs.unfinished_of(work.db, [new.name]))
    work.emit(
        EventKind.SCHEDULE_RESTARTED,
        f"restarted, as series {new.series.number}",
        new.name,
        version=new.version,
        series=new.series.number,
        next_run=utc_or_none(new.next_run),
    )
    return new


def _way_to_a_later_end(schedule: Schedule) -> str:
    if schedule.source is Source.DYNAMIC:
        return f"`recur add {schedule.name} …` again, with a later `until`"
    if schedule.state is ScheduleState.FINISHED:
        return f"give it a later end first: {program()} reschedule {schedule.name} --until T"
    return "change its `until` in the file, and run `recur sync` first"
