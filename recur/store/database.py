"""What the queries need of a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

from recur.model.declared import Instant

Row = tuple[Any, ...]
Clock = Callable[[], Instant]

_MOST_VALUES = 500


class Database(ABC):
    """One connection, for one thread at a time. Faults of the database are raised as `Unavailable`.

    A command's transaction has the state to itself. Runners' transactions may run side by side, and
    then keep apart by row locks and by holding names. Where they can't run side by side, as on
    SQLite, those are free.
    """

    shared: ClassVar[bool]  # between hosts
    types: ClassVar[dict[str, str]]  # the column types whose names differ
    for_update: ClassVar[str] = ""
    skip_locked: ClassVar[str] = ""

    label: str  # where it is, with no password
    folder: str  # this host's spool, and its runners' doorbells
    patience: float = 30  # seconds to wait for another writer

    @property
    def spool(self) -> str:
        return f"{self.folder}/jobs"

    @abstractmethod
    def now(self) -> Instant: ...

    @abstractmethod
    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Returns how many rows changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    def insert_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> list[int]:
        """Returns the new rows' ids, in order."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Queries inside see one moment of the state."""

    @abstractmethod
    def writing(self, *, alone: bool = True) -> AbstractContextManager[None]:
        """A transaction. Runners pass `alone=False`."""

    @abstractmethod
    def announce(self) -> None:
        """Wake the other runners once this transaction commits."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def close(self) -> None:
        """Drop the connection. The next query opens another."""

    def hold(self, names: Collection[str]) -> None:  # noqa: B027
        """Wait for these names, and keep them until the transaction ends."""

    def try_hold(self, names: Collection[str]) -> set[str]:
        """Keep those of the names that are free, and return them."""
        return set(names)

    def listen(self) -> int | None:
        """A descriptor that other hosts' announcements make readable."""
        return None

    def heard(self) -> bool:
        """Whether another host has announced a change since this was last asked."""
        return False

    def value(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    def among(self, sql: str, values: Iterable[Any]) -> list[Row]:
        """The rows of a query whose `(…)` stands for a list of any length."""
        ordered = sorted(set(values))
        found: list[Row] = []
        for start in range(0, len(ordered), _MOST_VALUES):
            chunk = ordered[start : start + _MOST_VALUES]
            found += self.rows(sql.replace("…", marks(chunk)), chunk)
        return found

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def marks(values: Collection[Any]) -> str:
    return ",".join("?" * len(values))


def where(*conditions: tuple[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause, and its values, of the conditions whose value is not None."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    values = [value for sql, value in given for _ in range(sql.count("?"))]
    return "WHERE " + (" AND ".join(sql for sql, _ in given) or "TRUE"), values
