"""Giving a schedule a new timing: asking `rules/reposition.py` where it stands, and writing what follows."""

from msgspec import Struct

from recur.alerts import notices
from recur.engine import cursor
from recur.errors import ProviderFailed
from recur.model.cause import ByCommand
from recur.model.job import Job
from recur.model.run import MissedSlots, MissReason
from recur.model.schedule import AskProvider, Schedule, StallKind
from recur.model.timing import Instant, Slot, Spans, Timing
from recur.rules import rebase, reposition
from recur.rules.merge import CALENDAR_KEYS, Edit, classify, differing
from recur.rules.reposition import Mode, Placement
from recur.rules.slots import Count, SlotRange, Without, slot_range
from recur.store import claims, meta, missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import identity, search
from recur.timing.days import common, merged
from recur.timing.timeline import jitter_offset, timeline
from recur.wording import local


class KeptSkip(Struct, frozen=True, kw_only=True):
    """The slots of the new timing that earlier skips still cover."""

    count: Count
    first: Slot
    last: Slot
    zone: str


class Retimed(Struct, frozen=True, kw_only=True):
    schedule: Schedule
    discarded: Count = Count()
    kept_skip: KeptSkip | None = None


def fitted(schedule: Schedule, job: Job) -> Schedule:
    """With what follows from its job."""
    queue = job.queue if schedule.timing.provider else None
    if queue != schedule.cursor.provider_queue:
        schedule = replace(schedule, cursor=replace(schedule.cursor, provider_queue=queue))
    if job.labels != schedule.labels:
        schedule = replace(schedule, labels=job.labels)
    lock = schedule.definition.lock_for(schedule.name, job)
    return notices.with_next_check(schedule if lock == schedule.lock else replace(schedule, lock=lock), job)


def retime(
    work: UnitOfWork, old: Schedule, timing: Timing, mode: Mode, action: str, *, lenient: bool = True
) -> Retimed:
    """`action` names the command, as the cause of whatever is discarded. The caller saves the schedule.

    When `lenient`, a provider's failure leaves the next run for a runner to ask about.
    """
    discarded = Count()
    if mode is Mode.FROM_NOW:
        old, discarded = cursor.discard_owed(work, old, action)
    if mode is Mode.KEEP_OWED and (kept := _with_same_provided_slot(old, timing)):
        return Retimed(schedule=_with_jitter(work, old, kept))

    skip_records = _skip_records(work, old)
    skipped = [SlotRange.of(record) for record in skip_records]
    served = (
        reposition.served_by(old.timing, skipped, reposition.present_of(old, work.now)) if skipped else ()
    )
    placement = reposition.reposition(old, timing, mode, now=work.now, served=served)
    if placement.fixed is not None and cursor.has_record(work, old, placement.fixed):
        when = local(placement.fixed, timing.timezone)
        raise rebase.refusal(f"{when} already has a run, or is recorded as not run")
    _withdraw(work, skip_records, placement.present)
    # A slot may be moved onto a record that was made just now, or onto a skipped slot that has passed.
    if work.missed_slots and (old.cursor.skips or (old.cursor.accounted_through or 0) > placement.after):
        work.flush()
    if old.cursor.skips and (recorded := _last_recorded(work, old, placement.present)):
        old = old.accounting_for(recorded)
    new, provided = _place(work, old, timing, placement, lenient=lenient)
    new, kept_skip = _record_skips(work, new, replace(timing, provided=provided), placement)

    if mode is Mode.KEEP_OWED:
        new, discarded = _record_ruled_out(work, old, new, action)
        if old.is_finished and new.is_finished:  # its slots are recorded if its end is ever moved
            new = replace(new, cursor=replace(new.cursor, handled=old.cursor.handled))
        elif old.is_finished:
            through = min(placement.present, new.next_run - 1) if new.next_run else placement.present
            new = record_time_away(work, new, MissReason.FINISHED, through, old.cursor.handled)
    return Retimed(
        schedule=_settled(work, old, new, mode, placement), discarded=discarded, kept_skip=kept_skip
    )


def _with_same_provided_slot(old: Schedule, timing: Timing) -> Schedule | None:
    """A provider may answer otherwise when asked from another instant, so a next run that fits stays."""
    slot = old.next_run
    if not timing.provider or slot is None or differing(old.timing, timing, CALENDAR_KEYS):
        return None
    new = replace(old, timing=replace(timing, spent=old.timing.spent))
    fits = timeline(replace(timing, provided=(slot,), spent=())).after(slot - 1) == slot
    return new if fits and new.runs_left != 0 else None


