"""Jobs, by name."""

from collections.abc import Iterable, Mapping

from recur.model.declared import Keys
from recur.store.database import Database
from recur.store.table import dump, load


def named(db: Database, names: Iterable[str]) -> dict[str, Keys]:
    return {
        name: load(keys) for name, keys in db.among("SELECT name, keys FROM jobs WHERE name IN (…)", names)
    }


def every(db: Database) -> dict[str, Keys]:
    return {name: load(keys) for name, keys in db.rows("SELECT name, keys FROM jobs")}


def names(db: Database) -> list[str]:
    return [name for (name,) in db.rows("SELECT name FROM jobs ORDER BY name")]


def put(db: Database, jobs: Mapping[str, Keys]) -> None:
    db.execute_many(
        "INSERT INTO jobs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET keys = excluded.keys",
        [(name, dump(keys)) for name, keys in jobs.items()],
    )


def delete(db: Database, gone: Iterable[str]) -> None:
    db.execute_many("DELETE FROM jobs WHERE name = ?", [(name,) for name in gone])
