"""Starting, repeating and cancelling single runs."""

from collections.abc import Sequence

from recur.actions.common import Result, load_runnable, load_schedule, way_back, wrong_state
from recur.engine import complete, flows, heartbeats, locks
from recur.errors import ErrorCode, Refused, Unreadable
from recur.model.event import EventKind, Level
from recur.model.run import Origin, Reason, Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant
from recur.queries import find
from recur.queries.selector import Selection, Selector, owner_named, selected_runs
from recur.session import BATCH, Session, in_batches, look, transaction
from recur.store import jobs, one_offs, runs, schedules
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.wording import exact_time


class Triggered(Result, frozen=True, kw_only=True):
    followers: Sequence[int] = ()  # the ids of the runs that follow from it


class Requeued(Result, frozen=True, kw_only=True):
    left: int = 0  # failed runs of cancelled or removed schedules


class RunCancelled(Result, frozen=True, kw_only=True):
    """Its run is cancelled or, if it was running, asked to stop."""

    has_runner: bool


@transaction
def trigger(work: UnitOfWork, name: str, *, only: bool = False, if_version: int | None = None) -> Triggered:
    """Run a schedule, or a job, now; and its followers, unless `only`. No cursor moves."""
    db, now = work.db, work.now
    stored, is_job = find.schedule_if_any(db, name), find.has_job(db, name)
    schedule = None
    if stored and not (stored.removed and is_job):
        schedule = load_runnable(work, work.remember([stored])[0].name, if_version)
    elif not is_job:
        raise find.no_such(
            "schedule or job", name, schedules.names(db) + jobs.names(db), "`recur status` lists them"
        )
    elif if_version is not None:
        raise Refused(f"{name} is a job, which has no version", "leave `if_version` out")
    job = work.job(schedule.job if schedule else name, schedule)
    run = Run(
        schedule=name if schedule else None,
        series=schedule.series.number if schedule else 0,
        job=schedule.job if schedule else name,
        slot=int(now),
        origin=Origin.TRIGGER,
        created=now,
        number=schedule.series.run_count if schedule else 0,
        always_queue=True,
        ready_at=now,
        labels=None if schedule else job.labels or None,
    )
    [run] = one_offs.add(db, [locks.enqueue(work, run, job, schedule)])
    changed = [work.save(schedule.next_version().with_last_run(run.id))] if schedule else []
    work.emit_for(run, EventKind.RUN_TRIGGERED, "triggered", job=run.job)
    work.flow.leading += [] if only else [run]
    followers = flows.apply_all_notes(work).run_ids
    return Triggered(now=now, schedules=changed, runs=reloaded(work, [run]), followers=followers)


@transaction
def requeue(
    work: UnitOfWork, ids: Sequence[int], *, force: bool = False, if_version: int | None = None
) -> Requeued:
    """All of them, or none."""
    stored = runs.by_id(work.db, ids)
    chosen = [stored.get(run_id) or find.run(work.db, run_id) for run_id in dict.fromkeys(ids)]
    work.load(run.schedule for run in chosen)
    for run in chosen:
        schedule = load_schedule(work, run.schedule, if_version) if run.schedule else None
        if refusal := _why_not_again(work, run, schedule, force=force):
            raise refusal
    return _requeue(work, chosen, force=force)


def requeue_failed(
    session: Session, which: Selection = None, *, since: Instant | None = None, if_version: int | None = None
) -> Requeued:
    """Every failed run that may be requeued, oldest first."""
    selector = Selector.of(which)
    failed = look(session, lambda work: selected_runs(work.db, selector, state=RunState.FAILED, since=since))
    ids = [run.id for run in reversed(failed)]

    def begin(work: UnitOfWork) -> list[int]:
        if name := owner_named(work.db, selector.name).schedule:
            load_runnable(work, name, if_version)
        if if_version is not None:
            for owner in {run.schedule for run in failed if run.schedule}:
                load_schedule(work, owner, if_version)
        return ids

    def requeue_batch(work: UnitOfWork, batch: Sequence[int]) -> Requeued:
        stored = runs.by_id(work.db, batch)
        still = [run for run_id in batch if (run := stored.get(run_id)) and run.state is RunState.FAILED]
        work.load(run.schedule for run in still)
        chosen = [
            run for run in still if not _why_not_again(work, run, work.loaded(run.schedule), force=False)
        ]
        return replace(_requeue(work, chosen, in_backlog=len(ids) > BATCH), left=len(still) - len(chosen))

    batches = in_batches(session, begin, requeue_batch)
    return Requeued(
        now=batches[-1].now,
        schedules=list({each.name: each for batch in batches for each in batch.schedules}.values()),
        runs=[run for batch in batches for run in batch.runs],
        left=sum(batch.left for batch in batches),
    )


