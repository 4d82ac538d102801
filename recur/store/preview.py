"""Looking at a SQLite file that is not in use, such as a backup, through a private copy of it."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager

from recur.errors import Unavailable
from recur.store import migrations
from recur.store.database import Clock
from recur.store.sqlite import SQLite


class Immutable(SQLite):
    """It takes no locks and makes no side files, so it reads a WAL database in a read-only folder."""

    open_mode = "immutable=1&mode=ro"


class PrivateCopy(SQLite):
    """In the current format. It is deleted with this object."""

    def __init__(self, original: SQLite) -> None:
        scratch = tempfile.mkdtemp(prefix="recur-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        super().__init__(os.path.join(scratch, "state.db"), original.now)
        try:
            with Immutable(original.file) as source, closing(sqlite3.connect(self.file)) as target:
                source.connection.backup(target)
        except sqlite3.Error as error:
            raise Unavailable(
                f"can't make a working copy of {original.label}: {error}",
                f"check the free space in {tempfile.gettempdir()}, or set TMPDIR",
            ) from None
        migrations.migrate(self)


class OlderFile(SQLite):
    """A file of an older format. Reads go to an upgraded copy, and the first write upgrades the file."""

    def __init__(self, path: str, clock: Clock | None = None) -> None:
        super().__init__(path, clock)
        self._copy: PrivateCopy | None = PrivateCopy(SQLite(path))
        self.file = self._copy.file

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._copy and not self.is_at_rest and not self.connection.in_transaction:
            self._upgrade()  # another process has begun to use it
        with super().reading():
            yield

    @contextmanager
    def writing(self, *, exclusive: bool = True) -> Iterator[None]:
        if self._copy:
            self._upgrade()
        with super().writing(exclusive=exclusive):
            yield

    def _upgrade(self) -> None:
        with SQLite(self.label) as original:
            migrations.migrate(original)
        self.close()
        self._copy, self.file = None, self.label
