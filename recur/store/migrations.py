"""Telling a state's format, and bringing an older one up to date.

A new table, column or stored key needs a new format. Otherwise an older runner on another host would
meet data that it can't read.
"""

import os
from collections.abc import Callable, Sequence

from recur.errors import ErrorCode, NewerFormat, Refused, Unreadable
from recur.store import meta, schema
from recur.store.database import Database

Migration = Callable[[Database], None]


def _to_format_2(db: Database) -> None:
    from recur.store import format_2  # it runs once in a state's life

    format_2.migrate(db)


MIGRATIONS: Sequence[Migration] = (_to_format_2,)
"""Entry N takes a state from format N + 1 to the next. What a released entry does never changes."""

FORMAT = len(MIGRATIONS) + 1


def format_of(db: Database) -> int:
    """0 for an empty database. Refuses another program's."""
    tables = db.tables()
    if not tables:
        return 0
    try:
        stored = meta.FORMAT.get(db) if {"meta", "schedules"} <= tables else 0
    except Unreadable:
        stored = 0
    if stored < 1:
        raise Refused(
            f"{db.label} is a database, but not a recur state",
            "give `db` another path",
            code=ErrorCode.NOT_A_STATE,
        )
    return stored


def require_known(db: Database, stored: int, known: int = FORMAT) -> None:
    if stored > known:
        raise NewerFormat(
            f"the state at {db.label} has format {stored}, and this recur knows only up to {known}"
        )


def migrate(db: Database, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Create the tables of an empty state, or upgrade an older one. It is all one transaction."""
    newest = len(migrations) + 1
    with db.migrating():
        stored = format_of(db)  # under the lock, since another process may have got here first
        require_known(db, stored, newest)
        if not stored:
            schema.create(db)
            meta.ID.put(db, os.urandom(8).hex())
        if not meta.JITTER_SEED.get(db):
            meta.JITTER_SEED.put(db, os.urandom(8).hex())
        for migration in migrations[(stored or FORMAT) - 1 :]:
            migration(db)
        meta.FORMAT.put(db, newest)
