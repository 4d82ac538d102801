"""Putting pauses in force and lifting them, as commands ask and as their times come."""

from collections.abc import Iterable, Sequence

from recur.engine import locks
from recur.model.event import EventKind
from recur.model.job import Job
from recur.model.run import Run
from recur.model.schedule import AnySchedule, Pause
from recur.model.timing import Instant
from recur.rules.holds import hold_at, past_blackout, pause_of_all
from recur.store import meta, runs
from recur.store.unit_of_work import ScheduleT, Snapshot, UnitOfWork
from recur.structs import replace
from recur.wording import local, utc_or_none


def put_pauses(work: UnitOfWork, schedule: ScheduleT, pauses: Iterable[Pause] | None = None) -> ScheduleT:
    """Save it with these pauses, or its own, as they stand now. The caller realigns its runs.

    When the last is lifted the cursor stays, so the misfire policy meets what came due.
    """
    hold = hold_at(schedule, work.now, pauses)
    if schedule.hold.pause not in (None, hold.pause):
        hold = replace(hold, released=schedule.hold_as_cause(work.now))
    return work.save(replace(schedule, hold=hold))


def follow_clock(work: UnitOfWork, schedules: Sequence[AnySchedule]) -> list[AnySchedule]:
    """Begin and end the pauses whose times have come. The schedules' locks must be ours."""
    changing = {each.name: each for each in schedules if each.hold.is_stale(work.now)}
    if not changing:
        return list(schedules)
    for schedule in changing.values():
        _report(work, schedule, put_pauses(work, schedule).hold.pause)
    if unfinished := runs.unfinished_of(work.db, changing):
        locks.realign(work, unfinished)
        work.db.announce()  # another runner may serve a run that was released
    return work.remember(schedules)


def not_held(work: UnitOfWork, ready: Sequence[Run]) -> list[Run]:
    """Those of these runs that may start. A pause may have begun that no runner has come to yet."""
    owners = (work.loaded(run.schedule) for run in ready if run.is_scheduled)
    paused = {each.name for each in follow_clock(work, list(filter(None, owners))) if each.hold.pause}
    free = [run for run in ready if not (run.is_scheduled and run.schedule in paused)]
    held = _book_again(work, [run for run in free if run.is_one_off])
    return [run for run in free if run.id not in held]


def _book_again(work: UnitOfWork, let_in: Sequence[Run]) -> set[int]:
    """The one-offs that a pause or a blackout now holds give up their locks. Returns their ids."""
    if not (let_in and holds_one_offs(work)):
        let_in = [run for run in let_in if one_off_start(work, work.next_job_of(run), work.now) > work.now]
    runs.save(work.db, [replace(run, lock_state=None, in_backlog=False) for run in let_in])
    work.locks_to_pass.update(run.lock for run in let_in)
    return {run.id for run in let_in}


def holds_one_offs(snapshot: Snapshot) -> Pause | None:
    return pause_of_all(meta.PAUSES_OF_ALL.get(snapshot.db), snapshot.now)


def one_off_start(snapshot: Snapshot, job: Job, at: Instant) -> Instant:
    return past_blackout(job, snapshot.zone_for(None), at) if job.blackout else at


def _report(work: UnitOfWork, old: AnySchedule, pause: Pause | None) -> None:
    """A blackout has no events: it would add two for each schedule, every time."""
    was_paused = old.hold.pause is not None and old.hold.pause.is_by_operator
    if pause and pause.is_by_operator:
        report_pause(work, old, pause)
    elif was_paused:
        work.emit(EventKind.SCHEDULE_RESUMED, "resumed: its pause ran out", old.name)


def report_pause(work: UnitOfWork, schedule: AnySchedule, pause: Pause) -> None:
    is_planned = pause.since > work.now
    message = f"to be paused from {local(pause.since, schedule.zone)}" if is_planned else "paused"
    message += f" until {local(pause.until, schedule.zone)}" if pause.until else ""
    work.emit(
        EventKind.SCHEDULE_UPDATED if is_planned else EventKind.SCHEDULE_PAUSED,
        message + (f": {pause.reason}" if pause.reason else ""),
        schedule.name,
        version=schedule.version,
        until=utc_or_none(pause.until),
        reason=pause.reason,
    )
