"""The pauses that a schedule gets without being named: from its keys, and from `pause --all`."""

from math import floor

from recur.alerts import notices
from recur.engine import holds, retime
from recur.model.schedule import Pause, PauseRequest, PauseSource, Schedule
from recur.rules.reposition import Mode
from recur.rules.slots import Count
from recur.rules.starts import next_start
from recur.store import meta
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing.checks import Advice
from recur.timing.moments import read_moment, read_moment_after


def pause_for(request: PauseRequest, zone: str) -> Pause:
    """Its times are read in a schedule's zone."""
    pause, start, end = request.pause, request.start, request.end
    since = read_moment(start, zone, now=request.made, ahead=True) if start else request.made
    since = floor(since) if floor(since) > request.made else since  # or the slot of that second would run
    until = read_moment_after(end, zone, since, now=request.made) if isinstance(end, str) else end
    return replace(pause, since=since, until=until)


def fit_hold(work: UnitOfWork, schedule: Schedule, *, is_new: bool) -> Schedule:
    """Save it with the pauses that its keys give. The caller realigns its runs.

    One that `is_new`, or runs again, joins a `pause --all`.
    """
    if not schedule.is_live:
        return schedule
    job, old = work.job_of(schedule), schedule.hold
    pauses = list(old.pauses)
    if is_new:
        requests = meta.PAUSES_OF_ALL.get(work.db)
        pauses = [pause for pause in pauses if pause.source is not PauseSource.ALL]
        pauses += [pause_for(request, schedule.zone) for request in requests]
    hold = replace(old, blackout=job.blackout)
    if job.enabled and old.is_disabled:
        pauses = [pause for pause in pauses if pause.source is not PauseSource.DISABLED]
        hold = replace(hold, enabled_at=work.now)
    elif not job.enabled and not old.is_disabled:
        pauses.append(Pause(source=PauseSource.DISABLED, by=work.actor.name, since=work.now))
    if not (pauses or old.pauses or job.blackout):
        return schedule
    schedule = holds.put_pauses(work, replace(schedule, hold=hold), pauses)
    return work.save(notices.with_next_check(schedule, job))


def blackout_advice(work: UnitOfWork, schedule: Schedule) -> list[Advice]:
    """A warning, if its blackout leaves it no run."""
    hold = schedule.hold
    if not hold.blackout or hold.operator_pauses or hold.is_disabled or schedule.next_run is None:
        return []
    if next_start(schedule, work.job_of, now=work.now) is not None:
        return []
    cause = "its slots all fall in its blackout, and the misfire policy runs none of them"
    return [Advice(key="blackout", cause=cause, fix="move the slots or the blackout, or use `misfire: once`")]


def discard_if_enabled(work: UnitOfWork, schedule: Schedule) -> tuple[Schedule, Count]:
    """The slots of the time in which it was disabled were not meant to run, so they are not caught up."""
    if schedule.hold.is_disabled and work.job_of(schedule).enabled and schedule.is_live:
        oldest = schedule.next_run or schedule.ask_after
        if oldest is not None and oldest <= work.now:
            return discard_backlog(work, schedule, "sync", lenient=True)
    return schedule, Count()


def discard_backlog(
    work: UnitOfWork, schedule: Schedule, action: str, *, lenient: bool
) -> tuple[Schedule, Count]:
    retimed = retime.retime(work, schedule, schedule.timing, Mode.FROM_NOW, action, lenient=lenient)
    # The timing is the same as before, so it still gives the earlier slots.
    cursor = replace(retimed.schedule.cursor, timing_since=schedule.cursor.timing_since)
    return replace(retimed.schedule, cursor=cursor), retimed.discarded
