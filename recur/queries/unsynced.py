"""Whether the file now says something else of a job than the state does."""

import os
from enum import StrEnum, auto

from msgspec import Struct

from recur.errors import InvalidFile, Unreadable
from recur.model.definition import Config
from recur.model.job import JOB_KEYS, Job
from recur.model.run import Run
from recur.model.schedule import AnySchedule, Source
from recur.queries.status import changed_file
from recur.store import meta
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot


class Difference(StrEnum):
    EDITED = auto()
    GONE = auto()
    UNKNOWN = auto()  # the file is invalid


class UnsyncedEdit(Struct, frozen=True, kw_only=True):
    path: str
    name: str
    difference: Difference
    keys: tuple[str, ...] = ()  # those that were edited


def unsynced_edit(db: Database, run: Run) -> UnsyncedEdit | None:
    """Of what this run starts. An edit of its timing, or of another job, is none."""
    file = changed_file(db) or meta.SYNC_REFUSAL.get(db)
    if not (file and os.access(file.path, os.R_OK)):
        return None
    from recur.config.load import load

    snapshot = Snapshot(db, db.now())
    schedule = snapshot.peek(run.schedule)
    try:
        stored, written = snapshot.job(run.job, schedule), _as_written(load(file.path), run, schedule)
    except Unreadable:
        return None  # the attempt reports that
    except InvalidFile:
        return UnsyncedEdit(path=file.path, name=run.name, difference=Difference.UNKNOWN)
    if written is None:
        return UnsyncedEdit(path=file.path, name=run.name, difference=Difference.GONE)
    if keys := tuple(key for key in JOB_KEYS if getattr(stored, key) != getattr(written, key)):
        return UnsyncedEdit(path=file.path, name=run.name, difference=Difference.EDITED, keys=keys)
    return None


def _as_written(config: Config, run: Run, schedule: AnySchedule | None) -> Job | None:
    if schedule is None:
        return config.jobs.get(run.job)
    is_dynamic = schedule.source is Source.DYNAMIC
    definition = schedule.definition if is_dynamic else config.schedules.get(schedule.name)
    if not definition or definition.job not in config.jobs:
        return None
    return definition.job_from(config.jobs[definition.job], schedule.overrides)
