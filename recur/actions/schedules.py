"""Adding and removing dynamic schedules, and ending and beginning the series of any schedule."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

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
from recur.actions.dependencies import judge_again
from recur.actions.holds import fit_hold
from recur.actions.revise import Action, Note, Revision
from recur.actions.sync import lock_clashes
from recur.config.arguments import read_args
from recur.config.flags import Flags, read_env, read_flags, read_name
from recur.config.labels import read_labels
from recur.config.values import unknown
from recur.engine import complete, cursor, locks, retime
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.definition import Definition
from recur.model.event import EventKind, Level
from recur.model.job import ADDABLE_KEYS, JOB_KEYS, Overlap
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import Reason, RunState
from recur.model.schedule import (
    AnySchedule,
    Cursor,
    Health,
    Hold,
    NoSlot,
    Schedule,
    ScheduleState,
    Series,
    Source,
)
from recur.model.timing import CLOCK_KEYS, Timing
from recur.queries import find
from recur.queries.selector import queue_names
from recur.rules import merge
from recur.rules.reposition import Mode
from recur.rules.slots import Count
from recur.rules.surprises import LockClash
from recur.session import transaction
from recur.store import dependencies, meta, runs, schedules
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing.checks import check, warnings
from recur.timing.timeline import anchored
from recur.units import plural
from recur.wording import clauses, program, utc_or_none

_COMPARED_FOR_CLASHES = 20


class Registration(Struct, frozen=True, kw_only=True):
    """A dynamic schedule as it was asked for. Nothing in it has been checked."""

    name: str
    job: str
    flags: Flags = field(default_factory=dict)
    args: object = None
    env: Mapping[str, str] | None = None
    labels: Mapping[str, object] | None = None


class Added(Result, frozen=True, kw_only=True):
    action: Action
    discarded: Count
    notes: Sequence[Note | LockClash]


class Removed(Result, frozen=True, kw_only=True):
    notes: Sequence[Note]


class SeriesCancelled(Result, frozen=True, kw_only=True):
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


class Restarted(Result, frozen=True, kw_only=True):
    unblocked: int  # runs downstream, which its cancellation had blocked


@transaction
def add(
    work: UnitOfWork,
    name: str,
    job: str,
    flags: Flags,
    *,
    args: object = None,
    env: Mapping[str, str] | None = None,
    labels: Mapping[str, object] | None = None,
    rebase: bool = False,
    restart: bool = False,
    if_version: int | None = None,
) -> Added:
    """Adding the same again changes nothing, so an application may do it at every start."""
    asked = Registration(name=read_name(name), job=job, flags=flags, args=args, env=env, labels=labels)
    work.load([asked.name])
    if if_version is not None:
        load_schedule(work, asked.name, if_version)
    revision = Registrar(work, rebase=rebase, restart=restart).register(asked)
    schedule = require_sound(revision.schedule)
    return Added(
        now=work.now,
        schedules=[schedule],
        action=revision.action,
        discarded=revision.discarded,
        notes=[*warnings(schedule.definition.timing), *revision.notes, *_clashes(work, schedule)],
    )


def _clashes(work: UnitOfWork, schedule: Schedule) -> list[LockClash]:
    job = work.job_of(schedule)
    if job.overlap_policy is not Overlap.SKIP or schedule.lock not in (job.lock, schedule.job):
        return []
    sharing = work.remember(schedules.under_lock(work.db, schedule.lock, _COMPARED_FOR_CLASHES))
    return lock_clashes(work, [schedule, *(other for other in sharing if other.name != schedule.name)])


class Registrar:
    """It reads what the file has left in the state once, for any number of schedules."""

    def __init__(self, work: UnitOfWork, *, rebase: bool, restart: bool = False) -> None:
        self._work = work
        self._rebase = rebase
        self._restart = restart
        self._calendars = meta.CALENDARS.get(work.db)
        self._defaults = read_flags(meta.DEFAULTS.get(work.db) or {}, self._calendars)

    def register(self, asked: Registration) -> Revision:
        """The schedule is loaded, if there is one."""
        work, name = self._work, asked.name
        old = work.loaded(name)
        definition = self._definition(asked, old)
        if old and old.source is Source.FILE and not old.removed:
            raise _from_the_file(name, f"edit it there, or use `recur reschedule {name}`")
        if old and self._restart and (old.is_cancelled or old.is_finished):
            renewed = revise.with_definition(old, definition, NO_KEYS, old.timing or definition.timing)
            renewed = replace(renewed, source=Source.DYNAMIC, removed=False)
            return Revision(action=Action.RESTARTED, schedule=_begin_series(work, renewed, definition.timing))
        revision = revise.revise(
            work,
            name,
            definition,
            Source.DYNAMIC,
            old_job=work.jobs.get(old.job) if old else None,
            calendars=self._calendars,
            rebase=self._rebase,
        )
        if old and revision.action is not Action.KEPT:
            _require_a_run(old, require_sound(revision.schedule))
            locks.realign(work, runs.unfinished_of(work.db, [name]))
        return revision

    def _definition(self, asked: Registration, old: AnySchedule | None) -> Definition:
        job = find.job(self._work, asked.job)
        keys = read_flags(asked.flags, self._calendars, (*CLOCK_KEYS, *ADDABLE_KEYS))
        own = KeyValues(
            (name, value)
            for name, value in keys.only(ADDABLE_KEYS).items()
            if value is not None or getattr(job, name) != JOB_KEYS[name].default
        )
        if (queue := own.get("queue")) and queue not in (known := queue_names(self._work.db)):
            error = unknown(
                "queue", str(queue), known, "add it to `queues` in the file, and run `recur sync`"
            )
            raise Invalid(error.cause, error.fix, key="queue")
        own |= {"args": args} if (args := read_args(asked.args, asked.job, job)) else {}
        own |= {"env": read_env(asked.env)} if asked.env else {}
        own |= {"labels": read_labels(asked.labels)} if asked.labels else {}
        # A new default must not move every schedule as an application starts and adds them again.
        kept = (
            {"timezone": old.definition.timing.timezone} if old and old.definition and not old.removed else {}
        )
        timing = check((self._defaults | kept | keys).laid_over(Timing()))
        return Definition(job=asked.job, timing=timing, job_keys=own)


def _require_a_run(old: AnySchedule, new: Schedule) -> None:
    """Whoever gives a finished schedule another time means it to run again."""
    if not (old.is_finished and new.is_finished and old.definition and not new.is_cancelled):
        return
    if merge.differing(old.definition.timing, new.definition.timing, merge.TIME_KEYS):
        raise Refused(
            why_no_slots(new),
            f"for a single run, use `recur trigger {new.job} --at T`; for a new series, add `restart`",
            code=ErrorCode.NO_SLOTS,
        )


@transaction
def remove(work: UnitOfWork, name: str, *, if_version: int | None = None) -> Removed:
    schedule = load_schedule(work, name, if_version)
    if schedule.removed:
        raise wrong_state(f"{name} is already removed", f"its history stays: {program()} history {name}")
    if schedule.source is Source.FILE:
        raise _from_the_file(name, f"delete it there and run `recur sync`, or use `recur cancel {name}`")
    revision = revise.remove(work, schedule, work.unfinished_of(name), "remove")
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
    new = _begin_series(work, old, old.timing.written)
    unblocked = judge_again(work, dependencies.readers_of(work.db, [name]).get(name, ()))
    return Restarted(now=work.now, schedules=[new], unblocked=unblocked.total())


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
    locks.realign(work, work.unfinished_of(new.name))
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
