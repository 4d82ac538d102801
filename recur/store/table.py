"""Records to rows, and back."""

import json
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter, is_not
from typing import Any, Generic, NamedTuple, TypeVar

from recur.model.declared import Keys
from recur.model.recorded import UNREADABLE
from recur.store.database import Database, Row, marks

Record = TypeVar("Record", bound=NamedTuple)

_encode = json.JSONEncoder(separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


def dump(keys: Keys) -> str:
    return _encode(keys) if keys else "{}"


def load(text: Any) -> Keys:
    """A damaged value becomes keys that nothing accepts, so it breaks its own record and no other."""
    if text == "{}":
        return {}
    try:
        keys = _decode(text)[0]
    except (ValueError, TypeError):
        keys = None
    return keys if isinstance(keys, dict) else {UNREADABLE: repr(text)}


class Table(Generic[Record]):
    """The first `key_width` fields identify a record. `derived` names properties stored for an index."""

    def __init__(
        self, name: str, kind: type[Record], *, key_width: int = 1, derived: Sequence[str] = ()
    ) -> None:
        self.name = name
        self._kind = kind
        self._key_width = key_width
        self._derived = derived
        types = list(kind.__annotations__.values())
        self._json = [index for index, type_ in enumerate(types) if type_ in (Keys, Keys | None)]
        self._json_columns = {kind._fields[index] for index in self._json}
        self._flags = [index for index, type_ in enumerate(types) if type_ is bool]
        self._columns = [*kind._fields, *derived]
        self.columns = ", ".join(f"{name}.{column}" for column in kind._fields)
        self._is_it = " AND ".join(f"{column} = ?" for column in kind._fields[:key_width])

    def record(self, row: Row) -> Record:
        values = list(row)
        for index in self._json:
            if values[index] is not None:
                values[index] = load(values[index])
        for index in self._flags:
            values[index] = bool(values[index])
        return self._kind._make(values)

    def _row(self, record: Record) -> list[Any]:
        values = list(record)
        for index in self._json:
            if values[index] is not None:
                values[index] = dump(values[index])
        for name in self._derived:
            values.append(getattr(record, name))
        return values

    def select(self, db: Database, clauses: str, values: Sequence[Any] = ()) -> list[Record]:
        return list(map(self.record, db.rows(f"SELECT {self.columns} FROM {self.name} {clauses}", values)))

    def first(self, db: Database, clauses: str, values: Sequence[Any] = ()) -> Record | None:
        return next(iter(self.select(db, f"{clauses} LIMIT 1", values)), None)

    def among(self, db: Database, clauses: str, values: Iterable[Any]) -> list[Record]:
        return list(map(self.record, db.among(f"SELECT {self.columns} FROM {self.name} {clauses}", values)))

    def insert(self, db: Database, records: Iterable[Record]) -> None:
        if rows := list(map(self._row, records)):
            db.execute_many(self._insert(self._columns), rows)

    def put(self, db: Database, records: Iterable[Record]) -> None:
        """Insert each record, or write it over the one with its key."""
        if rows := list(map(self._row, records)):
            key, others = self._columns[: self._key_width], self._columns[self._key_width :]
            assignments = ", ".join(f"{column} = excluded.{column}" for column in others)
            conflict = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {assignments}"
            db.execute_many(f"{self._insert(self._columns)} {conflict}", rows)

    def add(self, db: Database, records: Sequence[Record]) -> list[Record]:
        """Insert records whose first field is an id for the database to choose. Returns them with it."""
        if not records:
            return []
        ids = db.insert_many(self._insert(self._columns[1:]), [self._row(record)[1:] for record in records])
        return [self._kind._make((id_, *record[1:])) for id_, record in zip(ids, records, strict=True)]

    def update(self, db: Database, records: Iterable[Record], *columns: str) -> None:
        """Write the named fields. The indexes on the others are spared."""
        values_of = attrgetter(*columns, *self._columns[: self._key_width])
        if rows := [list(values_of(record)) for record in records]:
            for position, column in enumerate(columns):
                if column in self._json_columns:
                    for row in rows:
                        row[position] = None if row[position] is None else dump(row[position])
            assignments = ", ".join(f"{column} = ?" for column in columns)
            db.execute_many(f"UPDATE {self.name} SET {assignments} WHERE {self._is_it}", rows)

    def amend(self, db: Database, versions: Iterable[tuple[Record, Record]]) -> None:
        """Write the fields in which each new record differs from the stored one that it was made from."""
        alike: dict[tuple[str, ...], list[Record]] = {}
        for stored, new in versions:
            alike.setdefault(tuple(compress(self._columns, map(is_not, stored, new))), []).append(new)
        for changed, records in alike.items():
            if changed:
                self.update(db, records, *changed, *self._derived)

    def delete(self, db: Database, records: Iterable[Record]) -> None:
        if keys := [record[: self._key_width] for record in records]:
            db.execute_many(f"DELETE FROM {self.name} WHERE {self._is_it}", keys)

    def _insert(self, columns: Sequence[str]) -> str:
        return f"INSERT INTO {self.name} ({', '.join(columns)}) VALUES ({marks(columns)})"