def _place(
    work: UnitOfWork, old: Schedule, timing: Timing, placement: Placement, *, lenient: bool
) -> tuple[Schedule, tuple[Slot, ...]]:
    """The schedule at its new next run, and its provider's answers."""
    new = replace(
        old,
        timing=replace(timing, spent=placement.spent),
        cursor=replace(old.cursor, handled=placement.handled, skips=placement.skips),
    )
    if placement.fixed is not None:
        return new.moved_to(placement.fixed), ()
    try:
        remaining = cursor.slots_after(work, new.next_version(), placement.after, placement.present)
    except ProviderFailed as failure:
        if not lenient:
            raise
        asking = new.moved_to(AskProvider(placement.after))
        return cursor.stalled(asking, StallKind.PROVIDER, failure.cause, work.now), ()
    new = cursor.advanced(new, remaining, placement.after)
    # A slot that has moved onto one with a record is one with it.
    last = placement.present if new.next_run is None else min(placement.present, new.next_run - 1)
    if remaining.whole is not remaining.timeline and (
        met := search.latest(remaining.whole, placement.after + 1, last)
    ):
        new = cursor.with_handled(new, remaining.timing, met)
    return new, remaining.timing.provided


def _settled(work: UnitOfWork, old: Schedule, new: Schedule, mode: Mode, placement: Placement) -> Schedule:
    """With the rest of its cursor, and its holds, as they follow from its new next run."""
    now, slot = work.now, new.next_run
    behind = placement.after if new.ask_after is not None else min(placement.present, (slot or now + 1) - 1)
    closed = merged([*new.cursor.handled, *placement.spent])
    spent = identity.still_ahead(new.timing, closed, min(behind, now))
    has_new_calendar = bool(differing(old.timing, new.timing, CALENDAR_KEYS))
    if old.timing.spent and not has_new_calendar and classify(old.timing, new.timing) is not Edit.GRID:
        # It goes on describing its past, in which these were no slots.
        spent = merged([*spent, *common(old.timing.spent, closed)])
    timing = replace(new.timing, spent=spent)

    since, grace_from = old.cursor.timing_since, old.cursor.grace_from
    if placement.fixed is not None:
        since = (slot or 0) - 1
    elif mode is Mode.FROM_NOW or (has_new_calendar and not new.is_finished):
        since = behind
    if slot is not None and slot <= now and slot != old.next_run:
        is_newly_past = mode is not Mode.KEEP_OWED or old.next_run is None or slot < old.next_run
        grace_from = now if is_newly_past else grace_from
    placed = replace(new.cursor, timing_since=since, grace_from=grace_from)
    if mode in (Mode.FROM_NOW, Mode.REBASE) or new.is_finished:
        recheck_at = placed.recheck_at if placed.stall else None
        placed = replace(placed, reported_backlog=None, approved_backlog=None, recheck_at=recheck_at)
        new = replace(new, hold=replace(new.hold, halted_at=None, released=None))
    return _with_jitter(work, old, replace(new, timing=timing, cursor=placed))


def _with_jitter(work: UnitOfWork, old: Schedule, new: Schedule) -> Schedule:
    jitter, earlier = new.timing.jitter, old.cursor.jitter_offset
    if jitter == old.timing.jitter and bool(jitter) == bool(earlier):
        return new
    # Less jitter must not make a slot late that was not.
    grace_from = max(new.cursor.grace_from, min(work.now, (old.next_run or 0) + earlier))
    if earlier and old.timing.jitter:  # it keeps its share, which may be older than its name or the seed
        offset = earlier / old.timing.jitter * jitter
    else:
        offset = jitter_offset(meta.JITTER_SEED.get(work.db), new.name, jitter)
    return replace(new, cursor=replace(new.cursor, jitter_offset=offset, grace_from=grace_from))


# Skips


def _skip_records(work: UnitOfWork, schedule: Schedule) -> list[MissedSlots]:
    if not schedule.cursor.skips:
        return []
    since = min(schedule.cursor.accounted_through or 0, work.now)
    records = missed_slots.touching(work.db, schedule.name, schedule.series.number, first=since)
    return [record for record in records if record.is_skip]


def _last_recorded(work: UnitOfWork, schedule: Schedule, through: Instant) -> Slot | None:
    work.flush()
    latest = missed_slots.ended_before(work.db, schedule.name, int(through) + 1)
    return latest.last if latest and latest.series == schedule.series.number else None


def _withdraw(work: UnitOfWork, records: list[MissedSlots], after: Instant) -> None:
    """Cut these records short at an instant."""
    for record in records:
        if record.last > after:
            missed_slots.TABLE.delete(work.db, [record])
            if past := SlotRange.of(record).through(after):
                count = past.count()
                recorded = min(record.recorded, work.now)
                work.missed_slots.append(
                    replace(record, last=past.last, size=count.size, exact=count.exact, recorded=recorded)
                )


