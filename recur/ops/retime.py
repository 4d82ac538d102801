"""The ways to place a cursor under a new timing: afresh, keeping what is owed, or by a rebase."""

from math import ceil

from recur.errors import ProviderFailed
from recur.model.declared import Instant, Job, Keys, Timing
from recur.model.recorded import RangeReason, Schedule
from recur.ops import course, health
from recur.ops.change import Change
from recur.ops.wording import local
from recur.rules import merge, rebase
from recur.rules.stretch import stretch, stretch_of
from recur.store import ranges, runs
from recur.timing.recalendar import carry_over
from recur.timing.timeline import jitter_offset, timeline
from recur.units import HOUR

CLOCK_TOLERANCE = 60
"""A record from further in the future than this was written under a wrong clock."""


def fitted(schedule: Schedule, job: Job) -> Schedule:
    """With what follows from its timing and its job."""
    jitter = schedule.timing.get("jitter")
    return health.watched(
        schedule._replace(
            jitter=jitter_offset(schedule.name, jitter) if jitter else 0,
            provider_queue=job.queue if "provider" in schedule.timing else None,
        ),
        job,
    )


def afresh(change: Change, schedule: Schedule, timing: Keys, *, lenient: bool = False) -> Schedule:
    """The cursor is the first slot after now. The caller has recorded whatever was owed.

    When `lenient`, a provider's failure leaves the cursor for a runner to ask about.
    """
    schedule = _unburdened(_mended(change, schedule))._replace(timing=timing)
    after = change.now
    first_slot = timing.get("first_slot")
    if first_slot == after // 1 and (schedule.horizon is None or schedule.horizon < first_slot):
        after = first_slot - 1  # `first_run: now`
    return _placed_after(change, schedule, after, lenient=lenient)._replace(timed=after)


def keeping_owed(change: Change, schedule: Schedule, timing: Keys) -> Schedule:
    """For an edit of the calendar or the bounds."""
    now, old = change.now, _mended(change, schedule)
    cursor = old.cursor if old is schedule else None  # one that a wrong clock placed says nothing
    schedule = old._replace(timing=timing)
    after: Instant = ceil(now if cursor is None else min(now, cursor)) - 1
    if "provider" in timing:
        return _provider_rebounded(change, schedule, after)
    if merge.differ(old.timing, timing, merge.CALENDAR_KEYS):
        spent, carried = carry_over(Timing.from_keys(old.timing), Timing.from_keys(timing), cursor, now=now)
        timing = {key: value for key, value in timing.items() if key != "spent"}
        timing |= {"spent": [list(ends) for ends in spent]} if spent else {}
        after = after if carried is None else carried - 1
        is_newly_past = after < now and (cursor is None or after + 1 < cursor)
        schedule = schedule._replace(timing=timing, timed=after, placed=now if is_newly_past else old.placed)
    schedule = _placed_after(change, schedule, after)
    # What the old cursor had passed stays passed, even where a rebase left no record of it.
    old_line = timeline(Timing.from_keys(old.timing))
    while cursor and (slot := schedule.cursor) and slot < cursor and old_line.after(slot - 1) == slot:
        schedule = _placed_after(change, schedule._replace(timed=max(schedule.timed, slot)), slot)
    if old.finished and not schedule.finished:
        schedule = record_interlude(change, schedule, "finished", min(after, now))
    return schedule if schedule.cursor is not None else _unburdened(schedule)


def rebased(change: Change, schedule: Schedule, timing: Keys) -> Schedule:
    """Raises Refused, with the reason, where a rebase is not allowed."""
    cursor = rebase.rebased(schedule.timing, timing, schedule.cursor, schedule.run_count)
    if course.is_taken(change, schedule, cursor):
        raise rebase.refusal(
            f"{local(cursor, timing.get('timezone', 'UTC'))} already has a run, or is recorded as not run"
        )
    placed = change.now if cursor <= change.now and cursor != schedule.cursor else schedule.placed
    return _unburdened(schedule)._replace(timing=timing, cursor=cursor, placed=placed, timed=cursor - 1)


def record_interlude(change: Change, schedule: Schedule, reason: RangeReason, through: Instant) -> Schedule:
    """Account for the slots that went by while the series had no cursor."""
    if "provider" in schedule.timing:
        return schedule
    after = max(schedule.timed, schedule.horizon or 0) if reason == "finished" else schedule.timed
    line = course.course_of(change, schedule, after, through).line
    if slots := stretch(line, line.after(after), through):
        schedule, _ = course.pass_over(change, schedule, schedule.timing, slots, reason, {})
    return schedule


def under_new_zone_data(change: Change, schedule: Schedule) -> Schedule:
    """A future cursor moves to where the same local time now falls."""
    if schedule.cursor is None or "provider" in schedule.timing:
        return schedule
    line = timeline(Timing.from_keys(schedule.timing))
    if schedule.cursor <= change.now or line.after(schedule.cursor - 1) == schedule.cursor:
        return schedule._replace(timed=min(change.now, schedule.cursor))  # earlier slots may have moved
    after = max(schedule.cursor - 3 * HOUR, schedule.horizon or schedule.timed)
    return _placed_after(change, schedule, after)._replace(placed=change.now, timed=after)


def _placed_after(change: Change, schedule: Schedule, after: Instant, *, lenient: bool = False) -> Schedule:
    try:
        return course.advanced(schedule, course.course_of(change, schedule, after, change.now), after)
    except ProviderFailed as failure:
        if not lenient:
            raise
        unknown = schedule._replace(cursor=None, asking=after, finished=False)
        return course.after_provider_failure(unknown, failure, change.now)


def _provider_rebounded(change: Change, schedule: Schedule, after: Instant) -> Schedule:
    """A provider may answer otherwise when asked from another instant, so a cursor that still fits stays."""
    cursor = schedule.cursor
    if cursor is not None:
        line = timeline(Timing.from_keys(schedule.timing | {"provided": [cursor]}))
        if line.after(cursor - 1) == cursor:
            return course.advanced(schedule, course.Course(line, schedule.timing, change.now), cursor - 1)
    return _placed_after(change, schedule, after, lenient=True)


def _unburdened(schedule: Schedule) -> Schedule:
    return schedule._replace(halted=None, backlog=None, approved=None, held_back=None, revisit=None)


def _mended(change: Change, schedule: Schedule) -> Schedule:
    """Undo what a clock that ran ahead left in the future. Its runs stay: they happened."""
    now, db = change.now, change.db
    if schedule.touched <= now + CLOCK_TOLERANCE:
        return schedule
    for recorded in ranges.touching(db, schedule.name, schedule.series, first=now):
        if recorded.recorded > now + CLOCK_TOLERANCE:
            ranges.TABLE.delete(db, [recorded])
            if past := stretch_of(recorded).through(now):
                size, exact = past.tally()
                change.ranges.append(recorded._replace(last=past.last, size=size, exact=exact, recorded=now))
    waiting = [run for run in runs.unfinished_of(db, [schedule.name]) if run.ready > now and run.slot <= now]
    runs.save(db, [run._replace(ready=now) for run in waiting])
    return schedule._replace(
        touched=now,
        created=min(schedule.created, now),
        began=min(schedule.began, now),
        placed=min(schedule.placed, now),
        succeeded=schedule.succeeded and min(schedule.succeeded, now),
        told=schedule.told and min(schedule.told, now),
    )
