"""Looking after the state as a whole: backups, moves to another store, silent runners and stuck alerts."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from msgspec import Struct

from recur.actions.common import wrong_state
from recur.engine import heartbeats
from recur.errors import ErrorCode, Invalid, NotFound, Refused, Unavailable
from recur.model.event import EventKind, Level
from recur.model.restoration import Restoration
from recur.model.runner import RunnerState
from recur.session import transaction
from recur.store import alerts, attempts, hooks, meta, move, runners, transfer
from recur.store.database import Database
from recur.store.location import is_url, locate, open_state
from recur.store.unit_of_work import UnitOfWork
from recur.units import plural
from recur.wording import program

_SIDE_FILES = ("-wal", "-shm", "-journal")


class Copied(Struct, frozen=True):
    label: str  # of the copy
    rows: Mapping[str, int]  # by table
    is_original_marked: bool


def backup(db: Database, file: str, *, force: bool = False) -> str:
    """Write one moment of the state as a SQLite file, whole or not at all. Returns its path."""
    if is_url(file):
        raise Invalid("a backup is a file, not a URL", "to move the state there, use `recur copy-state`")
    path = os.path.realpath(locate(file or "."))
    folder = os.path.dirname(path)
    _check_destination(db, path, force=force)
    try:
        with TemporaryDirectory(prefix=".recur-backup-", dir=folder) as scratch:
            draft = os.path.join(scratch, "state.db")
            _write(db, draft)
            _fsync(draft)
            _check_destination(db, path, force=force)  # that may have taken minutes
            os.replace(draft, path)
        _fsync(folder)
    except OSError as error:
        raise Unavailable(
            f"can't write {path}: {error.strerror}", f"check that the state's owner can write in {folder}"
        ) from None
    return path


def _check_destination(db: Database, path: str, *, force: bool) -> None:
    state = os.path.realpath(db.label)
    is_live = not db.shared and path in (state, *(state + suffix for suffix in _SIDE_FILES))
    if is_live or path.startswith(os.path.realpath(db.folder) + "/"):
        raise Refused(f"{path} is part of the live state", "give another path")
    if os.path.exists(path) and not os.path.isfile(path):
        raise Refused(f"{path} is not a regular file", "give the name of the file to write")
    if side := next((path + suffix for suffix in _SIDE_FILES if os.path.exists(path + suffix)), None):
        raise Refused(
            f"{path} is a database that is in use, or was not closed: {side} is there", "give another path"
        )
    if os.path.exists(path) and not force:
        raise Refused(f"{path} exists", "add `force` to replace it", code=ErrorCode.NEEDS_FORCE)


def _write(db: Database, draft: str) -> None:
    try:
        earlier = meta.RESTORATION.get(db)
        made_at = earlier.backed_up_at if earlier and earlier.is_pending else db.now()
        if db.shared:
            with open_state(draft, create=True) as target, db.reading(), target.writing():
                transfer.copy(db, target)
        else:
            os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
            transfer.copy_file(db, draft)
        transfer.mark_as_backup(draft, made_at)
    except Unavailable as error:  # SQLite doesn't say which of the two files failed
        raise Unavailable(
            f"the backup failed: {error.__cause__ or error.cause}",
            "check the free space where it goes, then run `recur doctor`",
        ) from None


def _fsync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_state(source: Database, location: str, *, force: bool = False) -> Copied:
    """`force` copies runs that are recorded as running. A file at rest, as a backup is, gets no mark."""
    if not location:
        raise Invalid("the place to copy to is empty", "give a path, or a postgresql:// URL")
    is_marked = not source.is_at_rest
    with source.reading():
        _require_idle(source, force=force)
    with ExitStack() as on_failure:
        with open_state(locate(location), create=True) as target, target.writing():
            if not transfer.is_empty(target):
                raise Refused(
                    f"{target.label} already holds a state", "give a new file, or an empty database"
                )
            if is_marked:
                _mark_as_moved(source, target.label, force=force)
                on_failure.callback(_unmark, source)
            with source.reading():
                counts = transfer.copy(source, target)
            # Only this host can see that they are dead. Elsewhere they would be taken for silent.
            runners.mark_ended(target, runners.unstopped(target))
        on_failure.pop_all()
    return Copied(target.label, counts, is_marked)


def _mark_as_moved(db: Database, to: str, *, force: bool) -> None:
    """Before the copy is made, so that no runner starts meanwhile."""
    with db.writing():
        move.require_unmoved(db)
        _require_idle(db, force=force)
        move.MARK.put(db, move.Move(to, db.now()))


def _unmark(db: Database) -> None:
    with db.writing():
        move.unmark(db)


@transaction
def undo_move(work: UnitOfWork) -> move.Move:
    """The original knows nothing of what ran in the copy, so it goes on as a restored backup does."""
    if not (undone := move.MARK.get(work.db)):
        raise wrong_state(f"{work.db.label} has no copy to go back from", "give the original as `db`")
    pending = work.restoration if work.is_backup else None
    transfer.mark_as_outdated(work.db, pending or Restoration(backed_up_at=undone.time))
    return undone


def _require_idle(db: Database, *, force: bool) -> None:
    if (restoration := meta.RESTORATION.get(db)) and restoration.through is None:
        return  # a backup's runners and runs are ended when it is first written to
    for runner in runners.unstopped(db):
        if (state := heartbeats.state_of(db, runner, db.now())) is not RunnerState.STOPPED:
            raise Refused(
                f"the runner on {runner.host}, pid {runner.pid}, is {state}",
                "stop it first"
                if state is RunnerState.UP
                else f"if it is gone: {program()} runners --release {runner.id}",
            )
    going = [attempt.run for attempt in attempts.still_open(db)] + [call.run for call in hooks.running(db)]
    if going and not force:
        raise Refused(
            f"run {min(going)} is running, and its end would not reach the copy",
            "start a runner and stop it, which waits for that; for a backup made in mid-run, add `force`",
            code=ErrorCode.NEEDS_FORCE,
        )


@transaction
def release_runner(work: UnitOfWork, id_or_host: str) -> list[int]:
    """Give up on a silent runner. Returns the runs that it held."""
    stale = heartbeats.stale_runners(work.db, work.now)
    named = [each for each in stale if id_or_host in (each.runner.id, each.runner.host)]
    if not named:
        if any(id_or_host in (runner.id, runner.host) for runner in runners.unstopped(work.db)):
            raise wrong_state(
                f"{id_or_host} is not silent", f"to stop one of its runs: {program()} cancel ID"
            )
        raise NotFound(f"no silent runner has the id or host {id_or_host!r}", "`recur runners` lists them")
    for each in named:
        heartbeats.release(work, each)
    return [attempt.run for each in named for attempt in each.attempts]


@transaction
def discard_undelivered(work: UnitOfWork) -> int:
    """For alerts to a target that is gone for good, which would otherwise be retried for ever."""
    count = alerts.delete_undelivered(work.db)
    if count:
        work.emit(
            EventKind.ALERTS_DISCARDED,
            f"{plural(count, 'alert')} discarded",
            level=Level.WARNING,
            count=count,
        )
    return count
