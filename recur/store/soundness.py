"""What a database can say of its own condition."""

from recur.store.database import Database

_MOST_REPORTED = 10


def corruption(db: Database) -> list[str]:
    """SQLite's findings. A PostgreSQL server has its own tools for this, and its own administrator."""
    if db.shared:
        return []
    found = [text for (text,) in db.rows(f"PRAGMA integrity_check({_MOST_REPORTED})") if text != "ok"]
    orphans = db.rows('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check')
    return found + [f"rows of `{table}` refer to {parent} that are gone" for table, parent in orphans]


def unsafe_settings(db: Database) -> list[str]:
    """The server's settings under which a crash can undo a commit."""
    if not db.shared:
        return []
    return [name for name in ("fsync", "synchronous_commit") if db.value(f"SHOW {name}") == "off"]
