"""Changing many schedules in one transaction, while holding the write lock only to write.

A step changes one schedule. Each is first run on a snapshot, with its writes held back as a draft and its
queries recorded. Under the lock, a draft is written if its schedule has not been saved since and its queries
give the same rows. The other steps run again there, so nothing that a runner does can starve the change.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Generic, TypeVar

from recur.errors import RecurError
from recur.model.event import Actor
from recur.model.job import Job
from recur.model.run import Run
from recur.model.schedule import AnySchedule, Schedule
from recur.store import jobs, meta, runs, schedules
from recur.store.database import Database, QueryLog, WriteAttempted
from recur.store.staging import Staging
from recur.store.unit_of_work import UnitOfWork

Outcome = TypeVar("Outcome")

FEW = 100
"""So many steps are quick enough to run under the lock."""

_MOST_PASSES = 3


class _Draft(UnitOfWork):
    expects_no_runs = False

    def unfinished_of(self, name: str) -> list[Run]:
        """Few schedules have any, and one query under the lock finds them all."""
        self.expects_no_runs = True
        return []


class Drafts(Generic[Outcome]):
    """Make it in the snapshot or transaction that read `stored`. No step may depend on another's changes.

    Drafts see `known_jobs`, of which `edited_jobs` are written with them.
    """

    def __init__(
        self,
        db: Database,
        step: Callable[[UnitOfWork, str], Outcome],
        stored: Iterable[AnySchedule],
        known_jobs: dict[str, Job | None],
        edited_jobs: Mapping[str, Job],
    ) -> None:
        self.stored = {schedule.name: schedule for schedule in stored}  # as last read
        self._db, self._step, self._jobs, self._edited_jobs = db, step, known_jobs, edited_jobs
        self._stamps = schedules.stamps(db)
        self._last_sync = meta.SYNCED_FILE.get(db)
        self._queries = QueryLog()
        self._outcomes: dict[str, Outcome] = {}
        self._saved: dict[str, Schedule] = {}
        self._moved: set[str] = set()  # those of the saved whose cursor or series changed
        self._expecting_no_runs: set[str] = set()
        self._staging: Staging | None = None
        self._withdrawn: set[str] = set()  # their rows may still be staged

    def assume(self, outcomes: Mapping[str, Outcome]) -> None:
        """For steps with no query and no change. Such a step runs only if its schedule is saved meanwhile."""
        self._outcomes |= outcomes

    @contextmanager
    def prepared(self, actor: Actor, names: Collection[str]) -> Iterator[None]:
        """Outside any transaction. Each pass drafts again what was saved during the one before."""
        db = self._db
        drafts = self._draft(actor, [name for name in names if name not in self._outcomes])
        is_big = len(drafts) + len(self._edited_jobs) > FEW and db.can_stage()
        with db.staging() if is_big else nullcontext():
            self._staging = Staging(db, self._edited_jobs) if is_big else None
            self._stage(drafts)
            for _ in range(_MOST_PASSES - 1):
                with db.reading():
                    outdated = self._refresh()
                if len(outdated) <= FEW:
                    break
                self._stage(self._draft(actor, [name for name in names if name in outdated]))
            yield

    def catch_up(self) -> bool:
        """Under the lock, bring `stored` up to date. Returns False after a sync, which may change any job."""
        if meta.SYNCED_FILE.get(self._db) != self._last_sync:
            return False
        self._refresh()
        if self._expecting_no_runs:
            self._withdraw(self._expecting_no_runs & runs.schedules_with_unfinished(self._db))
        return True

    def apply(self, work: UnitOfWork, names: Collection[str]) -> dict[str, Outcome]:
        """Write the drafts, and run the steps of those names that have none. The outcomes are in no order."""
        if self._staging:
            self._staging.discard(self._withdrawn)
            self._staging.write()
            work.assume(self._saved)
            work.flow.moved |= self._moved
        elif self._edited_jobs:
            jobs.put(work.db, self._edited_jobs)
        undrafted = [name for name in names if name not in self._outcomes]
        work.load(name for name in undrafted if name in self.stored)
        return self._outcomes | {name: self._step(work, name) for name in undrafted}

    def _refresh(self) -> set[str]:
        """Read again the schedules that were saved, added or deleted. Returns whose drafts are outdated."""
        stamps = schedules.stamps(self._db)
        changed = {name for name, *_ in stamps ^ self._stamps}
        self._stamps = stamps
        for name in changed:
            self.stored.pop(name, None)
        self.stored |= {schedule.name: schedule for schedule in schedules.named(self._db, changed)}
        outdated = changed | self._queries.recheck(self._db)
        self._withdraw(outdated)
        return outdated

    def _withdraw(self, names: Iterable[str]) -> None:
        for name in names:
            self._outcomes.pop(name, None)
            self._saved.pop(name, None)
            self._moved.discard(name)
            self._withdrawn.add(name)

    def _draft(self, actor: Actor, names: Iterable[str]) -> dict[str, _Draft]:
        """Returns the drafts that have something to write."""
        db, drafts = self._db, {}
        with db.rehearsing():
            now = db.now()
            with db.logging_queries(self._queries):
                for name in names:
                    draft = _Draft(db, actor, now, None)
                    with suppress(WriteAttempted, RecurError):
                        self._run_step(draft, name)
                    if name in self._saved:
                        drafts[name] = draft
        return drafts

    def _run_step(self, draft: _Draft, name: str) -> None:
        """One that fails, needs a provider or changes more than can be staged is left to `apply`."""
        draft.jobs = self._jobs
        if old := self.stored.get(name):
            draft.assume({name: old})
        self._queries.recent.clear()
        outcome = self._step(draft, name)
        if draft.provider_requests or not draft.changes_only(name):
            return
        if (new := draft.loaded(name)) is not old or draft.events or draft.missed_slots:
            if not isinstance(new, Schedule):
                return
            self._saved[name] = new
            self._moved |= draft.flow.moved
        self._outcomes[name] = outcome
        self._queries.watch_recent(name)
        if draft.expects_no_runs:
            self._expecting_no_runs.add(name)

    def _stage(self, drafts: Mapping[str, _Draft]) -> None:
        if not self._staging:
            self._withdraw(drafts)
            return
        self._staging.discard(self._withdrawn)
        self._withdrawn.clear()
        saved = [self._saved[name] for name in drafts]
        old_labels = {name: old.labels for name in drafts if (old := self.stored.get(name))}
        self._staging.add(
            saved,
            [schedule for schedule in saved if schedule.labels != old_labels.get(schedule.name, {})],
            (record for draft in drafts.values() for record in draft.missed_slots),
            (event for draft in drafts.values() for event in draft.events),
        )
