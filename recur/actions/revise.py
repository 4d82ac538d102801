"""Merging one definition into the state, for both `sync` and `add`."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import asdict

from recur.actions.common import has_usable_timing, load_schedule, why_no_slots
from recur.actions.holds import blackout_advice, discard_if_enabled, fit_hold
from recur.actions.rename import SetAside
from recur.config.changes import KeyChange, key_changes
from recur.config.flags import under_calendars
from recur.engine import complete, cursor, retime
from recur.engine.retime import KeptSkip, Retimed
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.definition import Definition
from recur.model.event import EventKind, Level
from recur.model.job import JOB_KEYS, MISFIRE_KEYS, Job
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import MissReason, Reason, Run
from recur.model.schedule import (
    AnySchedule,
    AskProvider,
    BaseSchedule,
    Cursor,
    NoSlot,
    Schedule,
    Series,
    Source,
    Stall,
)
from recur.model.timing import TIMING_KEYS, Calendar, Slot, Timing
from recur.rules import merge
from recur.rules.merge import Edit
from recur.rules.renames import MaybeRenamed, RenameIgnored
from recur.rules.reposition import Mode
from recur.rules.slots import Count
from recur.rules.surprises import DaySurprise, day_surprise
from recur.store import schedules
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing.checks import Advice, warnings
from recur.timing.timeline import anchored, timeline
from recur.wording import clauses, utc_or_none

_LONGEST_CHANGE = 200  # in an event's message; its data has the whole


class Action(StrEnum):
    ADDED = "added"
    KEPT = "kept"
    UPDATED = "updated"
    RECALCULATED = "recalculated"
    REBASED = "rebased"
    ADOPTED = "adopted"
    RENAMED = "renamed"
    REMOVED = "removed"
    RESTARTED = "restarted"  # by `add --restart`


class OverridesDropped(Struct, frozen=True):
    keys: Sequence[str]


class Repaired(Struct, frozen=True):
    """Its stored definition could not be read."""


class RebaseRefused(Struct, frozen=True):
    cause: str


class PendingCancelled(Struct, frozen=True):
    count: int


class Unblocked(Struct, frozen=True):
    count: int  # of runs


Note = (
    OverridesDropped
    | Repaired
    | RebaseRefused
    | PendingCancelled
    | Unblocked
    | KeptSkip
    | DaySurprise
    | Stall
    | Advice
    | MaybeRenamed
    | RenameIgnored
    | SetAside
)


class Revision(Struct, frozen=True, kw_only=True):
    """What became of one schedule."""

    action: Action
    schedule: AnySchedule  # as it is afterwards
    renamed_from: str | None = None
    previous_next_run: Slot | None = None
    changes: Sequence[KeyChange] = ()  # by key
    discarded: Count = Count()
    notes: Sequence[Note] = ()

    @property
    def changed(self) -> list[str]:
        return [change.key for change in self.changes]

    @property
    def headline(self) -> str:
        return f"renamed from {self.renamed_from}" if self.renamed_from else self.action


def revise(
    work: UnitOfWork,
    name: str,
    definition: Definition,
    source: Source,
    *,
    old_job: Job | None,
    calendars: Mapping[str, Calendar],
    rebase: bool = False,
    renamed_from: str | None = None,
) -> Revision:
    """The schedule is loaded, if there is one. `old_job` is its shared job before this transaction.

    With `renamed_from`, its records have been moved to `name` already, if more than a tombstone is left.
    """
    if old := work.loaded(name):
        revision = _update(work, old, definition, source, old_job, calendars, rebase)
        revision = _as_renamed(revision, old, renamed_from) if renamed_from else revision
    else:
        revision = _create(work, name, definition, source, renamed_from)
    schedule, notes = revision.schedule, list(revision.notes)
    if revision.action is Action.KEPT:
        return revision
    assert isinstance(schedule, Schedule)
    schedule, discarded = discard_if_enabled(work, schedule)
    schedule = work.save(retime.fitted(schedule, work.job_of(schedule)))
    schedule = fit_hold(work, schedule, is_new=not old or old.removed or old.is_finished)
    notes += blackout_advice(work, schedule)
    notes += [schedule.cursor.stall] if schedule.cursor.stall else []
    if revision.action is not Action.UPDATED and schedule.timing.rrule:
        # The file's reader could not know the parts that come from the moment of saving.
        notes += [advice for advice in warnings(schedule.timing) if advice not in warnings(definition.timing)]
    revision = replace(revision, schedule=schedule, discarded=revision.discarded + discarded, notes=notes)
    _emit(work, revision)
    return revision


def unchanged(
    old: AnySchedule,
    definition: Definition,
    source: Source,
    old_job: Job | None,
    job: Job,
    calendars: Mapping[str, Calendar],
) -> Revision | None:
    """Its revision, if the definition and the shared job leave the schedule as it is."""
    if not isinstance(old, Schedule) or old.removed or (old.source, old.definition) != (source, definition):
        return None
    if old_job != job and definition.job_from(old_job or Job()) != definition.job_from(job):
        return None
    overrides = _surviving_overrides(old, definition, (), calendars)
    if (old.overrides, old.timing.written) != (overrides, merge.overridden(definition.timing, overrides)):
        return None
    return Revision(action=Action.KEPT, schedule=old, previous_next_run=old.next_run)


def _as_renamed(revision: Revision, old: AnySchedule, old_name: str) -> Revision:
    schedule = replace(revision.schedule, version=old.version + 1)
    has_own_job = (old.job, schedule.job) == (old_name, schedule.name)
    changes = [change for change in revision.changes if not (change.key == "job" and has_own_job)]
    return replace(revision, action=Action.RENAMED, schedule=schedule, renamed_from=old_name, changes=changes)


def remove(work: UnitOfWork, old: AnySchedule, unfinished: Sequence[Run], action: str) -> Revision:
    schedule, discarded = old, Count()
    if isinstance(schedule, Schedule) and has_usable_timing(schedule):
        schedule, discarded = cursor.discard_owed(work, schedule, action, MissReason.REMOVED)
    if not schedule.is_finished:
        since = max(schedule.cursor.timing_since, work.now)
        schedule = replace(schedule, cursor=replace(schedule.cursor, timing_since=since))
    work.save(replace(schedule.next_version().stopped(), removed=True))
    cancelled = complete.cancel_pending(work, unfinished, Reason.REMOVED)
    revision = Revision(
        action=Action.REMOVED,
        schedule=load_schedule(work, old.name),
        previous_next_run=old.next_run,
        discarded=discarded,
        notes=[PendingCancelled(len(cancelled))] if cancelled else [],
    )
    _emit(work, revision)
    return revision


def with_definition(
    old: AnySchedule, definition: Definition, overrides: KeyValues, timing: Timing
) -> Schedule:
    """It keeps its progress, and is no longer broken."""
    progress = {name: getattr(old, name) for name in BaseSchedule.__struct_fields__}
    progress["health"] = (
        replace(old.health, fault_reported=False) if old.health.fault_reported else old.health
    )
    return Schedule(**progress, definition=definition, overrides=overrides, timing=timing)


def _emit(work: UnitOfWork, revision: Revision) -> None:
    schedule, discarded = revision.schedule, revision.discarded
    message = revision.headline + change_summary(revision.changes)
    work.emit(
        EventKind(f"schedule.{revision.action}"),
        message + clauses(discarded.size and f"{discarded.words('owed slot')} discarded"),
        schedule.name,
        level=Level.WARNING if discarded.size else Level.INFO,
        version=schedule.version,
        from_next_run=utc_or_none(revision.previous_next_run),
        next_run=utc_or_none(schedule.next_run),
        discarded=discarded.size,
        discarded_exact=discarded.exact,
        renamed_from=revision.renamed_from,
        changes=change_facts(revision.changes),
    )


def change_summary(changes: Sequence[KeyChange]) -> str:
    """To follow the action in an event's message."""
    texts = (
        text if len(text) <= _LONGEST_CHANGE else text[:_LONGEST_CHANGE] + "…" for text in map(str, changes)
    )
    return f" ({'; '.join(texts)})" if changes else ""


