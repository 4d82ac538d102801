"""What the queries need of a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar, Self

from msgspec import Struct

from recur.model.timing import Instant

Row = tuple[Any, ...]
Query = tuple[str, Row]
Clock = Callable[[], Instant]

NO_LIMIT = 2**62
"""More than any count, id or instant that is stored."""

FROZEN_AFTER_SECONDS = 10
"""After this long a silence in the middle of a transaction, a runner and a server give up on each other."""

_MOST_VALUES = 500


class WriteAttempted(Exception):
    """In a rehearsal."""


class QueryLog:
    """The queries that were made on a snapshot, their rows, and who relies on them. Each is sent once."""

    def __init__(self) -> None:
        self.recent: list[Query] = []
        self._rows: dict[Query, list[Row]] = {}
        self._readers: dict[Query, set[str]] = {}

    def rows(self, db: "Database", sql: str, values: Sequence[Any]) -> list[Row]:
        query = sql, tuple(values)
        if query not in self._rows:
            self._rows[query] = db.fetch(sql, values)
        self.recent.append(query)
        return list(self._rows[query])

    def watch_recent(self, reader: str) -> None:
        for query in self.recent:
            self._readers.setdefault(query, set()).add(reader)

    def recheck(self, db: "Database") -> set[str]:
        """Make each watched query again. Returns the readers of those that now give other rows."""
        self._rows = {
            query: rows for query in self._readers if (rows := db.fetch(*query)) == self._rows[query]
        }
        changed = self._readers.keys() - self._rows.keys()
        return {reader for query in changed for reader in self._readers.pop(query)}


class Database(ABC):
    """One connection, for one thread at a time. Faults of the database are raised as `Unavailable`.

    A command's transaction has the state to itself. Runners' transactions may run side by side, and
    then keep apart by row locks and advisory locks. On SQLite, with one writer at a time, those do nothing.
    """

    shared: ClassVar[bool]  # between hosts
    types: ClassVar[dict[str, str]]  # the column types whose names differ
    data_errors: ClassVar[type[Exception]]  # what the driver raises for a value that does not fit
    for_update: ClassVar[str] = ""
    skip_locked: ClassVar[str] = ""

    label: str  # where it is, with no password
    folder: str  # holds this host's spool, and its runners' wake-up pipes
    lock_timeout: float = 30  # seconds to wait for another writer
    frozen_after: float = FROZEN_AFTER_SECONDS
    _is_rehearsing = False
    _query_log: QueryLog | None = None

    @property
    def spool(self) -> str:
        return f"{self.folder}/jobs"

    @property
    def is_at_rest(self) -> bool:
        """It is a file that nothing has written to where it lies, as a backup is."""
        return False

    @abstractmethod
    def create(self) -> None:
        """Make the place for the tables, if it is not there."""

    @abstractmethod
    def now(self) -> Instant: ...

    @abstractmethod
    def fetch(self, sql: str, values: Sequence[Any]) -> list[Row]: ...

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self._query_log.rows(self, sql, values) if self._query_log else self.fetch(sql, values)

    @contextmanager
    def logging_queries(self, log: QueryLog) -> Iterator[None]:
        self._query_log = log
        try:
            yield
        finally:
            self._query_log = None

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[int]:
        """Returns the new rows' ids, in order. No value may be bytes."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Queries inside see one moment of the state."""

    @abstractmethod
    def writing(self, *, exclusive: bool = True) -> AbstractContextManager[None]:
        """A transaction. Runners pass `exclusive=False`."""

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """As `reading`, for code that may try to write. That raises WriteAttempted."""
        with self.reading():
            self._is_rehearsing = True
            try:
                yield
            finally:
                self._is_rehearsing = False

    def _require_writable(self) -> None:
        if self._is_rehearsing:
            raise WriteAttempted

    def give_way(self) -> None:  # noqa: B027
        """Between two transactions, let those who wait for the write lock go first."""

    def can_stage(self) -> bool:
        """Whether it may make temporary tables."""
        return True

    @abstractmethod
    def staging(self) -> AbstractContextManager[None]:
        """Outside any transaction. Temporary tables that are made inside are dropped at the end."""

    @abstractmethod
    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Add rows in bulk. For a temporary table, it takes no lock on the state."""

    @abstractmethod
    def merge(self, table: str, source: str, columns: Sequence[str], key: str, also: Sequence[str]) -> None:
        """Write each row of a temporary table over the one with its key, also assigning `also`; or add it."""

    def filling(self, table: str) -> AbstractContextManager[None]:
        """In a migration, for a table that it has made. The foreign keys may be checked only at the end."""
        return nullcontext()

    def migrating(self) -> AbstractContextManager[None]:
        """An exclusive transaction in which tables may be rebuilt."""
        return self.writing()

    @abstractmethod
    def announce(self) -> None:
        """Wake the other runners once this transaction commits."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def columns(self, table: str) -> list[str]: ...

    @abstractmethod
    def last_id_issued(self, table: str) -> int | None:
        """Its row may be long gone."""

    @abstractmethod
    def issue_ids_after(self, table: str, last_id: int) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Drop the connection. The next query opens another."""

    def advisory_lock(self, names: Collection[str]) -> None:  # noqa: B027
        """Lock these names, waiting if need be, until the transaction ends."""

    def try_advisory_lock(self, names: Collection[str]) -> set[str]:
        """Lock those of the names that are free, and return them."""
        return set(names)

    def require_any_text(self) -> None:  # noqa: B027
        """Raises Refused if its encoding can't hold all text."""

    def is_short_of_space(self) -> bool:
        return False

    def reclaim_space(self) -> None:  # noqa: B027
        """Give the disk back what deleted rows took, as far as that is possible."""

    def keep_reserve(self) -> None:  # noqa: B027
        """Set space aside for pruning on a full disk."""

    def listen(self) -> int | None:
        """A descriptor that other hosts' announcements make readable."""
        return None

    def has_announcement(self) -> bool:
        """Whether another host has announced a change since this was last asked."""
        return False

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def among(self, sql: str, values: Iterable[Any]) -> list[Row]:
        """The rows of a query whose `(…)` stands for a list of any length."""
        rows: list[Row] = []
        for chunk in _chunks(sorted(set(values))):
            rows += self.rows(sql.replace("…", marks(chunk)), chunk)
        return rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def marks(values: Collection[Any]) -> str:
    return ",".join("?" * len(values))


class SqlCondition(Struct, frozen=True):
    sql: str
    values: Sequence[Any] = ()


def one_of(column: str, values: Sequence[Any]) -> list[SqlCondition]:
    """A long list takes several conditions, each for a query of its own."""
    return [SqlCondition(f"{column} IN ({marks(chunk)})", chunk) for chunk in _chunks(values)]


def _chunks(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    for start in range(0, len(values), _MOST_VALUES):
        yield values[start : start + _MOST_VALUES]


def where(*conditions: tuple[str, Any], also: SqlCondition | None = None) -> tuple[str, list[Any]]:
    """A WHERE clause, and its values, of the conditions whose value is not None."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    values = [value for sql, value in given for _ in range(sql.count("?"))]
    clause = "WHERE " + (" AND ".join(sql for sql, _ in given) or "TRUE")
    return (f"{clause} AND {also.sql}", [*values, *also.values]) if also else (clause, values)
