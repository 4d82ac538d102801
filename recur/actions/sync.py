"""Merging a whole file into the state: on command, or by a runner as it starts and reloads."""

import os
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct, field

from recur.actions import dependencies, rename
from recur.actions.jobs import JobRevision, revise_jobs
from recur.actions.revise import Action, Note, Revision, Unblocked, remove, revise, unchanged
from recur.actions.sync_guards import guard
from recur.config import permissions, sources
from recur.config.flags import under_calendars
from recur.engine import locks, retime
from recur.errors import Diagnostic, Invalid, InvalidFile, RecurError, Refused, Unavailable
from recur.model.definition import Config, SyncedFile, SyncRefusal
from recur.model.event import Actor, EventKind, Level
from recur.model.job import Job, Overlap
from recur.model.schedule import AnySchedule, Schedule, Source
from recur.model.timing import Instant, Timing
from recur.rules.renames import find_renames
from recur.rules.reposition import Mode
from recur.rules.surprises import LockClash, first_clash
from recur.session import Session, look, scratch_session, transaction
from recur.store import calendars, jobs, meta, move, one_offs, runs, schedules
from recur.store.database import Database
from recur.store.drafts import Drafts
from recur.store.unit_of_work import Snapshot, UnitOfWork, unit_of_work
from recur.structs import replace
from recur.timing.calendar import holidays_version
from recur.timing.timeline import timeline
from recur.timing.wallclock import zone_data_version

Seen = TypeVar("Seen")

_FILE_TIME_LAG_SECONDS = 0.02  # a file's times lag the clock by up to this
_MOST_SUPERSEDED = 50


class FileCopy(Struct, frozen=True):
    """A file as it was read."""

    config: Config
    stamp: SyncedFile  # tells this copy from others


class JobKept(Struct, frozen=True):
    """It is gone from the file, but dynamic schedules or unfinished one-offs use it."""

    name: str
    for_one_offs: bool = False


class OlderCopy(Struct, frozen=True):
    """This host's file is older than the copy last synced, which stays in force."""

    path: str


SyncWarning = Diagnostic | JobKept | LockClash | OlderCopy


class Plan(Struct, frozen=True, kw_only=True):
    now: Instant
    revisions: Sequence[Revision]  # by name
    jobs: Sequence[JobRevision]  # by name; a schedule's own job is part of its revision
    warnings: Sequence[SyncWarning]

    @property
    def has_changes(self) -> bool:
        return bool(self.jobs) or any(each.action is not Action.KEPT for each in self.revisions)


class RunnerSync(Struct, frozen=True, kw_only=True):
    fingerprint: str | None  # of this host's copy
    plan: Plan | None = None  # None when there was nothing to do, or it was refused
    warnings: Sequence[SyncWarning] = ()
    refusal: RecurError | None = None


def read_file(path: str) -> FileCopy:
    from recur.config.load import load  # a runner whose file is unchanged never needs YAML

    began = time.time()
    config = load(path)
    if refused := permissions.refused_files(path, config.includes):
        raise InvalidFile(refused)
    fingerprint, digests = sources.digests(path, config.includes)
    times = _file_times(path, config.includes)
    # If it was written while we read, the fingerprint may not be of what we read.
    is_steady = all(changed < began - _FILE_TIME_LAG_SECONDS for _, changed in times)
    stamp = SyncedFile(
        path=config.path,
        includes=config.includes,
        fingerprint=fingerprint,
        modified=max((modified for modified, _ in times), default=0),
        digests=digests,
        folders_modified=sources.folders_modified(config.includes),
        data=_data_versions() if is_steady else None,
    )
    return FileCopy(config, stamp)


def _file_times(path: str, includes: Sequence[str]) -> list[tuple[float, float]]:
    """When each file's content, and its inode, last changed."""
    try:
        names = [path, *(name for pattern in includes for name in sources.matching(pattern))]
        return [(status.st_mtime, status.st_ctime) for status in map(os.stat, names)]
    except (OSError, Invalid):
        return [(0, time.time())]


def _data_versions() -> tuple[str, ...]:
    """What a file's meaning depends on, besides its text."""
    return zone_data_version(), holidays_version()