def change_facts(changes: Sequence[KeyChange]) -> list[dict[str, str]]:
    """For an event's data, and for `--json`."""
    return [asdict(change) for change in changes]


def _create(
    work: UnitOfWork, name: str, definition: Definition, source: Source, old_name: str | None
) -> Revision:
    timing = anchored(definition.timing, now=work.now)
    # An application may add again what it removed long ago. What that did is gone, but was done.
    earlier = (
        schedules.take_tombstone(work.db, old_name or name) if old_name or source is Source.DYNAMIC else None
    )
    progress = Cursor(position=NoSlot.STOPPED)
    if earlier:
        progress = replace(progress, handled=earlier.handled, pruned_through=earlier.last_slot)
    # An application's `first_run` may have passed by the time that it gets here. Its slots are owed.
    then = work
    if source is Source.DYNAMIC and timing.first_slot is not None and timing.first_slot < work.now:
        then, timing = work.as_of(timing.first_slot), replace(timing, anchor=timing.first_slot)
    schedule = Schedule(
        name=name,
        source=source,
        created=earlier.created if earlier else then.now,
        updated_at=work.now,
        series=Series(started_at=then.now),
        cursor=progress,
        definition=definition,
        timing=timing,
    )
    schedule = retime.retime(then, schedule, timing, Mode.FROM_NOW, _command_of(schedule)).schedule
    if schedule.is_finished:
        raise _no_slots(schedule)
    return Revision(action=Action.ADDED, schedule=schedule)


