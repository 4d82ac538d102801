"""Runs that an operator asks for, asks for again, or calls off."""

from collections.abc import Sequence

from recur.errors import Refused
from recur.model.declared import Instant
from recur.model.recorded import Run, Schedule
from recur.ops import find, lines
from recur.ops.change import Change
from recur.ops.find import Reply
from recur.ops.presence import live_runners
from recur.ops.session import transaction
from recur.ops.wording import local, name_of
from recur.store import jobs, runs, schedules
from recur.units import plural

_MOST_LISTED = 10


@transaction
def trigger(change: Change, name: str, *, if_version: int | None = None) -> Reply:
    """Run a schedule, or a job, now. No cursor moves."""
    db, now = change.db, change.now
    found = find.schedule_if_any(db, name)
    schedule = None
    if found and not (found.removed and find.has_job(db, name)):
        schedule = find.live(change, name, if_version)
    elif not find.has_job(db, name):
        raise find.no_such(
            "schedule or job", name, schedules.names(db) + jobs.names(db), "`recur status` lists them"
        )
    job_name = schedule.job if schedule else name
    run = Run(0, None, 0, job_name, int(now), "trigger", now, patient=True, ready=now)
    if schedule:
        run = run._replace(schedule=name, series=schedule.series, number=schedule.run_count)
    [run] = runs.TABLE.add(db, [lines.in_line(change, run, change.job(job_name, schedule), schedule)])
    if schedule:
        schedule = change.save(find.next_version(schedule)._replace(last_run=run.id))
    change.emit("run.triggered", f"run {run.id} triggered", run.schedule, run.id, job=job_name)
    [run] = _as_they_stand(change, [run])
    return Reply(
        f"Run {run.id} of {name} is triggered. {outlook(change, run)}",
        (schedule,) if schedule else (),
        (run,),
    )


@transaction
def requeue(
    change: Change, ids: Sequence[int], *, force: bool = False, if_version: int | None = None
) -> Reply:
    """All of them, or none."""
    found = runs.by_id(change.db, (run_id for run_id in ids if run_id < 2**63))
    chosen = [found.get(run_id) or find.run(change.db, run_id) for run_id in dict.fromkeys(ids)]
    change.load(run.schedule for run in chosen)
    for run in chosen:
        schedule = find.to_act_on(change, run.schedule, if_version) if run.schedule else None
        if refusal := _why_not_again(change, run, schedule, force=force):
            raise refusal
    return _requeue(change, chosen)


@transaction
def requeue_failed(
    change: Change, name: str | None = None, *, since: Instant | None = None, if_version: int | None = None
) -> Reply:
    """Every failed run that may be requeued, oldest first."""
    if name:
        find.live(change, name, if_version)
    failed = sorted(runs.history(change.db, schedule=name, state="failed", since=since))
    change.load(run.schedule for run in failed)
    chosen = [
        run for run in failed if not _why_not_again(change, run, change.loaded(run.schedule), force=False)
    ]
    reply = _requeue(change, chosen) if chosen else Reply("There is no failed run to requeue.")
    left = len(failed) - len(chosen)
    note = f"\nLeft as they are: {plural(left, 'run')} of cancelled or removed schedules." if left else ""
    return reply._replace(message=reply.message + note)


def _why_not_again(change: Change, run: Run, schedule: Schedule | None, *, force: bool) -> Refused | None:
    if run.unfinished:
        return Refused(
            f"run {run.id} is still {run.state}", f"wait for it, or end it with `recur cancel {run.id}`"
        )
    if schedule and schedule.removed:
        return Refused(
            f"run {run.id} belongs to {schedule.name}, which was removed", find.removed(schedule).fix
        )
    if schedule and (schedule.is_cancelled(run.series) or schedule.state == "cancelled"):
        fix = f"`recur restart {schedule.name}`, then " if schedule.state == "cancelled" else ""
        return Refused(
            f"run {run.id} belongs to a cancelled series of {schedule.name}",
            f"{fix}`recur trigger {schedule.name}`",
        )
    if run.state == "succeeded" and not force:
        return Refused(f"run {run.id} succeeded", "to run its slot a second time, add --force")
    try:
        change.job(schedule.job if schedule else run.job, schedule)
    except Refused as refusal:
        return refusal
    return None


