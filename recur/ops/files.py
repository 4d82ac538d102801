"""Syncing from a file on disk: on command, or by a runner as it starts and reloads."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from recur.config import sources
from recur.errors import Invalid, RecurError, Unavailable
from recur.model.declared import Config, Keys
from recur.ops.shared.change import changing
from recur.ops.shared.session import Session
from recur.ops.sync import Plan, merge_config
from recur.store import meta, schedules
from recur.store.database import Database
from recur.timing.public_holidays import holidays_stamp
from recur.timing.zones import zone_data_version

_MOST_WARNINGS = 50
_CLOCK_TICK = 0.02  # a file's times lag the clock by up to this


class Copy(NamedTuple):
    """A file as it was read."""

    config: Config
    stamp: Keys


class RunnerSync(NamedTuple):
    fingerprint: str  # of this host's copy
    plan: Plan | None = None  # None when there was nothing to do, or it was refused
    warnings: tuple[str, ...] = ()
    refusal: RecurError | None = None


def last_synced(db: Database) -> str | None:
    path: str | None = (meta.get(db, "file") or {}).get("path")
    return path


def read(path: str) -> Copy:
    from recur.config.load import load

    began = time.time()
    config = load(path)
    fingerprint = sources.fingerprint(path, config.includes)
    times = _times(path, config.includes)
    # If it was written while we read, the fingerprint may not be of what we read.
    steady = all(changed < began - _CLOCK_TICK for _, changed in times)
    modified = max((modified for modified, _ in times), default=0)
    return Copy(
        config, {"fingerprint": fingerprint, "modified": modified, "data": _data() if steady else None}
    )


def sync(
    session: Session, copy: Copy, *, dry_run: bool = False, rebase: bool = False, force: bool = False
) -> Plan:
    return merge_config(session, copy.config, copy.stamp, dry_run=dry_run, rebase=rebase, force=force)


def warnings_of(copy: Copy, plan: Plan) -> tuple[str, ...]:
    shown, more = copy.config.warnings[:_MOST_WARNINGS], len(copy.config.warnings) - _MOST_WARNINGS
    rest = [f"and {more:,} more about the file; `recur validate` lists them all"] if more > 0 else []
    return (*map(str, shown), *rest, *plan.warnings)


def sync_for_runner(session: Session, path: str) -> RunnerSync:
    """A refusal is recorded and returned: the runner goes on with what is stored."""
    db = session.db
    last = meta.get(db, "file") or {}
    fingerprint = sources.fingerprint(path, last.get("includes", ()))
    is_unchanged = (fingerprint, _data()) == (last.get("fingerprint"), last.get("data"))
    if is_unchanged and not meta.get(db, "refusal") and not schedules.any_broken(db):
        return RunnerSync(fingerprint)
    try:
        copy = read(path)
        fingerprint = copy.stamp["fingerprint"]
        if db.shared and _is_older(copy.stamp, last):
            note = (
                f"{path} is older than the copy last synced, "
                "which stays in force; `recur sync` goes back to it"
            )
            return RunnerSync(fingerprint, warnings=(note,))
        plan = sync(session, copy)
    except RecurError as refusal:
        with suppress(Unavailable), changing(db, session.actor) as change:
            meta.put(db, "refusal", {"path": path, "time": change.now, "cause": str(refusal)})
            change.emit(
                "sync.refused",
                f"{path} was not synced; the stored schedules go on",
                level="error",
                cause=str(refusal),
            )
        return RunnerSync(fingerprint, refusal=refusal)
    return RunnerSync(fingerprint, plan, warnings_of(copy, plan))


def _is_older(stamp: Keys, last: Keys) -> bool:
    if stamp["fingerprint"] == last.get("fingerprint"):
        return False
    return stamp["fingerprint"] in last.get("superseded", ()) or stamp["modified"] < last.get("modified", 0)


def _data() -> list[str]:
    """What a file's meaning depends on, besides its text."""
    return [zone_data_version(), holidays_stamp()]


def _times(path: str, includes: list[str]) -> list[tuple[float, float]]:
    """When each file's content, and its inode, last changed."""
    try:
        names = [path, *(name for pattern in includes for name in sources.matching(pattern))]
        return [(found.st_mtime, found.st_ctime) for found in map(os.stat, names)]
    except (OSError, Invalid):
        return [(0, time.time())]