def _command_of(schedule: Schedule) -> str:
    return "sync" if schedule.source is Source.FILE else "add"


def _no_slots(schedule: Schedule) -> Invalid:
    return Invalid(why_no_slots(schedule), "change its bounds, or leave it out", code=ErrorCode.NO_SLOTS)


def _update(
    work: UnitOfWork,
    old: AnySchedule,
    definition: Definition,
    source: Source,
    old_job: Job | None,
    calendars: Mapping[str, Calendar],
    rebase: bool,
) -> Revision:
    if kept := unchanged(old, definition, source, old_job, work.job(definition.job), calendars):
        return kept
    changes = _changes(work, old, definition, old_job)
    overrides = _surviving_overrides(old, definition, [change.key for change in changes], calendars)
    written = merge.overridden(definition.timing, overrides)
    schedule = with_definition(old, definition, overrides, old.timing or written)
    schedule = replace(schedule, source=source, removed=False)
    dropped = sorted(
        name for name, value in old.overrides.items() if name not in overrides and value is not None
    )
    notes: list[Note] = [OverridesDropped(dropped)] if dropped else []
    has_lost_its_place = old.is_live and old.cursor.position is NoSlot.STOPPED
    if has_lost_its_place or not has_usable_timing(old):
        revision, changes, notes = _repair(work, schedule, written), [], []
    elif old.removed:
        revision, changes = _restore(work, schedule, written), []
    else:
        revision = _retime(work, schedule, written, rebase)
    new = replace(revision.schedule, version=old.version + 1)
    if any(change.key in MISFIRE_KEYS for change in changes):  # judge the backlog again, under the new policy
        new = replace(new.rechecked_at(None), hold=replace(new.hold, halted_at=None))
    return replace(
        revision,
        action=Action.ADOPTED if old.source is not source and not old.removed else revision.action,
        schedule=new,
        previous_next_run=old.next_run,
        changes=changes,
        notes=[*notes, *revision.notes],
    )


def _changes(work: UnitOfWork, old: AnySchedule, new: Definition, old_job: Job | None) -> list[KeyChange]:
    if not old.definition:
        return []
    timings = old.definition.timing, new.timing
    jobs = old.definition.job_from(old_job or Job()), new.job_from(work.job(new.job))
    changes = [KeyChange("job", old.job, new.job)] if old.job != new.job else []
    if keys := merge.differing(*timings, TIMING_KEYS):
        changes += key_changes(*timings, keys)
    if keys := merge.differing(*jobs, JOB_KEYS):
        changes += key_changes(*jobs, keys)
    return sorted(changes, key=attrgetter("key"))


