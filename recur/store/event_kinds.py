"""The kinds of event that are on record."""

from recur.store.database import Database


def recorded(db: Database) -> list[str]:
    return [kind for (kind,) in db.rows("SELECT DISTINCT kind FROM events")]
