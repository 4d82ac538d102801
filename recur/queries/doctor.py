"""Checks a state, and the machine that its jobs need. Nothing is changed, and no job's code is run."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum, auto

from msgspec import Struct

from recur.config import permissions
from recur.config.preflight import Preflight
from recur.errors import ErrorCode, Invalid, RecurError, Unreadable
from recur.model.job import Job
from recur.model.problem import Late, Problem, WrongClock
from recur.model.schedule import BrokenSchedule, Source
from recur.process import prepare
from recur.queries import find, health, invariants
from recur.queries.find import Runnable
from recur.queries.invariants import Violation
from recur.queries.status import ChangedFile, changed_file
from recur.rules.health import CLOCK_TOLERANCE_SECONDS
from recur.store import audit, meta, schedules
from recur.store.database import Database
from recur.structs import replace
from recur.timing.timeline import timeline
from recur.timing.wallclock import zone_data_version

_DISK_FAULT_BYTES, _DISK_WARNING_BYTES = 50_000_000, 500_000_000
_MOST_SKEW_SECONDS = 5


class Check(StrEnum):
    STORAGE = auto()
    HISTORY = auto()
    DEFINITIONS = auto()
    FILE = auto()
    JOBS = auto()
    RUNNERS = auto()
    CLOCK = auto()
    ZONES = auto()
    PERMISSIONS = auto()
    DISK = auto()


class Severity(StrEnum):
    FAULT = auto()
    WARNING = auto()


class Defect(StrEnum):
    """Each comment says what a `Symptom`'s subject and amount are."""

    DAMAGED_FILE = auto()  # what SQLite reports
    UNSAFE_SETTING = auto()  # its name

    UNREADABLE = auto()  # the cause
    UNREADABLE_DYNAMIC = auto()  # the cause
    CANNOT_START = auto()  # the cause
    LATE = auto()
    WRITTEN_IN_FUTURE = auto()
    CLOCK_SKEW = auto()  # seconds ahead of the database
    ZONES_NEWER = auto()  # the version at the last sync
    ZONES_OLDER = auto()  # the version at the last sync
    ZONES_OUTDATED = auto()  # the version in use
    OPEN_TO_OTHERS = auto()  # a path, and its mode
    NOT_WRITABLE = auto()  # a path
    FOLDER_OPEN_TO_ALL = auto()  # a path
    LOW_DISK = auto()  # a folder, and the free bytes


class Symptom(Struct, frozen=True):
    defect: Defect
    subject: str = ""
    amount: float = 0


class ReportedError(Struct, frozen=True):
    """An error of a lower layer, in its own words."""

    cause: str
    fix: str


class Finding(Struct, frozen=True):
    severity: Severity
    what: Symptom | ReportedError | Violation | ChangedFile | Problem
    names: tuple[str, ...] = ()  # the schedules or jobs that it is about


class Checkup(Struct, frozen=True):
    now: float
    findings: Mapping[Check, list[Finding]]

    def count(self, severity: Severity) -> int:
        return sum(
            finding.severity is severity for findings in self.findings.values() for finding in findings
        )


def examine(db: Database, *, lock_timeout_seconds: float = 5) -> Checkup:
    """Findings that differ only in their names are merged."""
    db.lock_timeout = lock_timeout_seconds
    db.close()  # a connection takes its timeout as it opens
    return Checkup(time.time(), {check: _run_check(function, db) for check, function in _CHECKS.items()})


def unopened(error: RecurError, file: str | None = None) -> Checkup:
    """For a state that could not be opened. The file may be why: a refused first sync makes no state."""
    findings = {Check.STORAGE: [_failure(error)]}
    if file and (of_file := list(_open_files(file, ()))):
        findings[Check.FILE] = of_file
    return Checkup(time.time(), findings)


def _failure(error: RecurError) -> Finding:
    if error.code is ErrorCode.CORRUPT:
        return _fault(Defect.DAMAGED_FILE, error.cause)
    return Finding(Severity.FAULT, ReportedError(error.cause, error.fix))


def _fault(defect: Defect, subject: str = "", amount: float = 0, *, of: str | None = None) -> Finding:
    return Finding(Severity.FAULT, Symptom(defect, subject, amount), (of,) if of else ())


def _run_check(check: Callable[[Database], Iterable[Finding]], db: Database) -> list[Finding]:
    names: dict[Finding, list[str]] = {}
    try:
        for finding in check(db):
            names.setdefault(replace(finding, names=()), []).extend(finding.names)
    except RecurError as error:
        names[_failure(error)] = []

    return [replace(finding, names=tuple(about)) for finding, about in names.items()]


def _storage(db: Database) -> Iterator[Finding]:
    for damage in audit.corruption(db):
        yield _fault(Defect.DAMAGED_FILE, " ".join(damage.split()))
    for name in audit.unsafe_settings(db):
        yield Finding(Severity.WARNING, Symptom(Defect.UNSAFE_SETTING, name))
    db.require_any_text()
    if not db.is_at_rest:
        with db.writing(exclusive=False):
            pass  # a write lock that is never released stops every runner


def _history(db: Database) -> Iterator[Finding]:
    for violation in invariants.violations(db):
        yield Finding(Severity.FAULT, violation)


def _definitions(db: Database) -> Iterator[Finding]:
    for runnable in find.runnables(db):
        if cause := _why_unreadable(runnable):
            is_dynamic = runnable.schedule and runnable.schedule.source is Source.DYNAMIC
            yield _fault(
                Defect.UNREADABLE_DYNAMIC if is_dynamic else Defect.UNREADABLE, cause, of=runnable.name
            )


