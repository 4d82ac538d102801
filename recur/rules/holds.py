"""Which of a schedule's pauses is in force at an instant.

An operator's pause, `pause --all`, `enabled: false` and each period of a blackout are all a `Pause`.
"""

from collections.abc import Iterable

from recur.model.job import Job
from recur.model.schedule import AnySchedule, Hold, Pause, PauseRequest, PauseSource
from recur.model.timing import Instant
from recur.structs import replace
from recur.timing import blackout

_PRECEDENCE = list(PauseSource)


def hold_at(schedule: AnySchedule, instant: Instant, pauses: Iterable[Pause] | None = None) -> Hold:
    """Its hold at an instant. `pauses` take the place of its own; its blackout's comes from the key."""
    hold = schedule.hold
    given = hold.pauses if pauses is None else pauses
    left = [
        pause for pause in given if pause.source is not PauseSource.BLACKOUT and not pause.is_over(instant)
    ]
    if hold.blackout and (period := next(blackout.periods(hold.blackout, schedule.zone, instant), None)):
        left.append(Pause(source=PauseSource.BLACKOUT, by="blackout", since=period[0], until=period[1]))
    left.sort(key=lambda pause: (_PRECEDENCE.index(pause.source), pause.since))
    in_force = next((pause for pause in left if hold.has_begun(pause, instant)), None)
    return replace(hold, pause=in_force, other_pauses=tuple(pause for pause in left if pause is not in_force))


def pause_at(schedule: AnySchedule, instant: Instant) -> Pause | None:
    """The one in force at the present, or a later instant, whether or not a runner has seen to it."""
    return hold_at(schedule, instant).pause if schedule.hold.pauses else None


def replaces(new: Pause, old: Pause, now: Instant) -> bool:
    """From each source, there is one pause that has begun and one that is planned."""
    return new.source is old.source and (new.since <= now) == (old.since <= now)


def pause_of_all(requests: Iterable[PauseRequest], now: Instant) -> Pause | None:
    """The `pause --all` that is in force, and so holds one-offs."""
    return next(
        (each.pause for each in requests if each.pause.since <= now and not each.pause.is_over(now)), None
    )


def past_blackout(job: Job, zone: str, instant: Instant) -> Instant:
    """That instant, or the end of the job's blackout if it falls in one."""
    period = next(blackout.periods(job.blackout, zone, instant), None) if job.blackout else None
    return period[1] if period and period[0] <= instant else instant
