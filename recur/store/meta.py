"""Facts about the state as a whole, each a JSON value under a key."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from recur.errors import Unreadable
from recur.model.definition import Settings, SyncedFile, SyncRefusal
from recur.model.restoration import Restoration
from recur.model.schedule import PauseRequest
from recur.model.timing import Calendar, Instant
from recur.store.database import Database, marks
from recur.store.table import json_codec, upsert_sql
from recur.structs import Stored

Value = TypeVar("Value")


class Fact(Generic[Value]):
    def __init__(self, key: str, value_type: Any, default: Value) -> None:
        self.key = key
        self._codec = json_codec(value_type)
        self._default = default

    def get(self, db: Database) -> Value:
        return self.decode(db.value("SELECT value FROM meta WHERE key = ?", [self.key]))

    def decode(self, text: object) -> Value:
        """None stands for a fact that is not stored."""
        try:
            value: Value = self._default if text is None else self._codec.decode(str(text))
        except ValueError:
            raise Unreadable(f"the state's `{self.key}` can't be read", "restore a backup") from None
        return value

    def put(self, db: Database, value: Value) -> None:
        db.execute(upsert_sql("meta", ["key", "value"], ["key"]), [self.key, self._codec.encode(value)])


class Facts:
    """Several, from one query. Each is decoded when it is asked for, so the format can be checked first."""

    def __init__(self, db: Database, *wanted: Fact[Any]) -> None:
        keys = [fact.key for fact in wanted]
        rows = db.rows(f"SELECT key, value FROM meta WHERE key IN ({marks(keys)})", keys)
        self._texts = dict.fromkeys(keys) | dict(rows)

    def __getitem__(self, fact: Fact[Value]) -> Value:
        return fact.decode(self._texts[fact.key])


class Pruning(Stored, frozen=True, kw_only=True):
    last: Instant | None = None  # when the latest pass began
    resume: Instant = 0  # nothing is pruned before this


FORMAT = Fact[int]("format", int, 0)
ID = Fact[str]("id", str, "")  # random; it names the spool of a state in PostgreSQL
JITTER_SEED = Fact[str]("jitter_seed", str, "")  # random; unlike the ID, a copy of the state keeps it
SETTINGS = Fact[Settings]("settings", Settings, Settings())
CALENDARS = Fact[Mapping[str, Calendar]]("calendars", dict[str, Calendar], {})
DEFAULTS = Fact[Mapping[str, list[str]] | None]("defaults", dict[str, list[str]], None)  # of timing keys
SYNCED_FILE = Fact[SyncedFile | None]("file", SyncedFile, None)
SYNC_REFUSAL = Fact[SyncRefusal | None]("refusal", SyncRefusal | None, None)
ZONE_DATA = Fact[str | None]("zone_data", str, None)  # its version at the last sync
RESTORATION = Fact[Restoration | None]("restoration", Restoration, None)
PAUSES_OF_ALL = Fact[tuple[PauseRequest, ...]]("pauses_of_all", tuple[PauseRequest, ...], ())
PRUNING = Fact[Pruning]("pruning", Pruning, Pruning())
