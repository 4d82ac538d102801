"""Placing a cursor under a new timing."""

from dataclasses import replace

from recur.alerts import notices
from recur.engine import cursor
from recur.engine.cursor import RemainingSlots
from recur.errors import ProviderFailed
from recur.model.cause import ByCommand
from recur.model.job import Job
from recur.model.run import MissReason
from recur.model.schedule import AskProvider, NoSlot, Schedule, Source, StallKind
from recur.model.timing import Instant, Timing
from recur.rules import rebase, reposition
from recur.rules.health import CLOCK_TOLERANCE_SECONDS
from recur.rules.slots import Count, SlotRange, slot_range
from recur.store import missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.timing.timeline import jitter_offset, timeline
from recur.units import HOUR
from recur.wording import local


def fitted(schedule: Schedule, job: Job) -> Schedule:
    """With what follows from its timing and its job."""
    timing = schedule.timing
    offset = jitter_offset(schedule.name, timing.jitter) if timing.jitter else 0
    placed = replace(
        schedule.cursor, jitter_offset=offset, provider_queue=job.queue if timing.provider else None
    )
    lock = schedule.definition.lock_for(schedule.name, job)
    return notices.with_next_check(replace(schedule, cursor=placed, lock=lock), job)


def start_afresh(work: UnitOfWork, schedule: Schedule, timing: Timing, *, lenient: bool = False) -> Schedule:
    """The next run is the first slot after now. The caller has recorded whatever was owed.

    When `lenient`, a provider's failure leaves the next run for a runner to ask about.
    """
    after = reposition.fresh_start(timing, schedule.cursor.accounted_through, now=work.now)
    schedule = _without_backlog(_undo_wrong_clock(work, schedule))
    schedule = replace(schedule, timing=timing, cursor=replace(schedule.cursor, timing_since=after))
    return _placed_after(work, schedule, after, lenient=lenient)


def keep_owed(work: UnitOfWork, old: Schedule, timing: Timing) -> tuple[Schedule, Count]:
    """For an edit of the calendar or the bounds. Also counts the owed slots that it rules out."""
    old = _undo_wrong_clock(work, old)
    schedule, after = reposition.after_edit_of_bounds(old, timing, now=work.now)
    if timing.provider and old.next_run and reposition.next_run_still_fits(old, timing):
        # A provider may answer otherwise when asked from another instant, so it is not asked.
        known = timeline(replace(timing, provided=(old.next_run,)))
        schedule = cursor.advanced(
            schedule, RemainingSlots(timeline=known, timing=timing, through=work.now), after
        )
    elif timing.provider:
        schedule = _placed_after(work, schedule, after, lenient=True)
    else:
        remaining = cursor.slots_after(work, schedule, after, work.now)
        passed = reposition.past_what_was_passed(old, remaining.timeline, after)
        if passed != after:
            since = max(schedule.cursor.timing_since, passed)
            schedule = replace(schedule, cursor=replace(schedule.cursor, timing_since=since))
        schedule = cursor.advanced(schedule, remaining, passed)
    if old.is_finished and not schedule.is_finished:
        schedule = record_time_away(work, schedule, MissReason.FINISHED, min(after, work.now))
    dropped = Count()
    if ruled_out := reposition.ruled_out(old, schedule, now=work.now):
        slots = SlotRange(cursor.slots_ahead(work, old, work.now).timeline, ruled_out.first, ruled_out.last)
        cause = ByCommand(action="sync" if old.source is Source.FILE else "add", by=work.actor.name)
        schedule, dropped = cursor.record_missed(
            work, schedule, old.timing, slots, MissReason.DISCARDED, cause
        )
    return _without_backlog(schedule) if schedule.is_finished else schedule, dropped


def rebased(work: UnitOfWork, schedule: Schedule, timing: Timing) -> Schedule:
    """Raises Refused, with the reason, where a rebase is not allowed."""
    slot = rebase.rebased(schedule.timing, timing, schedule.next_run, schedule.series.run_count)
    if cursor.has_record(work, schedule, slot):
        raise rebase.refusal(f"{local(slot, timing.timezone)} already has a run, or is recorded as not run")
    grace_from = work.now if slot <= work.now and slot != schedule.next_run else schedule.cursor.grace_from
    placed = replace(schedule.cursor, position=slot, grace_from=grace_from, timing_since=slot - 1)
    return _without_backlog(replace(schedule, timing=timing, cursor=placed))


