"""What becomes of the slots that are due."""

from typing import NamedTuple

from recur.model.declared import Instant, Job, Slot
from recur.model.recorded import RangeReason, Schedule
from recur.rules.stretch import Stretch
from recur.timing import search


class Decision(NamedTuple):
    run: Slot | None = None
    catch_up: bool = False
    passed: tuple[tuple[RangeReason, Stretch], ...] = ()  # slots that get no run of their own
    missed: Stretch | None = None  # what to warn of
    halt: bool = False


def decide(due: Stretch, schedule: Schedule, job: Job, *, now: Instant) -> Decision:
    """A slot is missed when a later one is due too, or when it is more than `grace` late."""
    newest_is_late = now - max(due.last + schedule.jitter_offset, schedule.grace_from) > job.grace
    missed = due if newest_is_late else due.through(due.last - 1)
    in_backlog = job.misfire == "all" and schedule.backlog is not None and due.first <= schedule.backlog
    if missed is None:
        return Decision(due.first, catch_up=in_backlog)

    passed: list[tuple[RangeReason, Stretch]] = []
    owed: Stretch | None = due
    if job.max_age is not None and (expired := missed.through(now - job.max_age - 1e-6)):
        passed.append(("expired", expired))
        owed = due.after(expired.last)
    if owed is None:
        return Decision(passed=tuple(passed), missed=missed)

    if job.misfire == "skip":
        if skipped := owed.through(missed.last):
            passed.append(("missed", skipped))
        return Decision(None if newest_is_late else owed.last, False, tuple(passed), missed)

    if job.misfire == "once":
        if others := owed.through(owed.last - 1):
            passed.append(("coalesced", others))
        return Decision(owed.last, newest_is_late or others is not None, tuple(passed), missed)

    if _overflows(owed, schedule, job):
        if job.overflow == "halt":
            return Decision(missed=missed, halt=True)
        oldest_kept = search.newest(owed.line, owed.first + 1, owed.last, job.max_backlog)
        if dropped := owed.through(oldest_kept - 1):
            passed.append(("overflow", dropped))
        owed = owed._replace(first=oldest_kept)
    # A backlog is reported when it is found, not again for each of its runs.
    return Decision(owed.first, True, tuple(passed), missed if passed or not in_backlog else None)


def _overflows(owed: Stretch, schedule: Schedule, job: Job) -> bool:
    if schedule.runs_left is not None and schedule.runs_left <= job.max_backlog:
        return False
    unapproved = owed if schedule.approved is None else owed.after(schedule.approved)
    return unapproved is not None and unapproved.size(job.max_backlog + 1) > job.max_backlog
