"""Finding the state, and opening it."""

import os
import pwd

from recur.errors import Invalid, NotFound
from recur.extras import missing_extra
from recur.store import meta, schema
from recur.store.database import Clock, Database
from recur.store.sqlite import SQLite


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
    found = os.stat(location)
    if found.st_uid == 0:
        return
    try:
        owner = pwd.getpwuid(found.st_uid)
    except KeyError:
        os.setgroups([])
        os.setgid(found.st_gid)
    else:
        os.initgroups(owner.pw_name, owner.pw_gid)
        os.setgid(owner.pw_gid)
        os.environ.update(HOME=owner.pw_dir, USER=owner.pw_name, LOGNAME=owner.pw_name)
    os.setuid(found.st_uid)


def open_state(
    location: str, *, create: bool = False, clock: Clock | None = None, runner: str | None = None
) -> Database:
    """Connect, and migrate an older format. `runner` is the id of the runner that asks, if one does."""
    if is_url(location):
        try:
            from recur.store.postgres import Postgres
        except ImportError:
            raise missing_extra("postgres", "a state in PostgreSQL") from None
        db: Postgres | SQLite = Postgres(location, clock, runner)
    else:
        db = SQLite(location, clock, runner)
    if runner:
        db.patience = 2  # a runner has jobs to look after, and tries again by itself
    try:
        if create:
            db.create()
        found = 0 if not db.shared and _is_absent(location) else schema.format_of(db)
        if not found and not create:
            raise NotFound(
                f"there is no state at {db.label}",
                "`recur sync` creates it; if it is elsewhere, give --db or set RECUR_DB",
            )
        if found < len(schema.MIGRATIONS):
            schema.migrate(db)
        if db.shared:
            home = os.environ.get("RECUR_SPOOL") or state_home()
            db.folder = os.path.join(os.path.abspath(home), f"{meta.get(db, 'id')}.spool")
    except BaseException:
        db.close()
        raise
    return db


def _is_absent(path: str) -> bool:
    """A state that we may not look at is not absent."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False
