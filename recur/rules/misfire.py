"""What becomes of the slots that are due."""

from msgspec import Struct

from recur.model.job import Job, Misfire, Overflow
from recur.model.run import MissReason
from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot
from recur.rules.slots import SlotRange
from recur.structs import replace
from recur.timing import search

CATCH_UP_SPREAD_SECONDS = 60


class Decision(Struct, frozen=True, kw_only=True):
    run: Slot | None = None
    is_catch_up: bool = False
    passed: tuple[tuple[MissReason, SlotRange], ...] = ()  # slots that get no run of their own
    missed: SlotRange | None = None  # what to warn of
    halt: bool = False


def decide(
    due: SlotRange, schedule: Schedule, job: Job, *, now: Instant, is_partial: bool = False
) -> Decision:
    """A slot is missed when a later one is due too, or when it is more than `grace` late.

    If `due` `is_partial`, later slots may be due too, so its last is left for the next decision.
    """
    if is_partial and job.misfire is not Misfire.ALL:
        return _pass_all(due.through(due.last - 1), job, now)
    cursor = schedule.cursor
    newest_is_late = now - max(schedule.due_time(due.last), cursor.grace_from) > job.grace
    missed = due if newest_is_late else due.through(due.last - 1)
    reported = cursor.reported_backlog
    in_backlog = job.misfire is Misfire.ALL and reported is not None and due.first <= reported
    if missed is None:
        return Decision(run=due.first, is_catch_up=in_backlog)

    passed: list[tuple[MissReason, SlotRange]] = []
    owed: SlotRange | None = due
    if expired := _expired(missed, job, now):
        passed.append((MissReason.EXPIRED, expired))
        owed = due.after(expired.last)
    if owed is None:
        return Decision(passed=tuple(passed), missed=missed)

    if job.misfire is Misfire.SKIP:
        if skipped := owed.through(missed.last):
            passed.append((MissReason.MISSED, skipped))
        return Decision(run=None if newest_is_late else owed.last, passed=tuple(passed), missed=missed)

    if job.misfire is Misfire.ONCE:
        if others := owed.through(owed.last - 1):
            passed.append((MissReason.COALESCED, others))
        is_catch_up = newest_is_late or others is not None
        return Decision(run=owed.last, is_catch_up=is_catch_up, passed=tuple(passed), missed=missed)

    if _overflows(owed, schedule, job):
        if job.overflow is Overflow.HALT:
            return Decision(missed=missed, halt=True)
        oldest_kept = search.newest(owed.timeline, owed.first + 1, owed.last, job.max_backlog)
        if dropped := owed.through(oldest_kept - 1):
            passed.append((MissReason.OVERFLOW, dropped))
        owed = replace(owed, first=oldest_kept)
    # A backlog is reported when it is found, not again for each of its runs.
    is_news = bool(passed) or not in_backlog
    return Decision(
        run=owed.first, is_catch_up=True, passed=tuple(passed), missed=missed if is_news else None
    )


def catch_up_delay(schedule: Schedule, following: Slot | None, *, now: Instant) -> float:
    """With `jitter`, catch-ups don't all start at once. None is put off into the way of the next slot."""
    jitter = schedule.timing.jitter
    if not jitter:
        return 0
    room = jitter if following is None else max(schedule.due_time(following) - now, 0) / 2
    return schedule.cursor.jitter_offset / jitter * min(jitter, room, CATCH_UP_SPREAD_SECONDS)


def _pass_all(missed: SlotRange | None, job: Job, now: Instant) -> Decision:
    expired = missed and _expired(missed, job, now)
    rest = missed.after(expired.last) if missed and expired else missed
    reason = MissReason.MISSED if job.misfire is Misfire.SKIP else MissReason.COALESCED
    passed = ((MissReason.EXPIRED, expired), (reason, rest))
    return Decision(passed=tuple((why, slots) for why, slots in passed if slots), missed=missed)


def _expired(missed: SlotRange, job: Job, now: Instant) -> SlotRange | None:
    return None if job.max_age is None else missed.through(now - job.max_age - 1e-6)


def _overflows(owed: SlotRange, schedule: Schedule, job: Job) -> bool:
    if schedule.runs_left is not None and schedule.runs_left <= job.max_backlog:
        return False
    approved = schedule.cursor.approved_backlog
    unapproved = owed if approved is None else owed.after(approved)
    return unapproved is not None and unapproved.size(job.max_backlog + 1) > job.max_backlog