def record_time_away(work: UnitOfWork, schedule: Schedule, reason: MissReason, through: Instant) -> Schedule:
    """Account for the slots that went by while the series had no next run."""
    if schedule.timing.provider:
        return schedule
    after = max(schedule.cursor.timing_since, schedule.cursor.pruned_through or 0)
    if reason is MissReason.FINISHED:
        after = max(after, schedule.cursor.accounted_through or 0)
    remaining = cursor.slots_after(work, schedule, after, through).timeline
    if slots := slot_range(remaining, remaining.after(after), through):
        schedule, _ = cursor.record_missed(work, schedule, schedule.timing, slots, reason, None)
    return schedule


def under_new_zone_data(work: UnitOfWork, schedule: Schedule) -> Schedule:
    """A next run that is still to come moves to where the same local time now falls."""
    slot = schedule.next_run
    if slot is None or schedule.timing.provider:
        return schedule
    if slot <= work.now or timeline(schedule.timing).after(slot - 1) == slot:
        # Earlier slots may have moved.
        return replace(schedule, cursor=replace(schedule.cursor, timing_since=min(work.now, slot)))
    after = max(slot - 3 * HOUR, schedule.cursor.accounted_through or schedule.cursor.timing_since)
    schedule = _placed_after(work, schedule, after)
    return replace(schedule, cursor=replace(schedule.cursor, grace_from=work.now, timing_since=after))


def _without_backlog(schedule: Schedule) -> Schedule:
    return replace(
        schedule,
        cursor=replace(schedule.cursor, reported_backlog=None, approved_backlog=None, recheck_at=None),
        hold=replace(schedule.hold, halted_at=None, released=None),
    )


def _placed_after(work: UnitOfWork, schedule: Schedule, after: Instant, *, lenient: bool = False) -> Schedule:
    try:
        return cursor.advanced(schedule, cursor.slots_after(work, schedule, after, work.now), after)
    except ProviderFailed as failure:
        if not lenient:
            raise
        return cursor.stalled(
            schedule.moved_to(AskProvider(after)), StallKind.PROVIDER, failure.cause, work.now
        )


def _undo_wrong_clock(work: UnitOfWork, schedule: Schedule) -> Schedule:
    """Undo what a clock that ran ahead left in the future. The runs that it caused stay: they happened."""
    now, db = work.now, work.db
    # Provider calls can take seconds, so read the clock again.
    written = schedule.updated_at - CLOCK_TOLERANCE_SECONDS
    if written <= now or written <= db.now():
        return schedule
    for missed in missed_slots.touching(db, schedule.name, schedule.series.number, first=now):
        if missed.recorded > now + CLOCK_TOLERANCE_SECONDS:
            missed_slots.TABLE.delete(db, [missed])
            if past := SlotRange.of(missed).through(now):
                count = past.count()
                work.missed_slots.append(
                    replace(missed, last=past.last, size=count.size, exact=count.exact, recorded=now)
                )
    waiting = [run for run in runs.unfinished_of(db, [schedule.name]) if run.slot <= now < run.ready_at]
    runs.save(db, [replace(run, ready_at=now) for run in waiting])

    def by_now(instant: Instant | None) -> Instant | None:
        return instant and min(instant, now)

    if schedule.next_run is not None and schedule.next_run > now:
        schedule = schedule.moved_to(NoSlot.STOPPED)  # the caller places it again
    old, health = schedule.cursor, schedule.health
    return replace(
        schedule,
        created=min(schedule.created, now),
        updated_at=now,
        series=replace(schedule.series, started_at=min(schedule.series.started_at, now)),
        cursor=replace(old, grace_from=min(old.grace_from, now), timing_since=min(old.timing_since, now)),
        health=replace(
            health, last_success_at=by_now(health.last_success_at), last_alert_at=by_now(health.last_alert_at)
        ),
    )
