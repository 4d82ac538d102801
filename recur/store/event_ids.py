"""Which events exist, without reading them."""

from collections.abc import Iterable

from recur.store.database import Database


def newest(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM events") or 0)


def after(db: Database, event_id: int) -> set[int]:
    return {found for (found,) in db.rows("SELECT id FROM events WHERE id > ?", [event_id])}


def among(db: Database, ids: Iterable[int]) -> set[int]:
    return {found for (found,) in db.among("SELECT id FROM events WHERE id IN (…)", ids)}