def sync_for_runner(session: Session, path: str) -> RunnerSync:
    """A refusal is recorded and returned: the runner goes on with what is stored."""
    db = session.db
    move.require_unmoved(db)
    last = meta.SYNCED_FILE.get(db) or SyncedFile(path=path)
    fingerprint: str | None = sources.fingerprint(path, last.includes)
    is_unchanged = (fingerprint, _data_versions()) == (last.fingerprint, last.data)
    is_unchanged = is_unchanged and not permissions.refused_files(path, last.includes)
    is_unchanged = is_unchanged and meta.DEFAULTS.get(db) is not None  # format 1 did not store them
    if is_unchanged and not meta.SYNC_REFUSAL.get(db) and not schedules.any_broken(db):
        return RunnerSync(fingerprint=fingerprint)
    try:
        copy = read_file(path)
        fingerprint = copy.stamp.fingerprint
        if db.shared and _is_older(copy.stamp, last):
            return RunnerSync(fingerprint=fingerprint, warnings=[OlderCopy(path)])
        plan = sync(session, copy)
    except RecurError as refusal:
        with suppress(Unavailable), unit_of_work(db, session.actor) as work:
            meta.SYNC_REFUSAL.put(db, SyncRefusal(path=path, time=work.now, cause=str(refusal)))
            message = f"{path} was not synced; the stored schedules go on"
            work.emit(EventKind.SYNC_REFUSED, message, level=Level.ERROR, cause=str(refusal))
        return RunnerSync(fingerprint=fingerprint, refusal=refusal)
    return RunnerSync(fingerprint=fingerprint, plan=plan, warnings=plan.warnings)


def _is_older(copy: SyncedFile, last: SyncedFile) -> bool:
    if copy.fingerprint == last.fingerprint:
        return False
    # Deleting an included file leaves only older files, but its folder shows when that was done.
    has_fewer_files = set(copy.digests) < set(last.digests)
    if has_fewer_files and copy.folders_modified > max(last.modified, last.folders_modified):
        return False
    return copy.fingerprint in last.superseded or copy.modified < last.modified


def sync(
    session: Session | UnitOfWork,
    copy: FileCopy,
    *,
    dry_run: bool = False,
    rebase: bool = False,
    force: bool = False,
) -> Plan:
    """All of it, or none. It is planned on a snapshot, so that runners wait only while it is written."""
    db, begin = session.db, partial(_Merge, copy=copy, rebase=rebase, force=force)
    if isinstance(session, UnitOfWork) or db.is_at_rest:
        return _write(session, None, begin, dry_run=dry_run).plan()
    with db.reading():
        planned = begin(db)
    with planned.drafted(session.actor):
        merge = _write(session, planned, begin, dry_run=dry_run)
    return merge.plan()


def first_sync(
    opened: Callable[..., AbstractContextManager[Session]], copy: FileCopy, *, dry_run: bool = False
) -> Plan:
    """Create the state, unless the file is refused or this is a dry run."""
    config = copy.config
    # A file that was read can be refused only for a timing with nothing left, so just those are tried out.
    tried = {name: each for name, each in config.schedules.items() if dry_run or _may_have_ended(each.timing)}
    if tried or dry_run:
        with scratch_session() as session:
            plan = sync(session, replace(copy, config=replace(config, schedules=tried)), dry_run=True)
        if dry_run:
            return plan
    with opened(create=True) as session:
        return sync(session, copy)


def _may_have_ended(timing: Timing) -> bool:
    return bool(timing.until or timing.rrule or timing.provider)


def look_past_sync(session: Session, copy: FileCopy, read: Callable[[Snapshot], Seen]) -> tuple[Plan, Seen]:
    """What `read` finds in the state as a sync would leave it. Nothing is written."""

    def sync_and_read(work: UnitOfWork) -> tuple[Plan, Seen]:
        plan = sync(work, copy, dry_run=True, force=True)
        work.flush()
        return plan, read(work)

    return look(session, sync_and_read)


