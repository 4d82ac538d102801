"""Where the state and its file are, and whether this process may use the state."""

import os

from recur.errors import Invalid, Refused, Unavailable
from recur.store import meta, migrations
from recur.store.database import Database
from recur.store.location import become_owner, is_url, locate, require_own_wal

__all__ = ["is_connected", "is_url", "last_synced", "locate", "locate_as_owner", "require_usable"]


def locate_as_owner() -> str:
    """For a command: the state's URL or absolute path. Root becomes its owner, before anything is opened."""
    location = os.environ["RECUR_DB"] = locate()  # for child processes; and the default differs by user
    _require_no_folder(location)
    become_owner(location)
    require_own_wal(location)
    return location


def require_usable(location: str) -> None:
    """For the API, which can't change its application's user as a command does."""
    _require_no_folder(location)
    if os.geteuid() == 0 and not is_url(location) and os.path.exists(location) and os.stat(location).st_uid:
        raise Refused(
            f"the state at {location} belongs to another user, whose providers would run as root",
            "run this program as that user",
        )


def _require_no_folder(location: str) -> None:
    if os.path.isdir(location):
        raise Invalid(f"{location} is a folder, not a state", "give the path of the state's file")


def last_synced(db: Database) -> str | None:
    """The path of the file."""
    return synced.path if (synced := meta.SYNCED_FILE.get(db)) else None


def is_connected(db: Database) -> bool:
    """Raises Refused if a newer version has upgraded the state since it was opened."""
    try:
        migrations.require_known(db, meta.FORMAT.get(db))
    except Unavailable:
        return False
    return True
