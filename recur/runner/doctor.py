"""Examining a state, and the machine that its jobs need. Nothing is changed, and no job's code is run."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import quote
from typing import Literal, NamedTuple

from recur.config.presence import Presence
from recur.errors import RecurError, Refused
from recur.model.declared import Job
from recur.ops.engine.wrong_clock import CLOCK_TOLERANCE
from recur.ops.reports import drift, invariants
from recur.ops.reports.overview import overview
from recur.ops.shared import roster
from recur.ops.shared.roster import Runnable
from recur.process import prepare
from recur.store import meta, soundness
from recur.store.database import Database
from recur.timing.timeline import timeline_of
from recur.timing.zones import zone_data_version
from recur.units import format_duration

_MB = 10**6
_DISK_FAULT, _DISK_WARNING = 50 * _MB, 500 * _MB
_SKEW = 5
_PATIENCE = 5
_RESTORE = "stop the runners, keep a copy of the state, and restore a backup"


class Finding(NamedTuple):
    level: Literal["fault", "warning"]
    cause: str
    fix: str
    names: Sequence[str] = ()  # the schedules or jobs that it is about


def examine(db: Database) -> dict[str, list[Finding]]:
    """Each check's findings, with those that differ only in their names as one."""
    db.patience = _PATIENCE
    db.close()  # a connection takes its patience as it opens
    return {name: _findings(check, db) for name, check in _CHECKS.items()}


def fault_of(error: RecurError) -> Finding:
    return Finding("fault", error.cause, _RESTORE if "recur doctor" in error.fix else error.fix)


def _findings(check: Callable[[Database], Iterable[Finding]], db: Database) -> list[Finding]:
    names: dict[Finding, list[str]] = {}
    try:
        for finding in check(db):
            names.setdefault(finding._replace(names=()), []).extend(finding.names)
    except RecurError as error:
        names[fault_of(error)] = []
    except Exception as error:  # whatever damage leads to; the other checks may yet explain it
        names[Finding("fault", f"this check failed with {type(error).__name__}: {error}", _RESTORE)] = []
    return [finding._replace(names=about) for finding, about in names.items()]


def _storage(db: Database) -> Iterator[Finding]:
    for damage in soundness.corruption(db):
        yield Finding("fault", f"the file is damaged: {' '.join(damage.split())}", _RESTORE)
    for name in soundness.unsafe_settings(db):
        yield Finding(
            "warning", f"the server has {name} off, so after a crash a slot may run twice", "turn it on"
        )
    with db.writing(alone=False):
        pass  # a lock that is never let go stops every runner


def _history(db: Database) -> Iterator[Finding]:
    for violation in invariants.violations(db):
        yield Finding(
            "fault",
            violation,
            "unless the state was edited by hand, report this, with a `recur backup` at hand",
        )


def _definitions(db: Database) -> Iterator[Finding]:
    for one in roster.everything(db):
        if fault := _unbuildable(one):
            is_dynamic = one.schedule and one.schedule.source == "dynamic"
            yield Finding("fault", fault, "`recur add` it again" if is_dynamic else "recur sync", [one.name])


def _file(db: Database) -> Iterator[Finding]:
    if changed := drift.notice(db):
        yield Finding("warning", changed, "recur sync")


def _unbuildable(one: Runnable) -> str | None:
    schedule = one.schedule
    if schedule and (fault := schedule.damage):
        return fault
    try:
        one.job()
        if schedule:
            timeline_of(schedule.timing).after(schedule.cursor or schedule.began)
    except RecurError as error:
        return error.cause
    except Exception:  # whatever a damaged row leads to
        return "its stored definition can't be read"
    return None


def _jobs(db: Database) -> Iterator[Finding]:
    presence = Presence()
    known: dict[str, list[Finding]] = {}
    for one in roster.everything(db):
        try:
            job = one.job()._replace(args=None)
        except Refused:
            continue  # it is reported with the definitions
        provider = one.schedule.timing.get("provider") if one.schedule else None
        if (key := repr((job, provider))) not in known:
            known[key] = _obstacles(job, provider, presence)
        yield from (finding._replace(names=[one.name]) for finding in known[key])