@transaction
def _write(
    work: UnitOfWork, planned: "_Merge | None", begin: Callable[[Database], "_Merge"], *, dry_run: bool
) -> "_Merge":
    work.dry_run = dry_run
    work.flush()
    merge = planned if planned and planned.catch_up() else begin(work.db)
    merge.write(work)
    return merge


class _MergeSummary(Struct):
    """Gathered as each schedule is merged, so that no revision has to be gone through under the lock."""

    errors: dict[str, Diagnostic] = field(default_factory=dict)  # by schedule
    changed: set[str] = field(default_factory=set)
    own_jobs: set[str] = field(default_factory=set)  # named after one that changed, or were until now
    has_calendar_edit: bool = False

    def add(self, revision: Revision, stored: Mapping[str, AnySchedule]) -> None:
        schedule = revision.schedule
        self.changed.add(schedule.name)
        self.has_calendar_edit |= "exclude" in revision.changed
        if schedule.source is Source.DYNAMIC:
            return
        if schedule.job == schedule.name:
            self.own_jobs.add(schedule.job)
        if (old_name := revision.renamed_from) and stored[old_name].job == old_name:
            self.own_jobs.add(old_name)


class _Merge:
    """One file's merge into the state. Making it reads the state, and raises what `guard` refuses."""

    def __init__(self, db: Database, *, copy: FileCopy, rebase: bool, force: bool) -> None:
        self._stamp, self._config, self._rebase = copy.stamp, copy.config, rebase
        self._last = meta.SYNCED_FILE.get(db)
        self._has_new_zone_data = meta.ZONE_DATA.get(db) not in (None, zone_data_version())
        self._old_jobs = old_jobs = jobs.every(db)
        self._jobs = {**old_jobs, **copy.config.jobs}
        self._edited_jobs = {name: job for name, job in copy.config.jobs.items() if job != old_jobs.get(name)}
        self._drafts = Drafts(db, self._step, schedules.every(db), self._jobs, self._edited_jobs)
        self._stored = self._drafts.stored
        if not force:
            guard(copy.config, self._stored.values(), old_jobs, self._last)
        self._renames = find_renames(copy.config, self._stored, old_jobs)
        self._linked = dependencies.linked_timings(copy.config, self._stored, self._renames.old_names)
        self._summary = _MergeSummary()

    def drafted(self, actor: Actor) -> AbstractContextManager[None]:
        renaming = self._renaming()
        names = [*self._config.schedules, *(each.name for each in self._unlisted(self._stored))]
        if not self._has_new_zone_data:
            self._drafts.assume({each.schedule.name: each for each in self._unchanged(renaming)})
        return self._drafts.prepared(actor, [name for name in names if name not in renaming])

    def catch_up(self) -> bool:
        """Under the lock. Returns whether the drafts can be used: not after another sync, for one."""
        if not self._drafts.catch_up():
            return False
        if not (self._renames.old_names or self._config.renamed_from):
            return True
        return find_renames(self._config, self._stored, self._old_jobs).old_names == self._renames.old_names

    def write(self, work: UnitOfWork) -> None:
        db, config, old_names = work.db, self._config, self._renames.old_names
        self._work, work.jobs = work, self._jobs
        self._notes: dict[str, Note] = {**self._renames.doubts}
        current = self._stored
        if old_names:
            set_aside = rename.move_records(work, config, current, old_names)
            self._notes |= set_aside
            renaming = self._renaming()
            current = {name: each for name, each in current.items() if name not in renaming}
            work.load([*old_names, *(each.name for each in set_aside.values())])
        work.assume(current)

        unlisted = self._unlisted(current)
        self._revisions = self._drafts.apply(work, [*config.schedules, *(each.name for each in unlisted)])
        summary = self._summary
        if summary.errors:
            raise InvalidFile(summary.errors.values())
        self._dynamic = [each for each in unlisted if each.source is Source.DYNAMIC]

        rename.carry_runs(work, old_names)
        kept_jobs = self._write_jobs(work)
        self._realign(work, summary.changed)
        self._unblocked = dependencies.link(work, self._linked, summary.changed, old_names)
        if summary.has_calendar_edit:
            work.flush()
            calendars.delete_unused(db)
        of_dynamic = (work.job_or_default(each.job, each) for each in self._dynamic)
        _store_settings(work, config, chain(map(self._old_jobs.get, kept_jobs), of_dynamic))
        stamp = replace(self._stamp, time=work.now, superseded=_superseded(self._stamp, self._last))
        meta.SYNCED_FILE.put(db, stamp)
        db.announce()

    def plan(self) -> Plan:
        """After `write`. It needs no lock."""
        work, revisions = self._work, []
        for revision in sorted(filter(None, self._revisions.values()), key=attrgetter("schedule.name")):
            schedule = work.loaded(revision.schedule.name) or revision.schedule
            note = self._notes.get(schedule.name)
            has_moved = revision.discarded.size or revision.previous_next_run != revision.schedule.next_run
            if schedule.source is Source.FILE or has_moved:
                notes = [*revision.notes, note] if note else revision.notes
                if count := self._unblocked[schedule.name]:
                    notes = [*notes, Unblocked(count)]
                revisions.append(replace(revision, schedule=schedule, notes=notes))
        listed = {each.schedule.name: each.schedule for each in revisions}
        listed |= {each.name: work.loaded(each.name) or each for each in self._dynamic}
        return Plan(
            now=work.now,
            revisions=revisions,
            jobs=self._job_revisions,
            warnings=[*self._config.warnings, *self._jobs_kept, *lock_clashes(work, listed.values())],
        )

    def _unchanged(self, renaming: Container[str]) -> Iterator[Revision]:
        config = self._config
        for name, definition in config.schedules.items():
            if (old := self._stored.get(name)) and name not in renaming:
                old_job, job = self._old_jobs.get(old.job), config.jobs[definition.job]
                if kept := unchanged(old, definition, Source.FILE, old_job, job, config.calendars):
                    yield kept

    def _renaming(self) -> set[str]:
        return {*self._renames.old_names, *self._renames.old_names.values()}

    def _unlisted(self, stored: Mapping[str, AnySchedule]) -> list[AnySchedule]:
        """Those that are dynamic, and those that are gone from the file."""
        names = sorted(stored.keys() - self._config.schedules.keys())
        return [stored[name] for name in names if not stored[name].removed]

    def _step(self, work: UnitOfWork, name: str) -> Revision | None:
        self._summary.errors.pop(name, None)  # an earlier draft's
        revision = self._merge_one(work, name)
        if revision and revision.action is not Action.KEPT:
            self._summary.add(revision, self._stored)
        return revision

    def _merge_one(self, work: UnitOfWork, name: str) -> Revision | None:
        config, old = self._config, work.loaded(name)
        old_job = self._old_jobs.get(old.job) if old else None
        revision: Revision | None = None
        if definition := config.schedules.get(name):
            try:
                revision = revise(
                    work,
                    name,
                    definition,
                    Source.FILE,
                    old_job=old_job,
                    calendars=config.calendars,
                    rebase=self._rebase,
                    renamed_from=(self._renames.old_names if old else config.renamed_from).get(name),
                )
            except Invalid as error:
                self._summary.errors[name] = Diagnostic(*config.places[name], error.cause, error.fix)
                return None
        elif old and not old.removed and old.source is Source.FILE:
            return remove(work, old, work.unfinished_of(name), "sync")
        elif old and not old.removed:
            revision = _follow_file(work, old, config, old_job)
        if self._has_new_zone_data:
            _follow_zone_data(work, name)
        return revision

    def _realign(self, work: UnitOfWork, changed: Container[str]) -> None:
        busy = filter(None, map(work.loaded, runs.schedules_with_unfinished(work.db)))
        affected = (each.name for each in busy if each.name in changed or each.job in self._edited_jobs)
        locks.realign(work, runs.unfinished_of(work.db, affected))

    def _write_jobs(self, work: UnitOfWork) -> set[str]:
        """Returns the jobs that stay though the file lacks them."""
        gone = self._old_jobs.keys() - self._config.jobs.keys()
        kept = gone.intersection(each.job for each in self._dynamic) if gone else set()
        of_one_offs = one_offs.booked_jobs(work.db, gone - kept)
        of_one_offs |= {run.job for run in runs.unfinished_of_jobs(work.db, gone - kept) if run.is_one_off}
        kept |= of_one_offs
        self._jobs_kept = [JobKept(name, name in of_one_offs) for name in sorted(kept)]
        self._job_revisions = revise_jobs(
            work,
            self._old_jobs,
            self._config.jobs,
            edited=self._edited_jobs,
            kept=kept,
            renamed=rename.renamed_jobs(self._config, self._stored, self._renames.old_names),
            reported=self._summary.own_jobs,
        )
        return kept