def _requeue(change: Change, chosen: list[Run]) -> Reply:
    pending = []
    for run in chosen:
        schedule = change.loaded(run.schedule)
        again = run._replace(
            job=schedule.job if schedule else run.job,
            reason=None,
            blocker=None,
            patient=True,
            ready=max(change.now, run.slot),
            renewed=run.attempts,
        )
        pending.append(lines.in_line(change, again, change.job(again.job, schedule), schedule))
        change.emit(
            "run.requeued", f"run {run.id} requeued, having {_past(run)}", run.schedule, run.id, was=run.state
        )
    runs.save(change.db, pending)
    touched = _raise_versions(change, chosen)
    pending = _as_they_stand(change, pending)
    if len(pending) > _MOST_LISTED:
        return Reply(
            f"{plural(len(pending), 'run')} requeued. Each starts in its turn.", touched, tuple(pending)
        )
    replies = [
        f"Run {run.id} of {_with_slot(change, run)} is requeued. {outlook(change, run)}" for run in pending
    ]
    return Reply("\n".join(replies), touched, tuple(pending))


@transaction
def cancel_run(change: Change, run_id: int, *, if_version: int | None = None) -> Reply:
    run = find.run(change.db, run_id)
    if run.schedule:
        find.to_act_on(change, run.schedule, if_version)
    if not run.unfinished:
        raise Refused(f"run {run.id} has already {_past(run)}", f"`recur show {run.id}` gives its end")
    if run.state == "pending":
        [run] = lines.withdraw(change, [run], "cancelled")
        change.emit("run.cancelled", f"run {run.id} cancelled", run.schedule, run.id, "warning")
        said = f"is cancelled. To run it after all: recur requeue {run.id}"
    else:
        [run] = lines.ask_to_stop(change, [run], "cancelled")
        change.emit("run.stopping", f"run {run.id} asked to stop", run.schedule, run.id, "warning")
        said = "is being stopped: SIGTERM now, SIGKILL in 10s."
        if not live_runners(change.db):
            said = "will be stopped by its runner, or by the next one to start."
    return Reply(f"Run {run.id} of {_with_slot(change, run)} {said}", _raise_versions(change, [run]), (run,))


def outlook(change: Change, run: Run) -> str:
    """When a pending run will start."""
    if run.line == "held":
        return f"It is held until `recur resume {run.schedule}`."
    if run.line == "waiting":
        return f"It waits its turn, behind run {runs.line_ups(change.db, [run.lock])[run.lock].first}."
    if any(run.queue in runner.serves.get("queues", [run.queue]) for runner in live_runners(change.db)):
        return "It starts as soon as its runner has room."
    serving = "" if run.queue == "default" else f" for the queue {run.queue}"
    return f"No runner is up{serving}; it starts with the next `recur run`."


def _as_they_stand(change: Change, pending: list[Run]) -> list[Run]:
    change.flush()
    found = runs.by_id(change.db, (run.id for run in pending))
    return [found[run.id] for run in pending]


def _raise_versions(change: Change, acted_on: list[Run]) -> tuple[Schedule, ...]:
    names = dict.fromkeys(run.schedule for run in acted_on if run.schedule)
    return tuple(change.save(find.next_version(find.to_act_on(change, name))) for name in names)


def _with_slot(change: Change, run: Run) -> str:
    schedule = change.loaded(run.schedule)
    return f"{name_of(run)}, for {local(run.slot, schedule.zone if schedule else 'UTC')},"


def _past(run: Run) -> str:
    return run.state if run.state in ("succeeded", "failed") else f"been {run.state}"