def _why_unreadable(runnable: Runnable) -> str | None:
    schedule = runnable.schedule
    if isinstance(schedule, BrokenSchedule):
        return schedule.fault
    try:
        runnable.job()
        if schedule:
            timeline(schedule.timing)
    except (Unreadable, Invalid) as error:
        return error.cause
    return None


def _file(db: Database) -> Iterator[Finding]:
    if changed := changed_file(db):
        yield Finding(Severity.WARNING, changed)
    if synced := meta.SYNCED_FILE.get(db):
        yield from _open_files(synced.path, synced.includes)


def _open_files(path: str, includes: Sequence[str]) -> Iterator[Finding]:
    refused = permissions.refused_files(path, includes)
    for problem in permissions.open_files(path, includes):
        severity = Severity.FAULT if problem in refused else Severity.WARNING
        yield Finding(severity, ReportedError(problem.cause, problem.fix))


def _jobs(db: Database) -> Iterator[Finding]:
    preflight = Preflight()
    checked: dict[str, list[Finding]] = {}
    for runnable in find.runnables(db):
        try:
            job = replace(runnable.job(), args=None)
        except Unreadable:
            continue  # it is reported with the definitions
        timing = runnable.schedule.timing if runnable.schedule else None
        provider = timing.provider if timing else None
        if (key := repr((job, provider))) not in checked:
            checked[key] = _check_job(job, provider, preflight)
        yield from (replace(finding, names=(runnable.name,)) for finding in checked[key])


def _check_job(job: Job, provider: str | None, preflight: Preflight) -> list[Finding]:
    if causes := prepare.faults(job):
        return [_fault(Defect.CANNOT_START, cause) for cause in causes]
    # The shell or the interpreter would start. These are what it would then fail to find.
    return [
        Finding(Severity.FAULT, ReportedError(lack.cause, lack.fix))
        for lack in preflight.check(job, provider)
    ]


def _runners(db: Database) -> Iterator[Finding]:
    for problem in health.state_problems(db, health.runner_statuses(db, db.now())):
        yield Finding(Severity.WARNING, problem)
    yield from (_fault(Defect.LATE, of=name) for name in _schedules_with(Late, db))


def _clock(db: Database) -> Iterator[Finding]:
    before, now, after = time.time(), db.now(), time.time()
    if (skew := max(before - now, now - after)) > _MOST_SKEW_SECONDS and db.shared:
        severity = Severity.WARNING if skew < CLOCK_TOLERANCE_SECONDS else Severity.FAULT
        yield Finding(severity, Symptom(Defect.CLOCK_SKEW, amount=skew if before > now else -skew))
    yield from (_fault(Defect.WRITTEN_IN_FUTURE, of=name) for name in _schedules_with(WrongClock, db))


def _schedules_with(kind: type[Problem], db: Database) -> list[str]:
    with db.reading():
        judged = health.health_of(db, schedules.every(db), health.live_runners(db), db.now())
    return [entry.schedule.name for entry in judged if kind in map(type, entry.problems)]


def _zones(db: Database) -> Iterator[Finding]:
    in_use, synced = zone_data_version(), meta.ZONE_DATA.get(db)
    if synced and synced != in_use:
        yield Finding(
            Severity.WARNING, Symptom(Defect.ZONES_NEWER if synced < in_use else Defect.ZONES_OLDER, synced)
        )
    if int(in_use[:4]) < time.gmtime(db.now()).tm_year - 1:
        yield Finding(Severity.WARNING, Symptom(Defect.ZONES_OUTDATED, in_use))


def _permissions(db: Database) -> Iterator[Finding]:
    state = os.path.realpath(db.label)
    files = [] if db.shared else [state, f"{state}-wal", f"{state}-shm"]
    for path in filter(os.path.exists, [*files, db.folder]):
        if (mode := stat.S_IMODE(os.stat(path).st_mode)) & 0o077:
            yield _fault(Defect.OPEN_TO_OTHERS, path, mode)
        if not os.access(path, os.R_OK | os.W_OK):
            yield _fault(Defect.NOT_WRITABLE, path)
    folder = _nearest_existing(os.path.dirname(db.folder))
    mode = os.stat(folder).st_mode
    if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
        yield _fault(Defect.FOLDER_OPEN_TO_ALL, folder)
    if not os.access(folder, os.W_OK):
        yield _fault(Defect.NOT_WRITABLE, folder)


def _disk(db: Database) -> Iterator[Finding]:
    folder = _nearest_existing(db.folder)
    if (free := shutil.disk_usage(folder).free) < _DISK_WARNING_BYTES:
        severity = Severity.FAULT if free < _DISK_FAULT_BYTES else Severity.WARNING
        yield Finding(severity, Symptom(Defect.LOW_DISK, folder, free))


def _nearest_existing(path: str) -> str:
    return path if os.path.exists(path) else _nearest_existing(os.path.dirname(path))


_CHECKS: dict[Check, Callable[[Database], Iterable[Finding]]] = {
    Check.STORAGE: _storage,
    Check.HISTORY: _history,
    Check.DEFINITIONS: _definitions,
    Check.FILE: _file,
    Check.JOBS: _jobs,
    Check.RUNNERS: _runners,
    Check.CLOCK: _clock,
    Check.ZONES: _zones,
    Check.PERMISSIONS: _permissions,
    Check.DISK: _disk,
}