def lock_clashes(snapshot: Snapshot, among: Iterable[AnySchedule]) -> list[LockClash]:
    by_lock: dict[str, list[Schedule]] = {}
    for schedule in among:
        if isinstance(schedule, Schedule) and not schedule.removed:
            by_lock.setdefault(schedule.lock, []).append(schedule)

    def skips(schedule: Schedule) -> bool:
        return snapshot.job_or_default(schedule.job, schedule).overlap_policy is Overlap.SKIP

    clashes = (first_clash(filter(skips, sharing)) for sharing in by_lock.values() if len(sharing) > 1)
    return [clash for clash in clashes if clash]


def _follow_file(
    work: UnitOfWork, schedule: AnySchedule, config: Config, old_job: Job | None
) -> Revision | None:
    """A dynamic schedule follows edits of its job and its calendars, and is repaired if it can be."""
    definition, job = schedule.definition, work.jobs.get(schedule.job)
    if not (definition and job):
        return None
    calendar = definition.timing.exclude
    if (
        isinstance(schedule, Schedule)
        and job == old_job
        and not (calendar or "exclude" in schedule.overrides)
    ):
        return None
    timing = replace(definition.timing, exclude=under_calendars(calendar, config.calendars))
    definition = replace(definition, timing=timing)
    try:
        return revise(
            work, schedule.name, definition, Source.DYNAMIC, old_job=old_job, calendars=config.calendars
        )
    except (Invalid, Refused):
        return None  # it stays as it is until it is added again, and the file's schedules go on


