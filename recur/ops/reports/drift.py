"""Whether the file has changed since it was last synced."""

import os

from recur.errors import Invalid
from recur.store import meta
from recur.store.database import Database


def notice(db: Database) -> str | None:
    """Silent if the file can't be read from here, or if a refused sync already tells of it."""
    last = meta.get(db, "file") or {}
    if "fingerprint" not in last or meta.get(db, "refusal"):
        return None
    path, includes = last["path"], last["includes"]
    try:
        found = os.stat(path)
        if not includes and found.st_mtime == last["modified"] and found.st_ctime < last["time"]:
            return None
        from recur.config import sources

        names = [path, *(name for pattern in includes for name in sources.matching(pattern))]
        # On a host that missed a deploy, a sync would undo it.
        is_behind = db.shared and max(map(os.path.getmtime, names)) < last["modified"]
    except (OSError, Invalid):
        return None
    if is_behind or not all(os.access(name, os.R_OK) for name in names):
        return None
    if sources.fingerprint(path, includes) == last["fingerprint"]:
        return None
    return f"{path}{', or a file that it includes,' if includes else ''} has changed since the last sync"
