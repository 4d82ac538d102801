"""Runs that are skipped for overlap, and the later run that stands for them."""

from collections.abc import Iterable

from recur.engine import complete
from recur.model.event import EventKind, Level
from recur.model.run import Reason, Run, RunState
from recur.rules import overlap
from recur.store import runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.wording import local


def skip(work: UnitOfWork, run: Run, blocker: int, why: str) -> None:
    """Its schedule must be loaded."""
    runs.save(work.db, [complete.finish_run(work, run, RunState.SKIPPED, Reason.OVERLAP, blocker=blocker)])
    message = f"run {run.id}, for {local(run.slot, work.zone_of(run))}, skipped: {why}"
    work.emit(EventKind.RUN_SKIPPED, message, run.schedule, run.id, Level.WARNING, run.job, blocker=blocker)
    if schedule := work.loaded(run.schedule):
        work.save(replace(schedule, cursor=replace(schedule.cursor, has_skipped=True)))


def skip_expired(work: UnitOfWork, unfinished: Iterable[Run]) -> list[Run]:
    """Skip those that have waited past `max_age` behind another schedule's run. Returns the others."""
    others = []
    for run in unfinished:
        if run.blocker and overlap.has_expired(run, work.next_job_of(run), now=work.now):
            skip(work, run, run.blocker, f"it waited past max_age behind run {run.blocker}")
        else:
            others.append(run)
    return others


def cover(work: UnitOfWork, run: Run) -> Run:
    """Widen a new run's window over the skipped slots just before it."""
    skipped = overlap.covered(run.since, runs.skipped_before(work.db, run.name, run.series, run.slot))
    if not skipped:
        return run
    run = replace(run, since=skipped[-1].since, missed=run.missed + sum(1 + each.missed for each in skipped))
    runs.TABLE.update(work.db, [run], "since", "missed")
    runs.TABLE.update(work.db, [replace(each, covered_by=run.id) for each in skipped], "covered_by")
    return run
