"""Runs joining, and moving in, the queues for their locks."""

from collections.abc import Iterable

from recur.errors import Unreadable
from recur.model.job import Job, Overlap
from recur.model.run import LockState, Reason, Run, RunState
from recur.model.schedule import AnySchedule
from recur.rules.overlap import lock_of
from recur.store import attempts, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace


def enqueue(
    work: UnitOfWork, run: Run, job: Job, schedule: AnySchedule | None, *, holding: bool = False
) -> Run:
    """The run as pending under its job's lock and queue. The caller writes it."""
    job_name = schedule.job if schedule else run.job
    lock = lock_of(job_name, job, schedule, run.args)
    if run.awaits:
        lock_state = LockState.UPSTREAM
    elif schedule and schedule.hold.pause and run.is_scheduled:
        lock_state = LockState.PAUSED
    elif holding or job.overlap_policy is Overlap.CONCURRENT:
        lock_state = LockState.HOLDING
    else:
        lock_state = LockState.WAITING
    if lock_state in (LockState.WAITING, LockState.PAUSED):
        work.locks_to_pass.add(lock)
    if run.lock and (run.lock != lock or (run.awaits and run.lock_state is LockState.HOLDING)):
        work.locks_to_pass.add(run.lock)
    return replace(
        run,
        state=RunState.PENDING,
        job=job_name,
        lock=lock,
        lock_state=lock_state,
        queue=job.queue,
        ended=None,
    )


def behind_upstreams(run: Run, schedule: AnySchedule | None) -> Run:
    """To be enqueued, and then judged, if its schedule has `after`."""
    after = schedule.timing.after if schedule and schedule.timing else ()
    return replace(run, awaits=after[0], blocker=None) if after else run


def realign(work: UnitOfWork, unfinished: Iterable[Run]) -> None:
    """After a pause, a resume or an edit of their job, put runs where they now belong."""
    moved = []
    for run in unfinished:
        work.load([run.schedule])
        schedule = work.loaded(run.schedule)
        job_name = schedule.job if schedule else run.job
        try:
            job = work.job(job_name, schedule)
        except Unreadable:
            continue  # its next attempt fails with this cause
        lock = lock_of(job_name, job, schedule, run.args)
        if run.state is RunState.RUNNING:
            # It follows a renamed lock, but under another job it is other work until its next attempt.
            placed = replace(run, lock=lock, queue=job.queue) if job_name == run.job else run
        else:
            keeps_lock = run.lock_state is LockState.HOLDING and run.lock == lock
            placed = enqueue(work, run, job, schedule, holding=keeps_lock)
        if placed != run:
            work.locks_to_pass.add(run.lock)
            moved.append(placed)
            if lock != run.lock and run.state is RunState.RUNNING:
                attempts.forget_lock(work.db, run.id)
    runs.save(work.db, moved)


def ask_to_stop(
    work: UnitOfWork, unfinished: Iterable[Run], reason: Reason, blocker: int | None = None
) -> list[Run]:
    """Mark the running ones among these. Each keeps its lock until its runner has ended the process."""
    marked = [
        replace(run, stop_reason=reason, blocker=blocker)
        for run in unfinished
        if run.state is RunState.RUNNING
    ]
    runs.save(work.db, marked)
    return marked


def release_backlog(work: UnitOfWork, run: Run) -> None:
    """The run has started, or never will, so a backlog behind it may move on.

    A schedule that is not loaded finds that out by itself, at its next slot.
    """
    schedule = work.loaded(run.schedule)
    if schedule and schedule.cursor.awaited_run == run.id:
        work.save(replace(schedule, cursor=replace(schedule.cursor, awaited_run=None, recheck_at=None)))


def owe_late_followers(work: UnitOfWork, run: Run) -> None:
    """A run that `max_age` may yet skip for overlap has no followers until it starts, or ends otherwise."""
    if run.state is RunState.PENDING and run.blocker and not run.awaits:
        work.flow.add_new([run])
