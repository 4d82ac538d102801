"""Records to rows, and back. This is the one place where stored values are decoded and checked."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from operator import attrgetter
from types import MappingProxyType
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from recur.errors import NewerFormat, Unreadable
from recur.model.codec import to_json, unknown_key_in
from recur.store.database import Database, Row, marks
from recur.structs import defaults_of

Record = TypeVar("Record", bound=Struct)
Value = TypeVar("Value")

_CACHED_VALUES = 256  # many rows hold the same JSON, and decoded values are frozen
_ENCODER = msgspec.json.Encoder(enc_hook=to_json)


class Codec(Struct, Generic[Value], frozen=True):
    """For a value that is stored as text. `decode` raises ValueError if the text is damaged."""

    encode: Callable[[Value], str]
    decode: Callable[[str], Value]


def json_codec(value_type: type[Value], read: Callable[[object], Value] | None = None) -> Codec[Value]:
    """`read` is for the types that msgspec can't tell from their data alone. `to_json` writes those."""
    decoder = cache(partial(msgspec.json.Decoder, value_type))  # made when first needed

    @lru_cache(_CACHED_VALUES)
    def decode(text: str) -> Value:
        try:
            return read(msgspec.json.decode(text)) if read else decoder().decode(text)
        except ValueError as error:
            if key := unknown_key_in(error):
                raise NewerFormat(f"the state has a newer format: this recur lacks the key {key}") from None
            raise

    def encode(value: Value) -> str:
        return _ENCODER.encode(to_json(value) if read else value).decode()

    return Codec(encode, decode)


class Columns(Generic[Record]):
    """A column for each field of a record. `codecs` has those that are stored as text."""

    def __init__(
        self,
        record_type: type[Record],
        codecs: Mapping[str, Codec[Any]] = MappingProxyType({}),
        *,
        omit: Collection[str] = (),
    ) -> None:
        self.record_type = record_type
        self._types = {
            field.name: field.type for field in msgspec.structs.fields(record_type) if field.name not in omit
        }
        self._codecs = codecs
        self.names = list(self._types)
        self.encode = self.encoder(*self.names)

    def decode(self, row: Row) -> dict[str, Any]:
        """The fields' values. Raises ValueError if any is damaged: SQLite lets a column hold anything."""
        values = msgspec.structs.asdict(msgspec.convert(row, self._row_type, strict=False))
        for name, codec in self._codecs.items():
            if values[name] is not None:
                values[name] = codec.decode(values[name])
        return values

    def salvage(self, row: Row, blanks: Mapping[str, object]) -> dict[str, Any]:
        """With each damaged value replaced by its field's default, or else by its entry in `blanks`."""
        defaults, values = defaults_of(self.record_type), {}
        for name, stored in zip(self.names, row, strict=True):
            try:
                value = msgspec.convert(stored, self._stored_type(name), strict=False)
                values[name] = (
                    self._codecs[name].decode(value) if name in self._codecs and stored is not None else value
                )
            except ValueError:
                values[name] = blanks[name] if defaults[name] is msgspec.NODEFAULT else defaults[name]
        return values

    def encoder(self, *names: str) -> Callable[[Record], list[object]]:
        """A function that gives a record's values for those columns."""
        get = attrgetter(*names)
        coded = [(names.index(name), codec.encode) for name, codec in self._codecs.items() if name in names]

        def encode(record: Record) -> list[object]:
            values = list(get(record)) if len(names) > 1 else [get(record)]
            for index, encode_value in coded:
                if values[index] is not None:
                    values[index] = encode_value(values[index])
            return values

        return encode

    @cached_property
    def _row_type(self) -> type[msgspec.Struct]:
        columns = [(name, self._stored_type(name)) for name in self.names]
        return msgspec.defstruct("Row", columns, array_like=True)

    def _stored_type(self, name: str) -> Any:
        if name not in self._codecs:
            return self._types[name]
        return str | None if type(None) in getattr(self._types[name], "__args__", ()) else str