def _why_not_again(
    work: UnitOfWork, run: Run, schedule: AnySchedule | None, *, force: bool
) -> Refused | None:
    if run.is_unfinished and not run.is_held_up:
        return wrong_state(
            f"run {run.id} is still {run.state}", f"wait for it, or end it with `recur cancel {run.id}`"
        )
    if schedule and schedule.removed:
        return wrong_state(f"run {run.id} belongs to {schedule.name}, which was removed", way_back(schedule))
    if schedule and (schedule.has_ended(run.series) or schedule.is_cancelled):
        first = f"`recur restart {schedule.name}`, then " if schedule.is_cancelled else ""
        return wrong_state(
            f"run {run.id} belongs to a cancelled series of {schedule.name}",
            f"{first}`recur trigger {schedule.name}`",
        )
    if run.is_held_up and not force:
        how = "waits for" if run.is_unfinished else "is blocked by"
        about = f"why {run.name} {exact_time(run.slot, work.zone_for(schedule))}"
        if run.origin is Origin.TRIGGER:  # `why` knows only slots
            about = f"show {run.blocker or run.id}"
        return Refused(
            f"run {run.id} {how} {run.awaits}",
            f"`recur {about}` says what that needs; to run it without, add `force`",
            code=ErrorCode.NEEDS_FORCE,
        )
    if run.state is RunState.SUCCEEDED and not force:
        return Refused(
            f"run {run.id} succeeded",
            "to run its slot a second time, add `force`",
            code=ErrorCode.NEEDS_FORCE,
        )
    cover = runs.get(work.db, run.covered_by) if run.covered_by and not force else None
    if cover and (cover.is_unfinished or cover.state is RunState.SUCCEEDED):
        how = f"is {cover.state}" if cover.is_unfinished else "succeeded"
        return Refused(
            f"run {cover.id} stands for the slot of run {run.id}, and {how}",
            "to run that slot by itself too, add `force`",
            code=ErrorCode.NEEDS_FORCE,
        )
    try:
        work.job(schedule.job if schedule else run.job, schedule)
    except Unreadable as refusal:
        return refusal
    return None


def _requeue(
    work: UnitOfWork, chosen: Sequence[Run], *, force: bool = False, in_backlog: bool = False
) -> Requeued:
    pending = run_again(work, chosen, force=force, in_backlog=in_backlog)
    return Requeued(now=work.now, schedules=_raise_versions(work, chosen), runs=reloaded(work, pending))


def run_again(
    work: UnitOfWork, chosen: Sequence[Run], *, force: bool = False, in_backlog: bool = False
) -> list[Run]:
    """Their schedules must be loaded. With `force`, one that an upstream stopped goes on without it.

    Several runs are a backlog, and so is one that is `in_backlog` with those of other batches.
    """
    pending = []
    for run in chosen:
        schedule = work.loaded(run.schedule)
        again = replace(
            run,
            reason=None,
            blocker=None,
            awaits=None,
            covered_by=None,
            always_queue=True,
            in_backlog=in_backlog or len(chosen) > 1,
            ready_at=max(work.now, run.slot),
            attempts_before_requeue=run.attempts,
        )
        if not (force and (run.state is RunState.BLOCKED or run.awaits)):
            again = locks.behind_upstreams(again, schedule)
        again = locks.enqueue(work, again, work.next_job_of(run), schedule)
        if run.is_one_off and run.slot > work.now:
            again = replace(again, lock_state=None, in_backlog=False)  # it is booked again
        pending.append(again)
        work.flow.changed.append(again)
        if run.is_overlap_skip:
            work.flow.add_new([again])
        elif again.awaits:
            work.flow.to_judge.append(again)
        work.emit_for(run, EventKind.RUN_REQUEUED, f"requeued, having {_past_tense(run)}", was=run.state)
    runs.save(work.db, pending)
    return pending


@transaction
def cancel_run(work: UnitOfWork, run_id: int, *, if_version: int | None = None) -> RunCancelled:
    run = find.run(work.db, run_id)
    if run.schedule:
        load_schedule(work, run.schedule, if_version)
    if not run.is_unfinished and run.state is not RunState.BLOCKED:
        raise wrong_state(
            f"run {run.id} has already {_past_tense(run)}", f"`recur show {run.id}` gives its end"
        )
    changed = end_runs(work, [run])
    has_runner = bool(heartbeats.live_runners(work.db))
    return RunCancelled(
        now=work.now, schedules=_raise_versions(work, changed), runs=changed, has_runner=has_runner
    )


def end_runs(work: UnitOfWork, unfinished: Sequence[Run]) -> list[Run]:
    """Cancel those that are pending or blocked, and ask the others to stop."""
    cancelled = complete.cancel_pending(work, unfinished, Reason.CANCELLED)
    stopping = locks.ask_to_stop(work, unfinished, Reason.CANCELLED)
    for run in cancelled:
        work.emit_for(run, EventKind.RUN_CANCELLED, "cancelled", Level.WARNING)
    for run in stopping:
        work.emit_for(run, EventKind.RUN_STOPPING, "asked to stop", Level.WARNING)
    return cancelled + stopping


def reloaded(work: UnitOfWork, pending: Sequence[Run]) -> list[Run]:
    """As they stand once they have been judged, and free locks passed on."""
    flows.apply_all_notes(work)
    stored = runs.by_id(work.db, (run.id for run in pending))
    return [stored[run.id] for run in pending]


def _raise_versions(work: UnitOfWork, acted_on: Sequence[Run]) -> list[AnySchedule]:
    names = dict.fromkeys(run.schedule for run in acted_on if run.schedule)
    return [work.save(load_schedule(work, name).next_version()) for name in names]


def _past_tense(run: Run) -> str:
    return run.state if run.state in (RunState.SUCCEEDED, RunState.FAILED) else f"been {run.state}"
