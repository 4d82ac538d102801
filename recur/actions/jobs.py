"""Merging a file's jobs into the state."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from recur.actions.revise import Action, change_facts, change_summary
from recur.config.changes import KeyChange, key_changes
from recur.engine import complete, locks
from recur.model.event import EventKind, Level
from recur.model.job import JOB_KEYS, Job
from recur.model.run import Reason
from recur.rules.merge import differing
from recur.store import jobs, one_offs, runs
from recur.store.unit_of_work import UnitOfWork


class JobRevision(Struct, frozen=True):
    """What became of a job that was added, updated or removed."""

    action: Action
    name: str
    changes: Sequence[KeyChange] = ()


def revise_jobs(
    work: UnitOfWork,
    old: Mapping[str, Job | None],
    new: Mapping[str, Job],
    *,
    edited: Mapping[str, Job],
    kept: Collection[str],
    renamed: Collection[str],
    reported: Iterable[str],
) -> list[JobRevision]:
    """Returns the revisions by name, less those of the jobs that their own schedules have `reported`.

    Those that are `edited` have been written. Those in `kept` stay though the file lacks them.
    Runs that have no schedule follow their jobs here; those of the `renamed` have the new names already.
    """
    unused = old.keys() - new.keys() - set(kept)
    jobs.delete(work.db, unused)
    before = {name: old[name] for name in edited.keys() & old.keys()} | dict.fromkeys(renamed)

    def may_differ(key: str) -> list[str]:
        return [name for name, was in before.items() if not was or differing(was, new[name], [key])]

    one_offs.move_to_queues(work.db, {name: new[name].queue for name in may_differ("queue")})
    one_offs.put_back(work.db, may_differ("blackout"))
    locks.realign(work, runs.unfinished_of_jobs(work.db, before))
    orphans = runs.unfinished_of_jobs(work.db, unused)
    for run in complete.cancel_pending(work, orphans, Reason.REMOVED):
        work.emit_for(run, EventKind.RUN_CANCELLED, f"cancelled: the job {run.job} is removed", Level.WARNING)

    revisions = [_revision(name, old, new) for name in sorted({*edited, *unused}.difference(reported))]
    for revision in revisions:
        work.emit(
            EventKind(f"job.{revision.action}"),
            f"job {revision.name} {revision.action}{change_summary(revision.changes)}",
            of_job=revision.name,
            job=revision.name,
            changes=change_facts(revision.changes),
        )
    return revisions


def _revision(name: str, old: Mapping[str, Job | None], new: Mapping[str, Job]) -> JobRevision:
    if name not in new:
        return JobRevision(Action.REMOVED, name)
    if name not in old:
        return JobRevision(Action.ADDED, name)
    was, job = old[name] or Job(), new[name]
    return JobRevision(Action.UPDATED, name, key_changes(was, job, sorted(differing(was, job, JOB_KEYS))))