def _follow_zone_data(work: UnitOfWork, name: str) -> None:
    """A next run that is still to come moves to where the same local time now falls."""
    schedule = work.loaded(name)
    if not isinstance(schedule, Schedule) or not (slot := schedule.next_run):
        return
    if schedule.zone == "UTC" or schedule.timing.provider:
        return
    if slot <= work.now or timeline(schedule.timing).after(slot - 1) == slot:
        # Earlier slots may have moved.
        work.save(replace(schedule, cursor=replace(schedule.cursor, timing_since=min(work.now, slot))))
        return
    work.save(retime.retime(work, schedule, schedule.timing, Mode.ZONE_DATA, "sync").schedule.next_version())
    work.emit(
        EventKind.SCHEDULE_UPDATED, f"its next run follows the zone data of {zone_data_version()}", name
    )


def _store_settings(work: UnitOfWork, config: Config, unlisted: Iterable[Job | None]) -> None:
    """A queue that is gone from the file stays while a job that the file does not list uses it."""
    db = work.db
    old, new = meta.SETTINGS.get(db), config.settings
    gone = old.queues.keys() - new.queues.keys()
    kept = gone.intersection(job.queue for job in unlisted if job) if gone else set()
    queues = {name: limit for name, limit in old.queues.items() if name in kept} | dict(new.queues)
    dedicated = (*(name for name in old.dedicated if name in kept), *new.dedicated)
    meta.SETTINGS.put(db, replace(new, queues=queues, dedicated=dedicated))
    meta.CALENDARS.put(db, config.calendars)
    meta.DEFAULTS.put(db, config.default_timing)
    meta.ZONE_DATA.put(db, zone_data_version())
    meta.SYNC_REFUSAL.put(db, None)


def _superseded(copy: SyncedFile, last: SyncedFile | None) -> tuple[str, ...]:
    earlier = dict.fromkeys((*last.superseded, last.fingerprint) if last else ())
    return tuple(each for each in earlier if each and each != copy.fingerprint)[-_MOST_SUPERSEDED:]
