"""The state as one SQLite file."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, ClassVar

from recur.errors import ErrorCode, Refused, Unavailable
from recur.model.timing import Instant
from recur.store import reserve, wakeup
from recur.store.database import Clock, Database, Row
from recur.store.suspension import uninterrupted_by_ctrl_z
from recur.store.table import insert_sql, on_conflict

_PRAGMAS = (
    "PRAGMA synchronous = FULL",
    "PRAGMA foreign_keys = ON",
    "PRAGMA cache_size = -1000",
    "PRAGMA journal_size_limit = 8000000",
    "PRAGMA secure_delete = FAST",  # some builds zero freed pages, which fills the WAL
)
_FIXES = {
    "SQLITE_BUSY": "another program holds the state's write lock; try again when it is done",
    "SQLITE_FULL": "free some space on that disk",
    "SQLITE_READONLY": "check the permissions of the file and its folder, and that the disk is writable",
    "SQLITE_CANTOPEN": "check the permissions of the file and its folder",
    "SQLITE_NOTADB": "give `db` the path of a recur state",
    "SQLITE_CORRUPT": "run `recur doctor`, and restore a backup",
}
_CODES = {"SQLITE_CORRUPT": ErrorCode.CORRUPT, "SQLITE_FULL": ErrorCode.DISK_FULL}
_BULK_CACHE_KIB = 64_000  # so that a bulk write sends each page to the WAL once
_PAGE_BYTES = 1024  # a run changes a few bytes on each of some 40 pages, and the WAL takes each whole
_SHORT_OF_SPACE_BYTES = 50_000_000
_PAGES_RECLAIMED_AT_ONCE = 100
_MOST_RECLAIMS = 50  # between two batches of pruning
_LONGEST_POLL_SECONDS = 0.002
_LONGEST_YIELD_SECONDS = 0.25  # to the writer that is next, since it may be frozen


class WriterLock:
    """Makes the writers of one state take turns, by a lock on its spool folder. It is held until closed.

    Whoever is next holds a second lock while it waits, so a busy writer can't keep the first to itself.
    Raises TimeoutError, or another OSError if the folder is unusable.
    """

    def __init__(self, folder: str, timeout: float) -> None:
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            turnstile = os.open(f"{folder}/turnstile", os.O_RDONLY | os.O_CREAT, 0o600)
            try:
                _acquire(turnstile, _LONGEST_YIELD_SECONDS)
                if not _acquire(self._lock, timeout):
                    raise TimeoutError
            finally:
                _release(turnstile)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        _release(self._lock)


def _acquire(fd: int, timeout: float) -> bool:
    began = time.monotonic()
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if (waited := time.monotonic() - began) >= timeout:
            return False
        time.sleep(min(0.0002 + waited / 20, _LONGEST_POLL_SECONDS))


def _release(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_UN)  # closing is not enough: a child forked meanwhile shares the descriptor
    os.close(fd)


class SQLite(Database):
    shared = False
    data_errors = sqlite3.Error
    types: ClassVar = {"ID": "INTEGER PRIMARY KEY AUTOINCREMENT", "BYTES": "BLOB"}
    open_mode: ClassVar[str] = "mode=rw"
    has_connected: ClassVar[bool] = False  # to any file, in this process

    def __init__(self, path: str, clock: Clock | None = None, runner: str | None = None) -> None:
        self.label = self.file = path
        self.folder = os.path.realpath(path) + ".spool"
        self._clock = clock or time.time
        self._runner = runner
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None  # of the file that the connection has open
        self._announced = self._is_in_wal_mode = False

    @property
    def is_at_rest(self) -> bool:
        return not (os.path.exists(self.folder) or os.path.exists(os.path.realpath(self.label) + "-wal"))

    def create(self) -> None:
        """Make an empty file that only its owner can read. SQLite gives its side files the same mode."""
        try:
            os.makedirs(os.path.dirname(self.label), mode=0o700, exist_ok=True)
            # Closing a descriptor of a database that is in use would drop our locks; O_EXCL rules that out.
            with suppress(FileExistsError):
                os.close(os.open(os.path.realpath(self.label), os.O_CREAT | os.O_EXCL, 0o600))
        except OSError as error:
            raise self._translated(error) from error
        if not self.tables():
            with uninterrupted_by_ctrl_z(), closing(self._writer_lock()):
                self.rows(f"PRAGMA page_size = {_PAGE_BYTES}")
                self.rows("PRAGMA auto_vacuum = INCREMENTAL")
                self.rows("PRAGMA journal_mode = WAL")

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            escaped = self.file.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
            SQLite.has_connected = True
            connection = sqlite3.connect(
                f"file://{escaped}?{self.open_mode}",
                timeout=self.lock_timeout,
                isolation_level=None,
                uri=True,
                check_same_thread=False,
            )
            for pragma in _PRAGMAS:
                connection.execute(pragma)
            self._connection, self._inode = connection, self._inode_now()
        return self._connection

    def now(self) -> Instant:
        return self._clock()

    def fetch(self, sql: str, values: Sequence[Any]) -> list[Row]:
        try:
            connection = self.connection
            if connection.in_transaction:
                return connection.execute(sql, values).fetchall()
            with uninterrupted_by_ctrl_z():
                return connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._translated(error) from error

    def execute(self, sql: str, values: Sequence[Any] = ()) -> int:
        self._require_writable()
        try:
            return self.connection.execute(sql, values).rowcount
        except sqlite3.Error as error:
            raise self._translated(error) from error

    def execute_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._require_writable()
        try:
            self.connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._translated(error) from error

    def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[int]:
        self.execute_many(insert_sql(table, columns), rows)
        # There is one writer at a time, so the ids are consecutive.
        last = self.value("SELECT last_insert_rowid()")
        return list(range(last - len(rows) + 1, last + 1))

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._connection and self._connection.in_transaction:
            yield
            return
        with uninterrupted_by_ctrl_z(), self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self, *, exclusive: bool = True) -> Iterator[None]:
        self._announced = False
        if self._connection and self._inode != self._inode_now():
            self.close()  # or we would go on writing to a file that nobody can find
            raise Unavailable(f"the state at {self.label} was deleted or replaced", "try again")
        with uninterrupted_by_ctrl_z(), closing(self._writer_lock()):
            if self._runner and not self._is_in_wal_mode:  # a backup is not, so that it can be read anywhere
                self._is_in_wal_mode = self.value("PRAGMA journal_mode = WAL") == "wal"
            with self._transaction("BEGIN IMMEDIATE"):
                yield
        if self._announced:
            wakeup.notify_all(self.folder, but=self._runner)

    def give_way(self) -> None:
        time.sleep(_LONGEST_POLL_SECONDS)  # the turnstile lets in only one of several

    @contextmanager
    def staging(self) -> Iterator[None]:
        self.rows("PRAGMA temp_store = MEMORY")  # a service may have no folder for temporary files
        self.rows(f"PRAGMA cache_size = -{_BULK_CACHE_KIB}")
        try:
            yield
        finally:
            self.close()

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        with self.reading():
            self.execute_many(insert_sql(table, columns), list(rows))

    def merge(self, table: str, source: str, columns: Sequence[str], key: str, also: Sequence[str]) -> None:
        names, conflict = ", ".join(columns), ", ".join([on_conflict(columns, [key]), *also])
        # Without a WHERE, ON CONFLICT would be taken for part of a join.
        self.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM {source} WHERE TRUE {conflict}")

    @contextmanager
    def migrating(self) -> Iterator[None]:
        # With foreign keys on, dropping a table would delete the rows that refer to it.
        self.execute("PRAGMA foreign_keys = OFF")
        try:
            with self.writing():
                yield
        finally:
            self.close()

    def announce(self) -> None:
        self._announced = True

    def is_short_of_space(self) -> bool:
        return reserve.free_bytes(self.folder) < _SHORT_OF_SPACE_BYTES

    def reclaim_space(self) -> None:
        """Moving pages takes room in the WAL, so it moves a few at a time."""
        with uninterrupted_by_ctrl_z(), closing(self._writer_lock()):
            self._empty_wal()
            for _ in range(_MOST_RECLAIMS):
                if not (self.value("PRAGMA auto_vacuum") and self.value("PRAGMA freelist_count")):
                    break
                try:  # `execute` would stop after the first page
                    self.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_RECLAIMED_AT_ONCE})")
                except sqlite3.Error as error:
                    raise self._translated(error) from error
                self._empty_wal()

    def _empty_wal(self) -> None:
        """Unless a reader needs it, who is not waited for."""
        self.rows("PRAGMA busy_timeout = 0")
        try:
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.rows(f"PRAGMA busy_timeout = {int(self.lock_timeout * 1000)}")

    def keep_reserve(self) -> None:
        reserve.grow_to(self.folder, (reserve.free_bytes(self.folder) + reserve.size(self.folder)) // 3)

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        """It is set aside again afterwards, less some room for the WAL if the file has pages to reuse."""
        held, reusable = reserve.release(self.folder), 0
        try:
            yield
            reusable = self.value("PRAGMA freelist_count") * self.value("PRAGMA page_size")
        finally:
            self.close()
            free = reserve.free_bytes(self.folder)
            reserve.grow_to(self.folder, min(held, free - min(reusable, free // 2)))

    def tables(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", [table])]

    def last_id_issued(self, table: str) -> int | None:
        last_id: int | None = self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", [table])
        return last_id

    def issue_ids_after(self, table: str, last_id: int) -> None:
        self.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
        self.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", [table, last_id])

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection, self._is_in_wal_mode = None, False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        self.rows(begin)
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            try:
                self.connection.rollback()
            except sqlite3.Error:
                self.close()
            raise

    def _writer_lock(self) -> WriterLock:
        """Checkpoints happen inside commits, so this keeps them clear of other writers too.

        SQLite before 3.51.3 has a rare race between the two.
        """
        try:
            return WriterLock(self.folder, self.lock_timeout)
        except TimeoutError:
            raise Unavailable(f"the state at {self.label} is locked", _FIXES["SQLITE_BUSY"]) from None
        except OSError as error:
            raise self._translated(error) from error

    def _inode_now(self) -> int | None:
        try:
            return os.stat(self.label).st_ino
        except OSError:
            return None

    def _translated(self, error: Exception) -> Exception:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            return error  # recur's own fault, not the state's
        name = getattr(error, "sqlite_errorname", "")
        kind = "SQLITE_FULL" if name == "SQLITE_IOERR_SHMSIZE" else "_".join(name.split("_")[:2])
        cause = error.strerror if isinstance(error, OSError) else error
        fix = _FIXES.get(kind, "check the disk, and the permissions of the file and its folder")
        message = f"can't use the state at {self.label}: {cause}"
        if kind == "SQLITE_NOTADB":
            return Refused(message, fix, code=ErrorCode.NOT_A_STATE)
        return Unavailable(message, fix, code=_CODES.get(kind))
