"""Finding the state, and opening it."""

import os
import pwd
from contextlib import suppress

from recur.errors import ErrorCode, Invalid, NotFound, Refused, missing_extra
from recur.store import meta, migrations
from recur.store.database import FROZEN_AFTER_SECONDS, Clock, Database
from recur.store.sqlite import SQLite

_RUNNER_LOCK_TIMEOUT_SECONDS = 2  # a runner has jobs to look after, and tries again by itself
_JOURNAL_BYTES, _NOT_WAL = slice(18, 20), b"\1\1"  # in the header of a SQLite file


def is_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def state_home() -> str:
    if os.geteuid() == 0:
        return "/var/lib/recur"
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "recur")


def locate(given: str | None = None) -> str:
    """The URL or absolute path of the state."""
    location = given or os.environ.get("RECUR_DB") or os.path.join(state_home(), "state.db")
    if is_url(location):
        return location
    if "://" in location:
        scheme = location.partition("://")[0]
        raise Invalid(
            f"recur can't keep its state at a {scheme}:// URL", "give a path, or a postgresql:// URL"
        )
    return os.path.abspath(os.path.expanduser(location))


def become_owner(location: str) -> None:
    """Root takes on the owner of another user's state, or that user could run commands as root."""
    if os.geteuid() != 0 or is_url(location) or not os.path.exists(location):
        return
    status = os.stat(location)
    if status.st_uid == 0:
        return
    try:
        owner = pwd.getpwuid(status.st_uid)
    except KeyError:
        os.setgroups([])
        os.setgid(status.st_gid)
    else:
        os.initgroups(owner.pw_name, owner.pw_gid)
        os.setgid(owner.pw_gid)
        os.environ.update(HOME=owner.pw_dir, USER=owner.pw_name, LOGNAME=owner.pw_name)
    os.setuid(status.st_uid)


def require_own_wal(location: str) -> None:
    """SQLite would apply the WAL of a replaced state to the backup that took its place, and corrupt it.

    It looks only until this process opens a state, since closing the file would drop the process's locks.
    """
    wal = os.path.realpath(location) + "-wal"
    with suppress(OSError):
        if is_url(location) or SQLite.has_connected or not os.path.getsize(wal):
            return
        with open(location, "rb") as file:
            if file.read(_JOURNAL_BYTES.stop)[_JOURNAL_BYTES] == _NOT_WAL:
                raise Refused(
                    f"{wal} belongs to the database that {location} has replaced",
                    "stop whatever still uses that one, and move its -wal and -shm files aside",
                )


def open_state(
    location: str,
    *,
    create: bool = False,
    preview: bool = False,
    clock: Clock | None = None,
    runner: str | None = None,
    frozen_after: float = FROZEN_AFTER_SECONDS,
) -> Database:
    """Connect, and migrate an older format. `runner` is the id of the runner that asks, if one does.

    With `preview`, a file that is at rest is migrated only once something is written to it.
    """
    if preview and not create and (older := _preview_if_older(location, clock)):
        return older
    db = connect(location, clock=clock, runner=runner)
    db.frozen_after = frozen_after
    try:
        if create:
            db.create()
        stored = 0 if not db.shared and _is_absent(location) else migrations.format_of(db)
        if not stored and not create:
            raise NotFound(
                f"there is no state at {db.label}",
                "`recur sync` creates it; if it is elsewhere, give `db` or set RECUR_DB",
                code=ErrorCode.NO_STATE,
            )
        migrations.require_known(db, stored)
        if stored < migrations.FORMAT:
            # A runner's own connection gives up on any statement that takes more than a few seconds.
            with connect(location) as migrating:
                migrations.migrate(migrating)
        if db.shared:
            home = os.environ.get("RECUR_SPOOL") or state_home()
            db.folder = os.path.join(os.path.abspath(home), f"{meta.ID.get(db)}.spool")
    except BaseException:
        db.close()
        raise
    return db


def connect(location: str, *, clock: Clock | None = None, runner: str | None = None) -> Database:
    """With no check of what is there."""
    db: Database
    if is_url(location):
        try:
            from recur.store.postgres import Postgres
        except ImportError:
            raise missing_extra("postgres", "a state in PostgreSQL") from None
        db = Postgres(location, clock, runner)
    else:
        db = SQLite(location, clock, runner)
    if runner:
        db.lock_timeout = _RUNNER_LOCK_TIMEOUT_SECONDS
    return db


def _preview_if_older(location: str, clock: Clock | None) -> Database | None:
    if is_url(location) or not SQLite(location).is_at_rest or _is_absent(location):
        return None
    from recur.store.preview import Immutable, OlderFile  # slow to import, and seldom needed

    with Immutable(location) as file:
        return OlderFile(location, clock) if 0 < migrations.format_of(file) < migrations.FORMAT else None


def _is_absent(path: str) -> bool:
    """A state that we may not look at is not absent."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
