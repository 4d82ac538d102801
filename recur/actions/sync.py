"""Merging a whole file into the state: on command, or by a runner as it starts and reloads."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from recur.actions import dependencies, rename
from recur.actions.jobs import JobRevision, revise_jobs
from recur.actions.revise import Action, Note, Revision, remove, revise
from recur.actions.sync_guards import guard
from recur.config import permissions, sources
from recur.config.flags import under_calendars
from recur.engine import locks, retime
from recur.errors import Diagnostic, Invalid, InvalidFile, RecurError, Refused, Unavailable
from recur.model.definition import Config, SyncedFile, SyncRefusal
from recur.model.event import EventKind, Level
from recur.model.job import Job, Overlap
from recur.model.run import Run
from recur.model.schedule import AnySchedule, Schedule, Source
from recur.model.timing import Instant
from recur.rules.renames import find_renames
from recur.rules.reposition import Mode
from recur.rules.surprises import LockClash, first_clash
from recur.session import Session, transaction
from recur.store import calendars, jobs, meta, one_offs, runs, schedules
from recur.store.unit_of_work import Snapshot, UnitOfWork, unit_of_work
from recur.structs import replace
from recur.timing.calendar import holidays_version
from recur.timing.timeline import timeline
from recur.timing.wallclock import zone_data_version

_FILE_TIME_LAG_SECONDS = 0.02  # a file's times lag the clock by up to this
_MOST_SUPERSEDED = 50


class FileCopy(Struct, frozen=True):
    """A file as it was read."""

    config: Config
    stamp: SyncedFile  # tells this copy from others


class JobKept(Struct, frozen=True):
    """It is gone from the file, but dynamic schedules or booked one-offs use it."""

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


@transaction
def sync(
    work: UnitOfWork, copy: FileCopy, *, dry_run: bool = False, rebase: bool = False, force: bool = False
) -> Plan:
    db, config = work.db, copy.config
    work.dry_run = dry_run
    old_jobs = jobs.every(db)
    work.jobs = {**old_jobs, **config.jobs}
    stored = {schedule.name: schedule for schedule in schedules.every(db)}
    last = meta.SYNCED_FILE.get(db)
    if not force:
        guard(config, stored.values(), old_jobs, last)

    renames = find_renames(config, stored, old_jobs)
    notes: dict[str, Note] = {**renames.doubts}
    if renames.old_names:
        notes |= rename.move_records(work, config, stored, renames.old_names)
    others = [
        schedule
        for schedule in work.remember(schedules.every(db) if renames.old_names else stored.values())
        if not schedule.removed and schedule.name not in config.schedules
    ]
    gone = [schedule for schedule in others if schedule.source is Source.FILE]
    dynamic = [schedule for schedule in others if schedule.source is Source.DYNAMIC]

    revisions = [
        replace(revision, notes=[*revision.notes, notes[name]])
        if (name := revision.schedule.name) in notes
        else revision
        for revision in _revise_all(work, config, old_jobs, renames.old_names, rebase)
    ]
    rename.carry_runs(work, renames.old_names)
    unfinished: dict[str | None, list[Run]] = {}
    for run in runs.unfinished_of_schedules(db):
        unfinished.setdefault(run.schedule, []).append(run)
    revisions += [remove(work, schedule, unfinished.get(schedule.name, []), "sync") for schedule in gone]
    for schedule in dynamic:
        revision = _follow_file(work, schedule, config, old_jobs.get(schedule.job))
        if revision and (revision.discarded.size or revision.previous_next_run != revision.schedule.next_run):
            revisions.append(revision)

    kept_jobs = ({schedule.job for schedule in dynamic} & old_jobs.keys()) - config.jobs.keys()
    booked_jobs = one_offs.booked_jobs(db, old_jobs.keys() - config.jobs.keys() - kept_jobs)
    kept_jobs |= booked_jobs
    job_revisions = revise_jobs(
        work,
        old_jobs,
        config.jobs,
        kept=kept_jobs,
        reported=_own_jobs(revisions, stored),
    )
    locks.realign(work, runs.unfinished_of_schedules(db))
    revised = {each.schedule.name for each in revisions if each.action is not Action.KEPT}
    dependencies.link(work, config, revised & config.schedules.keys(), renames.old_names)
    current = [revision.schedule for revision in revisions] + dynamic
    if meta.ZONE_DATA.get(db) not in (None, zone_data_version()):
        _follow_zone_data(work, current)
    if any("exclude" in revision.changed for revision in revisions):
        work.flush()
        calendars.delete_unused(db)
    _store_settings(
        work,
        config,
        [*(old_jobs[name] for name in kept_jobs), *(work.job_or_default(each.job, each) for each in dynamic)],
    )
    meta.SYNCED_FILE.put(db, replace(copy.stamp, time=work.now, superseded=_superseded(copy.stamp, last)))
    db.announce()

    by_name = {schedule.name: schedule for schedule in work.remember(current)}
    revisions.sort(key=lambda revision: revision.schedule.name)
    return Plan(
        now=work.now,
        revisions=[replace(revision, schedule=by_name[revision.schedule.name]) for revision in revisions],
        jobs=job_revisions,
        warnings=[
            *config.warnings,
            *(JobKept(name, name in booked_jobs) for name in sorted(kept_jobs)),
            *lock_clashes(work, by_name.values()),
        ],
    )


def lock_clashes(snapshot: Snapshot, among: Iterable[AnySchedule]) -> list[LockClash]:
    by_lock: dict[str, list[Schedule]] = {}
    for schedule in among:
        if isinstance(schedule, Schedule) and not schedule.removed:
            by_lock.setdefault(schedule.lock, []).append(schedule)

    def skips(schedule: Schedule) -> bool:
        return snapshot.job_or_default(schedule.job, schedule).overlap_policy is Overlap.SKIP

    clashes = (first_clash(filter(skips, sharing)) for sharing in by_lock.values() if len(sharing) > 1)
    return [clash for clash in clashes if clash]


def _revise_all(
    work: UnitOfWork,
    config: Config,
    old_jobs: Mapping[str, Job | None],
    old_names: Mapping[str, str],
    rebase: bool,
) -> list[Revision]:
    revisions, errors = [], []
    for name, definition in config.schedules.items():
        old = work.loaded(name)
        old_job = old_jobs.get(old.job) if old else None
        try:
            revisions.append(
                revise(
                    work,
                    name,
                    definition,
                    Source.FILE,
                    old_job=old_job,
                    calendars=config.calendars,
                    rebase=rebase,
                    renamed_from=(old_names if old else config.renamed_from).get(name),
                )
            )
        except Invalid as error:
            errors.append(Diagnostic(*config.places[name], error.cause, error.fix))
    if errors:
        raise InvalidFile(errors)
    return revisions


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


def _follow_zone_data(work: UnitOfWork, synced: Iterable[AnySchedule]) -> None:
    """A next run that is still to come moves to where the same local time now falls."""
    for schedule in {each.name: each for each in work.remember(synced)}.values():
        slot = schedule.next_run
        if (
            not isinstance(schedule, Schedule)
            or not slot
            or schedule.zone == "UTC"
            or schedule.timing.provider
        ):
            continue
        if slot <= work.now or timeline(schedule.timing).after(slot - 1) == slot:
            # Earlier slots may have moved.
            work.save(replace(schedule, cursor=replace(schedule.cursor, timing_since=min(work.now, slot))))
            continue
        work.save(
            retime.retime(work, schedule, schedule.timing, Mode.ZONE_DATA, "sync").schedule.next_version()
        )
        message = f"its next run follows the zone data of {zone_data_version()}"
        work.emit(EventKind.SCHEDULE_UPDATED, message, schedule.name)


def _own_jobs(revisions: Iterable[Revision], stored: Mapping[str, AnySchedule]) -> Iterator[str]:
    """The jobs that are named after a schedule that changed, or were until now."""
    for revision in revisions:
        schedule = revision.schedule
        if revision.action is Action.KEPT or schedule.source is Source.DYNAMIC:
            continue
        if schedule.job == schedule.name:
            yield schedule.job
        if (old_name := revision.renamed_from) and stored[old_name].job == old_name:
            yield old_name


def _store_settings(work: UnitOfWork, config: Config, unlisted: Sequence[Job | None]) -> None:
    """A queue that is gone from the file stays while a job that the file does not list uses it."""
    db = work.db
    old, new = meta.SETTINGS.get(db), config.settings
    kept = ({job.queue for job in unlisted if job} & old.queues.keys()) - new.queues.keys()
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
