"""Every row of one state into another, on either store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from string import Template

from msgspec import Struct

from recur.errors import Refused
from recur.model.restoration import Restoration
from recur.model.timing import Instant
from recur.store import meta, move, schema, tokens
from recur.store.database import Database, Row, marks
from recur.store.sqlite import SQLite
from recur.structs import replace

BATCH_ROWS = 500
BATCH_BYTES = 4_000_000


class TableInfo(Struct, frozen=True):
    name: str
    types: dict[str, str]  # by column
    key: list[str]

    @property
    def has_serial_id(self) -> bool:
        return self.types.get("id") == "INTEGER"

    def of_type(self, wanted: str) -> list[str]:
        return [column for column, type_ in self.types.items() if type_ == wanted]


def table_infos() -> list[TableInfo]:
    """Read back from SQLite, so that a new column can't be left out of a copy."""
    types = "SELECT name, type FROM pragma_table_info(?)"
    key = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
    infos = []
    with closing(sqlite3.connect(":memory:")) as model:
        for name, table in schema.TABLES.items():
            model.execute(f"CREATE TABLE {name} ({Template(table.columns).substitute(SQLite.types)})")
            key_columns = [column for (column,) in model.execute(key, [name])]
            infos.append(TableInfo(name, dict(model.execute(types, [name])), key_columns))
    return infos


def is_empty(db: Database) -> bool:
    return not any(db.value(f"SELECT 1 FROM {table} LIMIT 1") for table in schema.TABLES if table != "meta")


def copy(source: Database, target: Database) -> dict[str, int]:
    """Within a snapshot of one and a transaction of the other. Returns the number of rows, by table."""
    own_id = meta.ID.get(target)
    target.execute("DELETE FROM meta")
    counts = {table.name: _copy_table(source, target, table) for table in table_infos()}
    meta.ID.put(target, own_id)  # it names the spool, which two states must not share
    move.unmark(target)
    return counts


def _copy_table(source: Database, target: Database, table: TableInfo) -> int:
    count = 0
    for rows in batches(source, table):
        try:
            target.load(table.name, list(table.types), rows)
        except target.data_errors as error:  # its message would quote the row
            raise Refused(
                f"a row of `{table.name}` does not fit {target.label}: {type(error).__name__}",
                "`recur doctor` shows what is damaged",
            ) from None
        count += len(rows)
    if table.has_serial_id and (last := source.last_id_issued(table.name)):
        target.issue_ids_after(table.name, last)
    return count


def batches(db: Database, table: TableInfo) -> Iterator[list[Row]]:
    key, columns = ", ".join(table.key), list(table.types)
    weight = " + ".join(f"COALESCE(length({column}), 0)" for column in table.of_type("BLOB"))
    after: list[object] = []
    while True:
        past = f"WHERE ({key}) > ({marks(after)})" if after else ""
        rest, size = f"FROM {table.name} {past} ORDER BY {key} LIMIT ?", BATCH_ROWS
        if weight:
            totals = accumulate(bytes_ for (bytes_,) in db.rows(f"SELECT {weight} {rest}", [*after, size]))
            size = max(sum(total <= BATCH_BYTES for total in totals), 1)
        if not (rows := db.rows(f"SELECT {', '.join(columns)} {rest}", [*after, size])):
            return
        after = [rows[-1][columns.index(column)] for column in table.key]
        yield rows


def copy_file(source: Database, path: str) -> None:
    """From SQLite, by its own means, which are far quicker. The file must be empty."""
    if sqlite3.sqlite_version_info < (3, 27):
        raise Refused(
            f"a backup needs SQLite 3.27 or later, and this Python has {sqlite3.sqlite_version}",
            "install recur with a Python that has a later one",
        )
    source.rows("VACUUM INTO ?", [path])


def mark_as_backup(path: str, made_at: Instant) -> None:
    """It also leaves WAL mode, in which a reader needs to write in the file's folder."""
    with SQLite(path) as backup:
        backup.rows("PRAGMA journal_mode = DELETE")
        mark_as_outdated(backup, Restoration(backed_up_at=made_at))


def mark_as_outdated(db: Database, restoration: Restoration) -> None:
    """For a state that goes on elsewhere. Its tokens are deleted, since any may be revoked there."""
    earlier, held = meta.RESTORATION.get(db), tokens.every(db)
    names = {token.name for token in held}
    names.update(earlier.dropped_tokens if earlier and earlier.is_pending else ())
    tokens.TABLE.delete(db, held)
    move.unmark(db)
    meta.RESTORATION.put(db, replace(restoration, dropped_tokens=tuple(sorted(names))))