class Table(Generic[Record]):
    """The first `key_width` fields identify a record. `derived` names properties stored for searches."""

    def __init__(
        self,
        name: str,
        record_type: type[Record],
        codecs: Mapping[str, Codec[Any]] = MappingProxyType({}),
        *,
        key_width: int = 1,
        derived: Sequence[str] = (),
    ) -> None:
        self.name = name
        self._columns = Columns(record_type, codecs)
        self._encoder = cache(self._columns.encoder)
        self._key = self._columns.names[:key_width]
        self._written = [*self._columns.names, *derived]
        self.new_columns = self._written[1:]  # all but the id
        self._select = f"SELECT {', '.join(self._columns.names)} FROM {name}"
        self._has_key = " AND ".join(f"{column} = ?" for column in self._key)

    def select(self, db: Database, clauses: str, values: Sequence[object] = ()) -> list[Record]:
        return self._records(db, db.rows(f"{self._select} {clauses}", values))

    def first(self, db: Database, clauses: str, values: Sequence[object] = ()) -> Record | None:
        return next(iter(self.select(db, f"{clauses} LIMIT 1", values)), None)

    def among(self, db: Database, clauses: str, values: Iterable[int] | Iterable[str]) -> list[Record]:
        return self._records(db, db.among(f"{self._select} {clauses}", values))

    def insert(self, db: Database, records: Iterable[Record]) -> None:
        if rows := self._rows(records, *self._written):
            db.execute_many(insert_sql(self.name, self._written), rows)

    def put(self, db: Database, records: Iterable[Record]) -> None:
        """Insert each record, or write it over the one with its key."""
        if rows := self._rows(records, *self._written):
            db.execute_many(upsert_sql(self.name, self._written, self._key), rows)

    def add(self, db: Database, records: Sequence[Record]) -> list[Record]:
        """Insert records whose `id` is for the database to choose. Returns them with it."""
        if not records:
            return []
        ids = db.insert_many(self.name, *_without_null_columns(self.new_columns, self.new_rows(records)))
        return [
            msgspec.structs.replace(record, id=new_id) for record, new_id in zip(records, ids, strict=True)
        ]

    def new_rows(self, records: Iterable[Record]) -> list[list[object]]:
        """Their values for `new_columns`."""
        return self._rows(records, *self.new_columns)

    def update(self, db: Database, records: Iterable[Record], *columns: str) -> None:
        """Write the named fields only, which spares the indexes on the others."""
        if rows := self._rows(records, *columns, *self._key):
            db.execute_many(
                f"UPDATE {self.name} SET {' = ?, '.join(columns)} = ? WHERE {self._has_key}", rows
            )

    def delete(self, db: Database, records: Iterable[Record]) -> None:
        if keys := self._rows(records, *self._key):
            db.execute_many(f"DELETE FROM {self.name} WHERE {self._has_key}", keys)

    def decode(self, db: Database, rows: list[Row]) -> list[Record]:
        """Raises ValueError if any is damaged."""
        record_type, decode = self._columns.record_type, self._columns.decode
        return [record_type(**decode(row)) for row in rows]

    def _rows(self, records: Iterable[Record], *columns: str) -> list[list[object]]:
        return list(map(self._encoder(*columns), records))

    def _records(self, db: Database, rows: list[Row]) -> list[Record]:
        try:
            return self.decode(db, rows) if rows else []
        except ValueError:
            raise Unreadable(f"a row of `{self.name}` can't be read", "restore a backup") from None


def _without_null_columns(
    columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> tuple[list[str], list[Row]]:
    """A null costs more to send than a value, and half of a new run's columns are null."""
    by_column = zip(columns, zip(*rows, strict=True), strict=True)
    filled = {name: values for name, values in by_column if values.count(None) < len(values)}
    return list(filled), list(zip(*filled.values(), strict=True))


def insert_sql(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"


def upsert_sql(table: str, columns: Sequence[str], key: Sequence[str]) -> str:
    return f"{insert_sql(table, columns)} {on_conflict(columns, key)}"


def on_conflict(columns: Sequence[str], key: Sequence[str]) -> str:
    assignments = ", ".join(f"{column} = excluded.{column}" for column in columns if column not in key)
    return f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {assignments}"
