"""Long lists of dates. Each is stored once, under a hash of itself, however many timings exclude it."""

import re
from functools import lru_cache

from recur.model.timing import Dates, Timing
from recur.store.database import Database
from recur.store.table import json_codec, upsert_sql
from recur.structs import replace

_MOST_INLINE_DATES = 8
_DATES = json_codec(Dates)
_TIMING_COLUMNS = (("schedules", "declared"), ("schedules", "timing"), ("missed_slots", "timing"))
_STORED_KEY = re.compile(r'"dates_key": ?"(\w+)"')


class DateLists:
    """For one query, or one batch of writes: it asks the database once about each list."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._texts: dict[str, str] = {}
        self._needed: dict[str, str] = {}

    def shorten(self, timing: Timing) -> Timing:
        """The timing as a row holds it. Call `write` in the transaction that stores it."""
        calendar = timing.exclude
        if not calendar or len(calendar.dates) <= _MOST_INLINE_DATES:
            return timing
        key, text = _encoded(calendar.dates)
        self._needed[key] = text
        return replace(timing, exclude=replace(calendar, dates=(), dates_key=key))

    def write(self) -> None:
        for key, text in self._needed.items():
            # Reading first keeps runners that save schedules from waiting for each other's lock on this row.
            if self._text(key) != text:
                self._db.execute(upsert_sql("calendars", ["key", "dates"], ["key"]), [key, text])

    def expand(self, timing: Timing) -> Timing:
        """The timing that a row stands for. Raises ValueError if its dates are missing or damaged."""
        calendar = timing.exclude
        if not (calendar and (key := calendar.dates_key)):
            return timing
        return _expanded(timing, self._text(key))

    def _text(self, key: str) -> str:
        if key not in self._texts:
            self._texts[key] = str(self._db.value("SELECT dates FROM calendars WHERE key = ?", [key]) or "")
        return self._texts[key]


@lru_cache(256)
def _expanded(timing: Timing, dates_text: str) -> Timing:
    assert timing.exclude
    return replace(timing, exclude=replace(timing.exclude, dates=_DATES.decode(dates_text), dates_key=""))


@lru_cache(64)
def _encoded(dates: Dates) -> tuple[str, str]:
    """Their key and their text."""
    from hashlib import blake2b  # it loads OpenSSL, which a runner can mostly do without

    text = _DATES.encode(dates)
    return blake2b(text.encode(), digest_size=16).hexdigest(), text


def delete_unused(db: Database) -> None:
    """It reads every stored timing, in a transaction that has the state to itself."""
    if not (unused := {key for (key,) in db.rows("SELECT key FROM calendars")}):
        return
    for table, column in _TIMING_COLUMNS:
        for (text,) in db.rows(
            f"SELECT DISTINCT {column} FROM {table} WHERE {column} LIKE ?", ["%dates_key%"]
        ):
            unused.difference_update(_STORED_KEY.findall(str(text)))
    db.execute_many("DELETE FROM calendars WHERE key = ?", [(key,) for key in unused])
