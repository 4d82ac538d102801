"""Every row of one state into another, on either store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

from recur.errors import RecurError, Refused
from recur.store import meta, schema
from recur.store.database import Database, Row, marks
from recur.store.sqlite import SQLite

_MOST_ROWS = 500
_MOST_BYTES = 4_000_000


class Layout(NamedTuple):
    """A table, as the migrations leave it."""

    name: str
    types: dict[str, str]  # by column
    key: list[str]

    @property
    def has_serial_id(self) -> bool:
        return self.types.get("id") == "INTEGER"

    def of_type(self, wanted: str) -> list[str]:
        return [column for column, type_ in self.types.items() if type_ == wanted]


def layouts() -> list[Layout]:
    """Read back from SQLite, so that a column added by a migration can't be left out of a copy."""
    with closing(sqlite3.connect(":memory:")) as model:
        for migration in schema.MIGRATIONS:
            model.executescript(migration.format(TIME="REAL", **SQLite.types))
        types = "SELECT name, type FROM pragma_table_info(?)"
        key = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return [
            Layout(
                table, dict(model.execute(types, [table])), [name for (name,) in model.execute(key, [table])]
            )
            for table in schema.TABLES
        ]


def is_empty(db: Database) -> bool:
    return not any(db.value(f"SELECT 1 FROM {table} LIMIT 1") for table in schema.TABLES if table != "meta")


def copy(source: Database, target: Database) -> dict[str, int]:
    """Within a snapshot of one and a transaction of the other. Returns the number of rows, by table."""
    own_id = meta.get(target, "id")
    target.execute("DELETE FROM meta")
    counts = {layout.name: _copy_table(source, target, layout) for layout in layouts()}
    meta.put(target, "id", own_id)  # it names the spool, which two states must not share
    return counts


def _copy_table(source: Database, target: Database, layout: Layout) -> int:
    insert = f"INSERT INTO {layout.name} ({', '.join(layout.types)}) VALUES ({marks(layout.types)})"
    is_flag = [type_ == "BOOLEAN" for type_ in layout.types.values()]
    count = 0
    for rows in _batches(source, layout):
        if any(is_flag):  # SQLite has only 0 and 1, which PostgreSQL won't take for booleans
            rows = [
                tuple(bool(v) if flag else v for v, flag in zip(row, is_flag, strict=True)) for row in rows
            ]
        try:
            target.execute_many(insert, rows)
        except RecurError:
            raise
        except Exception as error:  # each driver has its own, and they quote the row
            raise Refused(
                f"a row of `{layout.name}` does not fit {target.label}: {type(error).__name__}",
                "`recur doctor` shows what is damaged",
            ) from None
        count += len(rows)
    if layout.has_serial_id and (last := _last_id_issued(source, layout.name)):
        _continue_after(target, layout.name, last)
    return count


def _batches(db: Database, layout: Layout) -> Iterator[list[Row]]:
    key, columns = ", ".join(layout.key), list(layout.types)
    weight = " + ".join(f"COALESCE(length({column}), 0)" for column in layout.of_type("BLOB"))
    after: list[object] = []
    while True:
        past = f"WHERE ({key}) > ({marks(after)})" if after else ""
        rest, size = f"FROM {layout.name} {past} ORDER BY {key} LIMIT ?", _MOST_ROWS
        if weight:
            totals = accumulate(bytes_ for (bytes_,) in db.rows(f"SELECT {weight} {rest}", [*after, size]))
            size = max(sum(total <= _MOST_BYTES for total in totals), 1)
        if not (rows := db.rows(f"SELECT {', '.join(columns)} {rest}", [*after, size])):
            return
        after = [rows[-1][columns.index(column)] for column in layout.key]
        yield rows


def _last_id_issued(db: Database, table: str) -> int | None:
    """Its row may be long gone."""
    last: int | None = db.value(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence(?, 'id')::regclass)"
        if db.shared
        else "SELECT seq FROM sqlite_sequence WHERE name = ?",
        [table],
    )
    return last


def _continue_after(db: Database, table: str, last: int) -> None:
    if db.shared:
        db.rows("SELECT setval(pg_get_serial_sequence(?, 'id'), ?)", [table, last])
    else:
        db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
        db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last])


def copy_file(source: Database, path: str) -> None:
    """From SQLite, by its own means, which are far quicker. The file must be empty."""
    source.execute("VACUUM INTO ?", [path])
    with SQLite(path) as made:
        made.rows("PRAGMA journal_mode = WAL")