def _obstacles(job: Job, provider: str | None, presence: Presence) -> list[Finding]:
    if faults := prepare.faults(job):
        return [
            Finding("fault", fault, "mend that, or change the job and run `recur sync`") for fault in faults
        ]
    # A start would get as far as the shell or the interpreter. These are what that would then miss.
    keys = job._asdict() | {"provider": provider}
    return [Finding("fault", cause, fix) for _, cause, fix in presence.check(keys)]


def _runners(db: Database) -> Iterator[Finding]:
    for kind, name, cause, fix in overview(db).all_troubles:
        if kind == "late":
            yield Finding(
                "fault",
                "late, although a runner is up",
                "read the runner's log, then restart it",
                [name or ""],
            )
        elif name is None:
            yield Finding("warning", cause, fix)


def _clock(db: Database) -> Iterator[Finding]:
    before, now, after = time.time(), db.now(), time.time()
    if (skew := max(before - now, now - after)) > _SKEW and db.shared:
        side = "ahead of" if before > now else "behind"
        yield Finding(
            "warning" if skew < CLOCK_TOLERANCE else "fault",
            f"this host's clock is {format_duration(skew)} {side} the database's",
            "turn on time synchronisation on both",
        )
    for schedule in roster.live_schedules(db):
        if schedule.touched > now + CLOCK_TOLERANCE:
            yield Finding(
                "fault",
                "last written at a time that is still to come, so the clock is wrong, or was",
                "check the date; if it is right, run `recur reevaluate NAME` for each",
                [schedule.name],
            )


def _zones(db: Database) -> Iterator[Finding]:
    in_use, synced = zone_data_version(), meta.get(db, "zone_data")
    upgrade = "upgrade the tzdata package that recur uses, then run `recur sync`"
    if synced not in (None, in_use):
        cause = f"the next runs were worked out with the zone data of {synced}, and this host has {in_use}"
        yield Finding("warning", cause, "recur sync" if synced < in_use else upgrade)
    if int(in_use[:4]) < time.gmtime(db.now()).tm_year - 1:
        yield Finding("warning", f"the zone data is of {in_use}, and countries change their rules", upgrade)


def _permissions(db: Database) -> Iterator[Finding]:
    state = os.path.realpath(db.label)
    files = [] if db.shared else [state, f"{state}-wal", f"{state}-shm"]
    for path in filter(os.path.exists, [*files, db.folder]):
        if (mode := stat.S_IMODE(os.stat(path).st_mode)) & 0o077:
            yield Finding(
                "fault", f"{path} is open to other users (mode {mode:o})", f"chmod go= {quote(path)}"
            )
        if not os.access(path, os.R_OK | os.W_OK):
            yield Finding("fault", f"this user can't write {path}", "give it to the user who runs recur")
    folder = _nearest_existing(os.path.dirname(db.folder))
    mode = os.stat(folder).st_mode
    if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
        yield Finding("fault", f"anyone can replace recur's files in {folder}", f"chmod o-w {quote(folder)}")
    if not os.access(folder, os.W_OK):
        yield Finding("fault", f"this user can't write in {folder}", "give it to the user who runs recur")


def _disk(db: Database) -> Iterator[Finding]:
    folder = _nearest_existing(db.folder)
    if (free := shutil.disk_usage(folder).free) < _DISK_WARNING:
        yield Finding(
            "fault" if free < _DISK_FAULT else "warning",
            f"only {free // _MB} MB is free on the disk of {folder}",
            "free some space; a shorter `keep` or a smaller `log_limit` slows the state's growth",
        )


def _nearest_existing(path: str) -> str:
    return path if os.path.exists(path) else _nearest_existing(os.path.dirname(path))


_CHECKS: dict[str, Callable[[Database], Iterable[Finding]]] = {
    "storage": _storage,
    "history": _history,
    "definitions": _definitions,
    "file": _file,
    "jobs": _jobs,
    "runners": _runners,
    "clock": _clock,
    "zones": _zones,
    "permissions": _permissions,
    "disk": _disk,
}
