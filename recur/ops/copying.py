"""Backing a state up, and moving it to another store."""

import os
from tempfile import TemporaryDirectory

from recur.errors import Invalid, Refused, Unavailable
from recur.ops.engine import presence
from recur.store import attempts, hooks, runners, transfer
from recur.store.database import Database
from recur.store.location import is_url, locate, open_state

_SIDE_FILES = ("-wal", "-shm", "-journal")


def backup(db: Database, file: str, *, force: bool = False) -> str:
    """Write one moment of the state as a SQLite file, whole or not at all. Returns its path."""
    if is_url(file):
        raise Invalid("a backup is a file, not a URL", "to move the state there, use `recur copy-state`")
    path = os.path.realpath(locate(file or "."))
    folder = os.path.dirname(path)
    _require_room(db, path, force=force)
    try:
        with TemporaryDirectory(prefix=".recur-backup-", dir=folder) as scratch:
            draft = os.path.join(scratch, "state.db")
            _write(db, draft)
            _flush(draft)
            _require_room(db, path, force=force)  # that may have taken minutes
            os.replace(draft, path)
        _flush(folder)
    except OSError as error:
        raise Unavailable(
            f"can't write {path}: {error.strerror}", f"check that the state's owner can write in {folder}"
        ) from None
    return path


def _require_room(db: Database, path: str, *, force: bool) -> None:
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
        raise Refused(f"{path} exists", "add --force to replace it")


def _write(db: Database, draft: str) -> None:
    try:
        if db.shared:
            with open_state(draft, create=True) as target, db.reading(), target.writing():
                transfer.copy(db, target)
        else:
            os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
            transfer.copy_file(db, draft)
    except Unavailable as error:  # SQLite doesn't say which of the two files failed
        raise Unavailable(
            f"the backup failed: {error.__cause__ or error.cause}",
            "check the free space where it goes, then run `recur doctor`",
        ) from None


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_state(source: Database, location: str, *, force: bool = False) -> tuple[str, dict[str, int]]:
    """Returns the copy's label, and its rows by table. `force` copies runs that are recorded as running."""
    if not location:
        raise Invalid("the place to copy to is empty", "give a path, or a postgresql:// URL")
    with source.reading():
        _require_rest(source, force=force)
        with open_state(locate(location), create=True) as target, target.writing():
            if not transfer.is_empty(target):
                raise Refused(
                    f"{target.label} already holds a state", "give a new file, or an empty database"
                )
            counts = transfer.copy(source, target)
            # Only this host can see that they are dead. Elsewhere they would be taken for silent.
            ended = [runner._replace(stopped=runner.seen) for runner in runners.unstopped(target)]
            runners.TABLE.update(target, ended, "stopped")
            return target.label, counts


def _require_rest(db: Database, *, force: bool) -> None:
    for runner in runners.unstopped(db):
        if (standing := presence.standing(db, runner, db.now())) != "stopped":
            raise Refused(
                f"the runner on {runner.host}, pid {runner.pid}, is {standing}",
                "stop it first"
                if standing == "up"
                else f"if it is gone: recur runners --release {runner.id}",
            )
    going = [attempt.run for attempt in attempts.still_open(db)] + [call.run for call in hooks.running(db)]
    if going and not force:
        raise Refused(
            f"run {min(going)} is running, and its end would not reach the copy",
            "start a runner and stop it, which waits for that; for a backup made in mid-run, add --force",
        )
