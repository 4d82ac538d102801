"""What a schedules file declares, and what the state remembers of that file."""

from collections.abc import Mapping

from msgspec import Struct, field

from recur.errors import Diagnostic
from recur.model.job import JOB_KEYS, Job
from recur.model.keys import NO_KEYS, Key, KeyValues
from recur.model.timing import TIMING_KEYS, Calendar, Instant, Seconds, Timing
from recur.structs import Stored, replace

KEYS: Mapping[str, Key] = {**TIMING_KEYS, **JOB_KEYS}
"""Every key of a schedule."""


class Definition(Struct, frozen=True, kw_only=True):
    """A schedule as the file, or `recur add`, gives it."""

    job: str
    timing: Timing
    job_keys: KeyValues = NO_KEYS  # laid over a shared job; `env` and `labels` add to its own

    def job_from(self, shared: Job, overrides: KeyValues = NO_KEYS) -> Job:
        """The job as this schedule runs it."""
        if not (self.job_keys or overrides):
            return shared
        job = (self.job_keys | overrides).laid_over(shared)
        if "labels" in self.job_keys:
            job = replace(job, labels={**shared.labels, **job.labels})
        return replace(job, env={**shared.env, **job.env}) if "env" in self.job_keys else job

    def lock_for(self, schedule: str, job: Job) -> str:
        """With its own `args` or `env`, a schedule does other work than its job's, so it has its own lock."""
        is_own_work = "args" in self.job_keys or "env" in self.job_keys
        return job.lock or (f"{self.job} for {schedule}" if is_own_work else self.job)


class Settings(Stored, frozen=True, kw_only=True):
    concurrency: int = 64
    queues: Mapping[str, int] = field(default_factory=dict)
    dedicated: tuple[str, ...] = ()  # the queues that only runners which name them serve
    keep: Seconds = 30 * 86400


class Config(Struct, frozen=True, kw_only=True):
    """A schedules file, with all that it includes and with `defaults` applied."""

    path: str
    settings: Settings
    calendars: Mapping[str, Calendar]
    default_timing: Mapping[str, list[str]]  # the timing keys of `defaults`, as written
    jobs: Mapping[str, Job]  # a schedule with `command` or `call` is here under its own name
    schedules: Mapping[str, Definition]
    renamed_from: Mapping[str, str]  # by schedule, for those that have the key
    places: Mapping[str, tuple[str, int]]  # the path and line of each schedule, or else job
    includes: tuple[str, ...]  # absolute glob patterns, as written in every file read
    missing_folders: tuple[str, ...]  # that those patterns look in
    warnings: tuple[Diagnostic, ...]
    machine_warnings: frozenset[Diagnostic]  # those of them that are about what this machine lacks

    def jobs_as_run(self) -> dict[str, Job]:
        """Each schedule's job with the schedule's keys laid over it, and each job that has no schedule."""
        used = {definition.job for definition in self.schedules.values()}
        unused = {name: job for name, job in self.jobs.items() if name not in used}
        return unused | {name: each.job_from(self.jobs[each.job]) for name, each in self.schedules.items()}


class SyncedFile(Stored, frozen=True, kw_only=True):
    """The copy of the file that was last synced."""

    path: str
    includes: tuple[str, ...] = ()
    time: Instant = 0  # of the sync
    fingerprint: str | None = None  # of its text, and that of the files it includes
    digests: tuple[str, ...] = ()  # of each of those files
    modified: Instant = 0
    folders_modified: Instant = 0  # when a name last came or went in a folder that it includes from
    data: tuple[str, ...] | None = None  # versions of the zone and holiday data; None to force another sync
    superseded: tuple[str, ...] = ()  # the fingerprints of earlier copies


class SyncRefusal(Stored, frozen=True, kw_only=True):
    """Why a runner's sync was refused. It stands until a sync succeeds."""

    path: str
    time: Instant
    cause: str
