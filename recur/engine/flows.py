"""Acting on flow notes: making followers' runs, and letting runs go or blocking them as their upstreams end.

A note is written in the transaction that makes the change, and deleted in one that holds the dependent's
locks. So of two upstreams that end side by side, the one whose note is taken last finds both ended.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from recur.engine import complete, locks
from recur.engine.upstream import Upstreams, window_start
from recur.model.event import EventKind, Level
from recur.model.flow import Change, FlowNote
from recur.model.run import Origin, Reason, Run, RunState
from recur.model.schedule import AnySchedule
from recur.rules.dependencies import Progress, Standing
from recur.rules.slots import SlotRange
from recur.store import claims, dependencies, dependents, missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.wording import local

NOTES_PER_STEP = 500
"""On PostgreSQL each takes an advisory lock, of which a server has a few thousand."""


class NotesApplied(Struct, kw_only=True):
    run_ids: list[int] = field(default_factory=list)  # that were made, or are no longer blocked
    unblocked: Counter[str] = field(default_factory=Counter)  # runs, by schedule
    has_more: bool = False
    is_contended: bool = False  # another runner had a dependent locked


def apply_all_notes(work: UnitOfWork) -> NotesApplied:
    """For a command, which has the state to itself."""
    applied = NotesApplied()
    while notes := _next_notes(work, NOTES_PER_STEP):
        work.load(note.schedule for note in notes)
        _act(work, notes, applied)
    return applied


def apply_some_notes(work: UnitOfWork) -> NotesApplied:
    """For a runner's step. What it leaves stays for the next, of any runner."""
    applied, left = NotesApplied(), NOTES_PER_STEP
    while notes := _next_notes(work, max(left, 1)):
        if left <= 0 or applied.is_contended:
            applied.has_more = True
            break
        ours = _lock(work, notes)
        applied.is_contended = len(ours) < len(notes)
        _act(work, ours, applied)
        left -= len(notes)
    return applied


def _next_notes(work: UnitOfWork, limit: int) -> list[FlowNote]:
    work.flush()
    return dependencies.next_notes(work.db, limit) if work.has_dependencies else []


def _lock(work: UnitOfWork, notes: Sequence[FlowNote]) -> list[FlowNote]:
    """Those whose schedule, and its lock, are ours."""
    work.load((note.schedule for note in notes), work.db.skip_locked)
    needs = {note: {note.lock, each.lock} for note in notes if (each := work.loaded(note.schedule))}
    locked = work.db.try_advisory_lock({lock for names in needs.values() for lock in names})
    return [note for note, names in needs.items() if names <= locked]


def _act(work: UnitOfWork, notes: Sequence[FlowNote], applied: NotesApplied) -> None:
    dependencies.NOTES.delete(work.db, notes)
    work.locks_to_pass.update(note.lock for note in notes)
    if notes and notes[0].change is Change.LEADER_RUN:
        applied.run_ids += [run.id for run in _make_followers(work, notes)]
    else:
        reopened = _judge_noted(work, notes)
        applied.run_ids += [run.id for run in reopened]
        applied.unblocked.update(run.name for run in reopened)


# Followers


def _make_followers(work: UnitOfWork, notes: Sequence[FlowNote]) -> list[Run]:
    leaders = runs.by_id(work.db, (note.run or 0 for note in notes))
    followers = []
    for name, leader_id in dict.fromkeys((note.schedule, note.run or 0) for note in notes):
        schedule, leader = work.loaded(name), leaders.get(leader_id)
        if not (schedule and leader and schedule.is_live) or schedule.hold.is_disabled:
            continue
        if not _has_slot_of(work, schedule, leader):
            followers.append(_follower(work, schedule, leader))
    made = runs.TABLE.add(work.db, followers)
    claims.add(work.db, ((run, [run.slot]) for run in made if run.origin is not Origin.TRIGGER))
    for run in made:
        schedule = work.loaded(run.schedule)
        assert schedule
        work.save(schedule.with_last_run(run.id))
    work.flow.add_new(made)
    return made


def _has_slot_of(work: UnitOfWork, schedule: AnySchedule, leader: Run) -> bool:
    if leader.origin is Origin.TRIGGER:
        return dependents.in_flow(work.db, leader.flow, schedule.name) is not None
    name, series, slot = schedule.name, schedule.series.number, leader.slot
    if slot > (schedule.cursor.accounted_through or 0):
        return False
    # Under a timing that it once had, it may have missed that slot. Its own backfill runs it.
    missed = (SlotRange.of(record) for record in missed_slots.touching(work.db, name, series, slot, slot))
    return bool(claims.holders(work.db, name, series, [slot])) or any(
        (part := each.through(slot)) and part.last == slot for each in missed
    )


