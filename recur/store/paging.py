"""Runs and events a page at a time, from any id and in either direction."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from recur.model.event import Event, Level
from recur.model.run import Run, RunState
from recur.model.timing import Instant
from recur.store import events, runs
from recur.store.database import Database, SqlCondition, where
from recur.store.table import Record, Table

Item = TypeVar("Item")


class PageRequest(Struct, frozen=True, kw_only=True):
    start: Instant | None = None
    end: Instant | None = None  # left out
    before_id: int | None = None
    after_id: int | None = None  # with neither, the page is the newest
    size: int


class Page(Struct, Generic[Item], frozen=True, kw_only=True):
    items: Sequence[Item]  # newest first
    has_newer: bool
    has_older: bool


def of_runs(
    db: Database, wanted: PageRequest, among: Sequence[SqlCondition], state: RunState | None
) -> Page[Run]:
    """Of those that meet any of the conditions."""
    return _page(db, runs.TABLE, wanted, "created", among, runs.in_state(state))


def of_events(
    db: Database, wanted: PageRequest, among: Sequence[SqlCondition], level: Level | None
) -> Page[Event]:
    at_level = "level = ?" if level is Level.INFO else "level = ? AND level <> 'info'"  # as in its index
    return _page(db, events.TABLE, wanted, "time", among, (at_level, level))


def _page(
    db: Database,
    table: Table[Record],
    wanted: PageRequest,
    time: str,
    among: Sequence[SqlCondition],
    condition: tuple[str, object],
) -> Page[Record]:
    def select(bound: tuple[str, int | None], order: str, limit: int) -> list[int]:
        ids: list[int] = []
        for each in among:
            period = (f"{time} >= ?", wanted.start), (f"{time} < ?", wanted.end)
            clause, values = where(*period, condition, bound, also=each)
            sql = f"SELECT id FROM {table.name} {clause} ORDER BY id {order} LIMIT ?"
            ids += (found for (found,) in db.rows(sql, [*values, limit]))
        return sorted(ids, reverse=order == "DESC")[:limit]

    def load(ids: Sequence[int]) -> list[Record]:
        return table.among(db, "WHERE id IN (…) ORDER BY id DESC", ids)

    size, before, after = wanted.size, wanted.before_id, wanted.after_id
    if after is not None:
        rows = select(("id > ?", after), "ASC", size + 1)
        if len(rows) > size:
            has_older = bool(select(("id <= ?", after), "DESC", 1))
            return Page(items=load(rows[:size]), has_newer=True, has_older=has_older)
        before = None  # it has reached the newest page, which is then a full one
    rows = select(("id < ?", before), "DESC", size + 1)
    has_newer = before is not None and bool(select(("id >= ?", before), "ASC", 1))
    return Page(items=load(rows[:size]), has_newer=has_newer, has_older=len(rows) > size)
