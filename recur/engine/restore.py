"""Bringing a restored backup up to the present. Whatever came due since it was made may have run already."""

from contextlib import suppress

from recur.alerts import notices
from recur.engine import complete, cursor
from recur.errors import Invalid
from recur.model.event import EventKind, Level
from recur.model.outcome import Ending, Outcome
from recur.model.restoration import Restoration
from recur.model.run import ProcessRef, Reason, Run, RunState
from recur.model.schedule import Schedule
from recur.store import attempts, hooks, meta, one_offs, runners, runs, schedules, tokens, wakeup
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace

_ID_JUMP = 1_000_000
_IDS_PER_SECOND = 1000  # more than a state keeps up, so each restore of one backup gets ids of its own
_TABLES_WITH_PUBLIC_IDS = ("runs", "events", "alerts")
_RESTORE_LOCK = " restore"  # no job's lock can have this name


def reconcile(work: UnitOfWork, *, is_final: bool = False) -> None:
    """Does nothing unless the state is a backup on which no runner has started.

    Every writer calls it first. `is_final` is for a runner that keeps the schedules, and takes the mark off.
    """
    if not work.is_backup:
        return
    work.db.advisory_lock([_RESTORE_LOCK])
    restoration = meta.RESTORATION.get(work.db)  # another runner may have got here first
    if restoration and restoration.is_pending:
        restoration = _reconciled(work, restoration)
        if is_final:
            missing = set(restoration.dropped_tokens) - {token.name for token in tokens.every(work.db)}
            notices.report_restore(work, restoration.as_cause(), sorted(missing))
        restoration = replace(restoration, is_pending=not is_final)
        meta.RESTORATION.put(work.db, restoration)
        work.flush()
    work.restoration = restoration


def cancel_due(work: UnitOfWork, pending: list[Run]) -> None:
    work.load(run.schedule for run in pending)
    for run in complete.cancel_pending(work, pending, Reason.RESTORED):
        what = f"cancelled: it may have run since the backup; `recur requeue {run.id}` runs it"
        work.emit_for(run, EventKind.RUN_CANCELLED, what, Level.WARNING)


def _reconciled(work: UnitOfWork, restoration: Restoration) -> Restoration:
    """Runs that an operator has asked for since the restore are left alone."""
    db, now = work.db, work.now
    if restoration.through is None:
        _jump_ids(work, restoration)
        _end_processes(work)
        inherited = runs.unfinished(db)
    else:
        inherited = list(runs.by_id(db, restoration.later_runs).values())
    inherited += one_offs.due_of_backup(db, restoration.backed_up_at, now)
    pending = [run for run in inherited if run.state is RunState.PENDING]
    cancel_due(work, [run for run in pending if run.ready_at <= now])
    work.restoration = restoration = replace(
        restoration,
        through=max(now, restoration.through or now),
        later_runs=tuple(run.id for run in pending if run.ready_at > now),
    )
    for schedule in work.remember(schedules.every(db)):
        # A provider's slots, and a broken schedule's, are passed over when a runner comes to plan them.
        if isinstance(schedule, Schedule) and schedule.next_run is not None and not schedule.timing.provider:
            with suppress(Invalid):
                if passed := cursor.past_unknown(work, schedule, cursor.slots_ahead(work, schedule, now)):
                    work.save(passed)
    return restoration


def _jump_ids(work: UnitOfWork, restoration: Restoration) -> None:
    """Logs, alerts and jobs' own records name ids that were issued after the backup."""
    jump = _ID_JUMP + _IDS_PER_SECOND * max(int(work.now - restoration.backed_up_at), 0)
    for table in _TABLES_WITH_PUBLIC_IDS:
        work.db.issue_ids_after(table, (work.db.last_id_issued(table) or 0) + jump)


def _end_processes(work: UnitOfWork) -> None:
    """The ends of the backup's attempts and hooks went to the state that was lost. None is tried again."""
    db, going = work.db, attempts.still_open(work.db)
    detail = "it was going when the backup was made"
    complete.record_outcomes(
        work,
        [
            (ProcessRef.of(each), Outcome(key=each.key, ending=Ending.INTERRUPTED, detail=detail))
            for each in going
        ],
    )
    work.flush()
    cancel_due(work, list(runs.by_id(db, (attempt.run for attempt in going)).values()))
    hooks.delete_all(db)
    # The backup may have been put back under a runner that is up.
    runners.mark_ended(
        db, (each for each in runners.unstopped(db) if not wakeup.is_alive(db.folder, each.id))
    )
