"""Facts about the state as a whole, each a JSON value."""

import json
from typing import Any, Literal

from recur.model.declared import Settings
from recur.store.database import Database

Key = Literal[
    "format",
    "id",
    "settings",
    "calendars",
    "file",  # path, includes, fingerprint and time of the last sync
    "refusal",  # why a runner's sync was refused, until a sync succeeds
    "zone_data",
    "pruning",
]


def get(db: Database, key: Key) -> Any:
    text = db.value("SELECT value FROM meta WHERE key = ?", [key])
    return None if text is None else json.loads(text)


def put(db: Database, key: Key, value: Any) -> None:
    db.execute(
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        [key, json.dumps(value)],
    )


def settings(db: Database) -> Settings:
    return Settings(**(get(db, "settings") or {}))
