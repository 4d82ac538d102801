"""Runs joining, and leaving, the lines for their locks."""

from collections.abc import Iterable
from typing import Literal

from recur.errors import Refused
from recur.model.declared import Job
from recur.model.recorded import Line, Run, Schedule
from recur.ops.engine.course import pause_or_halt
from recur.ops.shared.change import Change
from recur.rules.overlap import lock_of
from recur.store import attempts, runs


def in_line(change: Change, run: Run, job: Job, schedule: Schedule | None, *, has_turn: bool = False) -> Run:
    """The run as pending under its job's lock and queue. The caller writes it."""
    name = schedule.job if schedule else run.job
    lock = lock_of(name, job, schedule)
    line: Line = "waiting"
    if schedule and schedule.pause and run.origin in ("schedule", "catch-up"):
        line = "held"
    elif job.overlap_policy == "concurrent" or has_turn:
        line = "turn"
    if line != "turn":
        change.locks.add(lock)
    if run.lock and run.lock != lock:
        change.locks.add(run.lock)
    return run._replace(state="pending", job=name, lock=lock, queue=job.queue, line=line, ended=None)


def realign(change: Change, unfinished: Iterable[Run]) -> None:
    """After a pause, a resume or an edit of their job, put runs where they now belong."""
    moved = []
    for run in unfinished:
        change.load([run.schedule])
        schedule = change.loaded(run.schedule)
        name = schedule.job if schedule else run.job
        try:
            job = change.job(name, schedule)
        except Refused:
            continue  # it fails with this cause when its turn comes
        lock = lock_of(name, job, schedule)
        if run.state == "running":
            # It follows a renamed lock, but under another job it is other work until its next attempt.
            placed = run._replace(lock=lock, queue=job.queue) if name == run.job else run
        else:
            keeps_turn = run.line == "turn" and run.lock == lock
            placed = in_line(change, run, job, schedule, has_turn=keeps_turn)
        if placed != run:
            change.locks.add(run.lock)
            moved.append(placed)
            if lock != run.lock and run.state == "running":
                attempts.forget_lock(change.db, run.id)
    runs.save(change.db, moved)


def lift_pause(change: Change, schedule: Schedule, unfinished: Iterable[Run]) -> Schedule:
    """The cursor stays, so the misfire policy meets what came due."""
    schedule = change.save(schedule._replace(pause=None, held_back=pause_or_halt(schedule, change.now)))
    realign(change, unfinished)
    return schedule


def replace_earlier(change: Change, run: Run) -> None:
    earlier = [
        other
        for other in runs.under_lock(change.db, run.lock)
        if other.id < run.id and not other.patient and other.line != "held" and not other.stop
    ]
    ask_to_stop(change, earlier, "replaced", run.id)
    for other in withdraw(change, earlier, "replaced", run.id):
        change.emit_for(other, "cancelled", f"replaced by run {run.id}", "warning")


def withdraw(change: Change, unfinished: Iterable[Run], reason: str, blocker: int | None = None) -> list[Run]:
    """Cancel the pending ones among these."""
    cancelled = [
        run._replace(state="cancelled", reason=reason, blocker=blocker, line=None, ended=change.now)
        for run in unfinished
        if run.state == "pending"
    ]
    runs.save(change.db, cancelled)
    for run in cancelled:
        change.locks.add(run.lock)
        stop_awaiting(change, run)
    return cancelled


def ask_to_stop(
    change: Change,
    unfinished: Iterable[Run],
    why: Literal["cancelled", "replaced"],
    blocker: int | None = None,
) -> list[Run]:
    """Mark the running ones among these. Each stays `running` until its runner has ended the process."""
    marked = [run._replace(stop=why, blocker=blocker) for run in unfinished if run.state == "running"]
    runs.save(change.db, marked)
    return marked


def stop_awaiting(change: Change, run: Run) -> None:
    """The run has started, or never will, so a backlog behind it may move on.

    A schedule that this change has not loaded finds that out by itself, at its next slot.
    """
    schedule = change.loaded(run.schedule)
    if schedule and schedule.awaiting == run.id:
        change.save(schedule._replace(awaiting=None, revisit=None))