def _follower(work: UnitOfWork, schedule: AnySchedule, leader: Run) -> Run:
    """It is counted in its schedule. The caller writes it."""
    since = None
    if leader.origin is not Origin.TRIGGER:
        since = window_start(work, schedule, leader.since, leader.slot)
        series = replace(schedule.series, run_count=schedule.series.run_count + leader.is_scheduled)
        schedule = work.save(replace(schedule, series=series).accounting_for(leader.slot))
    has_only_leader = schedule.timing is not None and len(schedule.timing.after) == 1
    run = Run(
        schedule=schedule.name,
        series=schedule.series.number,
        job=schedule.job,
        slot=leader.slot,
        origin=leader.origin,
        created=work.now,
        number=schedule.series.run_count,
        since=since,
        missed=leader.missed,
        head=leader.flow,
        awaits=leader.name,
        blocker=leader.id if has_only_leader and leader.is_unfinished else None,
        always_queue=True,
        in_backlog=leader.in_backlog,
        ready_at=work.now,
    )
    return locks.enqueue(work, run, work.job_or_default(schedule.job, schedule), schedule)


# Judging


def _judge_noted(work: UnitOfWork, notes: Sequence[FlowNote]) -> list[Run]:
    """Returns the runs that had ended, and are pending again."""
    concerned: dict[int, Run] = {}
    to_look_over: set[int] = set()  # any of their upstreams may have failed, not just the one they await
    for note in notes:
        its_runs, may_have_failed = _concerned(work, note)
        concerned |= {run.id: run for run in (*its_runs, *may_have_failed) if run.awaits}
        to_look_over.update(run.id for run in may_have_failed)

    upstreams, judged, reopened = Upstreams(work), [], []
    for run in concerned.values():
        schedule = work.loaded(run.schedule)
        if not (schedule and schedule.timing) or schedule.has_ended(run.series):
            continue
        is_thorough = run.id in to_look_over or not run.is_unfinished
        new = _judged(work, run, upstreams.holdup(run, schedule.timing, is_thorough=is_thorough))
        judged += [new] if new != run else []
        reopened += [new] if new.is_unfinished and not run.is_unfinished else []
    runs.save(work.db, judged)
    work.flow.changed += reopened
    if judged:
        work.db.announce()  # another runner may have the room, or serve the queue
    return reopened


def _concerned(work: UnitOfWork, note: FlowNote) -> tuple[Iterable[Run], Sequence[Run]]:
    """The runs that await what has changed; and those that it may block, whatever they await."""
    db, name = work.db, note.schedule
    if note.change is Change.OWN_RUN:
        return [], list(runs.by_id(db, [note.run]).values()) if note.run else dependents.undecided(db, name)
    if note.change is Change.UPSTREAM_SLOTS:
        blocked = [] if note.slot is None else dependents.blocked_from(db, name, note.slot)
        return dependents.awaiting_slots(db, name), blocked
    failed_in = [] if note.slot is None else dependents.first_awaiting(db, name, note.slot)
    return dependents.behind(db, name, note.run or 0), failed_in


def _judged(work: UnitOfWork, run: Run, holdup: Standing | None) -> Run:
    """The run as that leaves it. The caller writes it."""
    blocker = holdup.run.id if holdup and holdup.run else None
    held = replace(run, awaits=holdup.upstream if holdup else None, blocker=blocker)
    if holdup is None or holdup.progress is Progress.AWAITED:
        if not run.is_unfinished:
            work.emit_for(run, EventKind.RUN_UNBLOCKED, f"goes on: {run.awaits} is no longer in its way")
        if holdup is None:
            held = replace(held, ready_at=max(work.now, run.ready_at, run.slot))
        return locks.enqueue(
            work, replace(held, reason=None), work.next_job_of(run), work.loaded(run.schedule)
        )

    is_blocked = holdup.progress is Progress.UNMET
    state, reason = (
        (RunState.BLOCKED, Reason.UPSTREAM) if is_blocked else (RunState.SKIPPED, Reason.CONDITION)
    )
    if run.state is state:
        return held
    zone = work.zone_of(run)
    work.emit(
        EventKind.RUN_BLOCKED if is_blocked else EventKind.RUN_SKIPPED,
        f"run {run.id}, for {local(run.slot, zone)}, {state}: {_holdup_text(holdup, zone)}",
        run.schedule,
        run.id,
        Level.WARNING if is_blocked else Level.INFO,
        upstream=holdup.upstream,
        blocker=blocker,
    )
    ended = complete.finish_run(work, run, state, reason, blocker=blocker)
    return replace(ended, awaits=holdup.upstream)


def _holdup_text(holdup: Standing, zone: str) -> str:
    if run := holdup.run:
        how = "failed" if run.state is RunState.FAILED else f"was {run.state}"
        return f"run {run.id} of {holdup.upstream} {how}"
    if holdup.slot is None:
        return f"{holdup.cancelled or holdup.upstream} is cancelled"
    return f"{holdup.upstream} has no run for {local(holdup.slot, zone)}"
