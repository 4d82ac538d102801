"""The ways to place a cursor under a new timing: afresh, keeping what is owed, or by a rebase."""

from recur.errors import ProviderFailed
from recur.model.declared import Instant, Job, Keys
from recur.model.recorded import RangeReason, Schedule
from recur.ops.alerts import health
from recur.ops.engine import course, provided, wrong_clock
from recur.ops.shared.change import Change
from recur.ops.shared.wording import local
from recur.rules import placement, rebase
from recur.rules.stretch import Stretch, Tally, stretch
from recur.timing.timeline import jitter_offset, timeline_of
from recur.units import HOUR

_NO_BACKLOG: Keys = dict.fromkeys(("halted", "backlog", "approved", "held_back", "revisit"))


def fitted(schedule: Schedule, job: Job) -> Schedule:
    """With what follows from its timing and its job."""
    jitter = schedule.timing.get("jitter")
    offset = jitter_offset(schedule.name, jitter) if jitter else 0
    queue = job.queue if "provider" in schedule.timing else None
    if (offset, queue) != (schedule.jitter_offset, schedule.provider_queue):
        schedule = schedule._replace(jitter_offset=offset, provider_queue=queue)
    return health.watched(schedule, job)


def afresh(change: Change, schedule: Schedule, timing: Keys, *, lenient: bool = False) -> Schedule:
    """The cursor is the first slot after now. The caller has recorded whatever was owed.

    When `lenient`, a provider's failure leaves the cursor for a runner to ask about.
    """
    after = placement.fresh_start(timing, schedule.accounted_through, now=change.now)
    schedule = _by_todays_clock(change, schedule)._replace(timing=timing, timing_since=after, **_NO_BACKLOG)
    return _placed_after(change, schedule, after, lenient=lenient)


def keeping_owed(change: Change, old: Schedule, timing: Keys) -> tuple[Schedule, Tally]:
    """For an edit of the calendar or the bounds. Also gives the owed slots that it rules out."""
    old = _by_todays_clock(change, old)
    schedule, after = placement.after_edit_of_bounds(old, timing, now=change.now)
    if "provider" in timing and placement.cursor_still_fits(old, timing):
        # A provider may answer otherwise when asked from another instant, so it is not asked.
        line = timeline_of(timing | {"provided": [old.cursor]})
        schedule = course.advanced(schedule, course.Course(line, timing, change.now), after)
    elif "provider" in timing:
        schedule = _placed_after(change, schedule, after, lenient=True)
    else:
        ahead = course.course_of(change, schedule, after, change.now)
        passed = placement.past_what_was_passed(old, ahead.line, after)
        timed = schedule.timing_since if passed == after else max(schedule.timing_since, passed)
        schedule = course.advanced(schedule._replace(timing_since=timed), ahead, passed)
    if old.finished and not schedule.finished:
        schedule = record_interlude(change, schedule, "finished", min(after, change.now))
    dropped = Tally()
    if ruled_out := placement.ruled_out(old, schedule, now=change.now):
        line = course.course_from_cursor(change, old, change.now).line
        cause = course.by_command(change, "sync" if old.source == "file" else "add")
        slots = Stretch(line, ruled_out.first, ruled_out.last)
        schedule, dropped = course.pass_over(change, schedule, old.timing, slots, "discarded", cause)
    return schedule._replace(**_NO_BACKLOG) if schedule.finished else schedule, dropped


def rebased(change: Change, schedule: Schedule, timing: Keys) -> Schedule:
    """Raises Refused, with the reason, where a rebase is not allowed."""
    cursor = rebase.rebased(schedule.timing, timing, schedule.cursor, schedule.run_count)
    if course.is_taken(change, schedule, cursor):
        slot = local(cursor, timing.get("timezone", "UTC"))
        raise rebase.refusal(f"{slot} already has a run, or is recorded as not run")
    placed = change.now if cursor <= change.now and cursor != schedule.cursor else schedule.grace_from
    return schedule._replace(
        timing=timing, cursor=cursor, grace_from=placed, timing_since=cursor - 1, **_NO_BACKLOG
    )


def record_interlude(change: Change, schedule: Schedule, reason: RangeReason, through: Instant) -> Schedule:
    """Account for the slots that went by while the series had no cursor."""
    if "provider" in schedule.timing:
        return schedule
    after = max(schedule.timing_since, schedule.pruned or 0)
    if reason == "finished":
        after = max(after, schedule.accounted_through or 0)
    line = course.course_of(change, schedule, after, through).line
    if slots := stretch(line, line.after(after), through):
        schedule, _ = course.pass_over(change, schedule, schedule.timing, slots, reason, {})
    return schedule


def under_new_zone_data(change: Change, schedule: Schedule) -> Schedule:
    """A future cursor moves to where the same local time now falls."""
    cursor = schedule.cursor
    if cursor is None or "provider" in schedule.timing:
        return schedule
    if cursor <= change.now or timeline_of(schedule.timing).after(cursor - 1) == cursor:
        return schedule._replace(timing_since=min(change.now, cursor))  # earlier slots may have moved
    after = max(cursor - 3 * HOUR, schedule.accounted_through or schedule.timing_since)
    return _placed_after(change, schedule, after)._replace(grace_from=change.now, timing_since=after)


def _placed_after(change: Change, schedule: Schedule, after: Instant, *, lenient: bool = False) -> Schedule:
    try:
        return course.advanced(schedule, course.course_of(change, schedule, after, change.now), after)
    except ProviderFailed as failure:
        if not lenient:
            raise
        unknown = schedule._replace(cursor=None, ask_after=after, finished=False)
        return provided.after_failure(unknown, failure, change.now)


def _by_todays_clock(change: Change, schedule: Schedule) -> Schedule:
    is_wrong = wrong_clock.is_in_the_future(change, schedule)
    return wrong_clock.brought_back(change, schedule) if is_wrong else schedule
