"""Running ended runs again."""

from collections.abc import Sequence

from recur.errors import Refused
from recur.model.declared import Instant
from recur.model.recorded import Run, Schedule
from recur.ops.by_hand import as_they_stand, outlook, past_tense, raise_versions, with_slot
from recur.ops.engine import lines
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.store import runs
from recur.units import plural

_MOST_LISTED = 10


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
        change.emit_for(
            run,
            "requeued",
            f"requeued, having {past_tense(run)}",
            was=run.state,
        )
    runs.save(change.db, pending)
    touched = raise_versions(change, chosen)
    pending = as_they_stand(change, pending)
    if len(pending) > _MOST_LISTED:
        return Reply(
            f"{plural(len(pending), 'run')} requeued. Each starts in its turn.", touched, tuple(pending)
        )
    replies = [
        f"Run {run.id} of {with_slot(change, run)} is requeued. {outlook(change.db, run)}" for run in pending
    ]
    return Reply("\n".join(replies), touched, tuple(pending))