def _record_skips(
    work: UnitOfWork, schedule: Schedule, timing: Timing, placement: Placement
) -> tuple[Schedule, KeptSkip | None]:
    if not placement.skips:
        return schedule, None
    records = []
    kept = replace(timing, spent=identity.still_ahead(timing, placement.closed, placement.after))
    recorded = cursor.recorded_after(work, schedule, placement.after)
    for skip in placement.skips:
        cause = ByCommand(action=ByCommand.SKIP, by=skip.by)
        for slots in reposition.skipped_slots(timing, placement, skip):
            unrecorded = Without(slots.timeline, recorded)
            if rest := slot_range(unrecorded, unrecorded.after(slots.first - 1), slots.last):
                made = cursor.as_missed(work, schedule, kept, rest, MissReason.DISCARDED, cause)
                records += [replace(record, recorded=skip.at) for record in made]
    if not records:
        return schedule, None
    work.missed_slots += records
    first, last = min(record.first for record in records), max(record.last for record in records)
    return schedule, KeptSkip(count=cursor.total(records), first=first, last=last, zone=timing.timezone)


# Slots that an edit leaves behind


def _record_ruled_out(work: UnitOfWork, old: Schedule, new: Schedule, action: str) -> tuple[Schedule, Count]:
    through = reposition.ruled_out(old, new, now=work.now)
    if through is None or not (owed := cursor.owed_or_known(work, old, through)):
        return new, Count()
    return cursor.record_owed(
        work, new, owed, MissReason.DISCARDED, ByCommand(action=action, by=work.actor.name)
    )


def record_time_away(
    work: UnitOfWork, schedule: Schedule, reason: MissReason, through: Instant, handled: Spans
) -> Schedule:
    """Account for the slots that went by while the series had no next run."""
    progress = schedule.cursor
    after = max(progress.timing_since, progress.pruned_through or 0, progress.accounted_through or 0)
    skipped = identity.skipped_by(progress.skips)
    spent = identity.still_ahead(schedule.timing, merged([*handled, *skipped]), after)
    away = replace(schedule, timing=replace(schedule.timing, spent=spent))
    try:
        remaining = cursor.slots_after(work, away, after, through)
    except ProviderFailed:
        return schedule  # it is not known that there were any
    if slots := slot_range(remaining.timeline, remaining.timeline.after(after), remaining.through):
        owed = cursor.Owed(slots, remaining.timing, through, is_complete=not remaining.is_partial)
        schedule, _ = cursor.record_owed(work, schedule, owed, reason, None)
    return schedule


# A wrong clock


def would_run_again(work: UnitOfWork, schedule: Schedule) -> SlotRange | None:
    """The slots ahead of the clock that have been dealt with, and that `rewind` would open."""
    through = schedule.cursor.accounted_through
    if through is None or through <= work.now:
        return None
    skipped = list(identity.skipped_by(schedule.cursor.skips))
    skipped += [(record.first, record.last) for record in _records_ahead(work, schedule) if record.is_skip]
    spent = merged([*skipped, *_claimed_ahead(work, schedule)])
    unrecorded = replace(schedule.cursor, accounted_through=None)
    rewound = replace(schedule, timing=replace(schedule.timing, spent=spent), cursor=unrecorded)
    ran = runs.slots_between(work.db, schedule.name, schedule.series.number, int(work.now) + 1)
    slots = Without(cursor.slots_after(work, rewound, work.now, work.now).timeline, ran)
    return slot_range(slots, slots.after(work.now), through)


def rewind(work: UnitOfWork, schedule: Schedule) -> Schedule:
    """Undo what a clock that ran ahead left in the future. Runs and skips stay: they happened."""
    now, records = work.now, _records_ahead(work, schedule)
    _withdraw(work, [record for record in records if not record.is_skip], now)
    waiting = [run for run in runs.unfinished_of(work.db, [schedule.name]) if run.slot <= now < run.ready_at]
    runs.save(work.db, [replace(run, ready_at=now) for run in waiting])
    claimed = _claimed_ahead(work, schedule)
    schedule = reposition.rewound(schedule, now)
    progress = replace(
        schedule.cursor,
        handled=merged([*schedule.cursor.handled, *claimed]),
        skips=(*schedule.cursor.skips, *(identity.skip_behind(each) for each in records if each.is_skip)),
        accounted_through=_latest_account(work, schedule),
    )
    return replace(schedule, cursor=progress)


def _latest_account(work: UnitOfWork, schedule: Schedule) -> Slot | None:
    """Of the runs, and of the records that lie behind the clock."""
    progress = schedule.cursor
    run = runs.at_or_before(work.db, schedule.name, schedule.series.number, progress.accounted_through or 0)
    recorded = _last_recorded(work, schedule, work.now)
    return max(run.slot if run else 0, recorded or 0, progress.pruned_through or 0) or None


def _records_ahead(work: UnitOfWork, schedule: Schedule) -> list[MissedSlots]:
    return missed_slots.touching(work.db, schedule.name, schedule.series.number, first=work.now)


def _claimed_ahead(work: UnitOfWork, schedule: Schedule) -> list[tuple[Slot, Slot]]:
    """The identities, ahead of the clock, of slots that ran at another time."""
    moved = claims.moved(work.db, schedule.name, schedule.series.number, work.now)
    return [identity.extent_of(schedule.timing, each) for each in moved]