def _surviving_overrides(
    old: AnySchedule, new: Definition, changed: Sequence[str], calendars: Mapping[str, Calendar]
) -> KeyValues:
    overrides = old.overrides
    if not overrides:
        return NO_KEYS
    if isinstance(calendar := overrides.get("exclude"), Calendar):
        overrides |= {"exclude": under_calendars(calendar, calendars)}
    return merge.surviving(overrides, changed, (old.definition or new).timing, new.timing)


def _repair(work: UnitOfWork, schedule: Schedule, written: Timing) -> Revision:
    """What it owes stays owed."""
    anchor = schedule.timing.anchor or int(schedule.series.started_at)
    timing = anchored(written, now=work.now, previous=replace(written, anchor=anchor))
    schedule = replace(schedule, timing=timing)
    if not schedule.is_cancelled:
        if schedule.cursor.position is NoSlot.STOPPED:
            progress = schedule.cursor
            schedule = schedule.moved_to(
                AskProvider(max(progress.accounted_through or 0, progress.timing_since))
            )
        schedule = retime.retime(work, schedule, timing, Mode.KEEP_OWED, _command_of(schedule)).schedule
    return Revision(action=Action.UPDATED, schedule=schedule, notes=[Repaired()])


def _restore(work: UnitOfWork, schedule: Schedule, written: Timing) -> Revision:
    """It was removed, and is back."""
    timing = anchored(written, now=work.now, previous=schedule.timing)
    if schedule.is_cancelled:
        return Revision(action=Action.ADDED, schedule=_kept_for_restart(work, schedule, timing))
    if not schedule.is_finished:
        schedule = retime.record_time_away(
            work, schedule, MissReason.REMOVED, work.now, schedule.cursor.handled
        )
    return _revision(
        Action.ADDED, retime.retime(work, schedule, timing, Mode.FROM_NOW, _command_of(schedule))
    )


def _revision(action: Action, retimed: Retimed, *notes: Note | None) -> Revision:
    kept = [note for note in (retimed.kept_skip, *notes) if note]
    return Revision(action=action, schedule=retimed.schedule, discarded=retimed.discarded, notes=kept)


def _kept_for_restart(work: UnitOfWork, cancelled: Schedule, timing: Timing) -> Schedule:
    """The new timing gave none of the cancelled series' slots."""
    since = max(work.now, cancelled.cursor.accounted_through or 0)
    return replace(cancelled, timing=timing, cursor=replace(cancelled.cursor, timing_since=since))


def _retime(work: UnitOfWork, old: Schedule, written: Timing, rebase: bool) -> Revision:
    timing = anchored(written, now=work.now, previous=old.timing)
    edit = merge.classify(old.timing, timing)
    if edit is Edit.NONE:
        return Revision(action=Action.UPDATED, schedule=replace(old, timing=timing))
    if old.is_cancelled:
        return Revision(action=Action.UPDATED, schedule=_kept_for_restart(work, old, timing))
    command = _command_of(old)
    if edit is Edit.BOUNDS:
        return _revision(Action.UPDATED, retime.retime(work, old, timing, Mode.KEEP_OWED, command))

    refused = None
    if rebase:
        try:
            in_phase = anchored(written, now=work.now, previous=old.timing, keep_phase=True)
            return _revision(Action.REBASED, retime.retime(work, old, in_phase, Mode.REBASE, command))
        except Refused as refusal:
            refused = RebaseRefused(refusal.cause)
    retimed = retime.retime(work, old, timing, Mode.FROM_NOW, command)
    had_more = old.timing.provider or timeline(old.timing).after(work.now) is not None
    if retimed.schedule.is_finished and had_more and not old.is_finished:
        raise _no_slots(retimed.schedule)
    return _revision(Action.RECALCULATED, retimed, refused, day_surprise(old, retimed.schedule, now=work.now))
